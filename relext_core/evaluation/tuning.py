"""The options of a model's use become thresholds here, by its results on labelled pairs."""

from dataclasses import replace

import numpy as np

from relext_core import storage
from relext_core.errors import RelextError
from relext_core.models.card import Card, locate, own_relations_table, read_card
from relext_core.models.kinds import Compute
from relext_core.models.loading import load_tuned, scorer_of, teacher_of
from relext_core.models.model import Model, Tuning
from relext_core.models.outcomes import Outcomes, cut_off_for, threshold_for, unsure_pairs
from relext_core.models.stored import load, load_outcomes
from relext_core.progress import Reporter
from relext_core.request import flag_of
from relext_core.settings import ModelOptions, ReadOptions


def card_of(folder: str, table: str, reporter: Reporter) -> Card:
    """Return a model's card, with what its own relations table and then another add to it."""
    from relext_core.models.relations_table import read_relations

    card, own = read_card(folder)[0], own_relations_table(folder)
    relations = read_relations(own, card.classes.relations, reporter)
    if table and table != own:
        relations = read_relations(table, relations, reporter)
    return replace(card, classes=replace(card.classes, relations=relations))


def tune(
    folder: str, card: Card, options: ModelOptions, reading: ReadOptions, reporter: Reporter
) -> Tuning:
    """Work out the calibration, the cut-off and the floor that the options ask for."""
    folders, classes = {"own": folder}, {"own": card.classes}
    if options.escalate:
        folders["teacher"] = teacher_of(folder, card)
        classes["teacher"] = card.escalation.classes  # type: ignore[union-attr]
    outcomes = load_outcomes(folder) if options.escalate or options.precision else {}
    if options.calibrate_on:
        from relext_core.evaluation.calibration import calibrate
        from relext_core.evaluation.sample import sample_for

        sample = sample_for(options, reading, card.classes, reporter)
        with reporter.task("Calibrating"):
            for who, where in folders.items():
                classes[who], outcomes[who], _ = calibrate(
                    scorer_of(load(where), Compute(options.device))(sample), sample, classes[who]
                )
    used = [
        flag_of(name)
        for name in ("escalate", "precision", "calibrate_on")
        if getattr(options, name)
    ]
    tuning = Tuning(
        classes["own"], teacher_classes=classes.get("teacher"), for_pairs=" or ".join(used)
    )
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


def open_model(name: str, options: ModelOptions, reading: ReadOptions, reporter: Reporter) -> Model:
    """Load a model by its folder or its name, tuned as the options ask."""
    folder = locate(name)
    card = card_of(folder, "", reporter) if options.calibrate_on else read_card(folder)[0]
    tuning = tune(folder, card, options, reading, reporter)
    return load_tuned(folder, tuning, Compute(options.device), reading)
