"""A fact's confidence comes from the distinct sentences that mention its two entities."""

from typing import NamedTuple

import numpy as np
from numpy import ndarray

_SILENCE, _PER_FALSE_ALARM = 0.02, 4  # chosen on held-out bags; see benchmarks/fusion.py
UNKNOWN_FALSE_ALARMS = 0.03  # for a model that holds no rates


class Aggregates(NamedTuple):
    """Each of these arrays holds a value for each fact."""

    best: ndarray  # the confidence of the surest sentence that states it
    total: ndarray  # the sum of those sentences' confidences
    support: ndarray  # their number
    sightings: ndarray  # that, and the number that mention both entities without stating it
    false_alarms: ndarray  # how often the model gives its relation to a pair that lacks it


def fused_confidence(sums: Aggregates) -> ndarray:
    """Return each fact's mean confidence, with each silent sentence as a light vote of 0.

    Most sentences about two related things are about something else, so the vote is light. It is
    heavier for a relation that the model often sees where there is none, so that mistakes at the
    usual rate make no fact however many sentences there are.
    """
    weight = np.minimum(_SILENCE + _PER_FALSE_ALARM * sums.false_alarms, 1)
    mean = sums.total / np.maximum(sums.support + weight * (sums.sightings - sums.support), 1)
    # Weak sentences must not cost a sure one more than silent ones would.
    return np.maximum(mean, sums.best / (1 + weight * (sums.sightings - 1))).round(4)
