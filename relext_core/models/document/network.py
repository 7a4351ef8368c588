"""PyTorch supplies the document model's operations in training. `integers` must give the same."""

from typing import Any

import numpy as np
import torch
from numpy import ndarray
from torch import Tensor, nn
from torch.nn import functional

from relext_core.models.devices import fast_type
from relext_core.models.document import maxima, scatter
from relext_core.models.document.steps import NORMAL_LIMIT, Sizes
from relext_core.models.dropout import drop

_PIECE_HIDDEN = 512


class _Maximum(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, kernel: Any, rows: int, plan: Any, *inputs: Tensor) -> Tensor:
        arrays = [one.detach().contiguous().numpy() for one in inputs]
        kernel(*arrays, plan, out := np.empty((rows, arrays[0].shape[1]), np.float32))
        context.call = getattr(maxima, f"back_{kernel.__name__}"), arrays, plan, out
        return torch.from_numpy(out)

    @staticmethod
    def backward(context: Any, slopes: Tensor) -> Any:
        kernel, arrays, plan, out = context.call
        passed = [np.zeros_like(one) for one in arrays]
        kernel(*arrays, plan, out, slopes.contiguous().numpy(), *passed)
        return None, None, None, *map(torch.from_numpy, passed)


class DocumentNetwork(nn.Module):
    """This supplies the `Operations` of `steps`, on the device that it is moved to."""

    vectors: Tensor

    def __init__(self, vectors: ndarray, design: Sizes, dropout: float = 0.1) -> None:
        super().__init__()
        self.dropout = dropout
        self.register_buffer("vectors", torch.tensor(vectors).float(), persistent=False)
        sizes = design.layers | {
            "projection": (vectors.shape[1], design.width),
            "piece_hidden": (vectors.shape[1], _PIECE_HIDDEN),
            "piece_output": (_PIECE_HIDDEN, design.width),
        }
        self.layers = nn.ModuleDict({name: nn.Linear(*size) for name, size in sizes.items()})
        self.tables = nn.ParameterDict(
            {name: 0.1 * torch.randn(size) for name, size in design.tables.items()}
        )
        for name in {"relations", "stated"} & set(sizes):
            nn.init.constant_(self.layers[name].bias, -6)  # type: ignore[arg-type]

    def tensor(self, array: ndarray) -> Tensor:
        """Return an array on the network's device."""
        return torch.as_tensor(array).to(self.vectors.device, non_blocking=True)

    @property
    def _type(self) -> torch.dtype:
        return fast_type(self.vectors.device) if self.training else torch.float32

    def has(self, layer: str) -> bool:
        return layer in self.layers

    def table(self, name: str) -> Tensor:
        return self.tables[name]

    def take(self, values: Tensor, rows: ndarray) -> Tensor:
        return values.index_select(0, self.tensor(rows))

    def lookup(self, table: Tensor, rows: ndarray) -> Tensor:
        return table.new_zeros(len(rows), len(table)).scatter_(1, self.tensor(rows), 1.0) @ table

    def embed(self, pieces: ndarray, firsts: ndarray) -> Tensor:
        distinct, pieces = np.unique(pieces, return_inverse=True)
        rates = (1.5 * self.dropout, 0.4 * self.dropout) if self.training else (0, 0)
        vectors = drop(self.take(self.vectors, distinct), rates[0])
        hidden = self.linear("piece_hidden", vectors, relu=True)
        vectors = self.linear("projection", vectors) + self.linear("piece_output", hidden)
        counts = np.diff(firsts)
        owners = self.tensor(np.arange(len(counts)).repeat(counts))
        sums = vectors.new_zeros(len(counts), vectors.shape[1])
        means = sums.index_add(0, owners, self.take(vectors, pieces)) / self.tensor(counts)[:, None]
        return means * (torch.rand(len(means), 1, device=means.device) >= rates[1])

    def convolve(self, name: str, values: Tensor, runs: ndarray, dilation: int) -> Tensor:
        inputs = self.normalise(values).to(self._type)
        joined = self.tensor(runs[dilation:] == runs[:-dilation])[:, None]
        edge = inputs.new_zeros(min(dilation, len(inputs)), inputs.shape[1])
        before = torch.cat([edge, inputs[:-dilation] * joined])
        after = torch.cat([inputs[dilation:] * joined, edge])
        return values + self.drop(self.linear(name, before, inputs, after, relu=True))

    def normalise(self, values: Tensor) -> Tensor:
        return functional.layer_norm(values, values.shape[1:]).clamp(-NORMAL_LIMIT, NORMAL_LIMIT)

    def linear(self, name: str, *parts: Tensor, relu: bool = False) -> Tensor:
        layer: Any = self.layers[name]
        kind = self._type
        inputs = torch.cat([one.to(kind) for one in parts], 1) if parts[1:] else parts[0].to(kind)
        out = functional.linear(inputs, layer.weight.to(kind), layer.bias.to(kind))
        return (out.relu() if relu else out).float()

    def maximum(self, kernel: Any, rows: int, plan: Any, *inputs: Tensor) -> Tensor:
        if self.vectors.is_cpu:
            return _Maximum.apply(kernel, rows, plan, *inputs)
        return getattr(scatter, kernel.__name__)(*inputs, plan, rows)

    def drop(self, values: Tensor) -> Tensor:
        return drop(values, self.dropout if self.training else 0)

    def plain(self, values: Tensor) -> ndarray:
        return values.detach().cpu().numpy()
