"""The training loop needs this interface of a PyTorch module."""

import numpy as np
import torch
from numpy import ndarray
from torch import Tensor, nn

from relext_core.text.windows import Windows, take_windows


class Network(nn.Module):
    """`forward` takes windows and, optionally, what `embed` gave for them. It returns scores."""

    vectors: Tensor  # pretrained, and never changed
    output: nn.Linear
    pads = False  # if so, batches are made of windows of like length

    def embed(self, windows: Windows) -> Tensor:
        """Return the input vector of each token in the windows."""
        raise NotImplementedError

    def optimiser(self, weights: list[nn.Parameter], decay: float) -> torch.optim.Optimizer:
        """Return the optimiser for these weights. The loop sets its learning rate."""
        return torch.optim.AdamW(weights, weight_decay=decay, fused=True)

    @torch.inference_mode()
    def scores(self, windows: Windows) -> ndarray:
        """Return a row of scores for each window, without gradients."""
        parts = np.array_split(np.arange(len(windows.bounds)), len(windows.bounds) // 256 + 1)
        return torch.cat([self(take_windows(windows, rows)) for rows in parts]).cpu().numpy()
