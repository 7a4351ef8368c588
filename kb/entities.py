"""The entities of the kept facts, with their names and types."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy import ndarray

from kb import progress, turtle
from kb.buckets import (
    Reference,
    Spread,
    SpreadWriter,
    by_range,
    range_bits,
    read_bucket,
    references,
    subdivide,
)
from kb.grouping import Groups, combined, group
from kb.parquet import write_table
from kb.schemas import ENTITIES, NAMINGS
from kb.settings import Build
from kb.terms import are_literals
from relext_core import strings
from relext_core.identity import TYPE_BITS, entity_keys
from relext_core.schemas import batch_of, concat
from relext_core.text.spelling import plain_text

_FEWER_BITS = 2  # namings are far smaller than the evidence they come from
_MANY_NAMES, _MOST_SUSPECTS = 5, 1000


def _entity_bits(bits: int) -> int:
    return max(bits - _FEWER_BITS, 0)


def write_namings(
    evidence: pa.RecordBatch, rows: ndarray, bucket: int, bits: int, build: Build
) -> list[Spread]:
    """Count how some evidence names its entities, for the buckets of entities to gather."""
    ids, names, types = (
        pa.concat_arrays([evidence[f"subject{detail}"], evidence[f"object{detail}"]])
        for detail in ("_id", "", "_type")
    )
    named = ~np.asarray(are_literals(evidence["object_id"]))[rows]
    rows = np.concatenate([rows, rows[named] + len(evidence)])
    by_id = strings.hashes(ids)
    alike = group(strings.hashes(types, strings.hashes(names, by_id))[rows])
    top = range_bits(_entity_bits(bits))
    order, starts = by_range(by_id[rows[alike.members]], top)
    chosen = pa.array(rows[alike.members[order]])
    namings = batch_of(
        NAMINGS,
        id=ids.take(chosen),
        name=names.take(chosen),
        type=strings.take(types, chosen),
        mentions=alike.sums(np.tile(evidence["mentions"].to_numpy(), 2)[rows])[order],
    )
    with SpreadWriter(build, f"{build.folder}/scratch/namings{bucket:05}", top) as writer:
        writer.add(namings, starts)
        return writer.finish()


def namings_by_bucket(namings: list[Spread], bits: int) -> Iterator[tuple[int, Reference]]:
    return references(namings, range_bits(_entity_bits(bits)))


def _by_frequency(entities: Groups, values: pa.Array, mentions: ndarray) -> pa.Array:
    """Each entity's distinct values, most frequent first."""
    rows = np.flatnonzero(values.is_valid())
    alike = group(combined(entities.of_row[rows], strings.hashes(values)[rows]))
    counts, members = np.bincount(alike.of_row, mentions[rows]), rows[alike.members]
    owners = entities.of_row[members]
    sizes = np.bincount(owners, minlength=len(entities.members))
    order = np.argsort(owners)
    several = sizes[owners[order]] > 1  # few entities need their values ranked
    rivals = order[several]
    ranking = pa.table(
        {"owner": owners[rivals], "count": -counts[rivals], "value": values.take(members[rivals])}
    )
    order[several] = rivals[
        pc.sort_indices(ranking, [(n, "ascending") for n in ranking.column_names])
    ]
    return pa.ListArray.from_arrays(strings.offsets_of(sizes), values.take(members[order]))


def entities_of(namings: pa.RecordBatch) -> pa.RecordBatch:
    encoded = namings["id"].dictionary_encode()
    entities = Groups(encoded.indices.to_numpy(), np.arange(len(encoded.dictionary)))
    mentions = namings["mentions"].to_numpy()
    names = _by_frequency(entities, namings["name"], mentions)
    firsts = names.offsets.to_numpy()
    is_other = np.ones(len(names.values), bool)
    is_other[firsts[:-1]] = False
    return batch_of(
        ENTITIES,
        id=encoded.dictionary,
        name=names.values.take(firsts[:-1]),
        other_names=pa.ListArray.from_arrays(
            (firsts - np.arange(len(firsts))).astype(np.int32), names.values.filter(is_other)
        ),
        types=_by_frequency(entities, namings["type"], mentions),
        mentions=entities.sums(mentions),
    )


def _unlike_names(names: list[str]) -> int:
    """Count the names that have no word in common with an earlier one, nor are its initials."""
    seen: set[str] = set()
    count = 0
    for name in names:
        words = re.findall(r"\w+", plain_text(name).casefold())
        keys = {word for word in words if word[1:]} | {"".join(word[0] for word in words)}
        count += seen.isdisjoint(keys)
        seen |= keys
    return count


def crowded_ids(entities: pa.RecordBatch) -> list[str]:
    """Return the given ids that join so many unlike names that they may be placeholders."""
    counts = entities["other_names"].value_lengths().to_numpy() + 1
    rows = np.flatnonzero(counts >= _MANY_NAMES)
    rows = rows[entity_keys(entities["id"].take(rows)) & TYPE_BITS == 0]
    suspects = entities.take(rows[np.argsort(-counts[rows], kind="stable")[:_MOST_SUSPECTS]])
    return [
        row["id"]
        for row in suspects.to_pylist()
        if _unlike_names([row["name"], *row["other_names"]]) >= _MANY_NAMES
    ]


@dataclass(frozen=True, kw_only=True)
class Described:
    bucket: int
    table: str
    rdf: list[str]
    entities: int
    entities_by_type: dict[str, int]
    crowded_ids: list[str]


def describe_bucket(
    bucket: int, sources: Iterable[Reference], bits: int, build: Build
) -> list[Described]:
    bits, results = _entity_bits(bits), []
    rows = read_bucket(build, bucket, range_bits(bits), sources, lambda b: strings.hashes(b["id"]))
    for part, (namings,) in subdivide(build, [rows], bucket, range_bits(bits), bits):
        results.append(_write_entities(concat(NAMINGS, list(namings.batches)), part, build))
        progress.advance(build, progress.DESCRIBING, 0.5**bits)
    return results


def _write_entities(namings: pa.RecordBatch, bucket: int, build: Build) -> Described:
    entities = entities_of(namings)
    table = f"{build.folder}/entities/part-{bucket:05}.parquet"
    rdf = f"{build.folder}/graph/entities-{bucket:05}.ttl.gz"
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
