"""Group rows by an integer key."""

from typing import NamedTuple

import numpy as np
from numpy import ndarray


class Groups(NamedTuple):
    of_row: ndarray  # groups are numbered in key order
    members: ndarray  # some row of each group

    def sums(self, values: ndarray) -> ndarray:
        """Of whole numbers."""
        return np.bincount(self.of_row, values, len(self.members)).astype(np.int64)


def group(keys: ndarray) -> Groups:
    """Like `numpy.unique`, without the slow stable sort that it uses to find first rows."""
    order = np.argsort(keys)
    ordered = keys[order]
    starts = np.ones(len(keys), bool)
    starts[1:] = ordered[1:] != ordered[:-1]
    of_row = np.empty(len(keys), np.int64)
    of_row[order] = np.cumsum(starts) - 1
    return Groups(of_row, order[starts])


def leaders(groups: Groups, rows: ndarray, merits: ndarray, out: ndarray) -> ndarray:
    """Note in `out` each group's row of highest merit among `rows`. Returns those that tie."""
    owners, top = groups.of_row[rows], np.full(len(out), np.iinfo(np.int64).min)
    np.maximum.at(top, owners, merits)
    leading = merits == top[owners]
    rows, owners = rows[leading], owners[leading]
    out[owners] = rows
    return rows[np.bincount(owners)[owners] > 1]


def combined(first: ndarray, second: ndarray) -> ndarray:
    """One key for two, of which the second is a hash."""
    return first.astype(np.uint64) * np.uint64(0xD6E8FEB86659FD93) + second
