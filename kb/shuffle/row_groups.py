"""A shuffle's files hold groups of rows, each of which can be read alone.

What a build keeps is Parquet. Scratch files are Arrow IPC, which is five times as fast.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

import pyarrow as pa

from kb.shuffle.parquet import arrow_sink, parquet_reader, parquet_writer
from relext_core import storage

PARQUET, ARROW = ".parquet", ".arrow"


@contextmanager
def group_writer(path: str, schema: pa.Schema) -> Iterator[Callable[[pa.RecordBatch], None]]:
    """Yield a function that writes a batch as one group, in the format of the path's suffix."""
    if path.endswith(PARQUET):
        with parquet_writer(path, schema) as parquet:
            yield lambda rows: parquet.write_batch(rows, row_group_size=len(rows))
    else:
        options = pa.ipc.IpcWriteOptions(compression="lz4", use_threads=False)
        with arrow_sink(path) as sink, pa.ipc.new_file(sink, schema, options=options) as arrow:
            yield arrow.write_batch


def read_groups(
    path: str, groups: list[int], columns: list[str] | None
) -> Iterator[pa.RecordBatch]:
    """Yield the rows of some of a file's groups, with these columns or else all."""
    if path.endswith(PARQUET):
        with parquet_reader(path) as parquet:
            # This joins small groups, each of which would take 25 KB as a batch.
            yield from parquet.iter_batches(row_groups=groups, columns=columns, use_threads=False)
    else:
        with storage.reading(path) as file:
            arrow = pa.ipc.open_file(file, options=pa.ipc.IpcReadOptions(use_threads=False))
            for rows in map(arrow.get_batch, groups):
                yield rows.select(columns) if columns else rows
