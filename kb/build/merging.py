"""A build applies --aliases to each classified shard here."""

from dataclasses import replace
from functools import cache

import pyarrow as pa

from kb.build import layout, progress
from kb.build.records import Classified, finish, finished
from kb.build.rewriting import Hashed, rewritten, with_pair_hashes
from kb.build.settings import Build
from kb.entities.aliases import Aliases, read_aliases
from kb.facts.aggregate import unrelated_pair_hashes
from kb.shuffle.parquet import parquet_reader, parquet_writer
from relext_core import schemas
from relext_core.storage.fingerprints import fingerprint


def _merged_acronyms(path: str, aliases: Aliases, folder: str, build: Build) -> str:
    merged = f"{folder}/{layout.ACRONYMS_FILE}"
    with (
        parquet_reader(build.path(path)) as parquet,
        parquet_writer(build.path(merged), schemas.ACRONYMS) as writer,
    ):
        for uses in parquet.iter_batches(use_threads=False):
            ids = aliases.ids(uses["id"], uses["name"], uses["type"], lambda _: "")
            writer.write_batch(schemas.replace(uses, id=ids))
    return merged


def merge_aliases(shard: Classified, build: Build) -> Classified:
    """Write the shard again with merged ids, so that a merged pair's rows meet in one bucket."""
    folder = layout.in_shard(fingerprint(shard.folder, build.aliases_fingerprint))
    record = finished(folder, shard.order, build)
    progress.advance(build, progress.MERGING, build.share_of(shard.size), skipped=bool(record))
    if record:
        return record
    aliases = read_aliases(build.options.aliases, build.aliases_fingerprint)

    @cache
    def documents() -> dict[tuple[str, int], str]:
        with parquet_reader(build.path(shard.documents or "")) as parquet:
            rows = parquet.read(["source", "line", "text"], use_threads=False).to_pylist()
        return {(row["source"], row["line"]): row["text"] for row in rows}

    def related(batch: pa.RecordBatch) -> Hashed:
        def context(at: int) -> str:
            (row,) = batch[at : at + 1].to_pylist()
            place = row["source"], row["document_line"]
            return row["sentence"] if place[1] is None else documents()[place]

        return with_pair_hashes(aliases.applied(batch, context))

    def unrelated(batch: pa.RecordBatch) -> Hashed:
        keys = {
            name: aliases.written.keys(batch[name].to_numpy())
            for name in ("first_key", "second_key")
        }
        batch = schemas.replace(batch, **keys)
        return batch, unrelated_pair_hashes(batch)

    record = replace(
        shard,
        evidence=rewritten(shard.evidence, "evidence", related, folder, build),
        unrelated=rewritten(shard.unrelated, "unrelated", unrelated, folder, build),
        acronyms=shard.acronyms and _merged_acronyms(shard.acronyms, aliases, folder, build),
        steps=[folder],
    )
    return finish(record, folder, build)
