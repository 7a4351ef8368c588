"""A teacher's linear layers can run in int8, which VNNI multiplies twice as fast as bfloat16."""

from collections.abc import Callable
from contextlib import ExitStack
from functools import partial

import numpy as np
import torch
from numpy import ndarray
from torch import Tensor, nn

from relext_core.kernels.jit import kernel, u
from relext_core.models.devices import has_fast_int8


@kernel
def _round_rows(values: ndarray, factors: ndarray, out: ndarray, steps: ndarray) -> None:
    for row in range(len(values)):
        peak = np.int32(1 << 24)
        for at in range(values.shape[1]):  # as integers, whose maximum vectorises
            bits = np.float32(values[row, u(at)] * factors[u(at)]).view(np.int32)
            peak = np.int32(max(peak, np.int32(bits & np.int32(0x7FFFFFFF))))
        steps[row] = np.int32(peak).view(np.float32) / np.float32(127)
        scale = np.float32(1) / steps[row]
        for at in range(values.shape[1]):
            out[row, u(at)] = np.int32(np.rint(values[row, u(at)] * factors[u(at)] * scale))


@kernel
def _rescale(sums: ndarray, rows: ndarray, columns: ndarray, bias: ndarray, out: ndarray) -> None:
    for row in range(len(sums)):
        step = rows[row]
        for at in range(sums.shape[1]):
            out[row, u(at)] = np.float32(sums[row, u(at)]) * step * columns[u(at)] + bias[u(at)]


def _rounded(values: Tensor, factors: ndarray) -> tuple[Tensor, ndarray]:
    """Round to int8 with a step for each row, so that no token's result depends on another."""
    rows = values.detach().reshape(-1, values.shape[-1]).contiguous().numpy()
    out, steps = torch.empty(rows.shape, dtype=torch.int8), np.empty(len(rows), np.float32)
    _round_rows(rows, factors, out.numpy(), steps)
    return out, steps


class Int8Linear(nn.Module):
    """This stands in for a trained `nn.Linear`, and multiplies in 8 bits on the CPU."""

    def __init__(self, layer: nn.Linear, peaks: Tensor) -> None:
        """`peaks` holds the largest input that each dimension has had."""
        super().__init__()
        # A few dimensions dwarf the others. Half of that is moved into the weights (SmoothQuant).
        weights = layer.weight.detach()
        self._smoothing = ((weights.abs().amax(dim=0) + 1e-5) / (peaks + 1e-2)).sqrt().numpy()
        rounded, self._steps = _rounded(weights, 1 / self._smoothing)
        self._weights, self._is_native = rounded.T.contiguous(), has_fast_int8(weights.device)
        bias = torch.zeros(len(weights)) if layer.bias is None else layer.bias
        self._bias = bias.detach().numpy()

    def forward(self, inputs: Tensor) -> Tensor:
        """Round the inputs, multiply them in integers, and return floats."""
        rounded, steps = _rounded(inputs, self._smoothing)
        if self._is_native:
            sums = torch._int_mm(rounded, self._weights)  # PyTorch has no public name for it
        else:  # the same sums, which a double holds exactly
            sums = (rounded.double() @ self._weights.double()).int()
        out = torch.empty(sums.shape)
        _rescale(sums.numpy(), steps, self._steps, self._bias, out.numpy())
        return out.view(*inputs.shape[:-1], -1)


def input_peaks(module: nn.Module, run: Callable[[], object]) -> dict[str, Tensor]:
    """Return the largest input of each dimension, for each linear layer that `run` uses."""
    peaks: dict[str, Tensor] = {}

    def watch(name: str, _: nn.Module, inputs: tuple[Tensor]) -> None:
        found = inputs[0].abs().flatten(0, -2).amax(dim=0).float().cpu()
        peaks[name] = found.maximum(peaks.get(name, found))

    with ExitStack() as hooks:
        for name, layer in module.named_modules():
            if type(layer) is nn.Linear:
                hooks.enter_context(layer.register_forward_pre_hook(partial(watch, name)))
        run()
    return peaks
