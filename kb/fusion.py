"""Fuse one bucket's evidence into facts."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pyarrow as pa
from numpy import ndarray

from kb import progress, turtle
from kb.buckets import Reference, Spread, range_bits, read_bucket, references, subdivide
from kb.confidence import UNKNOWN_FALSE_ALARMS, Bags, fused_confidence
from kb.entities import write_namings
from kb.evidence import unrelated_pair_hashes
from kb.grouping import Groups, group
from kb.parquet import write_table
from kb.records import Classified
from kb.schemas import EVIDENCE, FACTS
from kb.settings import Build
from kb.weighing import UNITS, Weighed, best_rows, weigh_bucket
from relext_core import strings
from relext_core.models.card import Classes
from relext_core.schemas import batch_of

_COLUMNS = [name for name in EVIDENCE.names if not name.endswith(("_start", "_end"))]


class Fusion(NamedTuple):
    facts: pa.RecordBatch
    best: ndarray  # the evidence row of each one's best sentence
    supporting: ndarray  # the evidence rows behind those facts
    below_threshold: int
    wrong_types: int


def bags_of(weighed: Weighed, classes: Classes) -> tuple[Groups, ndarray, Bags]:
    """The evidence grouped by fact, each fact's best row, and what its sentences add up to."""
    evidence = weighed.evidence
    facts = group(evidence["fact"].to_numpy())
    best = best_rows(evidence, facts)
    support, total = (facts.sums(evidence[name].to_numpy()) for name in ("support", "total"))
    by_pair = group(np.concatenate([evidence["pair_hash"].to_numpy()[best], weighed.pairs]))
    seen = by_pair.sums(np.concatenate([np.zeros(len(best)), weighed.sightings]))
    known = dict(zip(classes.relations, classes.false_alarms, strict=False))
    relations = evidence["relation"].dictionary_encode()
    rates = np.array(
        [known.get(name, UNKNOWN_FALSE_ALARMS) for name in relations.dictionary.to_pylist()]
    )
    bags = Bags(
        best=evidence["confidence"].to_numpy()[best] * (support > 0),
        total=total / UNITS,
        support=support,
        sightings=seen[by_pair.of_row[: len(best)]],
        false_alarms=rates[relations.indices.to_numpy()[best]],
    )
    return facts, best, bags


def fuse(weighed: Weighed, classes: Classes, min_confidence: float) -> Fusion:
    """Rows of the wrong types count as silent."""
    evidence, (facts, best, bags) = weighed.evidence, bags_of(weighed, classes)
    fused, typed = fused_confidence(bags), bags.support > 0
    passed = (fused >= min_confidence) & typed
    kept = np.flatnonzero(passed)
    kept = kept[np.argsort(best[kept])]  # reading the evidence in order is kinder to the cache
    rows = pa.array(best[kept])
    shared = {
        n: strings.take(evidence[n], rows)
        for n in FACTS.names
        if n not in ("confidence", "support")
    }
    return Fusion(
        batch_of(FACTS, **shared, confidence=fused[kept], support=bags.support[kept]),
        best[kept],
        np.flatnonzero(passed[facts.of_row] & (evidence["mentions"].to_numpy() > 0)),
        int(typed.sum()) - len(kept),
        int((~typed).sum()),
    )


class Inbound(NamedTuple):
    """Where a bucket's rows lie in one file."""

    related: bool
    reference: Reference


def evidence_by_bucket(shard: Classified, bits: int) -> Iterator[tuple[int, Inbound]]:
    for related, spreads in ((True, shard.evidence), (False, shard.unrelated)):
        for bucket, reference in references(spreads, range_bits(bits)):
            yield bucket, Inbound(related, reference)


@dataclass(frozen=True, kw_only=True)
class Fused:
    bucket: int
    table: str
    rdf: list[str]
    namings: list[Spread]
    facts_by_relation: dict[str, int]
    below_threshold: int
    wrong_types: int


def fuse_bucket(bucket: int, inbound: Iterable[Inbound], bits: int, build: Build) -> list[Fused]:
    """`bucket` is one of the shuffle's, which a large corpus cuts further."""
    inbound, top, results = list(inbound), range_bits(bits), []
    tables = [
        read_bucket(
            build, bucket, top, (one for flag, one in inbound if flag == related), hashes, columns
        )
        for related, hashes, columns in (
            (True, lambda batch: batch["pair_hash"].to_numpy(), _COLUMNS),
            (False, unrelated_pair_hashes, None),
        )
    ]
    progress.advance(build, progress.FUSING, 0)
    for part, (evidence, unrelated) in subdivide(build, tables, bucket, top, bits):
        if weighed := weigh_bucket(evidence, unrelated, build):
            results.append(_write_facts(weighed, part, bits, build))
        del weighed
        progress.advance(build, progress.FUSING, 0.5**bits)
    return results


def _write_facts(weighed: Weighed, bucket: int, bits: int, build: Build) -> Fused:
    assert build.tuning
    evidence = weighed.evidence
    facts, best, supporting, below, wrong_types = fuse(
        weighed, build.tuning.classes, build.options.min_confidence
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
