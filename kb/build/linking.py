"""A shuffle by name links entities across documents, before their facts are fused.

Each shard's profiles are stored. Each bucket of names decides on links, and each shard that any
link is for is written again.
"""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from kb.build import layout, progress
from kb.build.records import Classified, finish, finished
from kb.build.rewriting import Hashed, batches_of, rewritten, with_pair_hashes
from kb.build.settings import Build
from kb.entities.linking import links_of
from kb.entities.profiles import acronym_profiles, profiled_labels, profiles_of
from kb.entities.relinking import Links, ruled_out
from kb.facts.constraints import apply_relations
from kb.schemas import LINKS, PROFILES
from kb.shuffle.exchange import BY_ID, Exchange
from kb.shuffle.parquet import parquet_reader
from kb.shuffle.partitions import (
    MOST_RANGE_BITS,
    PartitionedFile,
    PartitionWriter,
    Rows,
    bits_for,
    bytes_in,
    read_bucket,
    references,
    top_bits,
)
from relext_core.models.evidence import WRONG_TYPES
from relext_core.schemas import concat
from relext_core.storage.fingerprints import fingerprint, of_stage
from relext_core.text import strings

BY_NAME = Exchange((BY_ID,), fewer_bits=1)
_LEAST_VOTE = 0.5  # or --min-confidence, if that is lower


def _key(shard: Classified) -> int:
    return int(fingerprint(shard.folder)[:16], 16)


def _with_types_checked(evidence: pa.RecordBatch, build: Build) -> pa.RecordBatch:
    if not build.relations.typed:
        return evidence
    return ruled_out(evidence, ~apply_relations(evidence, build.relations)[1], WRONG_TYPES)


def profile_shard(shard: Classified, build: Build) -> Classified:
    """Store a shard's profiles, if it can have any, and return its record with them."""
    labels = profiled_labels(build.relations, in_documents=shard.document_count > 0)
    if not (labels or shard.acronyms):
        return shard
    least = min(_LEAST_VOTE, build.options.min_confidence)
    folder = layout.in_shard(
        of_stage("linking", shard.folder, shard.evidence, build.relations.each, least)
    )
    record = finished(folder, shard.order, build)
    progress.advance(build, progress.LINKING, build.share_of(shard.size) / 2, skipped=bool(record))
    if record:
        return record
    load = bytes_in(shard.evidence) * build.stored_bytes // max(shard.size, 1)
    bits = BY_NAME.bits_after(1, bits_for(load))
    stem = layout.partition_stem(folder, "profiles", fingerprint(bits))
    wanted = pc.field("relation").isin(labels) & (pc.field("confidence") >= least)
    with PartitionWriter(build.space, stem, bits) as writer:

        def add(profiles: pa.RecordBatch) -> None:
            writer.add_unsorted(profiles, strings.hashes(profiles["id"]))

        for batch in batches_of(shard.evidence, build) if labels else ():
            batch = _with_types_checked(batch.filter(wanted), build)
            add(profiles_of(batch.filter(batch["counted"]), build.relations, _key(shard)))
        if shard.acronyms:
            with parquet_reader(build.path(shard.acronyms)) as parquet:
                add(acronym_profiles(parquet.read(use_threads=False), _key(shard)))
        record = replace(shard, profiles=writer.finish(), steps=[*shard.steps, folder])
    return finish(record, folder, build)


@dataclass(frozen=True, kw_only=True)
class Linked:
    """This records the links of one bucket of names, and how many names they merge and split."""

    files: list[PartitionedFile]
    merged: int
    split: int


def link_bucket(bucket: int, tables: Sequence[Rows], _: int, build: Build) -> Linked:
    """Gather a bucket's profiles, and store the links that follow, by the shards they are for."""
    links = links_of(concat(PROFILES, list(tables[0].batches)), build.options.min_confidence)
    is_split = links["document"].is_valid()
    merged, split = (
        pc.count_distinct(links["id"].filter(one)).as_py()
        for one in (pc.invert(is_split), is_split)
    )
    stem = layout.links_stem(build.fingerprint, bucket)
    with PartitionWriter(build.space, stem, MOST_RANGE_BITS) as writer:
        writer.add_unsorted(links, links["shard"].to_numpy())
        return Linked(files=writer.finish(), merged=merged, split=split)


def _links_for(shard: Classified, linked: list[Linked], build: Build) -> pa.RecordBatch:
    key = np.array([_key(shard)], np.uint64)
    own, files = top_bits(key, MOST_RANGE_BITS)[0], (file for one in linked for file in one.files)
    sources = (source for at, source in references(files, MOST_RANGE_BITS) if at == own)
    rows = read_bucket(build.space, own, MOST_RANGE_BITS, sources, lambda b: b["shard"].to_numpy())
    return concat(LINKS, [batch.filter(batch["shard"].to_numpy() == key) for batch in rows.batches])


def link_shard(shard: Classified, linked: list[Linked], build: Build) -> Classified:
    """Write a shard's evidence again if any link is for it, or if --relations refuses types."""
    links, typed = _links_for(shard, linked, build), build.relations.typed
    if not (len(links) or typed):
        return shard
    keys = np.zeros(len(links), np.uint64)
    for column in links.columns:
        keys = strings.hashes(column.cast(pa.string()), keys)
    digest = hashlib.sha256(np.sort(keys)).hexdigest()
    folder = layout.in_shard(
        of_stage("linking", shard.folder, shard.evidence, shard.steps, digest, typed)
    )
    record = finished(folder, shard.order, build)
    progress.advance(build, progress.LINKING, build.share_of(shard.size) / 2, skipped=bool(record))
    if record:
        return record
    known = Links(links)

    def change(evidence: pa.RecordBatch) -> Hashed:
        return with_pair_hashes(known.applied(_with_types_checked(evidence, build)))

    evidence = rewritten(shard.evidence, "evidence", change, folder, build)
    return finish(replace(shard, evidence=evidence, steps=[*shard.steps, folder]), folder, build)
