"""The entities of the kept facts get their names and types here."""

import re

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy import ndarray

from kb.entities.literals import are_literals
from kb.schemas import ENTITIES, NAMINGS
from kb.shuffle.grouping import Groups, combined, group
from kb.shuffle.partitions import by_range
from relext_core.mentions.identity import TYPE_BITS, entity_keys
from relext_core.schemas import batch_of
from relext_core.text import strings
from relext_core.text.spelling import plain_text

_MANY_NAMES, _MOST_SUSPECTS = 5, 1000


def namings_of(
    evidence: pa.RecordBatch, rows: ndarray, bits: int
) -> tuple[pa.RecordBatch, ndarray]:
    """Count how some evidence names its entities. The result is in the order of `by_range`."""
    ids, names, types = (
        pa.concat_arrays([evidence[f"subject{detail}"], evidence[f"object{detail}"]])
        for detail in ("_id", "", "_type")
    )
    named = ~np.asarray(are_literals(evidence["object_id"]))[rows]
    rows = np.concatenate([rows, rows[named] + len(evidence)])
    by_id = strings.hashes(ids)
    alike = group(strings.hashes(types, strings.hashes(names, by_id))[rows])
    order, starts = by_range(by_id[rows[alike.members]], bits)
    chosen = pa.array(rows[alike.members[order]])
    namings = batch_of(
        NAMINGS,
        id=ids.take(chosen),
        name=names.take(chosen),
        type=strings.take(types, chosen),
        mentions=alike.sums(np.tile(evidence["mentions"].to_numpy(), 2)[rows])[order],
    )
    return namings, starts


def _by_frequency(entities: Groups, values: pa.Array, mentions: ndarray) -> pa.Array:
    """Return each entity's distinct values, most frequent first."""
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
    """Return a row for each entity, under its most frequent name."""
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
