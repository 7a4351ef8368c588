"""A linear layer in 16-bit integers: fast, and the same in any batch and on any machine."""

import numpy as np
from numpy import int32, ndarray

from relext_core.jit import kernel

_BLOCK = 4


@kernel
def _multiply(inputs: ndarray, weights: ndarray, out: ndarray) -> None:
    """Four inputs by four outputs at a time, so that each value loaded is used four times."""
    for i in range(0, len(inputs), _BLOCK):
        x0, x1, x2, x3 = inputs[i], inputs[i + 1], inputs[i + 2], inputs[i + 3]
        for j in range(0, len(weights), _BLOCK):
            w0, w1, w2, w3 = weights[j], weights[j + 1], weights[j + 2], weights[j + 3]
            a0 = a1 = a2 = a3 = b0 = b1 = b2 = b3 = int32(0)
            c0 = c1 = c2 = c3 = d0 = d1 = d2 = d3 = int32(0)
            for k in range(len(x0)):
                a, b, c, d = x0[k], x1[k], x2[k], x3[k]
                v = w0[k]
                a0, b0, c0, d0 = (
                    int32(a0 + a * v),
                    int32(b0 + b * v),
                    int32(c0 + c * v),
                    int32(d0 + d * v),
                )
                v = w1[k]
                a1, b1, c1, d1 = (
                    int32(a1 + a * v),
                    int32(b1 + b * v),
                    int32(c1 + c * v),
                    int32(d1 + d * v),
                )
                v = w2[k]
                a2, b2, c2, d2 = (
                    int32(a2 + a * v),
                    int32(b2 + b * v),
                    int32(c2 + c * v),
                    int32(d2 + d * v),
                )
                v = w3[k]
                a3, b3, c3, d3 = (
                    int32(a3 + a * v),
                    int32(b3 + b * v),
                    int32(c3 + c * v),
                    int32(d3 + d * v),
                )
            out[i, j], out[i, j + 1], out[i, j + 2], out[i, j + 3] = a0, a1, a2, a3
            out[i + 1, j], out[i + 1, j + 1], out[i + 1, j + 2], out[i + 1, j + 3] = b0, b1, b2, b3
            out[i + 2, j], out[i + 2, j + 1], out[i + 2, j + 2], out[i + 2, j + 3] = c0, c1, c2, c3
            out[i + 3, j], out[i + 3, j + 1], out[i + 3, j + 2], out[i + 3, j + 3] = d0, d1, d2, d3


def _padded(rows: ndarray) -> ndarray:
    missing = -len(rows) % _BLOCK
    return (
        np.concatenate([rows, np.zeros_like(rows, shape=(missing, rows.shape[1]))])
        if missing
        else rows
    )


class Dense:
    def __init__(self, weights: ndarray, bias: ndarray | float, longest_input: float) -> None:
        """`longest_input` bounds an input's Euclidean length, so that no sum can overflow."""
        weights = weights.astype(np.float64)
        lengths = np.maximum(np.sqrt(np.square(weights).sum(axis=1)), 1e-30)
        steps = lengths / min(32000, 0.98 * 2**31 / longest_input)
        self._weights = _padded(np.rint(weights / steps[:, None]).astype(np.int16))
        self._steps, self._bias = steps.astype(np.float32), np.asarray(bias, np.float32)

    def __call__(self, inputs: ndarray) -> ndarray:
        padded = _padded(inputs)
        out = np.empty((len(padded), len(self._weights)), np.float32)
        _multiply(padded, self._weights, out)
        out = out[: len(inputs), : len(self._steps)]
        out *= self._steps
        out += self._bias
        return out
