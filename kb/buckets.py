"""Parquet files whose row groups each hold one range of a hash, so that a shuffle moves only
references to them.
"""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
from numpy import ndarray

from kb.parquet import parquet_reader, parquet_writer
from relext_core import storage, strings

BUCKET_BYTES = 64 << 20  # of rows in memory, at most, when hashes are spread evenly
_HELD_BYTES = 96 << 20
_MOST_RANGE_BITS = 10


def bits_for(size: int) -> int:
    """How many of a hash's top bits split this many bytes into buckets."""
    return (max(size - 1, 0) // BUCKET_BYTES).bit_length()


def load_of(evidence_bytes: int, unrelated_bytes: int) -> int:
    """The memory that fusing takes. Unrelated pairs are small, but are sorted several times."""
    return evidence_bytes + 4 * unrelated_bytes


def top_bits(hashes: ndarray, bits: int) -> ndarray:
    return (hashes >> np.uint64(32) >> np.uint64(32 - bits)).astype(np.uint32)


@dataclass(frozen=True)
class Spread:
    """A file, and which range of hashes each of its row groups holds."""

    path: str  # relative to the knowledge base
    bits: int
    ranges: list[int]
    rows: int
    bytes: int


@dataclass(frozen=True)
class Reference:
    path: str
    groups: list[int]
    exact: bool  # false if the groups hold other buckets' rows too


def references(spread: Spread, bits: int) -> dict[int, Reference]:
    """What each bucket must read. Any number of buckets can read any file."""
    found: dict[int, Reference] = {}
    for group, held in enumerate(spread.ranges):
        first = held << bits >> spread.bits
        for bucket in range(first, first + (1 << max(0, bits - spread.bits))):
            found.setdefault(bucket, Reference(spread.path, [], bits <= spread.bits)).groups.append(
                group
            )
    return found


def by_range(hashes: ndarray, bits: int) -> tuple[ndarray, ndarray]:
    """The stable order that groups rows by range, and where each range then starts."""
    ranges = top_bits(hashes, min(bits, _MOST_RANGE_BITS)).astype(np.uint16)
    counts = np.bincount(ranges, minlength=1 << min(bits, _MOST_RANGE_BITS))
    return np.argsort(ranges, kind="stable"), strings.offsets_of(counts)


class SpreadWriter:
    def __init__(self, writer: Any, path: str, bits: int) -> None:
        self._writer, self._path, self._bits = writer, path, min(bits, _MOST_RANGE_BITS)
        self._held: list[tuple[pa.RecordBatch, list[int]]] = []
        self._ranges: list[int] = []
        self._rows = self.bytes = self._held_bytes = 0

    def add(self, batch: pa.RecordBatch, starts: ndarray) -> None:
        """Take rows in the order that `by_range` gave."""
        self._held.append((batch, starts.tolist()))
        self._rows += len(batch)
        self._held_bytes += batch.get_total_buffer_size()
        # Counted from the values alone, so that the total is the same however rows were batched.
        texts = [column for column in batch.columns if column.type == pa.string()]
        self.bytes += 6 * batch.num_columns * len(batch) + sum(
            len(strings.contents(t)) for t in texts
        )
        if self._held_bytes > _HELD_BYTES:
            self.flush()

    def coarsen(self, bits: int) -> None:
        """Write fewer ranges, unless some are written. Each row group costs a reader time."""
        if bits < self._bits and not self._ranges:
            self._held = [(batch, at[:: 1 << self._bits - bits]) for batch, at in self._held]
            self._bits = bits

    def flush(self) -> Spread:
        for held in range(1 << self._bits):
            parts = [
                batch[at[held] : at[held + 1]]
                for batch, at in self._held
                if at[held] < at[held + 1]
            ]
            if parts:
                rows = pa.concat_batches(parts)  # Parquet pays for each piece of each column
                self._writer.write_batch(rows, row_group_size=len(rows))
                self._ranges.append(held)
        self._held, self._held_bytes = [], 0
        return Spread(self._path, self._bits, self._ranges, self._rows, self.bytes)


@contextmanager
def spread_writer(out: str, path: str, schema: pa.Schema, bits: int) -> Iterator[SpreadWriter]:
    with parquet_writer(storage.join(out, path), schema) as writer:
        yield SpreadWriter(writer, path, bits)


def read_bucket(
    out: str,
    bucket: int,
    bits: int,
    sources: Iterable[Reference],
    columns: list[str],
    hashes_of: Any,
) -> Iterator[pa.RecordBatch]:
    for reference in sources:
        with parquet_reader(storage.join(out, reference.path)) as parquet:
            for group in reference.groups:
                for batch in parquet.read_row_group(group, columns, use_threads=False).to_batches():
                    yield (
                        batch
                        if reference.exact
                        else batch.filter(top_bits(hashes_of(batch), bits) == bucket)
                    )
