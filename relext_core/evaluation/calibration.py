"""Fit a model's confidence and threshold to labelled pairs that it was not trained on."""

import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import torch
from numpy import ndarray

from relext_core.evaluation.evaluator import judge
from relext_core.models.card import Classes
from relext_core.models.decisions import Decisions, decide
from relext_core.models.losses import loss_of, other_way
from relext_core.models.outcomes import Outcomes
from relext_core.models.targets import targets_of

_USUAL_SCALE = 0.7  # trained models are a little too sure
_LEAST_THRESHOLD = 0.2


class Calibration(NamedTuple):
    """A calibration holds fitted classes, and their outcomes and micro-F1 on the sample."""

    classes: Classes
    outcomes: Outcomes
    f1: float


def measured(scores: ndarray, pairs: pa.RecordBatch, classes: Classes) -> Calibration:
    """Return how scores do on labelled pairs, with the classes' calibration left as it is."""
    scored, outcomes = judge(decide(scores, pairs, classes), pairs, classes.relations)
    return Calibration(classes, outcomes, round(scored.micro.f1, 2))


def calibrate(
    scores: ndarray, pairs: pa.RecordBatch, classes: Classes, *, keep_answers: bool = False
) -> Calibration:
    """Fit the scale, bias, threshold and false-alarm rates to the scores of labelled pairs.

    With `keep_answers`, only confidences change, and the likeliest class stays the answer.
    """
    found = measured(scores, pairs, _likeliest(torch.tensor(scores), pairs, classes, keep_answers))
    for _ in range(0 if keep_answers else 3):
        # Honest confidences give their best F1 at a threshold of half that F1.
        threshold = round(max(found.f1 / 200, _LEAST_THRESHOLD), 3)
        found = measured(scores, pairs, replace(found.classes, threshold=threshold))
    is_unrelated = targets_of(pairs, classes).classes[:, 0] == 0
    rates = _false_alarms(
        decide(scores, pairs, found.classes), found.outcomes, is_unrelated, classes
    )
    return found._replace(classes=replace(found.classes, false_alarms=rates))


def _false_alarms(
    decisions: Decisions, outcomes: Outcomes, is_unrelated: ndarray, classes: Classes
) -> tuple[float, ...]:
    """Return each relation's rate among the pairs that lack it, or among unrelated ones if more."""
    right, wrong, baseless = (
        np.bincount(decisions.relations[outcomes.related & mask], minlength=len(classes.relations))
        for mask in (outcomes.right, ~outcomes.right, is_unrelated[decisions.pairs])
    )
    # A small sample without a mistake does not show that there are none.
    rates = (wrong + 1) / np.maximum(len(is_unrelated) + 2 - right, 2)
    return tuple(np.maximum(rates, baseless / (is_unrelated.sum() + 2)).round(4).tolist())


def _likeliest(
    scores: torch.Tensor, pairs: pa.RecordBatch, classes: Classes, keep_answers: bool
) -> Classes:
    """Find the scale, and the bias of "none", under which the labels are most likely."""
    targets = targets_of(pairs, classes)
    if not classes.has_none:  # the other direction will not compete
        scores = scores.masked_fill(other_way(scores, targets), -1e3)
    log_scale, bias = settings = [torch.zeros((), requires_grad=True) for _ in range(2)]
    optimiser = torch.optim.LBFGS(settings, max_iter=50, line_search_fn="strong_wolfe")
    is_none = (torch.arange(scores.shape[1]) == 0) & (not keep_answers)

    def objective() -> torch.Tensor:
        optimiser.zero_grad()
        loss = loss_of(scores * log_scale.exp() + bias * is_none, targets, classes)
        # The prior keeps a small or flawless sample from making the model certain.
        loss = (loss + 10 * (log_scale - math.log(_USUAL_SCALE)) ** 2 + bias**2 / 2) / len(scores)
        loss.backward()
        return loss

    optimiser.step(objective)
    return replace(classes, scale=round(log_scale.exp().item(), 4), none_bias=round(bias.item(), 4))
