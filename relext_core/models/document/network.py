"""PyTorch supplies the document model's operations in training. `integers` must give the same."""

from typing import Any

import numpy as np
import torch
from numpy import ndarray
from torch import Tensor, nn
from torch.nn import functional

from relext_core.models.devices import fast_type
from relext_core.models.document import maxima
from relext_core.models.document.steps import WIDTH, layers_of, tables_of
from relext_core.models.document.words import Words
from relext_core.models.dropout import drop

_DROPOUT, _VECTOR_DROPOUT, _WORD_DROPOUT = 0.1, 0.15, 0.04


class _Maximum(torch.autograd.Function):
    @staticmethod
    def forward(
        context: Any, kernel: Any, shape: tuple[int, int], plan: Any, *inputs: Tensor
    ) -> Tensor:
        arrays = [one.detach().contiguous().numpy() for one in inputs]
        out, winners = np.zeros(shape, np.float32), np.full(shape, -1, np.int32)
        kernel(*arrays, plan, out, winners)
        context.call = getattr(maxima, f"back_{kernel.__name__}"), arrays, plan, winners
        return torch.from_numpy(out)

    @staticmethod
    def backward(context: Any, slopes: Tensor) -> Any:
        kernel, arrays, plan, winners = context.call
        passed = [np.zeros_like(one) for one in arrays]
        kernel(*arrays, plan, winners, slopes.contiguous().numpy(), *passed)
        return None, None, None, *map(torch.from_numpy, passed)


class DocumentNetwork(nn.Module):
    """This supplies the `Operations` of `steps`. Its maxima are Numba's, so it runs on the CPU."""

    def __init__(self, vectors: ndarray, types: int, relations: int) -> None:
        super().__init__()
        self._vectors = torch.tensor(vectors).to(fast_type(torch.device("cpu")))
        sizes = layers_of(types, relations) | {"projection": (vectors.shape[1], WIDTH)}
        self.layers = nn.ModuleDict({name: nn.Linear(*size) for name, size in sizes.items()})
        self.tables = nn.ParameterDict(
            {name: 0.1 * torch.randn(size) for name, size in tables_of(types).items()}
        )
        nn.init.constant_(self.layers["relations"].bias, -6)  # type: ignore[arg-type]

    def table(self, name: str) -> Tensor:
        return self.tables[name]

    def take(self, values: Tensor, rows: ndarray) -> Tensor:
        return values.index_select(0, torch.from_numpy(rows.ravel())).view(
            *rows.shape, values.shape[1]
        )

    def embed(self, words: Words) -> Tensor:
        pieces, firsts = (
            torch.from_numpy(words.pieces).long(),
            torch.from_numpy(words.first_pieces[:-1]),
        )
        vectors = functional.embedding_bag(pieces, self._vectors, firsts, mode="mean")
        if self.training:
            vectors = drop(vectors, _VECTOR_DROPOUT) * (torch.rand(len(vectors), 1) > _WORD_DROPOUT)
        return self.linear("projection", vectors)

    def convolve(self, name: str, values: Tensor, documents: ndarray, dilation: int) -> Tensor:
        values = self.normalise(values).to(self._vectors.dtype)
        joined = torch.from_numpy(documents[dilation:] == documents[:-dilation])[:, None]
        edge = values.new_zeros(min(dilation, len(values)), WIDTH)
        before, after = (
            torch.cat([edge, values[:-dilation] * joined]),
            torch.cat([values[dilation:] * joined, edge]),
        )
        return self.linear(name, before, values, after, relu=True)

    def normalise(self, values: Tensor) -> Tensor:
        return functional.layer_norm(values, (WIDTH,))

    def linear(self, name: str, *parts: Tensor, relu: bool = False) -> Tensor:
        layer: Any = self.layers[name]
        kind = self._vectors.dtype if self.training else torch.float32
        inputs = (
            torch.cat([part.to(kind) for part in parts], dim=1) if parts[1:] else parts[0].to(kind)
        )
        out = functional.linear(inputs, layer.weight.to(kind), layer.bias.to(kind))
        return (out.relu() if relu else out).float()

    def maximum(self, kernel: Any, shape: tuple[int, int], plan: Any, *inputs: Tensor) -> Tensor:
        return _Maximum.apply(kernel, shape, plan, *inputs)

    def drop(self, values: Tensor) -> Tensor:
        return drop(values, _DROPOUT if self.training else 0)
