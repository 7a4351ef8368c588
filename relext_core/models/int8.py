"""A linear layer in 8-bit integers. Each row has its own scale, so no row depends on another."""

from typing import Any, NamedTuple

import numpy as np
from numpy import float32, ndarray

from relext_core.kernels.jit import aligned, inline, kernel, u
from relext_core.kernels.simd_floats import (
    FLOATS,
    floats,
    lane_maximum,
    load_floats,
    maximum,
    store_bytes,
)
from relext_core.kernels.simd_products import (
    COLUMNS,
    LARGEST_WEIGHT,
    add_byte_products,
    load_sums,
    store_results,
)

ZERO, LARGEST = 128, 127  # an input's byte for 0, and the most steps from there
_TILE = 128  # rows, which stay in the cache while all weights pass


class Bytes(NamedTuple):
    """These are a layer's inputs. Each is some rows of `table` side by side."""

    table: ndarray
    rows: ndarray
    steps: ndarray  # what one step of each input's bytes is worth


@inline
def _scaled(values: ndarray, factors: ndarray | None, row: int, at: int) -> Any:
    if factors is None:  # Numba compiles each case apart
        return load_floats(values, row, at)
    return load_floats(values, row, at) * load_floats(factors, 0, at)


@kernel
def _round(values: ndarray, factors: ndarray | None, table: ndarray, steps: ndarray) -> None:
    for row in range(len(values)):
        peaks = floats(1e-6)
        for at in range(0, values.shape[1], FLOATS):
            some = _scaled(values, factors, row, at)
            peaks = maximum(peaks, maximum(some, floats(0) - some))
        steps[row] = lane_maximum(peaks) / float32(LARGEST)
        scale = floats(float32(1) / steps[row])
        for at in range(0, values.shape[1], FLOATS):
            store_bytes(_scaled(values, factors, row, at) * scale, table, row, at)


def _padded(values: ndarray) -> ndarray:
    spare = -values.shape[1] % FLOATS
    return np.pad(values, [(0, 0), (0, spare)]) if spare else values


def bytes_of(values: ndarray, factors: ndarray | None = None) -> Bytes:
    """Round rows of floats, each by its largest value, after scaling any columns by `factors`."""
    values, rows = _padded(values), np.arange(len(values))[:, None]
    inputs = Bytes(np.empty(values.shape, np.uint8), rows, np.empty(len(rows), float32))
    _round(values, None if factors is None else _padded(factors[None]), inputs.table, inputs.steps)
    return inputs


@kernel
def _multiply(
    table: ndarray,
    rows: ndarray,
    steps: ndarray,
    weights: ndarray,
    columns: ndarray,
    floor: float32,
    out: ndarray,
) -> None:
    """Multiply four inputs at a time. A block of `weights` starts with its sums for no input."""
    last, width = len(rows) - 1, table.shape[1]
    for tile in range(0, len(rows), _TILE):
        for block in range(out.shape[1] // COLUMNS):
            first, column = block * (1 + rows.shape[1] * width), block * COLUMNS
            for i in range(tile, min(tile + _TILE, len(rows)), 4):
                j, k, m = min(i + 1, last), min(i + 2, last), min(i + 3, last)
                a = b = c = d = load_sums(weights, first)
                for part in range(rows.shape[1]):
                    p, q = u(rows[u(i), part]), u(rows[u(j), part])
                    r, s = u(rows[u(k), part]), u(rows[u(m), part])
                    for at in range(width):
                        some = load_sums(weights, first + 1 + part * width + at)
                        a = add_byte_products(a, some, table[p, at])
                        b = add_byte_products(b, some, table[q, at])
                        c = add_byte_products(c, some, table[r, at])
                        d = add_byte_products(d, some, table[s, at])
                store_results(a, steps[u(i)], columns, floor, out, i, column)
                store_results(b, steps[u(j)], columns, floor, out, j, column)
                store_results(c, steps[u(k)], columns, floor, out, k, column)
                store_results(d, steps[u(m)], columns, floor, out, m, column)


class Int8Layer:
    """This linear layer rounds each output's weights to whole numbers of seven bits."""

    def __init__(self, weights: ndarray, bias: ndarray) -> None:
        self._outputs, spare = len(bias), -len(bias) % COLUMNS
        weights = np.pad(weights, [(0, spare), (0, -weights.shape[1] % FLOATS)])
        steps = np.maximum(np.abs(weights).max(axis=1), 1e-12) / LARGEST_WEIGHT
        rounded = np.rint(weights / steps[:, None]).astype(np.int8)
        starts = -ZERO * rounded.sum(axis=1, dtype=np.int32)
        blocks = np.column_stack([starts, rounded.view(np.int32)])
        self._weights = aligned((blocks.size // COLUMNS, COLUMNS), np.int32)
        self._weights[:] = blocks.reshape(-1, COLUMNS, blocks.shape[1]).mT.reshape(-1, COLUMNS)
        self._columns = np.array([steps, np.pad(bias, (0, spare))], float32)

    def __call__(self, inputs: Bytes, *, relu: bool = False) -> ndarray:
        """Return the outputs as floats."""
        out = aligned((len(inputs.rows), self._columns.shape[1]), float32)
        floor = float32(0 if relu else -np.inf)
        _multiply(
            inputs.table.view(np.int32), *inputs[1:], self._weights, self._columns, floor, out
        )
        return out[:, : self._outputs]
