"""A fact's confidence comes from the distinct sentences that mention its two entities."""

from typing import NamedTuple

import numpy as np
from numpy import ndarray

# These were chosen on held-out bags; see benchmarks/fusion.py.
_SUREST, _BY_DOUBT = 0.125, 37  # false alarms at a confidence, as a multiple of the usual rate
_LEAST_RATE, _LEAST_BY_DOUBT = 0.006, 3.7  # and those that any relation has, however rare
_MARGIN, _LEAST_EXPECTED = 1.55, 0.011  # for the error of a rate from few held-out pairs
_GAIN, _HALF_GAIN = 0.6, 1.3  # of its doubt that many sentences take away, and after how many
UNKNOWN_FALSE_ALARMS = 0.03  # for a model that holds no rates


class Aggregates(NamedTuple):
    """Each of these arrays holds a value for each fact."""

    best: ndarray  # the confidence of the surest sentence that states it
    total: ndarray  # the sum of those sentences' confidences
    support: ndarray  # their number
    sightings: ndarray  # that, and the number that mention both entities without stating it
    false_alarms: ndarray  # how often the model gives its relation to a pair that lacks it


def fused_confidence(sums: Aggregates) -> ndarray:
    """Return each fact's confidence, less the chance that unrelated sentences would give as much.

    Its evidence can be surprising in two ways: by its best sentence, or by their number. Silent
    sentences do not vote; they are only more occasions for a false alarm.
    """
    others, support, doubt = sums.sightings - 1, np.maximum(sums.support, 1), 1 - sums.best
    rates = sums.false_alarms * (_SUREST + _BY_DOUBT * doubt**2)
    rates += _LEAST_RATE + _LEAST_BY_DOUBT * doubt**4
    fused = sums.best * np.exp(-others * rates)
    rows = np.flatnonzero(others)
    mean, support = sums.total[rows] / support[rows], support[rows]
    expected = others[rows] * np.minimum(_MARGIN * sums.false_alarms[rows] + _LEAST_EXPECTED, 0.5)
    # This is Chernoff's bound on the tail of a Poisson distribution.
    surprise = (support * np.log(support / expected) - support + expected) * (support > expected)
    level = mean + (1 - mean) * _GAIN * (support - 1) / (support + _HALF_GAIN)
    fused[rows] = np.maximum(fused[rows], level * -np.expm1(-surprise))
    return fused.round(4)
