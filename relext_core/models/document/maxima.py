"""The document model's three maxima, each with a floor of 0. Training and inference both use them.

Where `winners` has rows, it gets the place of each maximum, or -1 for the floor.
"""

from numpy import ndarray

from relext_core.kernels.jit import inline, kernel, u
from relext_core.models.document.windows import Couples


@inline
def _keep(value: float, place: int, out: ndarray, winners: ndarray, row: int, at: int) -> None:
    is_larger = value > out[u(row), u(at)]
    if len(winners):
        winners[u(row), u(at)] = place if is_larger else winners[u(row), u(at)]
    out[u(row), u(at)] = value if is_larger else out[u(row), u(at)]


@kernel
def over_ranges(values: ndarray, ranges: ndarray, out: ndarray, winners: ndarray) -> None:
    """Take the maximum of each range of rows."""
    for row in range(len(out)):
        for place in range(ranges[0, row], ranges[1, row]):
            for at in range(out.shape[1]):
                _keep(values[u(place), u(at)], place, out, winners, row, at)


@kernel
def back_over_ranges(
    values: ndarray, ranges: ndarray, winners: ndarray, slopes: ndarray, to_values: ndarray
) -> None:
    """Pass the gradient of `over_ranges` on."""
    for row in range(len(slopes)):
        for at in range(slopes.shape[1]):
            if winners[row, at] >= 0:
                to_values[u(winners[row, at]), at] += slopes[row, at]


@kernel
def over_couples(
    roles: ndarray,
    cues: ndarray,
    distances: ndarray,
    couples: Couples,
    out: ndarray,
    winners: ndarray,
) -> None:
    """Take each slot's maximum over its couples. A mention has four rows of `roles`."""
    for place in range(len(couples.slots)):
        one, other, slot = (
            4 * couples.subjects[place],
            4 * couples.objects[place],
            couples.slots[place],
        )
        cue, distance = u(couples.cues[place]), u(couples.distances[place])
        for at in range(out.shape[1]):
            value = roles[u(one), u(at)] + roles[u(other + 1), u(at)] + cues[cue, u(at)]
            value += (
                roles[u(one + 2), u(at)] * roles[u(other + 3), u(at)] + distances[distance, u(at)]
            )
            _keep(value, place, out, winners, slot, at)


@kernel
def back_over_couples(
    roles: ndarray,
    cues: ndarray,
    distances: ndarray,
    couples: Couples,
    winners: ndarray,
    slopes: ndarray,
    to_roles: ndarray,
    to_cues: ndarray,
    to_distances: ndarray,
) -> None:
    """Pass the gradient of `over_couples` on."""
    for slot in range(len(slopes)):
        for at in range(slopes.shape[1]):
            place, slope = winners[slot, at], slopes[slot, at]
            if place >= 0 and slope:
                one, other = 4 * couples.subjects[u(place)], 4 * couples.objects[u(place)]
                to_roles[u(one), at] += slope
                to_roles[u(other + 1), at] += slope
                to_roles[u(one + 2), at] += slope * roles[u(other + 3), at]
                to_roles[u(other + 3), at] += slope * roles[u(one + 2), at]
                to_cues[u(couples.cues[u(place)]), at] += slope
                to_distances[u(couples.distances[u(place)]), at] += slope


@kernel
def over_paths(links: ndarray, sizes: ndarray, out: ndarray, winners: ndarray) -> None:
    """Take each slot's maximum over the ways through a third entity. A slot has two `links`."""
    base = 0
    for size in sizes:
        for start in range(size):
            for end in range(size):
                for third in range(size):
                    if third != start and third != end:
                        one, other = (
                            u(2 * (base + start * size + third)),
                            u(2 * (base + third * size + end) + 1),
                        )
                        for at in range(out.shape[1]):
                            value = links[one, u(at)] + links[other, u(at)]
                            _keep(value, third, out, winners, base + start * size + end, at)
        base += size * size


@kernel
def back_over_paths(
    links: ndarray, sizes: ndarray, winners: ndarray, slopes: ndarray, to_links: ndarray
) -> None:
    """Pass the gradient of `over_paths` on."""
    base = 0
    for size in sizes:
        for start in range(size):
            for end in range(size):
                slot = base + start * size + end
                for at in range(slopes.shape[1]):
                    third = winners[slot, at]
                    if third >= 0:
                        to_links[u(2 * (base + start * size + third)), at] += slopes[slot, at]
                        to_links[u(2 * (base + third * size + end) + 1), at] += slopes[slot, at]
        base += size * size
