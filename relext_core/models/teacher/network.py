"""The teacher's network is a Hugging Face encoder of marked mentions, and a classifier."""

from typing import Any

import numpy as np
import torch
from numpy import ndarray
from torch import Tensor, nn
from torch.nn import functional

from relext_core.models.dropout import FastDropout, drop, hide_types
from relext_core.models.network import Network
from relext_core.settings import Dropout
from relext_core.text.windows import Windows, take_windows, trait_rows
from relext_core.threads import in_order

_DROPOUT = 0.1
_BATCH_TOKENS, _LENGTH_STEP = 768, 2


class MarkedEncoder(Network):
    """Word embeddings stay as they were, so that words unseen in training keep their places."""

    pads = True

    def __init__(self, encoder: Any, types: int, classes: int) -> None:
        super().__init__()
        self.encoder, self.types = encoder, types
        self.vectors.requires_grad_(False)
        for name, module in encoder.named_modules():
            if type(module) is nn.Dropout:
                module.__class__ = FastDropout
                if name.endswith("attention.self.dropout"):
                    module.p = 0.0  # BERT would call PyTorch's own here, for a tenth of a step
        width, states = self.vectors.shape[1], encoder.config.hidden_size
        self.markers = nn.Parameter(torch.zeros(4, width))
        self.traits = nn.Parameter(torch.zeros(trait_rows(types), width))  # on opening markers
        self.hidden = nn.Linear(4 * states, states)
        self.output = nn.Linear(states, classes)

    @property
    def vectors(self) -> Tensor:  # type: ignore[override]
        """Return the encoder's word embeddings."""
        return self.encoder.get_input_embeddings().weight

    def embed(self, windows: Windows) -> Tensor:
        pieces = torch.as_tensor(windows.pieces, device=self.vectors.device)
        return self.encoder.get_input_embeddings()(pieces.long())

    def forward(self, windows: Windows, embedded: Tensor | None = None, length: int = 0) -> Tensor:
        """Score windows padded to `length`, by default that of the longest."""
        device, kind = self.vectors.device, self.vectors.dtype
        bounds = torch.as_tensor(windows.bounds, device=device).long()
        traits = torch.as_tensor(windows.traits, device=device).long()
        traits = hide_types(traits, self.types, Dropout.types if self.training else 0)
        tokens = (self.embed(windows) if embedded is None else embedded).to(kind)
        tokens = tokens.index_add(0, bounds[:, 1:5].flatten(), self.markers.repeat(len(bounds), 1))
        tokens = tokens.index_add(
            0, bounds[:, [1, 3]].flatten(), self.traits[traits[:, 1:].flatten()]
        )
        places = bounds[:, :1] + torch.arange(length or windows.lengths.max(), device=device)
        states = self.encoder(
            inputs_embeds=functional.embedding(places.minimum(bounds[:, -1:] - 1), tokens),
            attention_mask=(places < bounds[:, -1:]).long(),
        )[0]
        # Each mention is read twice: at its opening marker, and as the mean of all its tokens.
        opens, closes = bounds[:, [1, 3], None], bounds[:, [2, 4], None]
        inside = (opens <= places[:, None]) & (places[:, None] <= closes)
        shares = torch.cat([places[:, None] == opens, inside / (closes - opens + 1)], dim=1)
        rate = _DROPOUT if self.training else 0
        features = drop((shares.to(states.dtype) @ states).flatten(1), rate)
        return self.output(drop(functional.gelu(self.hidden(features)), rate)).float()

    def scores(self, windows: Windows, threads: int = 1) -> ndarray:
        """Score windows in batches shaped by length alone, so that neighbours cannot sway one."""
        scores = np.empty((len(windows.bounds), self.output.out_features), np.float32)
        # A spare place keeps every batch on the encoder's path for padded input.
        lengths, batches = (windows.lengths // _LENGTH_STEP + 1) * _LENGTH_STEP, []
        for length in np.unique(lengths).tolist():
            rows, size = np.flatnonzero(lengths == length), _BATCH_TOKENS // length
            batches += [rows[start : start + size] for start in range(0, len(rows), size)]

        @torch.inference_mode()
        def score(rows: ndarray) -> ndarray:
            length = int(lengths[rows[0]])
            full = take_windows(windows, np.resize(rows, _BATCH_TOKENS // length))
            return self(full, length=length)[: len(rows)].cpu().numpy()

        for rows, found in zip(batches, in_order(score, batches, threads), strict=True):
            scores[rows] = found
        return scores
