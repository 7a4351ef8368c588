"""This is MixCNN as Zheng et al. publish it, with its ablations."""

import numpy as np
import torch
from numpy import ndarray
from torch import Tensor, nn
from torch.nn import functional

from relext_core.models.dropout import drop
from relext_core.models.mixcnn.convolutions import mentions_in_context, strongest_responses
from relext_core.models.network import Network
from relext_core.papers.settings import MOMENTUM, OPTIMISERS, Paper
from relext_core.text import strings
from relext_core.text.pieces import PADDING
from relext_core.text.windows import AFTER, FIRST, Windows


def _taps(scale: int) -> int:
    """An entity filter is five words wide, or as wide as a shorter context."""
    return min(2 * scale + 1, 5)


class PublishedMixCNN(Network):
    """Relation pattern extraction (RPE) and entity semantic extraction (ESE) feed a softmax."""

    def __init__(self, method: Paper, vectors: ndarray, classes: int) -> None:
        super().__init__()
        self.method, width = method, vectors.shape[1]
        self.register_buffer("vectors", torch.tensor(vectors), persistent=False)
        # Fine-tuning is kept apart, so that a word new to the model needs only its plain vector.
        self.tuning = nn.Parameter(torch.zeros(vectors.shape))
        self.tuning_scale = OPTIMISERS[method.optimiser].tuning_scale

        def weights(*size: int, inputs: int) -> nn.Parameter:
            return nn.Parameter(torch.randn(size) * (3 * inputs) ** -0.5)

        filters = 0 if method.pattern == "none" else method.pattern_filters
        taps = method.pattern_width
        self.pattern = weights(taps, filters, width, inputs=taps * width)
        self.pattern_bias = nn.Parameter(torch.zeros(filters))
        scales = range(1, method.entity_scales + 1) if method.entities == "context" else ()
        inputs = [_taps(scale) * width for scale in scales]
        self.entity = nn.ParameterList(
            weights(2, size, method.entity_filters, inputs=size) for size in inputs
        )
        self.entity_bias = nn.Parameter(torch.zeros(len(scales), 2, 1, method.entity_filters))
        each = {"context": method.entity_filters, "vector": width, "none": 0}[method.entities]
        self.output = nn.Linear(filters + 2 * each, classes)

    def optimiser(self, weights: list[nn.Parameter], decay: float) -> torch.optim.Optimizer:
        if self.method.optimiser == "sgd":
            return torch.optim.SGD(weights, weight_decay=decay, momentum=MOMENTUM, fused=True)
        return super().optimiser(weights, decay)

    def embed(self, windows: Windows) -> Tensor:
        words = torch.as_tensor(windows.pieces, device=self.vectors.device)
        tuning = functional.embedding(words, self.tuning, padding_idx=PADDING)
        return functional.embedding(words, self.vectors) + self.tuning_scale * tuning

    def forward(self, windows: Windows, embedded: Tensor | None = None) -> Tensor:
        tokens = self.embed(windows) if embedded is None else embedded
        tokens = drop(tokens, self.method.vector_dropout if self.training else 0)
        parts: list[Tensor] = []
        if self.method.entities != "none":
            parts += self.entity_semantics(windows, tokens)
        if self.method.pattern != "none":
            parts.insert(1, self._relation_pattern(windows, tokens))
        features = drop(torch.cat(parts, dim=1), self.method.dropout if self.training else 0)
        return self.output(features).float()

    def _relation_pattern(self, windows: Windows, tokens: Tensor) -> Tensor:
        """Convolve the mentions and the words between, or the sentence, padded at both ends."""
        starts, ends = windows.bounds[:, FIRST], windows.bounds[:, AFTER]
        if self.method.pattern == "sentence":
            margin = self.method.margin
            starts, ends = windows.bounds[:, 0] + margin, windows.bounds[:, -1] - margin
        empty = self.method.pattern_width // 2
        lengths = ends - starts + 2 * empty
        offsets = strings.offsets_of(lengths)
        places = np.arange(offsets[-1]) + np.repeat(starts - empty - offsets[:-1], lengths)
        inside = (np.repeat(starts, lengths) <= places) & (places < np.repeat(ends, lengths))
        # The first token is in a margin, so it is empty.
        stretches = functional.embedding(
            torch.as_tensor(places * inside, device=tokens.device), tokens
        )
        edges = torch.as_tensor(offsets, device=tokens.device).long()
        peaks = strongest_responses(stretches, self.pattern, edges[:-1], edges[1:])
        return (peaks + self.pattern_bias).relu()

    def entity_semantics(self, windows: Windows, tokens: Tensor) -> Tensor:
        """Return the strongest response of the scales' CNNs, by mention, pair and feature."""
        bounds = torch.as_tensor(windows.bounds, device=tokens.device).long()
        reach = len(self.entity)
        spread = mentions_in_context(tokens, bounds, reach)
        if not reach:
            return spread[:, :, 0]
        peaks, places = [], spread.unbind(2)
        for scale, (weights, bias) in enumerate(zip(self.entity, self.entity_bias, strict=True), 1):
            context, taps = places[reach - scale : reach + scale + 1], _taps(scale)
            count = len(context) - taps + 1
            # Several times as fast to learn through as `unfold`.
            runs = torch.cat([context[at + tap] for at in range(count) for tap in range(taps)], 2)
            responses = runs.view(2, -1, weights.shape[1]) @ weights
            peaks.append(responses.unflatten(1, (-1, count)).amax(dim=2) + bias)
        return torch.stack(peaks).amax(dim=0).relu()
