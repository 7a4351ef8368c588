"""Write an evaluation as one self-contained HTML page."""

from collections.abc import Iterator, Sequence
from dataclasses import fields
from typing import Any, NamedTuple

import jinja2
import numpy as np

from relext_core import storage
from relext_core.errors import RelextError
from relext_core.evaluation.evaluator import SLICES, Evaluation
from relext_core.evaluation.report import mistakes
from relext_core.mentions.dataset import Dataset
from relext_core.models.model import Model
from relext_core.models.outcomes import Outcomes, curve_of, curve_table, reliability, threshold_for

PAGE = "index.html"
_SIGNATURE = b'<meta name="generator" content="relext">'
_CURVE_POINTS = 300
_PRECISIONS = 0.5, 0.6, 0.7, 0.8, 0.85, 0.9, 0.95, 0.98, 0.99


class Inputs(NamedTuple):
    """These say what was evaluated and how, for the head of the page."""

    model: str  # its name or folder
    data: Dataset
    options: Sequence[Any] = ()  # dataclasses of options


class Target(NamedTuple):
    """A target is a precision, with the lowest thresholds that reach it."""

    precision: float
    threshold: float
    recall: float
    predicted: int
    safe: tuple[float, float] | None  # the threshold and recall that allow for chance


def _targets(outcomes: Outcomes) -> Iterator[Target]:
    curve = curve_of(outcomes)
    for precision in _PRECISIONS:
        if len(enough := np.flatnonzero(curve.precision >= precision)):
            try:
                safe = threshold_for(precision, outcomes)
            except RelextError:  # too few answers to promise it
                safe = None
            at = enough[-1]
            yield Target(
                precision, curve.thresholds[at], curve.recall[at], curve.predicted[at], safe
            )


def _flags(options: Sequence[Any]) -> Iterator[str]:
    """Yield the options that are not at their defaults, as the command takes them."""
    for settings in options:
        for one in fields(settings):
            if (value := getattr(settings, one.name)) != one.default:
                flag = "--" + one.name.replace("_", "-")
                shown = "…" if one.metadata.get("secret") else storage.shown(str(value))
                yield flag if value is True else f"{flag} {shown}"


def _head(inputs: Inputs) -> dict[str, list[str]]:
    data = inputs.data
    return {
        "Model": [storage.shown(inputs.model)],
        "Files": [f"{source.name} (read as {source.format})" for source in data.sources],
        "Options": [" ".join(_flags(inputs.options)) or "The defaults"],
        "Read": [f"{data.tally.rows_read:,} rows, with {data.tally.pairs:,} pairs"],
        "Left out": data.remarks() or ["Nothing"],
    }


def require_report_folder(folder: str) -> None:
    """Refuse a place where a report would overwrite another program's file."""
    if storage.stat(folder):
        raise RelextError(f"--report {storage.shown(folder)} is a file. Name a folder.")
    path = storage.join(folder, PAGE)
    if storage.stat(path) and _SIGNATURE not in storage.read_bytes(path):
        raise RelextError(f"{storage.shown(path)} is not a report of ours. Choose another folder.")


def write_page(template: str, folder: str, **values: object) -> str:
    """Render a template, given by its path in relext_core, and return the page's path."""
    require_report_folder(folder)
    templates = jinja2.Environment(
        loader=jinja2.PackageLoader("relext_core", "."),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
    )
    page = templates.get_template(template).render(SLICES=SLICES, **values)
    storage.write_bytes(path := storage.join(folder, PAGE), page.encode())
    return path


def write_report(
    result: Evaluation, model: Model, title: str, folder: str, inputs: Inputs | None = None
) -> str:
    """Write an evaluation's page into a folder, and return its path."""
    curve = curve_of(result.outcomes)
    step = len(curve.recall) // _CURVE_POINTS + 1
    confusions = mistakes.confusions_of(result, model)
    relations = mistakes.worst_first(result, confusions)
    labels, matrix = mistakes.matrix_of(relations, confusions)
    columns = [*labels, mistakes.TURNED]
    return write_page(
        "evaluation/report/report.html",
        folder,
        slices=result.slices,
        title=title,
        head=_head(inputs) if inputs else {},
        result=result,
        relations=relations,
        curve=list(zip(curve.recall[::-step], curve.precision[::-step], strict=True)),
        thresholds=curve_table(result.outcomes),
        targets=list(_targets(result.outcomes)),
        reliability=list(zip(*reliability(result.outcomes), strict=True)),
        labels=labels,
        columns=columns,
        matrix=matrix,
        totals={row: sum(matrix[row, column] for column in columns) for row in labels},
        mistakes=mistakes.surest_mistakes(result, model),
        KINDS=mistakes.KINDS,
        REST=mistakes.REST,
    )
