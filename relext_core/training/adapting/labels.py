"""Labels from any source say, for some pairs, how likely each of some relations is."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa
from numpy import ndarray

from relext_core.mentions.dataset import true_answers
from relext_core.models.decisions import EITHER, allowed_sides
from relext_core.models.relations import Relations
from relext_core.schemas import PAIRS, concat, replace
from relext_core.text.windows import e2_comes_first

UNKNOWN = -1.0


class Labels(NamedTuple):
    """These are pairs, with a chance or UNKNOWN for each class but "none", and a weight each."""

    pairs: pa.RecordBatch
    targets: ndarray
    weights: ndarray

    @classmethod
    def of(cls, pairs: pa.RecordBatch, targets: ndarray, weights: ndarray | float = 1) -> Labels:
        """Return labels whose pairs hold only the sentences that they need."""
        pairs = replace(
            pairs, text=pairs["text"].dictionary_decode().dictionary_encode(), labels=None
        )
        return cls(pairs, targets.astype(np.float32), np.full(len(pairs), weights, np.float32))

    @classmethod
    def joined(cls, parts: Sequence[Labels]) -> Labels:
        """Return several labels as one."""
        pairs, targets, weights = zip(*parts, strict=True)
        return cls.of(concat(PAIRS, list(pairs)), np.concatenate(targets), np.concatenate(weights))

    def take(self, rows: ndarray) -> Labels:
        """Return the labels of some pairs."""
        return Labels.of(self.pairs.take(rows), self.targets[rows], self.weights[rows])


def both_ways(targets: ndarray, relations: Relations) -> ndarray:
    """Return targets in which a symmetric relation holds each way round as it does the likelier."""
    sides = targets.reshape(len(targets), len(relations), 2)
    is_symmetric = np.array([one.symmetric for one in relations.each])[:, None]
    return np.where(is_symmetric, sides.max(axis=2, keepdims=True), sides).reshape(targets.shape)


def of_examples(pairs: pa.RecordBatch, relations: Relations) -> Labels:
    """Return a labelled file's labels. It says nothing of a relation that it never names."""
    numbers = {label: at for at, label in enumerate(relations)}
    targets = np.full((len(pairs), len(relations), 2), UNKNOWN)
    answers, is_swapped = true_answers(pairs, relations), e2_comes_first(pairs)
    targets[:, sorted({numbers[label] for some in answers for label, _ in some})] = 0
    for row, side in enumerate(allowed_sides(pairs)):
        if side != EITHER and not answers[row]:
            targets[row, :, 1 - side] = UNKNOWN  # "unrelated" one way round leaves the other open
        for label, e2_is_subject in answers[row]:
            targets[row, numbers[label], int(e2_is_subject != is_swapped[row])] = 1
    return Labels.of(pairs, both_ways(targets.reshape(len(pairs), -1), relations))
