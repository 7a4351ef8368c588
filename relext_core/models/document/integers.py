"""The document model's operations without PyTorch. Products are exact, in 16-bit integers, so a
document's result depends on no other in its batch.
"""

from typing import Any

import numpy as np
from numpy import float32, ndarray

from relext_core.kernels.jit import inline, kernel, u
from relext_core.kernels.simd import LANES, filled, load, store
from relext_core.models.dense import Dense
from relext_core.models.document.steps import WIDTH
from relext_core.models.document.words import Words

_UNITS, _LARGEST = 512, 16383  # an input's steps for 1, and its limit in steps
_NO_WINNERS = np.empty((0, 0), np.int32)


@inline
def _rounded(value: float32) -> Any:
    return np.int32(
        np.rint(min(max(value * float32(_UNITS), float32(-_LARGEST)), float32(_LARGEST)))
    )


@kernel
def _round(values: ndarray, out: ndarray, column: int) -> None:
    for row in range(len(values)):
        for at in range(values.shape[1]):
            out[row, u(column + at)] = _rounded(values[row, u(at)])


@kernel
def _normalise(values: ndarray, scratch: ndarray, out: ndarray) -> None:
    """The sums are taken in 16 lanes, in an order that no processor changes."""
    for row in range(len(values)):
        for lane in range(16):
            total = squares = float32(0)
            for at in range(WIDTH // 16):
                value = values[row, u(16 * at + lane)]
                total, squares = total + value, squares + value * value
            scratch[u(lane)], scratch[u(16 + lane)] = total, squares
        total = squares = float32(0)
        for lane in range(16):
            total, squares = total + scratch[u(lane)], squares + scratch[u(16 + lane)]
        mean = total / float32(WIDTH)
        scale = float32(1) / np.sqrt(
            max(squares / float32(WIDTH) - mean * mean, float32(0)) + float32(1e-5)
        )
        for at in range(WIDTH):
            out[row, u(at)] = (values[row, u(at)] - mean) * scale


@kernel
def _add_neighbours(documents: ndarray, dilation: int, out: ndarray) -> None:
    """Each row's own values stand in its middle third."""
    for row in range(len(out)):
        for side in range(2):
            other, column = row + (2 * side - 1) * dilation, 2 * side * WIDTH
            if 0 <= other < len(out) and documents[other] == documents[row]:
                for step in range(0, WIDTH, LANES):
                    store(load(out, other, WIDTH + step), out, row, column + step)
            else:
                for step in range(0, WIDTH, LANES):
                    store(filled(0), out, row, column + step)


@kernel
def _mean_rows(table: ndarray, pieces: ndarray, firsts: ndarray, out: ndarray) -> None:
    for word in range(len(out)):
        share = float32(1 / (firsts[word + 1] - firsts[word]))
        for piece in pieces[firsts[word] : firsts[word + 1]]:
            for at in range(WIDTH):
                out[word, u(at)] += share * table[u(piece), u(at)]


class IntegerOperations:
    """This supplies the `Operations` of `steps` from stored arrays. Threads may share it."""

    def __init__(self, arrays: dict[str, ndarray], vectors: ndarray) -> None:
        self._arrays, self._layers = arrays, {}
        for key, weights in arrays.items():
            if key.endswith(".weight"):
                name = key.split(".")[1]
                bound = _LARGEST * weights.shape[1] ** 0.5
                self._layers[name] = Dense(weights / _UNITS, arrays[f"layers.{name}.bias"], bound)
        self._pieces = self.linear("projection", vectors.astype(float32))  # folded once

    def table(self, name: str) -> ndarray:
        return self._arrays[f"tables.{name}"]

    def take(self, values: ndarray, rows: ndarray) -> ndarray:
        return values.take(rows, axis=0)

    def embed(self, words: Words) -> ndarray:
        out = np.zeros((len(words.traits), WIDTH), float32)
        _mean_rows(self._pieces, words.pieces, words.first_pieces, out)
        return out

    def convolve(self, name: str, values: ndarray, documents: ndarray, dilation: int) -> ndarray:
        inputs = np.empty((len(values), 3 * WIDTH), np.int16)
        _round(self.normalise(values), inputs, WIDTH)
        _add_neighbours(documents, dilation, inputs)
        return self._layers[name](inputs, relu=True)

    def normalise(self, values: ndarray) -> ndarray:
        _normalise(values, np.empty(32, float32), out := np.empty_like(values))
        return out

    def linear(self, name: str, *parts: ndarray, relu: bool = False) -> ndarray:
        columns = np.cumsum([0, *(part.shape[1] for part in parts)]).tolist()
        inputs = np.empty((len(parts[0]), columns[-1]), np.int16)
        for part, column in zip(parts, columns, strict=False):
            _round(part, inputs, column)
        return self._layers[name](inputs, relu=relu)

    def maximum(self, kernel: Any, shape: tuple[int, int], plan: Any, *inputs: ndarray) -> ndarray:
        kernel(*inputs, plan, out := np.zeros(shape, float32), _NO_WINNERS)
        return out

    def drop(self, values: ndarray) -> ndarray:
        return values
