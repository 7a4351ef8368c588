"""A build's second shuffle gathers each entity's names, and writes the entities."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import pyarrow as pa
from numpy import ndarray

from kb.build import layout, progress
from kb.build.settings import Build
from kb.entities.namings import crowded_ids, entities_of, namings_of
from kb.rdf import turtle
from kb.schemas import NAMINGS
from kb.shuffle.parquet import write_table
from kb.shuffle.partitions import (
    PartitionedFile,
    PartitionWriter,
    Reference,
    range_bits,
    read_bucket,
    references,
    subdivide,
)
from relext_core.schemas import concat
from relext_core.text import strings

_FEWER_BITS = 2  # namings are far smaller than the evidence they come from


def _entity_bits(bits: int) -> int:
    return max(bits - _FEWER_BITS, 0)


def write_namings(
    evidence: pa.RecordBatch, rows: ndarray, bucket: int, bits: int, build: Build
) -> list[PartitionedFile]:
    """Store how one bucket's evidence names its entities, for the buckets of entities to gather."""
    top, stem = range_bits(_entity_bits(bits)), layout.namings_stem(build.fingerprint, bucket)
    with PartitionWriter(build.space, stem, top) as writer:
        writer.add(*namings_of(evidence, rows, top))
        return writer.finish()


def namings_by_bucket(namings: list[PartitionedFile], bits: int) -> Iterator[tuple[int, Reference]]:
    """Yield each bucket of entities with the row groups that it must read."""
    return references(namings, range_bits(_entity_bits(bits)))


@dataclass(frozen=True, kw_only=True)
class Described:
    """This records the files and counts of one bucket of entities."""

    bucket: int
    table: str
    rdf: list[str]
    entities: int
    entities_by_type: dict[str, int]
    crowded_ids: list[str]


def describe_bucket(
    bucket: int, sources: Iterable[Reference], bits: int, build: Build
) -> list[Described]:
    """Gather a bucket's namings, and write its entities as Parquet and RDF."""
    bits, results = _entity_bits(bits), []
    rows = read_bucket(
        build.space, bucket, range_bits(bits), sources, lambda b: strings.hashes(b["id"])
    )
    for part, (namings,) in subdivide(build.space, [rows], bucket, range_bits(bits), bits):
        results.append(_write_entities(concat(NAMINGS, list(namings.batches)), part, build))
        progress.advance(build, progress.DESCRIBING, 0.5**bits)
    return results


def _write_entities(namings: pa.RecordBatch, bucket: int, build: Build) -> Described:
    entities = entities_of(namings)
    table = layout.table_part(build.fingerprint, "entities", bucket)
    rdf = layout.rdf_part(build.fingerprint, layout.GRAPH, "entities", bucket)
    write_table(build.path(table), entities)
    turtle.write_entities(entities, build.path(rdf), base=build.options.base_iri)
    by_type = strings.counts(entities["types"].flatten())
    return Described(
        bucket=bucket,
        table=table,
        rdf=[rdf],
        entities=len(entities),
        entities_by_type=by_type,
        crowded_ids=crowded_ids(entities),
    )
