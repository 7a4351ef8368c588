"""Find which features matter: ReliefF ranks them, and CFS picks a subset."""

from functools import cache
from itertools import combinations

import numpy as np
from numpy import ndarray

from relext_core.papers.classifiers import Codes

_NEIGHBOURS, _PATIENCE = 10, 5  # as in Weka


def relieff_scores(codes: Codes, labels: ndarray) -> ndarray:
    """Score each feature, in time quadratic in the rows. Classes that are too rare are left out."""
    from skrebate import ReliefF

    rows = np.bincount(labels)[labels] > _NEIGHBOURS
    values = codes.values[rows].astype(float)
    ranker = ReliefF(
        n_neighbors=_NEIGHBOURS,
        # A constant has no range to divide by, so it counts as a name.
        categorical_features=np.flatnonzero(~codes.ordered | (np.ptp(values, 0) == 0)).tolist(),
        label_type="multiclass",
    )
    return ranker.fit(values, labels[rows]).feature_importances_


def cfs_subset(values: ndarray, labels: ndarray) -> list[int]:
    """Find features that tell of the class but not of each other, by Hall's best-first search."""
    from sklearn.metrics import normalized_mutual_info_score

    columns = [*values.T, labels]

    @cache
    def correlation(one: int, other: int) -> float:
        """Return the symmetrical uncertainty of two columns."""
        return normalized_mutual_info_score(columns[one], columns[other])

    def merit(subset: frozenset[int]) -> float:
        overlap = sum(correlation(*two) for two in combinations(sorted(subset), 2))
        return sum(correlation(one, -1) for one in subset) / (len(subset) + 2 * overlap) ** 0.5

    best: frozenset[int] = frozenset()
    merits, waiting, stale = {best: -1.0}, [best], 0
    while waiting and stale < _PATIENCE:
        waiting.remove(parent := max(waiting, key=merits.__getitem__))
        stale += 1
        for child in (parent | {feature} for feature in range(values.shape[1])):
            if child not in merits:
                merits[child] = merit(child)
                waiting.append(child)
                if merits[child] > merits[best]:
                    best, stale = child, 0
    return sorted(best)
