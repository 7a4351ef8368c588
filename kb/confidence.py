"""A fact's confidence from the distinct sentences that mention its two entities."""

from typing import NamedTuple

import numpy as np
from numpy import ndarray


class Bags(NamedTuple):
    """A value for each fact."""

    best: ndarray  # the confidence of the surest sentence that states it
    total: ndarray  # the sum of those sentences' confidences
    support: ndarray  # their number
    sightings: ndarray  # that, and the number that mention both entities without stating it


def fused_confidence(bags: Bags) -> ndarray:
    silent = bags.sightings - bags.support
    return (bags.best * bags.support / np.maximum(bags.support + 0.02 * silent, 1e-9)).round(4)
