"""A build's shuffle by entity gathers each entity's names, and writes the entities."""

from collections.abc import Sequence
from dataclasses import dataclass

import pyarrow as pa
from numpy import ndarray

from kb.build import layout, progress
from kb.build.settings import Build
from kb.entities.namings import crowded_ids, entities_of, namings_of
from kb.rdf import turtle
from kb.schemas import NAMINGS
from kb.shuffle.exchange import BY_ID, Exchange
from kb.shuffle.parquet import write_table
from kb.shuffle.partitions import PartitionedFile, PartitionWriter, Rows
from relext_core.schemas import concat
from relext_core.text import strings

BY_ENTITY = Exchange((BY_ID,), fewer_bits=2)


def write_namings(
    evidence: pa.RecordBatch, rows: ndarray, bucket: int, bits: int, build: Build
) -> list[PartitionedFile]:
    """Store how one bucket's evidence names its entities, for the buckets of entities to gather."""
    top, stem = BY_ENTITY.bits_after(1, bits), layout.namings_stem(build.fingerprint, bucket)
    with PartitionWriter(build.space, stem, top) as writer:
        writer.add(*namings_of(evidence, rows, top))
        return writer.finish()


@dataclass(frozen=True, kw_only=True)
class Described:
    """This records the files and counts of one bucket of entities."""

    bucket: int
    table: str
    rdf: list[str]
    entities: int
    entities_by_type: dict[str, int]
    crowded_ids: list[str]


def describe_bucket(bucket: int, tables: Sequence[Rows], bits: int, build: Build) -> Described:
    """Gather a bucket's namings, and write its entities as Parquet and RDF."""
    entities = entities_of(concat(NAMINGS, list(tables[0].batches)))
    table = layout.table_part(build.fingerprint, "entities", bucket)
    rdf = layout.rdf_part(build.fingerprint, layout.GRAPH, "entities", bucket)
    write_table(build.path(table), entities)
    turtle.write_entities(entities, build.path(rdf), base=build.options.base_iri)
    progress.advance(build, progress.DESCRIBING, 0.5 ** BY_ENTITY.final_bits(bits))
    by_type = strings.counts(entities["types"].flatten())
    return Described(
        bucket=bucket,
        table=table,
        rdf=[rdf],
        entities=len(entities),
        entities_by_type=by_type,
        crowded_ids=crowded_ids(entities),
    )
