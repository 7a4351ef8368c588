"""How a model's scores become relations."""

from typing import NamedTuple

import numpy as np
import pyarrow as pa
from numpy import ndarray

from relext_core.jit import inline, kernel
from relext_core.models.card import Classes
from relext_core.text.windows import e2_comes_first

EITHER, EARLIER, LATER = -1, 0, 1  # which mention may be the subject
_NEGLIGIBLE = np.float32(-12)  # a score this far below the best adds under 0.00001


class Decisions(NamedTuple):
    """One row or more for each pair, in order."""

    pairs: ndarray
    relations: ndarray  # -1 for none
    e2_is_subject: ndarray
    confidences: ndarray


def allowed_sides(pairs: pa.RecordBatch) -> ndarray:
    directed = pairs["directed"].to_numpy(zero_copy_only=False)
    return np.where(directed, e2_comes_first(pairs), EITHER).astype(np.int8)


@inline
def _competes(index: int, side: int) -> bool:
    return index > 0 and (side == EITHER or (index - 1) & 1 == side)


@inline
def _best(scores: ndarray, side: int) -> int:
    best = 1 + max(side, 0)
    for index in range(best, len(scores), 1 if side == EITHER else 2):
        best = index if scores[index] > scores[best] else best
    return best


@kernel
def _softmax_choice(
    scores: ndarray, sides: ndarray, threshold: float, chosen: ndarray, confidences: ndarray
) -> None:
    for pair in range(len(scores)):
        row, side = scores[pair], sides[pair]
        best = _best(row, side)
        related, unrelated = np.float32(0), np.float32(0)
        for index in range(len(row)):
            behind = row[index] - row[best]
            if behind > _NEGLIGIBLE:
                weight = np.exp(min(behind, np.float32(60)))
                if _competes(index, side):
                    related += weight
                elif threshold:  # a relation the other way round is none this way round
                    unrelated += weight
        total = related + unrelated
        is_none = unrelated > 1 and 1 / total < threshold
        chosen[pair] = 0 if is_none else best
        confidences[pair] = (unrelated if is_none else 1) / total


def _sigmoid_choice(scores: ndarray, sides: ndarray, threshold: float) -> tuple[ndarray, ...]:
    margins = scores - scores[:, :1]
    margins[:, 0] = -np.inf
    margins[sides == EARLIER, 2::2] = margins[sides == LATER, 1::2] = -np.inf
    best = margins.argmax(axis=1)
    top = margins[np.arange(len(best)), best]
    least = np.log(threshold / (1 - threshold)) if threshold else 0
    held = margins > least
    unsure = np.flatnonzero(top <= least)
    held[unsure, 0 if threshold else best[unsure]] = True
    margins[:, 0] = -top
    pairs, chosen = np.divmod(np.flatnonzero(held), scores.shape[1])
    order = np.lexsort((-margins[pairs, chosen], pairs))
    pairs, chosen = pairs[order], chosen[order]
    return pairs, chosen, 0.5 + 0.5 * np.tanh(margins[pairs, chosen].astype(np.float64) / 2)


def decide(
    scores: ndarray, pairs: pa.RecordBatch, classes: Classes, *, assume_related: bool = False
) -> Decisions:
    scores = scores * np.float32(classes.scale)
    scores[:, 0] += np.float32(classes.none_bias)
    sides = allowed_sides(pairs)
    # A threshold of 0 takes "none" out of the choice.
    threshold = classes.threshold if classes.has_none and not assume_related else 0.0
    if classes.multi_label:
        rows, chosen, confidences = _sigmoid_choice(scores, sides, threshold)
    else:
        rows, chosen, confidences = (
            np.arange(len(pairs)),
            np.empty_like(sides, int),
            np.empty(len(pairs)),
        )
        _softmax_choice(scores, sides, threshold, chosen, confidences)
    later_is_subject = (chosen - 1) & 1 == LATER
    e2_is_subject = (later_is_subject != e2_comes_first(pairs)[rows]) & (chosen > 0)
    return Decisions(rows, (chosen - 1) >> 1, e2_is_subject, confidences.round(4))
