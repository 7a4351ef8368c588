"""Any encoder's linear layers can be swapped for 8-bit ones, and the rest left to PyTorch."""

from collections.abc import Callable
from contextlib import ExitStack
from functools import partial

import numpy as np
import torch
from numpy import ndarray
from torch import Tensor, nn

from relext_core.models.teacher.smoothing import SmoothedLayer


class Int8Linear(nn.Module):
    """This stands in for a trained `nn.Linear`, and multiplies in 8 bits on the CPU."""

    def __init__(self, layer: nn.Linear, peaks: ndarray) -> None:
        super().__init__()
        bias = np.zeros(layer.out_features) if layer.bias is None else layer.bias.detach().numpy()
        self._layer = SmoothedLayer(layer.weight.detach().numpy(), bias, peaks)

    def forward(self, inputs: Tensor) -> Tensor:
        """Round the inputs, multiply them in integers, and return floats."""
        rows = inputs.detach().reshape(-1, inputs.shape[-1]).contiguous().numpy()
        return torch.from_numpy(self._layer(rows)).contiguous().view(*inputs.shape[:-1], -1)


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
