"""From a model's folder and the options of its use to a `Model`."""

from collections.abc import Mapping

import numpy as np

from relext_core import storage
from relext_core.calibration.outcomes import Outcomes, cut_off_for, threshold_for, unsure_pairs
from relext_core.errors import RelextError
from relext_core.models.card import (
    CARD,
    RELATIONS,
    TEACHER,
    UNFINISHED,
    WEIGHTS,
    Card,
    locate,
    read_card,
)
from relext_core.models.folded import FoldedScorer
from relext_core.models.folder import Stored, load, load_outcomes
from relext_core.models.model import Model, Scorer, Tuning
from relext_core.progress import Reporter
from relext_core.settings import ModelOptions, ReadOptions


def scorer_of(stored: Stored, device: str = "auto", arithmetic: str = "") -> Scorer:
    """All kinds but the first import PyTorch or spaCy."""
    if stored.card.kind == "mixcnn":
        return FoldedScorer(stored)
    if stored.card.kind == "paper":
        from relext_core.papers.mixcnn_model import PaperScorer

        return PaperScorer(stored, device)
    if stored.card.kind == "features":
        from relext_core.papers.feature_model import FeatureScorer

        return FeatureScorer(stored)
    from relext_core.models.teacher import TeacherScorer

    return TeacherScorer(stored, device, arithmetic)


def teacher_of(folder: str, card: Card) -> str:
    name, inner = storage.shown(folder), storage.join(folder, TEACHER)
    if not card.escalation:
        raise RelextError(
            f"{name} has no teacher to escalate to. Train a model with --preset standard or best."
        )
    unfinished = storage.join(folder, UNFINISHED)  # has it if saving was cut short
    for place in [inner, *(storage.join(unfinished, one) for one in storage.names_in(unfinished))]:
        is_model = storage.stat(storage.join(place, CARD))
        if is_model and read_card(place)[1].get(WEIGHTS) == card.escalation.weights:
            return place
    raise RelextError(
        f"{storage.shown(inner)} is missing or belongs to another model. "
        "Copy the model's whole folder, or train it again."
    )


def known_labels(folder: str) -> dict[str, str]:
    """Return the relation that each label means to a model, through its relations table too."""
    from relext_core.relations import labels_of, read_relations

    labels, table = read_card(folder)[0].classes.relations, storage.join(folder, RELATIONS)
    return labels_of(
        labels, read_relations(table if storage.stat(table) else "", labels, Reporter())
    )


def tune(
    folder: str,
    options: ModelOptions,
    reading: ReadOptions,
    reporter: Reporter,
    labels: Mapping[str, str] | None = None,
) -> Tuning:
    card = read_card(folder)[0]
    folders, classes = {"own": folder}, {"own": card.classes}
    if options.escalate:
        folders["teacher"] = teacher_of(folder, card)
        classes["teacher"] = card.escalation.classes  # type: ignore[union-attr]
    outcomes = load_outcomes(folder) if options.escalate or options.precision else {}
    if options.calibrate_on:
        from relext_core.calibration.fitting import calibrate
        from relext_core.calibration.sample import sample_for

        sample = sample_for(
            options, reading, card.classes, labels or known_labels(folder), reporter
        )
        with reporter.task("Calibrating"):
            for who, where in folders.items():
                classes[who], outcomes[who], _ = calibrate(
                    scorer_of(load(where), options.device)(sample), sample, classes[who]
                )
    tuning = Tuning(classes["own"], teacher_classes=classes.get("teacher"))
    if not (options.escalate or options.precision):
        return tuning
    if not outcomes:
        raise RelextError(
            f"{storage.shown(folder)} holds no results on held-out pairs, which --precision and "
            "--escalate need. Pass a labelled sample with --calibrate-on FILE."
        )
    answers = outcomes["own"]
    if options.escalate:
        tuning = tuning._replace(cut_off=cut_off_for(options.escalate, answers))
        answers = _escalated(answers, outcomes["teacher"], tuning.cut_off)
    if options.precision:
        floor, recall = threshold_for(options.precision, answers)
        tuning = tuning._replace(floor=floor)
        reporter.remark(
            f"Precision {options.precision:g} takes a confidence of {floor:g}, at which "
            f"{recall:.0%} of the held-out relations were found."
        )
    return tuning


def _escalated(own: Outcomes, teacher: Outcomes, cut_off: float) -> Outcomes:
    unsure = unsure_pairs(own.pairs, own.confidences, cut_off)
    parts = own.where(~np.isin(own.pairs, unsure)), teacher.where(np.isin(teacher.pairs, unsure))
    return Outcomes(*map(np.concatenate, zip(*parts, strict=True)))


def load_tuned(folder: str, tuning: Tuning | None, device: str, arithmetic: str = "") -> Model:
    stored, teacher = load(folder), None
    if tuning and tuning.cut_off:
        teacher = scorer_of(load(teacher_of(folder, stored.card)), device, arithmetic)
    return Model(stored.card, scorer_of(stored, device, arithmetic), tuning, teacher)


def open_model(name: str, options: ModelOptions, reading: ReadOptions, reporter: Reporter) -> Model:
    folder = locate(name)
    return load_tuned(folder, tune(folder, options, reading, reporter), options.device)
