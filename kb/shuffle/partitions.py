"""Each row group of a file holds one range of a hash, so that a shuffle moves only references."""

import uuid
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pyarrow as pa
from numpy import ndarray

from kb.shuffle.row_groups import ARROW, PARQUET, group_writer, read_groups
from relext_core import storage
from relext_core.text import strings
from relext_core.threads import in_order

BUCKET_BYTES = 64 << 20  # of rows in memory, at most, when hashes are spread evenly
# Each bucket of a pass opens every file, so more of them would make the work quadratic.
MOST_RANGE_BITS = 6
_HELD_BYTES = 96 << 20
_MOST_GROUPS = 256  # in a file, whose every reader parses the list of them
_READ_AHEAD = 8  # files of an object store, which takes longer to answer than to send


class Workspace(NamedTuple):
    """This names the folder that stored paths start from, and the scratch folder below it."""

    root: str
    scratch: str

    def path(self, relative: str) -> str:
        """Return the whole path of a stored one."""
        return storage.join(self.root, relative)


def bits_for(size: int) -> int:
    """Return how many of a hash's top bits split this many bytes into buckets."""
    return (max(size - 1, 0) // BUCKET_BYTES).bit_length()


def range_bits(bits: int) -> int:
    """Return how many of these bits one pass of a shuffle may split by."""
    return min(bits, MOST_RANGE_BITS)


def size_of(batch: pa.RecordBatch) -> int:
    """Count a batch's bytes by values alone, so a total is the same however rows were batched."""
    texts = [column for column in batch.columns if column.type == pa.string()]
    return 6 * batch.num_columns * len(batch) + sum(len(strings.contents(t)) for t in texts)


def top_bits(hashes: ndarray, bits: int) -> ndarray:
    """Return the number that each 64-bit hash's first `bits` bits make."""
    return (hashes >> np.uint64(32) >> np.uint64(32 - bits)).astype(np.uint32)


def by_range(hashes: ndarray, bits: int) -> tuple[ndarray, ndarray]:
    """Return the stable order that groups rows by range, and where each range then starts."""
    ranges = top_bits(hashes, bits).astype(np.uint8)
    counts = np.bincount(ranges, minlength=1 << bits)
    return np.argsort(ranges, kind="stable"), strings.offsets_of(counts)


@dataclass(frozen=True)
class PartitionedFile:
    """This names a file, and says which range of hashes each of its row groups holds."""

    path: str  # from the workspace's root
    bits: int
    ranges: list[int]
    sizes: list[int]
    rows: int


def bytes_in(files: Iterable[PartitionedFile]) -> int:
    """Return the size of the files' rows in memory, as `size_of` counts it."""
    return sum(sum(file.sizes) for file in files)


class Reference(NamedTuple):
    """A reference names the row groups of one file that a bucket must read."""

    path: str
    groups: list[int]
    exact: bool  # false if the groups hold other buckets' rows too
    bytes: int


def references(files: Iterable[PartitionedFile], bits: int) -> Iterator[tuple[int, Reference]]:
    """Yield what each bucket must read. Any number of buckets can read any file."""
    for file in files:
        found: dict[int, list[int]] = {}
        for group, held in enumerate(file.ranges):
            first = held << bits >> file.bits
            for bucket in range(first, first + (1 << max(0, bits - file.bits))):
                found.setdefault(bucket, []).append(group)
        for bucket, groups in found.items():
            size = sum(file.sizes[group] for group in groups)
            yield bucket, Reference(file.path, groups, bits <= file.bits, size)


class PartitionWriter(ExitStack):
    """This writes files named STEM-0, STEM-1 and so on; with no rows, it writes nothing."""

    def __init__(self, space: Workspace, stem: str, bits: int) -> None:
        super().__init__()
        self._space, self._stem, self._bits = space, stem, bits
        self._held: list[tuple[pa.RecordBatch, list[int]]] = []
        self._held_bytes = self.bytes = 0
        self._write: Callable[[pa.RecordBatch], None] | None = None
        self._groups: list[tuple[int, int, int]] = []  # of the open file: range, bytes and rows
        self._files: list[PartitionedFile] = []

    def add(self, batch: pa.RecordBatch, starts: ndarray) -> None:
        """Take rows in the order that `by_range` gave."""
        if len(batch):
            self._held.append((batch, starts.tolist()))
            self._held_bytes += batch.get_total_buffer_size()
            self.bytes += size_of(batch)
        if self._held_bytes > _HELD_BYTES:
            self._flush()
            if len(self._groups) >= _MOST_GROUPS:
                self._close_file()

    def add_unsorted(self, batch: pa.RecordBatch, hashes: ndarray) -> None:
        """Take rows in any order, with the hash of each."""
        order, starts = by_range(hashes, self._bits)
        self.add(batch.take(order), starts)

    def coarsen(self, bits: int) -> None:
        """Write fewer ranges, unless some are written. Each row group costs a reader time."""
        if bits < self._bits and not self._groups:
            self._held = [(batch, at[:: 1 << self._bits - bits]) for batch, at in self._held]
            self._bits = bits

    def finish(self) -> list[PartitionedFile]:
        """Write the rows that are still held, and return all the files."""
        self._flush()
        self._close_file()
        return self._files

    @property
    def _path(self) -> str:
        suffix = ARROW if self._stem.startswith(f"{self._space.scratch}/") else PARQUET
        return f"{self._stem}-{len(self._files)}{suffix}"

    def _flush(self) -> None:
        for held in range(1 << self._bits):
            parts = [
                batch[at[held] : at[held + 1]]
                for batch, at in self._held
                if at[held] < at[held + 1]
            ]
            if parts:
                rows = pa.concat_batches(parts)  # Parquet pays for each piece of each column
                self._write = self._write or self.enter_context(
                    group_writer(self._space.path(self._path), rows.schema)
                )
                self._write(rows)
                self._groups.append((held, size_of(rows), len(rows)))
        self._held, self._held_bytes = [], 0

    def _close_file(self) -> None:
        if self._groups:
            self.close()
            ranges, sizes, rows = map(list, zip(*self._groups, strict=True))
            self._files.append(PartitionedFile(self._path, self._bits, ranges, sizes, sum(rows)))
            self._write, self._groups = None, []


class Rows(NamedTuple):
    """These are one table's rows in a bucket, to be read once."""

    batches: Iterator[pa.RecordBatch]
    hashes_of: Callable[[pa.RecordBatch], ndarray]
    most_bytes: int


def read_bucket(
    space: Workspace,
    bucket: int,
    bits: int,
    sources: Iterable[Reference],
    hashes_of: Callable[[pa.RecordBatch], ndarray],
    columns: list[str] | None = None,
) -> Rows:
    """Stream a bucket's rows from the row groups that hold them, leaving out other buckets'."""

    def read(reference: Reference) -> Iterator[pa.RecordBatch]:
        for batch in read_groups(space.path(reference.path), reference.groups, columns):
            yield (
                batch
                if reference.exact
                else batch.filter(top_bits(hashes_of(batch), bits) == bucket)
            )

    def fetch(reference: Reference) -> Iterable[pa.RecordBatch]:
        is_small = reference.bytes < BUCKET_BYTES // _READ_AHEAD
        return list(read(reference)) if is_small else read(reference)

    sources = sorted(sources)
    threads = 1 if storage.is_local(space.root) else _READ_AHEAD
    files = in_order(fetch, sources, threads, ahead=threads)
    size = sum(source.bytes for source in sources)
    return Rows((batch for file in files for batch in file), hashes_of, size)


def scatter(
    space: Workspace, tables: Sequence[Rows], bits: int, step: int, prefix: str = ""
) -> list[list[PartitionedFile]]:
    """Write each table to scratch files, in ranges of the `step` bits that follow `bits`."""
    written = []
    for table in tables:
        # A name of its own, because a runner may run two attempts at the same time.
        with PartitionWriter(space, f"{space.scratch}/{prefix}{uuid.uuid4().hex}", step) as writer:
            for batch in table.batches:
                writer.add_unsorted(batch, table.hashes_of(batch) << np.uint64(bits))
            written.append(writer.finish())
    return written


def subdivide(
    space: Workspace, tables: Sequence[Rows], bucket: int, bits: int, final_bits: int
) -> Iterator[tuple[int, Sequence[Rows]]]:
    """Cut a bucket by more bits of its hashes, through scratch files. Use each part at once."""
    if bits >= final_bits:
        yield bucket, tables
        return
    step = range_bits(final_bits - bits)
    written = scatter(space, tables, bits, step)
    found = [list(references(files, step)) for files in written]
    for child in range(1 << step):
        parts = [
            read_bucket(space, 0, 0, (one for at, one in some if at == child), table.hashes_of)
            for table, some in zip(tables, found, strict=True)
        ]
        yield from subdivide(space, parts, bucket << step | child, bits + step, final_bits)
    storage.remove(space.root, [file.path for files in written for file in files])
