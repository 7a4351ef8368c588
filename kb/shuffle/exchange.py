"""An exchange brings rows with the same hash together, in passes that each split 64 ways.

The first pass routes references. Each later one rewrites a bucket in slices that run apart, so
the number of tasks grows with the rows, and no task opens more than its share of files. Where
files are many and small, the first pass rewrites them too, so that each is opened only once.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import pyarrow as pa
from numpy import ndarray

from kb.shuffle import partitions
from kb.shuffle.partitions import (
    PartitionedFile,
    Reference,
    Rows,
    Workspace,
    range_bits,
    read_bucket,
    references,
    scatter,
    subdivide,
)
from relext_core.storage.fingerprints import fingerprint
from relext_core.text import strings

_SLICE_BUCKETS = 8  # a slice holds as many rows as this many final buckets
_SLICE_FILES = 512
_LEAST_READ = 1 << 20  # bytes of rows that take as long to rewrite as a row group to find


class Keyed(NamedTuple):
    """This says how a table's rows are hashed, and which of its columns are needed."""

    hashes_of: Callable[[pa.RecordBatch], ndarray]
    columns: list[str] | None = None


BY_ID = Keyed(lambda batch: strings.hashes(batch["id"]))


class Inbound(NamedTuple):
    """This says where a bucket's rows of one table lie in one file."""

    table: int
    reference: Reference


class Bucket(NamedTuple):
    """A bucket is the rows whose hashes start with its number, after some passes."""

    number: int
    passes: int
    inbound: list[Inbound]


def passes_for(size: int) -> int:
    """Return how many passes cut this many bytes into buckets that fit in memory."""
    return max(1, -(-partitions.bits_for(size) // partitions.MOST_RANGE_BITS))


def is_worth_rewriting(size: int, files: int) -> bool:
    """Return whether to rewrite rows that lie in so many files, before buckets read them."""
    further_reads = files * ((1 << range_bits(partitions.bits_for(size))) - 1)
    return further_reads * _LEAST_READ > size


def _routed(
    tables: Sequence[Iterable[PartitionedFile]], parent: int, bits: int
) -> Iterator[tuple[int, Inbound]]:
    for table, files in enumerate(tables):
        for child, reference in references(files, bits):
            yield parent << bits | child, Inbound(table, reference)


@dataclass(frozen=True)
class Exchange:
    """This shuffles some tables alike. `bits` is always what the build's evidence needs."""

    tables: tuple[Keyed, ...]
    fewer_bits: int = 0  # for rows that are far smaller than the evidence

    def final_bits(self, bits: int) -> int:
        """Return how many of a hash's bits number a final bucket."""
        return max(bits - self.fewer_bits, 0)

    def bits_after(self, passes: int, bits: int) -> int:
        """Return how many of those bits some passes split by."""
        return min(self.final_bits(bits), passes * partitions.MOST_RANGE_BITS)

    def routed(
        self, tables: Sequence[Iterable[PartitionedFile]], passes: int, bits: int
    ) -> Iterator[tuple[int, Inbound]]:
        """Yield each bucket, after no pass or one, with what it must read of each table's files."""
        return _routed(tables, 0, self.bits_after(passes, bits))

    def slices(self, bucket: Bucket) -> Iterator[Bucket]:
        """Cut a bucket by its files, for separate tasks to `split`."""
        held, size = [], 0
        for one in sorted(bucket.inbound):
            held.append(one)
            size += one.reference.bytes
            if size >= _SLICE_BUCKETS * partitions.BUCKET_BYTES or len(held) == _SLICE_FILES:
                yield bucket._replace(inbound=held)
                held, size = [], 0
        if held:
            yield bucket._replace(inbound=held)

    def split(self, bucket: Bucket, bits: int, space: Workspace) -> list[tuple[int, Inbound]]:
        """Rewrite a slice for the next pass, unless its bucket is small enough already."""
        done = self.bits_after(bucket.passes, bits)
        if step := range_bits(self.final_bits(bits) - done):
            # Buckets read files by name, so this keeps the order of rows the same in every run.
            prefix = fingerprint(bucket.inbound[0].reference.path)
            written = scatter(space, self._rows(bucket, done, space), done, step, prefix)
            return list(_routed(written, bucket.number, step))
        return [(bucket.number, one) for one in bucket.inbound]

    def gathered(
        self, bucket: Bucket, bits: int, space: Workspace
    ) -> Iterator[tuple[int, Sequence[Rows]]]:
        """Yield the final buckets in one, each with its tables. Use each at once."""
        done = self.bits_after(bucket.passes, bits)
        tables = self._rows(bucket, done, space)
        return subdivide(space, tables, bucket.number, done, self.final_bits(bits))

    def _rows(self, bucket: Bucket, done: int, space: Workspace) -> list[Rows]:
        return [
            read_bucket(
                space,
                bucket.number,
                done,
                (one.reference for one in bucket.inbound if one.table == at),
                *keyed,
            )
            for at, keyed in enumerate(self.tables)
        ]
