"""Each feature becomes one small number, which is what the classifiers and selectors take."""

import warnings
from collections import Counter
from dataclasses import dataclass

import numpy as np
from numpy import ndarray

from relext_core.papers.features import NAMES, NUMBERS, Features

ORDERED = np.isin(NAMES, NUMBERS)  # the other features' codes are only names
_STEPS = 16


@dataclass(frozen=True)
class Coding:
    """A word is numbered, a number falls in a quantile, and a vector joins its nearest cluster."""

    words: list[list[str]]  # numbered from 1; 0 stands for every word seen less than twice
    edges: ndarray
    centres: ndarray

    @property
    def sizes(self) -> ndarray:
        """Return how many codes each feature has."""
        words = [1 + len(known) for known in self.words]
        return np.array(words + [_STEPS] * len(NUMBERS) + [len(one) for one in self.centres])

    def codes(self, features: Features) -> ndarray:
        """Return the features' codes, with a row for each pair and a column for each feature."""
        columns: list[object] = []
        for known, words in zip(self.words, features.words.T, strict=True):
            numbers = {word: number for number, word in enumerate(known, 1)}
            columns.append([numbers.get(word, 0) for word in words])
        columns += map(np.searchsorted, self.edges, features.numbers.T, strict=True)
        for centres, vectors in zip(self.centres, features.vectors.swapaxes(0, 1), strict=True):
            # In double precision, so that a batch's shape cannot tip a close call.
            centres = centres.astype(np.float64)
            columns.append((np.square(centres).sum(1) - 2 * vectors @ centres.T).argmin(1))
        return np.ascontiguousarray(np.array(columns, np.int32).T)


def coding_of(features: Features, clusters: int, seed: int) -> Coding:
    """Learn the words, quantiles and clusters of the training pairs' features."""
    from sklearn.cluster import KMeans
    from sklearn.exceptions import ConvergenceWarning

    words: list[list[str]] = [
        sorted(word for word, count in Counter[str](column).items() if count > 1)
        for column in features.words.T
    ]
    edges = np.quantile(features.numbers, np.arange(1, _STEPS) / _STEPS, axis=0).T
    means = KMeans(max(1, min(clusters, len(features.vectors) // 10)), random_state=seed)
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):  # few distinct
        centres = [means.fit(one).cluster_centers_ for one in features.vectors.swapaxes(0, 1)]
    return Coding(words, np.ascontiguousarray(edges), np.array(centres, np.float32))
