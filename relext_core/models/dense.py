"""A linear layer in 16-bit integers is fast, and the same in any batch and on any machine."""

import numpy as np
from numpy import ndarray

from relext_core.kernels.jit import aligned, kernel, u
from relext_core.kernels.simd import SUMS, add_products, no_sums, store


@kernel
def _multiply(couples: ndarray, weights: ndarray, out: ndarray) -> None:
    """Multiply four inputs at a time, so that each weight loaded is used four times."""
    last, steps = len(couples) - 1, couples.shape[1]
    for block in range(out.shape[1] // SUMS):
        for i in range(0, len(couples), 4):
            j, k, m = min(i + 1, last), min(i + 2, last), min(i + 3, last)
            a = b = c = d = no_sums()
            for step in range(steps):
                row = block * steps + step
                a = add_products(a, weights, row, couples[u(i), step])
                b = add_products(b, weights, row, couples[u(j), step])
                c = add_products(c, weights, row, couples[u(k), step])
                d = add_products(d, weights, row, couples[u(m), step])
            store(a, out, i, block * SUMS)
            store(b, out, j, block * SUMS)
            store(c, out, k, block * SUMS)
            store(d, out, m, block * SUMS)


@kernel
def _rescale(
    sums: ndarray, steps: ndarray, bias: ndarray, low: float, high: float, out: ndarray
) -> None:
    for row in range(len(out)):
        for at in range(out.shape[1]):
            value = np.float32(sums[row, u(at)]) * steps[u(at)] + bias[u(at)]
            value = value if value > low else low
            out[row, u(at)] = value if value < high else high


@kernel
def _round_to_bytes(sums: ndarray, steps: ndarray, out: ndarray) -> None:
    limit = np.float32(127)
    for row in range(len(out)):
        for at in range(out.shape[1]):
            value = np.rint(np.float32(sums[row, u(at)]) * steps[u(at)])
            value = value if value > -limit else -limit
            out[row, u(at)] = np.int32(value if value < limit else limit)


class Dense:
    """This linear layer takes int16 inputs and rounds its weights to int16."""

    def __init__(self, weights: ndarray, bias: ndarray | float, longest_input: float) -> None:
        """`longest_input` bounds an input's Euclidean length, so that no sum can overflow."""
        weights = weights.astype(np.float64)
        lengths = np.maximum(np.sqrt(np.square(weights).sum(axis=1)), 1e-30)
        steps = lengths / min(32000, 0.98 * 2**31 / longest_input)
        outputs, inputs = weights.shape
        rounded = np.pad(np.rint(weights / steps[:, None]), [(0, -outputs % SUMS), (0, inputs % 2)])
        by_block = rounded.reshape(-1, SUMS, rounded.shape[1] // 2, 2).transpose(0, 2, 1, 3)
        self._weights = aligned((rounded.size // (2 * SUMS), 2 * SUMS), np.int16)
        self._weights[:] = by_block.reshape(self._weights.shape)
        self._width = len(rounded)
        self._steps, self._bias = steps.astype(np.float32), np.full(outputs, bias, np.float32)

    def _sums(self, inputs: ndarray) -> ndarray:
        if inputs.shape[1] % 2:
            inputs = np.pad(inputs, [(0, 0), (0, 1)])
        sums = np.empty((len(inputs), self._width), np.int32)
        _multiply(inputs.view(np.int32), self._weights, sums)
        return sums

    def into_bytes(self, inputs: ndarray, out: ndarray) -> None:
        """Write the outputs without their bias into `out`, rounded to int8."""
        _round_to_bytes(self._sums(inputs), self._steps, out)

    def __call__(self, inputs: ndarray, largest: int = 0, *, relu: bool = False) -> ndarray:
        """With `largest`, the outputs are int16 from 0 to that, as the next layer takes them."""
        sums = self._sums(inputs)
        out = np.empty((len(inputs), len(self._steps)), np.int16 if largest else np.float32)
        limits = np.array((0, largest) if largest else (0 if relu else -np.inf, np.inf), np.float32)
        _rescale(sums, self._steps, self._bias, *limits, out)
        return out
