"""The document model's three maxima, each with a floor of 0, and their gradients.

A gradient goes to each value that equals its maximum, so both ways must add in the same order.
"""

from numpy import ndarray

from relext_core.kernels.jit import inline, kernel, u
from relext_core.kernels.simd import store
from relext_core.kernels.simd_floats import FLOATS, floats, load_floats, maximum
from relext_core.models.document.windows import Couples


@inline
def _share(value: float, out: ndarray, slopes: ndarray, row: int, at: int) -> float:
    return slopes[u(row), at] * ((value == out[u(row), at]) & (value > 0))


@kernel
def over_ranges(values: ndarray, ranges: ndarray, out: ndarray) -> None:
    """Take the maximum of each range of rows."""
    for row in range(len(out)):
        for at in range(0, out.shape[1], FLOATS):
            best = floats(0)
            for place in range(ranges[0, row], ranges[1, row]):
                best = maximum(load_floats(values, place, at), best)
            store(best, out, row, at)


@kernel
def back_over_ranges(
    values: ndarray, ranges: ndarray, out: ndarray, slopes: ndarray, to_values: ndarray
) -> None:
    """Pass the gradient of `over_ranges` on."""
    for row in range(len(slopes)):
        for place in range(ranges[0, row], ranges[1, row]):
            for at in range(slopes.shape[1]):
                to_values[u(place), at] += _share(values[u(place), at], out, slopes, row, at)


@kernel
def over_couples(
    roles: ndarray, cues: ndarray, distances: ndarray, couples: Couples, out: ndarray
) -> None:
    """Take each slot's maximum over its couples. A mention has four rows of `roles`."""
    out[:] = 0
    for place in range(len(couples.slots)):
        one, other = 4 * couples.subjects[place], 4 * couples.objects[place]
        cue, distance, slot = couples.cues[place], couples.distances[place], couples.slots[place]
        for at in range(0, out.shape[1], FLOATS):
            value = load_floats(roles, one + 2, at) * load_floats(roles, other + 3, at)
            value = value + load_floats(roles, one, at) + load_floats(roles, other + 1, at)
            value = value + load_floats(cues, cue, at) + load_floats(distances, distance, at)
            store(maximum(value, load_floats(out, slot, at)), out, slot, at)


@kernel
def back_over_couples(
    roles: ndarray,
    cues: ndarray,
    distances: ndarray,
    couples: Couples,
    out: ndarray,
    slopes: ndarray,
    to_roles: ndarray,
    to_cues: ndarray,
    to_distances: ndarray,
) -> None:
    """Pass the gradient of `over_couples` on."""
    for place in range(len(couples.slots)):
        one, other = 4 * couples.subjects[place], 4 * couples.objects[place]
        a, b, c, d = u(one), u(other + 1), u(one + 2), u(other + 3)
        cue, distance = u(couples.cues[place]), u(couples.distances[place])
        for at in range(slopes.shape[1]):
            value = roles[c, at] * roles[d, at] + roles[a, at] + roles[b, at]
            value = value + cues[cue, at] + distances[distance, at]
            slope = _share(value, out, slopes, couples.slots[place], at)
            to_roles[a, at] += slope
            to_roles[b, at] += slope
            to_roles[c, at] += slope * roles[d, at]
            to_roles[d, at] += slope * roles[c, at]
            to_cues[cue, at] += slope
            to_distances[distance, at] += slope


@kernel
def over_paths(links: ndarray, sizes: ndarray, out: ndarray) -> None:
    """Take each slot's maximum over the ways through a third entity. A slot has two `links`."""
    base = 0
    for size in sizes:
        for start in range(size):
            for end in range(size):
                best = floats(0)
                for third in range(size):
                    if third != start and third != end:
                        one, other = base + start * size + third, base + third * size + end
                        value = load_floats(links, 2 * one, 0) + load_floats(
                            links, 2 * other + 1, 0
                        )
                        best = maximum(value, best)
                store(best, out, base + start * size + end, 0)
        base += size * size


@kernel
def back_over_paths(
    links: ndarray, sizes: ndarray, out: ndarray, slopes: ndarray, to_links: ndarray
) -> None:
    """Pass the gradient of `over_paths` on."""
    base = 0
    for size in sizes:
        for start in range(size):
            for end in range(size):
                for third in range(size):
                    if third != start and third != end:
                        one = u(2 * (base + start * size + third))
                        other = u(2 * (base + third * size + end) + 1)
                        for at in range(slopes.shape[1]):
                            value = links[one, at] + links[other, at]
                            slope = _share(value, out, slopes, base + start * size + end, at)
                            to_links[one, at] += slope
                            to_links[other, at] += slope
        base += size * size
