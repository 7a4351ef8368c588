"""Fuse one bucket's evidence into facts."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pyarrow as pa
from numpy import ndarray

from kb import turtle
from kb.buckets import Reference, Spread, read_bucket
from kb.entities import write_namings
from kb.grouping import best_rows, combined, group
from kb.parquet import write_table
from kb.schemas import EVIDENCE, FACTS, SIGHTINGS
from kb.settings import Build
from relext_core import strings
from relext_core.schemas import batch_of, concat

# A sentence that mentions both entities and does not state the fact counts against it, at this
# weight: most sentences about two related things are about something else.
SILENCE_WEIGHT = 0.02
_COLUMNS = [name for name in EVIDENCE.names if not name.endswith(("_start", "_end"))]


def fused_confidence(best: ndarray, support: ndarray, sightings: ndarray) -> ndarray:
    """The best sentence's confidence, less the chance that so few among so many are mistakes."""
    return (best * (support / (support + SILENCE_WEIGHT * (sightings - support)))).round(4)


class Fusion(NamedTuple):
    facts: pa.RecordBatch
    best: ndarray  # the evidence row of each one's best sentence
    supporting: ndarray  # the evidence rows behind those facts
    below_threshold: int


def _sightings(evidence: pa.RecordBatch, unrelated: pa.RecordBatch) -> ndarray:
    """For each row of evidence, how many distinct sentences mention its two entities."""
    pairs, sentences = (
        np.concatenate([evidence[name].to_numpy(), unrelated[name].to_numpy()])
        for name in SIGHTINGS.names
    )
    by_pair = group(pairs).of_row
    return np.bincount(by_pair[group(combined(by_pair, sentences)).members])[
        by_pair[: len(evidence)]
    ]


def fuse(evidence: pa.RecordBatch, unrelated: pa.RecordBatch, min_confidence: float) -> Fusion:
    keys = strings.hashes(evidence["subject_id"], evidence["pair_hash"].to_numpy())
    facts = group(strings.hashes(evidence["relation"], keys))
    confidences = evidence["confidence"].to_numpy()
    best = best_rows(facts, np.rint(confidences * 10_000))
    distinct = group(combined(facts.of_row, evidence["sentence_hash"].to_numpy())).members
    support = np.bincount(facts.of_row[distinct])
    fused = fused_confidence(confidences[best], support, _sightings(evidence, unrelated)[best])
    passed = fused >= min_confidence
    kept = np.flatnonzero(passed)
    kept = kept[np.argsort(best[kept])]  # reading the evidence in order is kinder to the cache
    rows = pa.array(best[kept])
    shared = {n: evidence[n].take(rows) for n in FACTS.names if n not in ("confidence", "support")}
    return Fusion(
        batch_of(FACTS, **shared, confidence=fused[kept], support=support[kept]),
        best[kept],
        np.flatnonzero(passed[facts.of_row]),
        len(best) - len(kept),
    )


@dataclass(frozen=True)
class Inbound:
    """Where a bucket's rows lie in one shard."""

    order: tuple[int, int]
    related: bool
    reference: Reference


@dataclass(frozen=True, kw_only=True)
class Fused:
    bucket: int
    table: str
    rdf: list[str]
    namings: Spread
    facts_by_relation: dict[str, int]
    below_threshold: int


def fuse_bucket(bucket: int, inbound: Iterable[Inbound], bits: int, build: Build) -> Fused | None:
    inbound = sorted(inbound, key=lambda one: one.order)

    def read(related: bool, columns: list[str]) -> list[pa.RecordBatch]:
        sources = [one.reference for one in inbound if one.related == related]
        return list(
            read_bucket(
                build.out, bucket, bits, sources, columns, lambda b: b["pair_hash"].to_numpy()
            )
        )

    if not any(one.related for one in inbound):
        return None
    evidence = pa.concat_batches(read(True, _COLUMNS))
    unrelated = concat(SIGHTINGS, read(False, SIGHTINGS.names))
    facts, best, supporting, below = fuse(evidence, unrelated, build.options.min_confidence)
    namings = write_namings(evidence, supporting, bucket, bits, build)
    table = f"{build.folder}/facts/part-{bucket:05}.parquet"
    rdf = [f"{build.folder}/{part}/facts-{bucket:05}.ttl.gz" for part in ("graph", "statements")]
    write_table(build.path(table), facts)
    sentences = pa.DictionaryArray.from_arrays(best, evidence["sentence"], safe=False)
    stated = facts.append_column("sentence", sentences)
    turtle.write_facts(stated, *map(build.path, rdf), base=build.options.base_iri)
    counts = strings.counts(facts["relation"])
    return Fused(
        bucket=bucket,
        table=table,
        rdf=rdf,
        namings=namings,
        facts_by_relation=counts,
        below_threshold=below,
    )
