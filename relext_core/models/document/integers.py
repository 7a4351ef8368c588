"""The document model's operations without PyTorch. Products are exact, in 8-bit integers, so a
document's result depends on no other in its batch, and on no processor.
"""

from typing import Any

import numpy as np
from numpy import float32, ndarray

from relext_core.kernels.jit import aligned, kernel, u
from relext_core.kernels.simd import store
from relext_core.kernels.simd_floats import (
    FLOATS,
    floats,
    load_floats,
    maximum,
    moments,
    store_bytes,
)
from relext_core.models.document.steps import NORMAL_LIMIT
from relext_core.models.int8 import LARGEST, ZERO, Bytes, Int8Layer, bytes_of

_STEP = float32(NORMAL_LIMIT / LARGEST)
_EPSILON = float32(1e-5)  # PyTorch's, in a layer norm


@kernel
def _normalise(values: ndarray, out: ndarray) -> None:
    zero, low = floats(0), floats(-NORMAL_LIMIT)
    for row in range(len(values)):
        mean, scale = moments(values, row, _EPSILON)
        for at in range(0, values.shape[1], FLOATS):
            some = (load_floats(values, row, at) - floats(mean)) * floats(scale)
            store(zero - maximum(zero - maximum(some, low), low), out, row, at)


@kernel
def _neighbours(values: ndarray, runs: ndarray, dilation: int, out: Bytes) -> None:
    """Round the normalised rows. The table's last row, of zeros, stands for no neighbour."""
    count = len(values)
    for row in range(count):
        mean, scale = moments(values, row, _EPSILON)
        for at in range(0, values.shape[1], FLOATS):
            some = (load_floats(values, row, at) - floats(mean)) * floats(scale / _STEP)
            store_bytes(some, out.table, row, at)
        for side in range(3):
            other = row + (side - 1) * dilation
            is_near = 0 <= other < count and runs[u(other)] == runs[row]
            out.rows[row, side] = other if is_near else count
        out.steps[row] = _STEP
    out.table[count] = ZERO


@kernel
def _sum_rows(table: ndarray, rows: ndarray, firsts: ndarray, is_mean: bool, out: ndarray) -> None:
    for row in range(len(out)):
        share = floats(1 / (firsts[row + 1] - firsts[row]) if is_mean else 1)
        for at in range(0, out.shape[1], FLOATS):
            total = floats(0)
            for place in range(firsts[row], firsts[row + 1]):
                total = total + load_floats(table, rows[u(place)], at)
            store(total * share, out, row, at)


class IntegerOperations:
    """This supplies the `Operations` of `steps` from stored arrays. Threads may share it."""

    def __init__(self, arrays: dict[str, ndarray], vectors: ndarray) -> None:
        self._arrays = arrays
        names = (key.split(".")[1] for key in arrays if key.endswith(".weight"))
        self._layers = {
            name: Int8Layer(arrays[f"layers.{name}.weight"], arrays[f"layers.{name}.bias"])
            for name in names
        }
        parts = np.array_split(vectors, len(vectors) // 2048 + 1)
        self._pieces = np.concatenate([self._folded(part.astype(float32)) for part in parts])

    def _folded(self, vectors: ndarray) -> ndarray:
        """Apply the layers that read one piece alone."""
        pieces = self.linear("projection", vectors)
        if self.has("piece_hidden"):
            pieces += self.linear("piece_output", self.linear("piece_hidden", vectors, relu=True))
        return pieces

    def has(self, layer: str) -> bool:
        return layer in self._layers

    def table(self, name: str) -> ndarray:
        return self._arrays[f"tables.{name}"]

    def take(self, values: ndarray, rows: ndarray) -> ndarray:
        return values.take(rows, axis=0)

    def lookup(self, table: ndarray, rows: ndarray) -> ndarray:
        out = aligned((len(rows), table.shape[1]), float32)
        _sum_rows(table, rows.ravel(), np.arange(len(rows) + 1) * rows.shape[1], False, out)
        return out

    def embed(self, pieces: ndarray, firsts: ndarray) -> ndarray:
        out = aligned((len(firsts) - 1, self._pieces.shape[1]), float32)
        _sum_rows(self._pieces, pieces.astype(np.int64), firsts, True, out)
        return out

    def convolve(self, name: str, values: ndarray, runs: ndarray, dilation: int) -> ndarray:
        count, width = values.shape
        table, rows = aligned((count + 1, width), np.uint8), np.empty((count, 3), np.int64)
        _neighbours(values, runs, dilation, inputs := Bytes(table, rows, np.empty(count, float32)))
        values += self._layers[name](inputs, relu=True)
        return values

    def normalise(self, values: ndarray) -> ndarray:
        _normalise(values, out := aligned(values.shape, float32))
        return out

    def linear(self, name: str, *parts: ndarray, relu: bool = False) -> ndarray:
        inputs = np.concatenate(parts, axis=1) if parts[1:] else parts[0]
        return self._layers[name](bytes_of(inputs), relu=relu)

    def maximum(self, kernel: Any, rows: int, plan: Any, *inputs: ndarray) -> ndarray:
        kernel(*inputs, plan, out := aligned((rows, inputs[0].shape[1]), float32))
        return out

    def drop(self, values: ndarray) -> ndarray:
        return values

    def plain(self, values: ndarray) -> ndarray:
        return values
