"""Rows are found by their keys, and read from only the Parquet row groups that hold them."""

import threading
from collections.abc import Callable, Iterable, Iterator
from functools import cached_property
from itertools import groupby
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
from numpy import ndarray

from kb.query.reader import KnowledgeBase
from kb.schemas import TABLES
from kb.shuffle.parquet import parquet_reader, with_columns
from relext_core import storage

type Row = dict[str, Any]
_REPEATING = "relation", "subject_type", "object_type", "source", "document", "title", "url", "date"


def in_memory(base: KnowledgeBase, name: str, columns: list[str]) -> pa.RecordBatch:
    """Read some columns of a table as one batch, in which repeating texts are held once."""
    schema = pa.schema([TABLES[name].field(column) for column in columns])
    table = pa.Table.from_batches(base.batches(name, columns), schema)
    whole = (table[column].combine_chunks() for column in columns)
    arrays = [
        one.dictionary_encode() if column in _REPEATING else one
        for column, one in zip(columns, whole, strict=True)
    ]
    return pa.record_batch(arrays, columns)


class Keys:
    """This finds the rows that have a hash, without a scan."""

    def __init__(self, hashes: ndarray) -> None:
        self._rows = np.argsort(hashes).astype(np.int32)
        self._sorted = hashes[self._rows]

    def all_rows(self, wanted: np.uint64) -> ndarray:
        """Return every row with this hash, in no particular order."""
        start, stop = (self._sorted.searchsorted(wanted, side) for side in ("left", "right"))
        return self._rows[start:stop]

    def first_rows(self, wanted: ndarray) -> ndarray:
        """Return a row for each hash, or -1."""
        if not len(self._rows):
            return np.full(len(wanted), -1)
        places = self._sorted.searchsorted(wanted).clip(max=len(self._rows) - 1)
        return np.where(self._sorted[places] == wanted, self._rows[places], -1)


class Group(NamedTuple):
    """This names one row group of a table."""

    path: str
    number: int  # in its file
    start: int  # its first row in the whole table
    stop: int
    pairs: range  # the pair hashes that its statistics allow


def _pair_range(group: Any, column: int) -> range:
    known = group.column(column).statistics if column >= 0 else None
    return range(known.min, known.max + 1) if known and known.has_min_max else range(1 << 64)


class StoredTable:
    """This is a table that stays on disk, or in its bucket. It has today's columns."""

    def __init__(self, base: KnowledgeBase, name: str) -> None:
        self._base, self._name = base, name

    @cached_property
    def groups(self) -> list[Group]:
        """Return the row groups that have rows, in the table's order."""
        groups, start = [], 0
        for path in self._base.manifest.tables.get(self._name, ()):
            with parquet_reader(storage.join(self._base.folder, path)) as parquet:
                column = parquet.schema_arrow.get_field_index("pair_hash")
                for number in range(parquet.num_row_groups):
                    group = parquet.metadata.row_group(number)
                    if (stop := start + group.num_rows) > start:
                        groups.append(Group(path, number, start, stop, _pair_range(group, column)))
                    start = stop
        return groups

    def __len__(self) -> int:
        return self.groups[-1].stop if self.groups else 0

    def _readers(self, groups: Iterable[Group]) -> Iterator[tuple[Group, Any]]:
        for path, some in groupby(groups, lambda group: group.path):
            with parquet_reader(storage.join(self._base.folder, path)) as parquet:
                yield from ((group, parquet) for group in some)

    def _read(self, parquet: Any, group: Group, columns: list[str] | None) -> pa.RecordBatch:
        schema = TABLES[self._name]
        stored = [name for name in columns or schema.names if name in parquet.schema_arrow.names]
        table = parquet.read_row_group(group.number, stored, use_threads=False)
        table = with_columns(table, schema, columns)
        return pa.record_batch([one.combine_chunks() for one in table.columns], table.column_names)

    def scan(self, columns: list[str]) -> Iterator[pa.RecordBatch]:
        """Yield some columns of each row group in turn."""
        return (self._read(file, group, columns) for group, file in self._readers(self.groups))

    def where(
        self,
        groups: Iterable[Group],
        tested: list[str],
        test: Callable[[pa.RecordBatch], ndarray],
        columns: list[str],
    ) -> Iterator[pa.RecordBatch]:
        """Yield the rows whose `tested` columns pass a test, with their numbers as `row`."""
        for group, parquet in self._readers(groups):
            if len(rows := np.flatnonzero(test(self._read(parquet, group, tested)))):
                found = self._read(parquet, group, columns).take(rows)
                yield found.append_column("row", pa.array(rows + group.start))

    def take(self, rows: Iterable[int], columns: list[str] | None = None) -> list[Row]:
        """Return the rows with these numbers, in the order given."""
        wanted, found = np.fromiter(rows, np.int64), dict[int, Row]()
        owners = np.searchsorted([group.stop for group in self.groups], wanted, "right")
        for group, parquet in self._readers(self.groups[at] for at in np.unique(owners)):
            own = wanted[(wanted >= group.start) & (wanted < group.stop)]
            batch = self._read(parquet, group, columns).take(own - group.start)
            found.update(zip(own.tolist(), batch.to_pylist(), strict=True))
        return [found[row] for row in wanted.tolist()]


class Directory:
    """This knows which row groups may hold a key. Its first use reads the keys' columns, once."""

    def __init__(
        self, table: StoredTable, columns: list[str], keys: Callable[[pa.RecordBatch], ndarray]
    ) -> None:
        self._table, self._columns, self._keys = table, columns, keys
        self._held: list[ndarray] | None = None
        self._lock = threading.Lock()

    def groups(self, wanted: ndarray) -> list[Group]:
        """Return the row groups that hold any of these hashes, and rarely one that does not."""
        with self._lock:
            if self._held is None:
                batches = self._table.scan(self._columns)
                self._held = [np.unique(self._keys(one).astype(np.uint32)) for one in batches]
        short = wanted.astype(np.uint32)
        return [
            group
            for group, held in zip(self._table.groups, self._held, strict=True)
            if (held.searchsorted(short, "right") > held.searchsorted(short)).any()
        ]
