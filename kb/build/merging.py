"""A build applies --aliases to each classified shard here."""

from dataclasses import replace
from functools import cache

import pyarrow as pa

from kb.build import layout, progress
from kb.build.records import Classified, finish, finished
from kb.build.rewriting import Hashed, rewritten, with_pair_hashes
from kb.build.settings import Build
from kb.entities.aliases import read_aliases
from kb.facts.aggregate import unrelated_pair_hashes
from kb.shuffle.parquet import parquet_reader
from relext_core import schemas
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

    @cache
    def documents() -> dict[tuple[str, int], str]:
        with parquet_reader(build.path(shard.documents or "")) as parquet:
            rows = parquet.read(["source", "line", "text"], use_threads=False).to_pylist()
        return {(row["source"], row["line"]): row["text"] for row in rows}

    def context(row: dict[str, str | int | None]) -> str:
        place = row["source"], row["document_line"]
        return str(row["sentence"]) if place[1] is None else documents()[place]  # type: ignore[index]

    def related(batch: pa.RecordBatch) -> Hashed:
        return with_pair_hashes(aliases.applied(batch, context))

    def unrelated(batch: pa.RecordBatch) -> Hashed:
        keys = {name: aliases.keys(batch[name].to_numpy()) for name in ("first_key", "second_key")}
        batch = schemas.replace(batch, **keys)
        return batch, unrelated_pair_hashes(batch)

    record = replace(
        shard,
        evidence=rewritten(shard.evidence, "evidence", related, folder, build),
        unrelated=rewritten(shard.unrelated, "unrelated", unrelated, folder, build),
        steps=[folder],
    )
    return finish(record, folder, build)
