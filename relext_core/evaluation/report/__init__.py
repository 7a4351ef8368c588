"""Write an evaluation as one self-contained HTML page."""

from collections import Counter
from itertools import zip_longest
from typing import NamedTuple

import jinja2
import numpy as np

from relext_core import storage
from relext_core.errors import RelextError
from relext_core.evaluation.evaluator import SLICES, Evaluation, predicted_answers
from relext_core.mentions.dataset import true_answers
from relext_core.models.model import Model, sides_of
from relext_core.models.outcomes import curve_of, curve_table, reliability
from relext_core.text.highlight import highlighted

PAGE = "index.html"
_SIGNATURE = b'<meta name="generator" content="relext">'
_MISTAKES, _MATRIX_RELATIONS, _CURVE_POINTS = 50, 30, 300
_NONE, _REST = "(none)", "(others)"


class Mistake(NamedTuple):
    """A mistake is a wrong answer as the report shows it, with its highlighted sentence."""

    line: int
    stretches: list[tuple[str, str]]
    predicted: str
    confidence: float
    truth: list[str]


def _confusions(result: Evaluation, model: Model) -> tuple[list[str], Counter[tuple[str, str]]]:
    """Return the most frequent relations, and counts by (true, predicted)."""
    relations = result.scores.relations
    shown = sorted(sorted(relations, key=lambda name: -relations[name].support)[:_MATRIX_RELATIONS])
    counts = Counter[tuple[str, str]]()
    for truth, guess in zip(
        true_answers(result.pairs, model.relations),
        predicted_answers(result.decisions, model.relations),
        strict=True,
    ):
        missed, wrong = (
            sorted(name for name, _ in each) for each in (truth - guess, guess - truth)
        )
        cells = [(name, name) for name, _ in truth & guess]
        # The right relation the wrong way round has a column of its own.
        cells += [(name, "") for name in missed if name in wrong]
        rest = [name for name in missed if name not in wrong], [n for n in wrong if n not in missed]
        cells += zip_longest(*rest, fillvalue=_NONE)
        for cell in cells or [(_NONE, _NONE)]:
            one, other = (name if name in (*shown, _NONE, "") else _REST for name in cell)
            counts[one, other] += 1
    used = {name for cell in counts for name in cell}
    return [*shown, *(name for name in (_REST, _NONE) if name in used)], counts


def _mistakes(result: Evaluation, model: Model) -> list[Mistake]:
    wrong = np.flatnonzero(~result.outcomes.right)
    worst = wrong[np.argsort(-result.decisions.confidences[wrong], kind="stable")[:_MISTAKES]]
    decisions = result.decisions.take(worst)
    pairs = result.pairs.take(decisions.pairs)
    subjects, objects = sides_of(result.pairs, decisions)
    mistakes = []
    for at, (pair, truth) in enumerate(
        zip(pairs.to_pylist(), true_answers(pairs, model.relations), strict=True)
    ):
        names = [side.names[at].as_py() for side in (subjects, objects)]
        relation, reverse = decisions.relations[at], decisions.e2_is_subject[at]

        def statement(name: str, turned: bool, names: list[str] = names) -> str:
            return f"{names[turned]} → {name} → {names[not turned]}"

        spans = [(side.starts[at], side.ends[at]) for side in (subjects, objects)]
        mistakes.append(
            Mistake(
                pair["line"],
                highlighted(pair["text"], *spans),
                statement(model.relations[relation], False) if relation >= 0 else "none",
                decisions.confidences[at],
                [statement(name, bool(side != reverse)) for name, side in sorted(truth)]
                or ["none"],
            )
        )
    return mistakes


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


def write_report(result: Evaluation, model: Model, title: str, folder: str) -> str:
    """Write an evaluation's page into a folder, and return its path."""
    curve = curve_of(result.outcomes)
    step = len(curve.recall) // _CURVE_POINTS + 1
    labels, confusions = _confusions(result, model)
    return write_page(
        "evaluation/report/report.html",
        folder,
        slices=result.slices,
        title=title,
        result=result,
        curve=list(zip(curve.recall[::-step], curve.precision[::-step], strict=True)),
        thresholds=curve_table(result.outcomes),
        reliability=list(zip(*reliability(result.outcomes), strict=True)),
        labels=labels,
        confusions=confusions,
        totals={row: sum(confusions[row, column] for column in [*labels, ""]) for row in labels},
        mistakes=_mistakes(result, model),
    )
