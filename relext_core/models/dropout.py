"""Training hides values and entity types from a network with these."""

import torch
from torch import Tensor, nn

from relext_core.text.windows import GAPS


def drop(values: Tensor, rate: float) -> Tensor:
    """Apply dropout from one random byte a value, several times as fast as torch's on a CPU."""
    if not rate:
        return values
    words = torch.empty(values.numel() // 8 + 1, dtype=torch.int64, device=values.device)
    noise = words.random_(-(2**63), None).view(torch.uint8)[: values.numel()].view(values.shape)
    cut = round(rate * 256)
    return values * (noise >= cut).to(values.dtype).mul_(256 / (256 - cut))


class FastDropout(nn.Dropout):
    """This layer replaces `nn.Dropout` with the faster `drop`."""

    def forward(self, input: Tensor) -> Tensor:
        """Drop values while training, and pass them on unchanged otherwise."""
        return drop(input, self.p if self.training else 0)


def hide_types(traits: Tensor, types: int, rate: float) -> Tensor:
    """Make both mentions untyped at this rate, and now and then only one."""
    if not (types and rate):
        return traits
    untyped = torch.tensor([GAPS, GAPS + types + 1], device=traits.device)
    chance = torch.rand(len(traits), 3, device=traits.device)
    hidden = (chance[:, :1] < rate) | (chance[:, 1:] < 0.05)
    return torch.cat([traits[:, :1], torch.where(hidden, untyped, traits[:, 1:])], dim=1)
