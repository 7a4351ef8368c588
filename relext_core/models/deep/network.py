"""The deep student trains in PyTorch. `scorer` must give the same scores."""

import numpy as np
import torch
from numpy import ndarray
from torch import Tensor, nn

from relext_core.models.deep.steps import DeepDesign, class_scores
from relext_core.models.document.network import DocumentNetwork
from relext_core.models.dropout import hide_types
from relext_core.models.network import Network
from relext_core.settings import Recipe
from relext_core.text.windows import Windows


class DeepStudent(Network):
    """This gives the training loop's interface to a network of the document model's layers."""

    def __init__(self, recipe: Recipe, vectors: ndarray, types: int, classes: int) -> None:
        super().__init__()
        self._types, self._hidden_types = types, recipe.dropout.types
        self.operations = DocumentNetwork(vectors, DeepDesign(types, classes, recipe.shape.hidden))

    @property
    def vectors(self) -> Tensor:  # type: ignore[override]
        """Return the word pieces' vectors."""
        return self.operations.vectors

    @property
    def output(self) -> nn.Module:  # type: ignore[override]
        """Return the layer that scores the classes."""
        return self.operations.layers["output"]

    def embed(self, windows: Windows) -> Tensor:
        return self.vectors[:0]  # it projects each distinct piece once, so takes none ready

    def forward(self, windows: Windows, embedded: Tensor | None = None) -> Tensor:
        rate = self._hidden_types if self.training else 0
        traits = hide_types(torch.as_tensor(windows.traits), self._types, rate).numpy()
        with torch.autocast(self.vectors.device.type, enabled=False):  # each layer casts itself
            return class_scores(self.operations, windows, traits)

    def stored_arrays(self, windows: Windows) -> dict[str, ndarray]:
        """Return the weights and the word vectors as they are stored."""
        tensors = self.operations.state_dict() | {"vectors": self.vectors}
        return {name: value.cpu().numpy().astype(np.float16) for name, value in tensors.items()}
