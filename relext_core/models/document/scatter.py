"""The functions of `maxima` as PyTorch's own operations, which a GPU runs."""

from typing import Any

import torch
from numpy import ndarray
from torch import Tensor

from relext_core.models.document.windows import Couples


def _on(values: Tensor, array: ndarray) -> Tensor:
    return torch.as_tensor(array).to(values.device, non_blocking=True)


def _runs(values: Tensor, lengths: ndarray) -> tuple[Tensor, Tensor]:
    """Return the run of each of some places that lie end to end, and its count within that."""
    counts, total = _on(values, lengths), int(lengths.sum())
    owners = torch.repeat_interleave(counts, output_size=total)
    return owners, torch.arange(total, device=values.device) - (counts.cumsum(0) - counts)[owners]


def _largest(values: Tensor, rows: Tensor, count: int) -> Tensor:
    out = values.new_zeros(count, values.shape[1])
    return out.scatter_reduce(0, rows[:, None].expand_as(values), values, "amax")


def over_ranges(values: Tensor, ranges: ndarray, count: int) -> Tensor:
    """Take the maximum of each range of rows."""
    owners, steps = _runs(values, ranges[1] - ranges[0])
    return _largest(values.index_select(0, _on(values, ranges[0])[owners] + steps), owners, count)


def over_couples(
    roles: Tensor, cues: Tensor, distances: Tensor, couples: Couples, count: int
) -> Tensor:
    """Take each slot's maximum over its couples."""
    at: Any = Couples(*(_on(roles, column) for column in couples))  # type: ignore[arg-type]
    sides = 4 * at.subjects, 4 * at.objects
    a, b, c, d = (roles.index_select(0, sides[step % 2] + step) for step in range(4))
    # Few rows take many gradients, which a product adds up faster than a scatter.
    chosen = at.distances[:, None] == torch.arange(len(distances), device=roles.device)
    values = c * d + a + b + cues.index_select(0, at.cues) + chosen.to(roles.dtype) @ distances
    return _largest(values, at.slots, count)


def over_paths(links: Tensor, sizes: ndarray, count: int) -> Tensor:
    """Take each slot's maximum over the ways through a third entity."""
    windows, steps = _runs(links, sizes**3)
    size, base = (_on(links, one)[windows] for one in (sizes, (sizes**2).cumsum() - sizes**2))
    start, end, third = steps // size**2, steps // size % size, steps % size
    values = links.index_select(0, 2 * (base + start * size + third))
    values = values + links.index_select(0, 2 * (base + third * size + end) + 1)
    is_third = (third != start) & (third != end)
    return _largest(values * is_third[:, None], base + steps // size, count)
