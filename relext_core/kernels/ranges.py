"""Runs of rows that lie end to end are counted here."""

import numpy as np
from numpy import ndarray


def counting(lengths: ndarray) -> ndarray:
    """Return 0, 1, 2 … up to each length in turn."""
    return np.arange(lengths.sum()) - np.repeat(np.cumsum(lengths) - lengths, lengths)
