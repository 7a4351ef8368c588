"""The cross-references between GraphRAG's tables are held here, as whole numbers."""

import numpy as np
import pyarrow as pa
from numpy import ndarray

from kb.export.graph import distinct
from relext_core.text import strings

_DIGITS = np.frombuffer("".join(f"{byte:02x}" for byte in range(256)).encode(), np.uint16)
_PLACES = np.delete(np.arange(36), [8, 13, 18, 23])  # of a UUID's digits


def packed(first: ndarray, second: ndarray) -> ndarray:
    """Return one number for each pair of numbers, which sorts as the pair does."""
    return first.astype(np.int64) << 32 | second


def unpacked(pairs: ndarray) -> tuple[ndarray, ndarray]:
    """Return the two numbers that `packed` joined."""
    return (pairs >> 32).astype(np.int32), pairs.astype(np.int32)


def uuids(keys: ndarray) -> pa.Array:
    """Return a version 8 UUID for each 64-bit key, so that an id is the same in every export."""
    octets = np.stack([keys, keys * np.uint64(0x9E3779B97F4A7C15)], 1).astype(">u8").view(np.uint8)
    octets[:, 15] = octets[:, 6]  # half of which makes way for the version
    octets[:, 6] = octets[:, 6] & 0x0F | 0x80
    octets[:, 8] = octets[:, 8] & 0x3F | 0x80
    text = np.full((len(keys), 36), ord("-"), np.uint8)
    text[:, _PLACES] = _DIGITS[octets].view(np.uint8)
    return strings.build(text.ravel(), np.arange(len(keys) + 1, dtype=np.int32) * 36)


class Lists:
    """This holds a sorted list of distinct numbers for each owner, from `packed` pairs."""

    def __init__(self, pairs: ndarray, count: int) -> None:
        owners, self.items = unpacked(distinct(pairs))
        self.starts = strings.offsets_of(np.bincount(owners, minlength=count))

    def of(self, owners: ndarray, most: int | None = None) -> tuple[ndarray, ndarray]:
        """Return the offsets and the items of these owners' lists, cut to `most` items each."""
        lengths = self.starts[owners + 1] - self.starts[owners]
        offsets = strings.offsets_of(lengths := np.minimum(lengths, most) if most else lengths)
        shifts = np.repeat(self.starts[owners] - offsets[:-1], lengths)
        return offsets, self.items[shifts + np.arange(offsets[-1])]

    def ids(self, owners: ndarray, keys: ndarray) -> pa.Array:
        """Return these owners' lists, with the UUID of each item's key in its place."""
        offsets, items = self.of(owners)
        return pa.ListArray.from_arrays(offsets, uuids(keys[items]))
