"""A model's answers to labelled pairs show what it can promise for other pairs."""

from typing import NamedTuple

import numpy as np
from numpy import ndarray

from relext_core.errors import RelextError

_SURETY = 1.0  # standard errors by which a measured precision must clear the one asked for
_LEAST_ANSWERS = 10


class Outcomes(NamedTuple):
    """Outcomes have a row for each answer, in the pairs' order. A pair's surest comes first."""

    pairs: ndarray
    related: ndarray
    confidences: ndarray
    right: ndarray
    labels: ndarray  # how many relations the pair truly has, in its first row

    def where(self, mask: ndarray) -> Outcomes:
        """Return the rows that a mask selects."""
        return Outcomes(*(column[mask] for column in self))


class Curve(NamedTuple):
    """A curve scores the relations predicted with each confidence or more, highest first."""

    thresholds: ndarray
    predicted: ndarray
    precision: ndarray
    recall: ndarray


def first_rows(pairs: ndarray) -> ndarray:
    """Return a mask of each pair's first row, given the rows' sorted pair numbers."""
    return np.diff(pairs, prepend=-1) > 0


def curve_of(outcomes: Outcomes) -> Curve:
    """Return the precision and recall at each confidence that a predicted relation has."""
    found = outcomes.where(outcomes.related)
    negated, owners = np.unique(-found.confidences, return_inverse=True)
    predicted, right = (np.bincount(owners, each).cumsum() for each in (None, found.right))
    return Curve(-negated, predicted, right / predicted, right / max(outcomes.labels.sum(), 1))


def curve_table(outcomes: Outcomes) -> list[dict[str, float]]:
    """Return the precision and recall at round thresholds, for a card or a report."""
    curve = curve_of(outcomes)
    thresholds = [*(step / 20 for step in range(20)), 0.98, 0.99]
    return [
        {
            "threshold": threshold,
            "predicted": int(curve.predicted[at]),
            "precision": round(float(curve.precision[at]), 4),
            "recall": round(float(curve.recall[at]), 4),
        }
        for threshold in thresholds
        if (at := np.count_nonzero(curve.thresholds >= threshold) - 1) >= 0
    ]


def threshold_for(precision: float, outcomes: Outcomes) -> tuple[float, float]:
    """Return the lowest confidence that gives this precision, and the recall that is left.

    Wilson's lower bound must reach it, or a few lucky answers would pass for a promise.
    """
    curve = curve_of(outcomes)
    share, slack = curve.precision, _SURETY**2 / curve.predicted
    bounds = (share + slack / 2 - np.sqrt(slack * (share * (1 - share) + slack / 4))) / (1 + slack)
    bounds[curve.predicted < _LEAST_ANSWERS] = 0
    if not len(enough := np.flatnonzero(bounds >= precision)):
        most = np.floor(100 * bounds.max(initial=0)) / 100
        raise RelextError(
            f"The {len(np.unique(outcomes.pairs)):,} pairs that this model is calibrated on cannot "
            f"support --precision {precision:g}. "
            + (f"Ask for at most {most:g}, or pass" if most else "Pass")
            + " a larger labelled sample with --calibrate-on FILE."
        )
    return float(curve.thresholds[enough[-1]]), float(curve.recall[enough[-1]])


def cut_off_for(share: float, outcomes: Outcomes) -> float:
    """Return the confidence below which this share of the pairs fell."""
    confidences = np.sort(outcomes.confidences[first_rows(outcomes.pairs)])
    return float(np.append(confidences, 2)[round(share * len(confidences))])


def unsure_pairs(pairs: ndarray, confidences: ndarray, cut_off: float) -> ndarray:
    """Return the numbers of the pairs whose surest answer is below the cut-off."""
    return pairs[first_rows(pairs) & (confidences < cut_off)]


def reliability(outcomes: Outcomes) -> tuple[ndarray, ndarray, ndarray]:
    """Return the answers' count, mean confidence and share right in each used tenth of 0 to 1."""
    tenths = np.minimum(outcomes.confidences * 10, 9).astype(int)
    counts, stated, right = (
        np.bincount(tenths, each) for each in (None, outcomes.confidences, outcomes.right)
    )
    used = counts > 0
    return counts[used], stated[used] / counts[used], right[used] / counts[used]


def calibration_error(outcomes: Outcomes) -> float:
    """Return the mean gap between stated confidence and the share of answers that are right."""
    counts, stated, right = reliability(outcomes)
    return float(np.average(np.abs(stated - right), weights=counts))
