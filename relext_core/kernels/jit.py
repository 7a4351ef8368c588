"""Numba kernels are compiled to be cached on disk and free of the GIL."""

import math
from collections.abc import Callable
from typing import Any

import numba
import numpy as np

from relext_core.kernels.cache import cached

# Kernels index with this: an unsigned index spares Numba's check for negative ones.
u: Any = np.uint64


def kernel(function: Callable[..., Any]) -> Callable[..., Any]:
    """Compile a loop over arrays that the caller allocated.

    With no allocation there is no need for reference counts, which are atomic and would
    dominate the small functions that kernels call.
    """
    return cached(numba.njit(function, nogil=True, error_model="numpy", _nrt=False))


def inline(function: Callable[..., Any]) -> Callable[..., Any]:
    """Compile a step that only kernels call."""
    return numba.njit(
        function, error_model="numpy", forceinline=True, no_cpython_wrapper=True, _nrt=False
    )


def aligned(shape: tuple[int, ...], dtype: type) -> np.ndarray:
    """Return an empty array that starts on a cache line, so that no vector load straddles two."""
    size = math.prod(shape) * np.dtype(dtype).itemsize
    raw = np.empty(size + 64, np.uint8)
    start = -raw.ctypes.data % 64
    return raw[start : start + size].view(dtype).reshape(shape)
