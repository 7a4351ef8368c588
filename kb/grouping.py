"""Group rows by an integer key."""

from typing import NamedTuple

import numpy as np
from numpy import ndarray


class Groups(NamedTuple):
    of_row: ndarray  # groups are numbered in key order
    members: ndarray  # some row of each group


def group(keys: ndarray) -> Groups:
    """Like `numpy.unique`, without the slow stable sort that it uses to find first rows."""
    order = np.argsort(keys)
    ordered = keys[order]
    starts = np.ones(len(keys), bool)
    starts[1:] = ordered[1:] != ordered[:-1]
    of_row = np.empty(len(keys), np.int64)
    of_row[order] = np.cumsum(starts) - 1
    return Groups(of_row, order[starts])


def best_rows(groups: Groups, merit: ndarray) -> ndarray:
    """Each group's row of highest merit, a whole number; the earliest, among equals."""
    count = len(merit)
    best = np.zeros(len(groups.members), np.int64)
    np.maximum.at(best, groups.of_row, merit.astype(np.int64) * count + np.arange(count)[::-1])
    return count - 1 - best % max(count, 1)


def combined(first: ndarray, second: ndarray) -> ndarray:
    """One key for two, of which the second is a hash."""
    return first.astype(np.uint64) * np.uint64(0xD6E8FEB86659FD93) + second
