"""Group rows by an integer key."""

from typing import NamedTuple

import numpy as np
from numpy import ndarray

from relext_core.kernels.jit import kernel, u
from relext_core.text import strings


class Groups(NamedTuple):
    """This says which group each row is in, and names one row of each group."""

    of_row: ndarray  # groups are numbered as they first appear
    members: ndarray  # some row of each group

    def sums(self, values: ndarray) -> ndarray:
        """Return each group's sum of whole numbers."""
        return np.bincount(self.of_row, values, len(self.members)).astype(np.int64)


@kernel
def _number(keys: ndarray, slots: ndarray, out: Groups) -> int:
    """Number the groups and return how many. `slots` is a hash table of group numbers, plus one."""
    count, mask = 0, u(len(slots) - 1)
    for row in range(len(keys)):
        slot = strings.mix(keys[row]) & mask
        while slots[slot] and keys[u(out.members[u(slots[slot] - 1)])] != keys[row]:
            slot = (slot + u(1)) & mask
        if not slots[slot]:
            out.members[u(count)] = row
            count += 1
            slots[slot] = count
        out.of_row[row] = slots[slot] - 1
    return count


def group(keys: ndarray) -> Groups:
    """Group rows by key, several times as fast as sorting or Arrow's dictionaries do."""
    out = Groups(*np.empty((2, len(keys)), np.int64))
    slots = np.zeros(4 << len(keys).bit_length(), np.int32)
    count = _number(strings.numbers(keys, np.uint64), slots, out)
    return Groups(out.of_row, out.members[:count])


def leaders(groups: Groups, rows: ndarray, merits: ndarray, out: ndarray) -> ndarray:
    """Note in `out` each group's row of highest merit among `rows`. Return those that tie."""
    owners, top = groups.of_row[rows], np.full(len(out), np.iinfo(np.int64).min)
    np.maximum.at(top, owners, merits)
    leading = merits == top[owners]
    rows, owners = rows[leading], owners[leading]
    out[owners] = rows
    return rows[np.bincount(owners)[owners] > 1]


def combined(first: ndarray, second: ndarray) -> ndarray:
    """Return one key for two, of which the second is a hash."""
    return first.astype(np.uint64) * np.uint64(0xD6E8FEB86659FD93) + second
