"""These steps take windows that lie end to end, so a convolution is a plain matrix product."""

from functools import reduce

import torch
from torch import Tensor
from torch.nn import functional

from relext_core.text.windows import AFTER, BETWEEN, FIRST, SECOND


def strongest_responses(tokens: Tensor, taps: Tensor, starts: Tensor, ends: Tensor) -> Tensor:
    """Return each filter's maximum over each stretch of tokens, which must fit the filter."""
    width = len(taps)
    count = len(tokens) - width + 1
    products = (tokens[step : step + count] @ tap.T for step, tap in enumerate(taps))
    responses, starts, lasts = reduce(torch.add, products), starts[:, None], ends[:, None] - width
    with torch.no_grad():
        steps = torch.arange(int((lasts - starts).max()) + 1, device=tokens.device)
        peaks = _argmax(responses[torch.minimum(starts + steps, lasts)]).minimum(lasts - starts)
    return responses.gather(0, starts + peaks)


def _argmax(values: Tensor) -> Tensor:
    """Return the argmax along the middle axis, by pooling, which unlike `argmax` is vectorised."""
    image = values.permute(0, 2, 1)[:, :, None]
    return functional.max_pool2d(image, (1, values.shape[1]), return_indices=True)[1].flatten(1)


def mentions_in_context(tokens: Tensor, bounds: Tensor, reach: int) -> Tensor:
    """Return the mean of each mention's tokens, amid `reach` tokens on each side.

    The axes are mention, pair, place and width.
    """
    starts, ends = bounds[:, [FIRST, SECOND]].T, bounds[:, [BETWEEN, AFTER]].T
    inside = starts[..., None] + torch.arange(int((ends - starts).max()), device=tokens.device)
    shares = ((inside < ends[..., None]) / (ends - starts)[..., None]).to(tokens.dtype)
    own = functional.embedding(inside.clamp(max=len(tokens) - 1), tokens)
    steps = torch.arange(reach, device=tokens.device)
    before, after = (
        functional.embedding(first[..., None] + steps, tokens) for first in (starts - reach, ends)
    )
    return torch.cat([before, (own * shares[..., None]).sum(2, keepdim=True), after], dim=2)
