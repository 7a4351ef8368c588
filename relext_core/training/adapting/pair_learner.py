"""A MixCNN learns from labels here."""

from dataclasses import replace

import numpy as np
import torch
from numpy import ndarray
from torch import Tensor, nn

from relext_core.models.mixcnn.network import MixCNN
from relext_core.models.raw_text import vocabulary_of
from relext_core.models.stored import Stored
from relext_core.settings import PRESETS
from relext_core.text.windows import take_windows, windows_of
from relext_core.training.adapting.fitting import last_layer
from relext_core.training.adapting.labels import Labels

_BATCH = 128  # pairs


class PairLearner:
    """This holds the network of a model, whose card has all the relations that it is to know."""

    def __init__(self, model: Stored, labels: Labels, device: torch.device) -> None:
        card, self._model, self._labels = model.card, model, labels
        assert card.shape
        recipe = replace(PRESETS["standard"], shape=card.shape)
        self.network = MixCNN(recipe, model.arrays["vectors"], len(card.types), 1)
        self.network.output = nn.Identity()  # type: ignore[assignment]
        self.network.load_state_dict(
            {name: torch.tensor(model.arrays[name]) for name in self.network.state_dict()}
        )
        self.network.eval().to(device)
        output = model.arrays["output.weight"], model.arrays["output.bias"]
        self.last = nn.ModuleList([last_layer(*output, len(card.classes), device)])
        self._windows = windows_of(labels.pairs, vocabulary_of(model), card.shape, card.types)
        self.batches = np.array_split(
            torch.randperm(len(labels.pairs)).numpy(), len(labels.pairs) // _BATCH + 1
        )
        self._is_taught = torch.tensor(np.append(False, (labels.targets >= 0).any(axis=0))).to(
            device
        )

    def features(self, batch: ndarray) -> tuple[Tensor, ...]:
        """Return the output layer's inputs for some pairs, and their targets and weights."""
        inputs = self.network(take_windows(self._windows, batch))
        return inputs, *(torch.tensor(one[batch], device=inputs.device) for one in self._labels[1:])

    def scores(self, *inputs: Tensor) -> list[tuple[Tensor, float]]:
        """Return each class's calibrated log odds. Only the taught classes' weights may move."""
        classes, scores = self._model.card.classes, self.last[0](inputs[0])
        scores = torch.where(self._is_taught, scores, scores.detach()) * classes.scale
        none, scores = scores[:, :1] + classes.none_bias, scores[:, 1:]
        if classes.multi_label:
            return [(scores - none, 1)]
        logs = torch.cat([none if classes.has_none else none - 1e4, scores], 1).log_softmax(1)[
            :, 1:
        ]
        return [(logs - (1 + 1e-6 - logs.exp()).log(), 1)]

    def arrays(self, *, whole: bool) -> dict[str, ndarray]:
        """Return the arrays that have changed: the output layer's, or the `whole` network's."""
        self.network.output = self.last[0]  # type: ignore[assignment]
        if whole:
            return self.network.stored_arrays(self._windows)
        return {
            name: one for name, one in self.network.arrays().items() if name.startswith("output")
        }
