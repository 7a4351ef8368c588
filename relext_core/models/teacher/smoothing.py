"""A teacher's linear layers run in 8 bits, with their inputs smoothed first (SmoothQuant)."""

import numpy as np
from numpy import float32, ndarray

from relext_core.models.int8 import Int8Layer, bytes_of

PEAKS = "peaks."  # among the stored arrays: the largest input that each dimension of a layer had


class SmoothedLayer:
    """A few dimensions of an input dwarf the others, so half of that is moved into the weights."""

    def __init__(self, weights: ndarray, bias: ndarray, peaks: ndarray) -> None:
        weights = weights.astype(float32)
        self._factors = np.sqrt(
            (np.abs(weights).max(axis=0) + 1e-5) / (peaks.astype(float32) + 1e-2)
        )
        self._layer = Int8Layer(weights / self._factors, bias.astype(float32))

    def __call__(self, inputs: ndarray) -> ndarray:
        """Return each row's outputs, which depend on no other row."""
        return self._layer(bytes_of(inputs, self._factors))
