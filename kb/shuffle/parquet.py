"""The knowledge base's Parquet files are written and opened here."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, BinaryIO

import pyarrow as pa
import pyarrow.parquet as pq

from relext_core import storage
from relext_core.errors import RelextError

_FEW_VALUES = (
    "relation",
    "subject_type",
    "object_type",
    "type",
    "reason",
    "source",
    "document",
    "title",
    "url",
    "date",
)
_SEARCHED = ("confidence", "pair_hash")


class _Sink:
    """This is a file that Arrow cannot close: that would publish half of it on an object store."""

    closed = False

    def __init__(self, file: BinaryIO) -> None:
        self._file = file

    def write(self, data: bytes) -> None:
        if not self._file.closed:  # after a failure, Arrow tries again when it is collected
            self._file.write(data)

    def flush(self) -> None:
        pass

    close = flush


@contextmanager
def arrow_sink(path: str, compression: str | None = None) -> Iterator[Any]:
    """Yield a stream for Arrow's writers, whose file appears whole or not at all."""
    with storage.writing(path) as file:
        # Unbuffered, each page and header would take the GIL.
        sink = pa.BufferedOutputStream(pa.PythonFile(_Sink(file), "w"), 1 << 20)
        yield (sink := pa.CompressedOutputStream(sink, compression) if compression else sink)
        sink.close()


@contextmanager
def parquet_writer(path: str, schema: pa.Schema) -> Iterator[Any]:
    """Yield a Parquet writer with the settings that all of a knowledge base's tables share."""
    with (
        arrow_sink(path) as sink,
        pq.ParquetWriter(
            sink,
            schema,
            compression="zstd",
            compression_level=1,
            use_dictionary=[name for name in schema.names if name in _FEW_VALUES],
            write_statistics=[name for name in schema.names if name in _SEARCHED],
            write_batch_size=4096,
        ) as writer,
    ):
        yield writer


def write_table(path: str, batch: pa.RecordBatch) -> None:
    """Write one batch as a Parquet file, which appears whole or not at all."""
    with parquet_writer(path, batch.schema) as writer:
        writer.write_batch(batch)


@contextmanager
def parquet_reader(path: str) -> Iterator[Any]:
    """Yield an open Parquet file, local or remote. A damaged one raises RelextError."""
    with storage.reading(path) as file:
        try:
            # Buffering ahead asks an object store once for a row group, not for each column.
            yield pq.ParquetFile(file, pre_buffer=not storage.is_local(path))
        except pa.ArrowInvalid as error:
            raise RelextError(
                f"{storage.shown(path)} is damaged ({error}). Delete it and build again."
            ) from None


def with_columns(rows: Any, schema: pa.Schema, names: list[str] | None = None) -> Any:
    """Return a batch or table with these of a schema's columns, and null for any that it lacks."""
    fields = [schema.field(name) for name in names or schema.names]
    columns = [
        rows[one.name] if one.name in rows.schema.names else pa.nulls(len(rows), one.type)
        for one in fields
    ]
    return type(rows).from_arrays(columns, [one.name for one in fields])
