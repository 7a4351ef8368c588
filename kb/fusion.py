"""Fuse one bucket's evidence into facts."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
from numpy import ndarray

from kb import turtle
from kb.buckets import Reference, Spread, read_bucket
from kb.confidence import UNKNOWN_FALSE_ALARMS, Bags, fused_confidence
from kb.entities import write_namings
from kb.evidence import unrelated_pair_hashes
from kb.grouping import Groups, best_rows, combined, group
from kb.parquet import write_table
from kb.relations import apply_relations
from kb.schemas import EVIDENCE, FACTS, UNRELATED
from kb.settings import Build
from relext_core import strings
from relext_core.models.card import Classes
from relext_core.schemas import batch_of, concat

_COLUMNS = [name for name in EVIDENCE.names if not name.endswith(("_start", "_end"))]
_IN_ORDER = [(name, "ascending") for name in ("line", "sentence_hash", "subject", "object")]


class Fusion(NamedTuple):
    facts: pa.RecordBatch
    best: ndarray  # the evidence row of each one's best sentence
    supporting: ndarray  # the evidence rows behind those facts
    below_threshold: int
    wrong_types: int


def _sightings(evidence: pa.RecordBatch, unrelated: pa.RecordBatch) -> ndarray:
    """For each row of evidence, how many distinct sentences mention its two entities."""
    pairs = np.concatenate([evidence["pair_hash"].to_numpy(), unrelated_pair_hashes(unrelated)])
    sentences = np.concatenate([one["sentence_hash"].to_numpy() for one in (evidence, unrelated)])
    by_pair = group(pairs).of_row
    return np.bincount(by_pair[group(combined(by_pair, sentences)).members])[
        by_pair[: len(evidence)]
    ]


def bags_of(
    evidence: pa.RecordBatch, unrelated: pa.RecordBatch, usable: ndarray, classes: Classes
) -> tuple[Groups, ndarray, Bags]:
    """The evidence grouped by fact, each fact's best row, and what its sentences add up to."""
    keys = strings.hashes(evidence["subject_id"], evidence["pair_hash"].to_numpy())
    relations = evidence["relation"].dictionary_encode()
    numbers = relations.indices.to_numpy()
    facts = group(combined(numbers, keys))
    confidences = evidence["confidence"].to_numpy() * usable
    merits = np.rint(confidences * 10_000) + usable
    best = best_rows(facts, merits)
    distinct = best_rows(
        group(combined(facts.of_row, evidence["sentence_hash"].to_numpy())), merits
    )
    support, total = (
        np.bincount(facts.of_row[distinct], one[distinct]) for one in (usable, confidences)
    )
    known = dict(zip(classes.relations, classes.false_alarms, strict=False))
    rates = np.array(
        [known.get(name, UNKNOWN_FALSE_ALARMS) for name in relations.dictionary.to_pylist()]
    )
    sightings = _sightings(evidence, unrelated)[best]
    return facts, best, Bags(confidences[best], total, support, sightings, rates[numbers[best]])


def fuse(
    evidence: pa.RecordBatch,
    unrelated: pa.RecordBatch,
    usable: ndarray,
    classes: Classes,
    min_confidence: float,
) -> Fusion:
    """Rows that are not `usable` have the wrong types, and count as silent."""
    facts, best, bags = bags_of(evidence, unrelated, usable, classes)
    fused, typed = fused_confidence(bags), bags.support > 0
    passed = (fused >= min_confidence) & typed
    kept = np.flatnonzero(passed)
    kept = kept[np.argsort(best[kept])]  # reading the evidence in order is kinder to the cache
    rows = pa.array(best[kept])
    shared = {n: evidence[n].take(rows) for n in FACTS.names if n not in ("confidence", "support")}
    return Fusion(
        batch_of(
            FACTS, **shared, confidence=fused[kept], support=bags.support[kept].astype(np.int64)
        ),
        best[kept],
        np.flatnonzero(passed[facts.of_row] & usable),
        int(typed.sum()) - len(kept),
        int((~typed).sum()),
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
    wrong_types: int


def fuse_bucket(bucket: int, inbound: Iterable[Inbound], bits: int, build: Build) -> Fused | None:
    inbound = sorted(inbound, key=lambda one: one.order)

    def read(reference: Reference, columns: list[str], hashes_of: Any) -> list[pa.RecordBatch]:
        return list(read_bucket(build.out, bucket, bits, [reference], columns, hashes_of))

    batches, unrelated = [], []
    for one in inbound:
        if not one.related:
            unrelated += read(one.reference, UNRELATED.names, unrelated_pair_hashes)
        elif found := read(one.reference, _COLUMNS, lambda batch: batch["pair_hash"].to_numpy()):
            # The earliest sentence wins a tie, and merging entities has mixed their rows.
            batches += (
                [pa.concat_batches(found).sort_by(_IN_ORDER)] if build.options.aliases else found
            )
    if not batches:
        return None
    evidence, usable = apply_relations(pa.concat_batches(batches), build.relations)
    del batches
    assert build.tuning
    facts, best, supporting, below, wrong_types = fuse(
        evidence,
        concat(UNRELATED, unrelated),
        usable,
        build.tuning.classes,
        build.options.min_confidence,
    )
    namings = write_namings(evidence, supporting, bucket, bits, build)
    table = f"{build.folder}/facts/part-{bucket:05}.parquet"
    rdf = [f"{build.folder}/{part}/facts-{bucket:05}.ttl.gz" for part in ("graph", "statements")]
    write_table(build.path(table), facts)
    sentences = pa.DictionaryArray.from_arrays(best, evidence["sentence"], safe=False)
    stated = facts.append_column("sentence", sentences)
    turtle.write_facts(stated, build.path(rdf[0]), build.path(rdf[1]), build)
    counts = strings.counts(facts["relation"])
    return Fused(
        bucket=bucket,
        table=table,
        rdf=rdf,
        namings=namings,
        facts_by_relation=counts,
        below_threshold=below,
        wrong_types=wrong_types,
    )
