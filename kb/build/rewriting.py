"""A step that changes entities' ids writes a shard again, so that a pair's rows still meet."""

from collections.abc import Callable, Iterator

import pyarrow as pa
from numpy import ndarray

from kb.build import layout
from kb.build.settings import Build
from kb.shuffle.parquet import parquet_reader
from kb.shuffle.partitions import PartitionedFile, PartitionWriter
from relext_core import schemas
from relext_core.mentions.identity import entity_keys, pair_hashes
from relext_core.storage.fingerprints import fingerprint

type Hashed = tuple[pa.RecordBatch, ndarray]


def batches_of(
    files: list[PartitionedFile], build: Build, columns: list[str] | None = None
) -> Iterator[pa.RecordBatch]:
    """Yield the rows of a shard's files."""
    for file in files:
        with parquet_reader(build.path(file.path)) as parquet:
            yield from parquet.iter_batches(16384, columns=columns, use_threads=False)


def with_pair_hashes(evidence: pa.RecordBatch) -> Hashed:
    """Return evidence with the hashes that its ids have now, and those hashes."""
    hashes = pair_hashes(*(entity_keys(evidence[name]) for name in ("subject_id", "object_id")))
    return schemas.replace(evidence, pair_hash=hashes), hashes


def rewritten(
    files: list[PartitionedFile],
    table: str,
    change: Callable[[pa.RecordBatch], Hashed],
    folder: str,
    build: Build,
) -> list[PartitionedFile]:
    """Write a table's changed rows into a folder."""
    stem, bits = (
        layout.partition_stem(folder, table, fingerprint(files)),
        max((old.bits for old in files), default=0),
    )
    with PartitionWriter(build.space, stem, bits) as writer:
        for batch in batches_of(files, build):
            writer.add_unsorted(*change(batch))
        return writer.finish()
