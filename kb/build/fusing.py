"""A build's shuffle by pair gathers each pair's evidence, and writes the facts."""

from collections.abc import Sequence
from dataclasses import dataclass

import pyarrow as pa

from kb.build import layout, progress
from kb.build.describing import write_namings
from kb.build.settings import Build
from kb.facts.aggregate import Aggregated, aggregate_bucket, unrelated_pair_hashes
from kb.facts.fusion import fuse
from kb.rdf import turtle
from kb.schemas import EVIDENCE, FACTS
from kb.shuffle.exchange import Exchange, Keyed
from kb.shuffle.parquet import write_table
from kb.shuffle.partitions import PartitionedFile, Rows
from relext_core.text import strings

_COLUMNS = [
    name for name in EVIDENCE.names if name in FACTS.names or not name.endswith(("_start", "_end"))
]

BY_PAIR = Exchange(
    (Keyed(lambda batch: batch["pair_hash"].to_numpy(), _COLUMNS), Keyed(unrelated_pair_hashes))
)


@dataclass(frozen=True, kw_only=True)
class Fused:
    """This records the files and counts of one bucket of facts."""

    bucket: int
    table: str
    rdf: list[str]
    namings: list[PartitionedFile]
    facts_by_relation: dict[str, int]
    below_threshold: int
    wrong_types: int
    ruled_out: int


def fuse_bucket(bucket: int, tables: Sequence[Rows], bits: int, build: Build) -> Fused | None:
    """Write the facts of one bucket's evidence and unrelated pairs, unless it has no evidence."""
    progress.advance(build, progress.FUSING, 0)
    evidence, unrelated = tables
    aggregated = aggregate_bucket(evidence, unrelated, build.relations, build.space)
    fused = aggregated and _write_facts(aggregated, bucket, bits, build)
    progress.advance(build, progress.FUSING, 0.5**bits)
    return fused


def _write_facts(aggregated: Aggregated, bucket: int, bits: int, build: Build) -> Fused:
    assert build.tuning
    evidence = aggregated.evidence
    facts, best, supporting, below, wrong_types, ruled_out = fuse(
        aggregated, build.tuning.classes, build.options.min_confidence
    )
    namings = write_namings(evidence, supporting, bucket, bits, build)
    table = layout.table_part(build.fingerprint, "facts", bucket)
    rdf = [
        layout.rdf_part(build.fingerprint, one, "facts", bucket)
        for one in (layout.GRAPH, layout.STATEMENTS)
    ]
    write_table(build.path(table), facts)
    sentences = pa.DictionaryArray.from_arrays(best, evidence["sentence"], safe=False)
    stated = facts.append_column("sentence", sentences)
    turtle.write_facts(
        stated, *map(build.path, rdf), base=build.options.base_iri, relations=build.relations
    )
    counts = strings.counts(facts["relation"])
    return Fused(
        bucket=bucket,
        table=table,
        rdf=rdf,
        namings=namings,
        facts_by_relation=counts,
        below_threshold=below,
        wrong_types=wrong_types,
        ruled_out=ruled_out,
    )
