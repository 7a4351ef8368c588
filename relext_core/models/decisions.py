"""Turn a model's scores into relations."""

from typing import NamedTuple

import numpy as np
import pyarrow as pa
from numpy import ndarray

from relext_core.kernels.jit import inline, kernel, u
from relext_core.models.card import Classes
from relext_core.text.windows import e2_comes_first

EITHER, EARLIER, LATER = -1, 0, 1  # which mention may be the subject
_NEGLIGIBLE = -12  # a score this far below the best adds under 0.00001
_UNLIKELY = -6  # and a relation this far below "none" has a chance of 0.0025


class Decisions(NamedTuple):
    """Decisions have one row or more for each pair, in the pairs' order."""

    pairs: ndarray
    relations: ndarray  # -1 for none
    e2_is_subject: ndarray
    confidences: ndarray

    def take(self, rows: ndarray) -> Decisions:
        """Return the decisions in these rows."""
        return Decisions(*(column[rows] for column in self))


def allowed_sides(pairs: pa.RecordBatch) -> ndarray:
    """Return which mention of each pair may be the subject: EITHER, EARLIER or LATER."""
    directed = pairs["directed"].to_numpy(zero_copy_only=False)
    return np.where(directed, e2_comes_first(pairs), EITHER).astype(np.int8)


@inline
def _competes(index: int, side: int) -> bool:
    return index > 0 and (side == EITHER or (index - 1) & 1 == side)


class _Rule(NamedTuple):
    scale: float
    none_bias: float
    threshold: float  # 0 takes "none" out of the choice
    floor: float  # no relation is predicted with less confidence


@inline
def _margin(scores: ndarray, index: int, other: int, rule: _Rule) -> float:
    """Return how far one class is ahead of another, after calibration."""
    bias = rule.none_bias * ((index == 0) - (other == 0))
    return (scores[u(index)] - scores[u(other)]) * rule.scale + bias


@inline
def _best(scores: ndarray, side: int) -> int:
    best = 1 + max(side, 0)
    top = scores[u(best)]
    for index in range(best, len(scores), 1 if side == EITHER else 2):
        ahead = scores[u(index)] > top
        best, top = index if ahead else best, max(top, scores[u(index)])
    return best


@kernel
def _softmax_choice(scores: ndarray, sides: ndarray, rule: _Rule, out: ndarray) -> int:
    for pair in range(len(scores)):
        row, side = scores[pair], sides[pair]
        best = _best(row, side)
        related, unrelated = 0.0, 0.0
        for index in range(len(row)):
            margin = _margin(row, index, best, rule)
            if margin > _NEGLIGIBLE:
                weight = np.exp(np.float32(min(margin, 60)))
                if _competes(index, side):
                    related += weight
                elif rule.threshold:  # a relation the other way round is none this way round
                    unrelated += weight
        total = related + unrelated
        is_none = (unrelated > 1 and 1 / total < rule.threshold) or 1 / total < rule.floor
        out[pair, 0], out[pair, 1] = pair, 0 if is_none else best
        out[pair, 2] = (unrelated if is_none else 1) / total
    return len(scores)


@inline
def _chance_of_none(scores: ndarray, side: int, rule: _Rule) -> float:
    """Return the chance that not one of the relations holds."""
    odds = 1.0
    for index in range(1 + max(side, 0), len(scores), 1 if side == EITHER else 2):
        margin = _margin(scores, index, 0, rule)
        if margin > _UNLIKELY:
            odds *= 1 + np.exp(np.float32(min(margin, 60)))
    return 1 / odds


@kernel
def _sigmoid_choice(scores: ndarray, sides: ndarray, rule: _Rule, out: ndarray) -> int:
    """Write each pair's relations to `out`, the likeliest first, and return the rows' count."""
    bar = max(rule.threshold, rule.floor)
    further = max(rule.threshold if rule.threshold else 0.5, rule.floor)  # for other relations
    first, least = np.log(bar / (1 - bar)), np.log(further / (1 - further))
    count = 0
    for pair in range(len(scores)):
        row, side = scores[pair], sides[pair]
        best = _best(row, side)
        margin = _margin(row, best, 0, rule)
        is_none = margin <= first
        out[count, 0], out[count, 1] = pair, 0 if is_none else best
        out[count, 2] = _chance_of_none(row, side, rule) if is_none else 1 / (1 + np.exp(-margin))
        count += 1
        for index in range(1, 0 if is_none else len(row)):
            margin = _margin(row, index, 0, rule)
            if margin > least and index != best and _competes(index, side):
                out[count, 0], out[count, 1], out[count, 2] = pair, index, 1 / (1 + np.exp(-margin))
                count += 1
    return count


def decide(
    scores: ndarray,
    pairs: pa.RecordBatch,
    classes: Classes,
    *,
    assume_related: bool = False,
    floor: float = 0,
) -> Decisions:
    """Choose each pair's relations by its scores. No relation is less sure than `floor`."""
    threshold = classes.threshold if classes.has_none and not assume_related else 0
    floor = max(floor - 0.00005, 0)  # confidences are rounded
    rule = _Rule(*map(float, (classes.scale, classes.none_bias, threshold, floor)))
    choose = _sigmoid_choice if classes.multi_label else _softmax_choice
    most = scores.size if classes.multi_label else len(scores)
    out = np.empty((most, 3))  # pair, class, confidence
    out = out[: choose(scores, allowed_sides(pairs), rule, out)]
    rows, chosen = out[:, 0].astype(np.int64), out[:, 1].astype(np.int64)
    later_is_subject = (chosen - 1) & 1 == LATER
    e2_is_subject = (later_is_subject != e2_comes_first(pairs)[rows]) & (chosen > 0)
    return Decisions(rows, (chosen - 1) >> 1, e2_is_subject, out[:, 2].round(4))
