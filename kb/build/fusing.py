"""A build's first shuffle gathers each pair's evidence, and writes the facts."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

import pyarrow as pa

from kb.build import layout, progress
from kb.build.describing import write_namings
from kb.build.records import Classified
from kb.build.settings import Build
from kb.facts.aggregate import Aggregated, aggregate_bucket, unrelated_pair_hashes
from kb.facts.fusion import fuse
from kb.rdf import turtle
from kb.schemas import EVIDENCE, FACTS
from kb.shuffle.parquet import write_table
from kb.shuffle.partitions import (
    PartitionedFile,
    Reference,
    range_bits,
    read_bucket,
    references,
    subdivide,
)
from relext_core.text import strings

_COLUMNS = [
    name for name in EVIDENCE.names if name in FACTS.names or not name.endswith(("_start", "_end"))
]


class Inbound(NamedTuple):
    """This says where a bucket's rows lie in one file, and whether they are evidence."""

    related: bool
    reference: Reference


def evidence_by_bucket(shard: Classified, bits: int) -> Iterator[tuple[int, Inbound]]:
    """Yield each bucket of pairs with the row groups that it must read of a shard."""
    for related, files in ((True, shard.evidence), (False, shard.unrelated)):
        for bucket, reference in references(files, range_bits(bits)):
            yield bucket, Inbound(related, reference)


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


def fuse_bucket(bucket: int, inbound: Iterable[Inbound], bits: int, build: Build) -> list[Fused]:
    """Write the facts of one of the shuffle's buckets, which a large corpus cuts further."""
    inbound, top, results = list(inbound), range_bits(bits), []
    tables = [
        read_bucket(
            build.space,
            bucket,
            top,
            (one for flag, one in inbound if flag == related),
            hashes,
            columns,
        )
        for related, hashes, columns in (
            (True, lambda batch: batch["pair_hash"].to_numpy(), _COLUMNS),
            (False, unrelated_pair_hashes, None),
        )
    ]
    progress.advance(build, progress.FUSING, 0)
    for part, (evidence, unrelated) in subdivide(build.space, tables, bucket, top, bits):
        if aggregated := aggregate_bucket(evidence, unrelated, build.relations, build.space):
            results.append(_write_facts(aggregated, part, bits, build))
        del aggregated
        progress.advance(build, progress.FUSING, 0.5**bits)
    return results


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
