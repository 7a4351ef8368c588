"""The facts that pass the filters are streamed as edges here, with exactly their nodes."""

from collections.abc import Iterable, Iterator
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy import ndarray

from kb.entities.literals import are_literals
from kb.export.relations import chosen_labels
from kb.export.settings import ExportOptions
from kb.query.reader import KnowledgeBase
from kb.schemas import ENTITIES, FACTS
from relext_core.schemas import batch_of
from relext_core.text import strings

# `literal` is "Date" or "Number", and null for an entity. `type` is the most frequent of `types`.
NODES = pa.schema(
    [
        *ENTITIES,
        ("type", pa.string()),
        ("literal", pa.string()),
        ("year", pa.int32()),
        ("number", pa.float64()),
    ]
)
# What every format says of a fact, beside its two ends.
DETAILS = pa.schema(
    [
        *map(FACTS.field, ("relation", "confidence", "support", "past")),
        ("symmetric", pa.bool_()),
        *map(FACTS.field, ("source", "line", "document", "title", "url", "date", "page")),
        *map(FACTS.field, ("sentence_start", "sentence_end")),
    ]
)
EDGES = pa.schema([*(one for one in FACTS if one.name.startswith(("subject", "object"))), *DETAILS])


def joined(arrays: Iterable[ndarray], dtype: type = np.uint64) -> ndarray:
    """Concatenate arrays of one type, of which there may be none."""
    return np.concatenate([np.empty(0, dtype), *arrays], dtype=dtype)


def distinct(values: ndarray) -> ndarray:
    """Return whole numbers in order and once each. Sorting is faster than `np.unique`'s hashing."""
    values = np.sort(values)
    return values[np.append(True, values[1:] != values[:-1])] if len(values) else values


def positions(ordered: ndarray, keys: ndarray) -> ndarray:
    """Return where each key stands in a sorted array, or -1 if it is not there."""
    if not len(ordered):
        return np.full(len(keys), -1)
    at = np.minimum(np.searchsorted(ordered, keys), len(ordered) - 1)
    return np.where(ordered[at] == keys, at, -1)


def _singletons(values: pa.Array) -> pa.Array:
    offsets = strings.offsets_of(np.asarray(values.is_valid()))
    return pa.ListArray.from_arrays(offsets, values.drop_null())


def _nodes_of_ends(ids: pa.Array, names: pa.Array, types: pa.Array) -> pa.RecordBatch:
    """Make nodes of ends that `entities` has no row for. A literal is named by its value."""
    values = pc.if_else(are_literals(ids), pc.replace_substring_regex(ids, "^[a-z]+:", ""), None)
    is_date = pc.starts_with(ids, "date:")
    literal = pc.if_else(values.is_valid(), pc.if_else(is_date, "Date", "Number"), None)
    types = pc.coalesce(pc.ascii_upper(literal), types)
    return batch_of(
        NODES,
        id=ids,
        name=pc.coalesce(values, names, ids),
        other_names=_singletons(pa.nulls(len(ids), pa.string())),
        types=_singletons(types),
        type=types,
        literal=literal,
        year=pc.if_else(is_date, pc.utf8_slice_codeunits(values, 0, 4), None).cast(pa.int32()),
        number=pc.if_else(is_date, None, values).cast(pa.float64()),
    )


class Graph:
    """This is the part of a knowledge base that is exported. It holds only a hash for each node."""

    def __init__(self, base: KnowledgeBase, options: ExportOptions) -> None:
        self.base, self.manifest = base, base.manifest
        self._least = options.min_confidence
        self._labels = pa.array(chosen_labels(options.relation, base.manifest), pa.string())

    def facts(self, *columns: str) -> Iterator[pa.RecordBatch]:
        """Stream these columns of the chosen facts, in the same order each time."""
        wanted = list(dict.fromkeys([*columns, "relation", "confidence"]))
        for batch in self.base.batches("facts", wanted):
            kept = pc.greater_equal(batch["confidence"], self._least)
            if len(self._labels):
                kept = pc.and_(kept, pc.is_in(batch["relation"], self._labels))
            if kept.true_count:
                yield batch.filter(kept) if kept.false_count else batch

    def are_symmetric(self, relations: pa.Array) -> pa.Array:
        """Return which of these labels hold both ways round."""
        return pc.is_in(relations, pa.array(self.manifest.symmetric, pa.string()))

    def edges(self) -> Iterator[pa.RecordBatch]:
        """Stream the chosen facts as EDGES."""
        for batch in self.facts(*(name for name in EDGES.names if name != "symmetric")):
            symmetric = self.are_symmetric(batch["relation"])
            yield batch.append_column("symmetric", symmetric).select(EDGES.names)

    @cached_property
    def edge_count(self) -> int:
        """Return the number of the chosen facts."""
        return sum(map(len, self.facts()))

    @cached_property
    def node_keys(self) -> ndarray:
        """Return the sorted hashes of the nodes' ids. A node's number is its place among them."""
        ends = "subject_id", "object_id"
        return distinct(
            joined(strings.hashes(batch[end]) for batch in self.facts(*ends) for end in ends)
        )

    def node_numbers(self, ids: pa.Array) -> ndarray:
        """Return the number of each id's node, or -1 if no chosen fact has it."""
        return positions(self.node_keys, strings.hashes(ids))

    def nodes(self) -> Iterator[pa.RecordBatch]:
        """Stream each end of the chosen facts once, as NODES."""
        is_due = np.ones(len(self.node_keys), bool)

        def first_seen(ids: pa.Array) -> ndarray:
            numbers, rows = np.unique(self.node_numbers(ids), return_index=True)
            is_new = numbers >= 0
            is_new[is_new] = is_due[numbers[is_new]]
            is_due[numbers[is_new]] = False
            return np.sort(rows[is_new])

        for batch in self.base.batches("entities"):
            batch = batch.filter(~are_literals(batch["id"]))  # those that are subjects
            if len(batch := batch.take(first_seen(batch["id"]))):
                types = batch["types"]
                firsts = pa.array(
                    types.offsets.to_numpy()[:-1], mask=types.value_lengths().to_numpy() == 0
                )
                columns = {name: batch[name] for name in ENTITIES.names}
                yield batch_of(NODES, **columns, type=types.values.take(firsts))
        sides = [[f"{side}_id", side, f"{side}_type"] for side in ("subject", "object")]
        for batch in self.facts(*sides[0], *sides[1]):
            if not is_due.any():
                return
            for names in sides:
                if len(rows := first_seen(batch[names[0]])):
                    yield _nodes_of_ends(*batch.select(names).take(rows).columns)
