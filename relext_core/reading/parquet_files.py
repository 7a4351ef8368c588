"""Parquet is read as rows here. A row's number stands for its line."""

from collections.abc import Iterator

import numpy as np
import orjson
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from relext_core import storage
from relext_core.errors import RelextError
from relext_core.reading.cells import Rows
from relext_core.reading.columns import METADATA, TABLE, roles_of
from relext_core.reading.source import BLOCK_BYTES, Source


def row_group_starts(source: Source) -> list[tuple[int, int]]:
    """Return the bytes and the rows that come before each row group, and last the totals."""
    with storage.reading(source.path) as file:
        metadata = pq.read_metadata(file)
    starts = [(0, 0)]
    for group in map(metadata.row_group, range(metadata.num_row_groups)):
        size = sum(group.column(at).total_compressed_size for at in range(group.num_columns))
        starts.append((starts[-1][0] + size, starts[-1][1] + group.num_rows))
    return starts


def _class_names(schema: pa.Schema) -> dict[str, pa.Array]:
    """Return the names that Hugging Face keeps beside a table for labels stored as numbers."""
    try:
        features = orjson.loads(schema.metadata[b"huggingface"])["info"]["features"]
        return {
            name: pa.array(about["names"], pa.string())
            for name, about in features.items()
            if isinstance(about, dict) and about.get("_type") == "ClassLabel"
        }
    except KeyError, TypeError, ValueError:
        return {}


def parquet_rows(source: Source) -> Iterator[Rows]:
    """Yield the rows of the row groups from `source.start` to `source.end`."""
    with source.opened() as file:
        try:
            parquet = pq.ParquetFile(file, buffer_size=BLOCK_BYTES, pre_buffer=False)
            names = parquet.schema_arrow.names
            used = [n for ns in roles_of(names, TABLE, source.options.columns).values() for n in ns]
            about = [name for ns in roles_of(names, METADATA).values() for name in ns]
            more = [n for n in names if n.lower() == "id" or n in about]
            used += [name for name in more if name not in used]
            line, classes = source.first_line, _class_names(parquet.schema_arrow)
            for group in range(parquet.num_row_groups)[source.start : source.end]:
                stored = parquet.metadata.row_group(group)
                size = BLOCK_BYTES * stored.num_rows // max(stored.total_byte_size, 1)
                for batch in parquet.iter_batches(
                    min(max(size, 16), 16384), [group], used or None, use_threads=False
                ):
                    columns = dict(zip(batch.schema.names, batch.columns, strict=True))
                    for name in columns.keys() & classes.keys():
                        known = pc.is_in(columns[name], pa.array(range(len(classes[name]))))
                        columns[name] = classes[name].take(pc.if_else(known, columns[name], None))
                    unused = dict.fromkeys(names, pa.nulls(len(batch)))
                    yield Rows(np.arange(line, line + len(batch)), unused | columns)
                    line += len(batch)
        except pa.ArrowException as error:
            raise RelextError(f"{source.name} is not a whole Parquet file: {error}") from error
