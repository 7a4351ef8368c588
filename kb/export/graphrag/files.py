"""GraphRAG's tables are written as Parquet files here."""

from collections.abc import Sequence
from contextlib import ExitStack

import pyarrow as pa
import pyarrow.parquet as pq

from kb.export.graph import Graph
from kb.export.graphrag.tables import ENTITIES, RELATIONSHIPS, TEXT_UNITS, Tables
from kb.shuffle.parquet import parquet_writer
from relext_core import storage

FILES = ("entities.parquet", "relationships.parquet", "text_units.parquet")
DERIVED = "communities.parquet"  # which GraphRAG makes of them
_MARK = b"relext-export"


def is_export(path: str) -> bool:
    """Return whether an export wrote a file. GraphRAG's own have the same names and columns."""
    with storage.reading(path) as file:
        try:
            return _MARK in (pq.read_schema(file).metadata or {})
        except pa.ArrowInvalid:
            return False


def write(graph: Graph, paths: Sequence[str]) -> None:
    """Write the three tables to the three paths. None appears until all are made."""
    tables = Tables(graph)
    streams = tables.entities(), tables.relationships(), tables.text_units()
    with ExitStack() as files:
        for path, schema, batches in zip(
            paths, (ENTITIES, RELATIONSHIPS, TEXT_UNITS), streams, strict=True
        ):
            writer = files.enter_context(parquet_writer(path, schema.with_metadata({_MARK: b""})))
            for batch in batches:
                writer.write_batch(batch)
