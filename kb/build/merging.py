"""A build applies --aliases to each classified shard here."""

from collections.abc import Callable
from dataclasses import replace

import pyarrow as pa
from numpy import ndarray

from kb.build import layout, progress
from kb.build.records import Classified, finish, finished
from kb.build.settings import Build
from kb.entities.aliases import read_aliases
from kb.facts.aggregate import unrelated_pair_hashes
from kb.shuffle.parquet import parquet_reader
from kb.shuffle.partitions import PartitionedFile, PartitionWriter
from relext_core import schemas
from relext_core.mentions.identity import entity_keys, pair_hashes
from relext_core.storage.fingerprints import fingerprint


def merge_aliases(shard: Classified, build: Build) -> Classified:
    """Write the shard again with merged ids, so that a merged pair's rows meet in one bucket."""
    folder = layout.in_shard(fingerprint(shard.folder, build.aliases_fingerprint))
    record = finished(folder, shard.order, build)
    share = shard.size / max(build.stored_bytes, 1)
    progress.advance(build, progress.MERGING, share, skipped=record is not None)
    if record:
        return record
    aliases = read_aliases(build.options.aliases, build.aliases_fingerprint)

    def related(batch: pa.RecordBatch) -> tuple[pa.RecordBatch, ndarray]:
        ids = {name: aliases.ids(batch[name]) for name in ("subject_id", "object_id")}
        hashes = pair_hashes(*map(entity_keys, ids.values()))
        return schemas.replace(batch, **ids, pair_hash=hashes), hashes

    def unrelated(batch: pa.RecordBatch) -> tuple[pa.RecordBatch, ndarray]:
        keys = {name: aliases.keys(batch[name].to_numpy()) for name in ("first_key", "second_key")}
        batch = schemas.replace(batch, **keys)
        return batch, unrelated_pair_hashes(batch)

    def rewritten(
        table: str,
        files: list[PartitionedFile],
        merge: Callable[..., tuple[pa.RecordBatch, ndarray]],
    ) -> list[PartitionedFile]:
        stem = layout.partition_stem(folder, table, fingerprint(files))
        with PartitionWriter(
            build.space, stem, max((old.bits for old in files), default=0)
        ) as writer:
            for old in files:
                with parquet_reader(build.path(old.path)) as parquet:
                    for batch in parquet.iter_batches(16384, use_threads=False):
                        writer.add_unsorted(*merge(batch))
            return writer.finish()

    record = replace(
        shard,
        evidence=rewritten("evidence", shard.evidence, related),
        unrelated=rewritten("unrelated", shard.unrelated, unrelated),
    )
    return finish(record, folder, build)
