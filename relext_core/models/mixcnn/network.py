"""MixCNN (Zheng et al. 2016) trains in PyTorch. `folded` must give the same scores."""

import numpy as np
import torch
from numpy import ndarray
from torch import Tensor, nn
from torch.nn import functional

from relext_core.models.dropout import drop, hide_types
from relext_core.models.mixcnn.convolutions import mentions_in_context, strongest_responses
from relext_core.models.mixcnn.folded import feature_steps
from relext_core.models.network import Network
from relext_core.models.stored import Stored
from relext_core.settings import Dropout, Recipe
from relext_core.text.pieces import PADDING
from relext_core.text.windows import TAGS, Windows, spaced_windows, trait_rows

_MARKS = 32  # TAGS, rounded up to suit the matrix kernels
_NO_DROPOUT = Dropout(vectors=0, words=0, features=0, hidden=0, types=0)


class MixCNN(Network):
    """A pattern CNN over the window and multi-scale CNNs round each mention feed a classifier.

    Windows lie end to end, not padded, so the convolutions are single matrix products.
    """

    def __init__(self, recipe: Recipe, vectors: ndarray, types: int, classes: int) -> None:
        super().__init__()
        self.recipe, self.types = recipe, types
        shape, width = recipe.shape, vectors.shape[1]
        self.register_buffer("vectors", torch.tensor(vectors).float(), persistent=False)

        def weights(*size: int, inputs: int) -> nn.Parameter:
            return nn.Parameter(torch.randn(size) * (3 * inputs) ** -0.5)

        self.tags = weights(TAGS, width, inputs=32)
        self.pattern = weights(shape.pattern_width, shape.pattern_filters, width, inputs=3 * width)
        self.entity = weights(
            2, len(shape.entity_taps), shape.entity_filters, width, inputs=3 * width
        )
        self.traits = nn.Parameter(torch.zeros(trait_rows(types), shape.features))
        self.hidden = nn.Linear(shape.features, shape.hidden) if shape.hidden else None
        self.output = nn.Linear(shape.hidden or shape.features, classes)

    def embed(self, windows: Windows) -> Tensor:
        pieces = torch.as_tensor(windows.pieces, device=self.vectors.device)
        if self.training:
            pieces = pieces.masked_fill(
                torch.rand_like(pieces, dtype=torch.float) < self.recipe.dropout.words, PADDING
            )
        return functional.embedding(pieces, self.vectors)

    def forward(self, windows: Windows, embedded: Tensor | None = None) -> Tensor:
        device = self.vectors.device
        bounds = torch.as_tensor(windows.bounds, device=device).long()
        vectors = self.embed(windows) if embedded is None else embedded
        tags = torch.as_tensor(windows.tags, device=device).long()
        traits = torch.as_tensor(windows.traits, device=device).long()
        rates = self.recipe.dropout if self.training else _NO_DROPOUT
        marks = functional.one_hot(tags, _MARKS).to(vectors.dtype)
        tagged = torch.cat([drop(vectors, rates.vectors), marks], dim=1)
        taps = self._reading_tags(self.pattern.to(tagged.dtype))
        pattern = strongest_responses(tagged, taps, bounds[:, 0], bounds[:, -1])
        features = torch.cat([pattern, self._entities(tagged, bounds)], dim=1)
        traits = hide_types(traits, self.types, rates.types)
        features = features + functional.embedding(traits, self.traits).sum(dim=1)
        features = drop(features.relu(), rates.features)
        if self.hidden is not None:
            features = drop(self.hidden(features).relu(), rates.hidden)
        return self.output(features).float()

    def _reading_tags(self, filters: Tensor) -> Tensor:
        """Widen filters to read a tag's mark beside a vector as if the tag's vector were added.

        The tokens then need no gradient, which would be a third of the work.
        """
        tags = functional.pad(self.tags, (0, 0, 0, _MARKS - TAGS))
        return torch.cat([filters, filters @ tags.T], dim=-1)

    def _entities(self, tokens: Tensor, bounds: Tensor) -> Tensor:
        reach = range(1, self.recipe.shape.entity_scales + 1)
        spread = mentions_in_context(tokens, bounds, len(reach))
        by_scale = self._reading_tags(self.entity.to(tokens.dtype)).split(
            [2 * scale + 1 for scale in reach], dim=1
        )
        # With the filters on the left, their gradient needs no slow transposing.
        scales = [
            filters.transpose(1, 2).flatten(2)
            @ spread[:, :, len(reach) - scale : len(reach) + scale + 1].flatten(2).mT
            for scale, filters in zip(reach, by_scale, strict=True)
        ]
        return torch.stack(scales).amax(dim=0).flatten(0, 1).T

    def arrays(self) -> dict[str, ndarray]:
        """Return the weights and the word vectors as they are stored."""
        arrays = {name: value.cpu().numpy() for name, value in self.state_dict().items()}
        return arrays | {"vectors": self.vectors.cpu().numpy().astype(np.float16)}

    def stored_arrays(self, windows: Windows) -> dict[str, ndarray]:
        """Return the weights, and the ranges on these windows that folding needs."""
        arrays = self.arrays()
        arrays["feature_steps"] = feature_steps(arrays)
        if self.hidden is not None:
            peaks = [1e-3]
            with self.hidden.register_forward_hook(
                lambda _, __, out: peaks.append(out.max().item())
            ):
                self.scores(spaced_windows(windows, 5000))
            arrays["largest_hidden"] = np.array([2 * max(peaks)], np.float32)
        return arrays

    @classmethod
    def from_stored(cls, model: Stored) -> MixCNN:
        """Rebuild a stored model's network, ready to predict."""
        card = model.card
        assert card.shape
        network = cls(
            Recipe(shape=card.shape), model.arrays["vectors"], len(card.types), len(card.classes)
        )
        network.load_state_dict(
            {name: torch.tensor(model.arrays[name]) for name in network.state_dict()}
        )
        return network.eval()
