"""A build's entities and facts are held in memory, so that pages need no SPARQL store."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy import ndarray

from kb.entities.literals import are_literals
from kb.query.reader import KnowledgeBase
from kb.schemas import ENTITIES, FACTS
from kb.server.lookup.rows import Keys, Row, in_memory
from kb.server.lookup.search import NameSearch
from relext_core.text import strings

ORDERS = {
    "surest": "Surest first",
    "least-sure": "Least sure first",
    "support": "Most sentences first",
    "subject": "By subject",
    "relation": "By relation",
    "object": "By object",
}
SIDES = "subject", "object"


class Triple(NamedTuple):
    """A triple names a fact, whether or not the build kept it."""

    subject_id: str
    relation: str
    object_id: str

    @classmethod
    def of(cls, row: Row) -> Triple:
        """Return the triple of a row of facts or evidence."""
        return cls(row["subject_id"], row["relation"], row["object_id"])

    def turned(self) -> Triple:
        """Return the triple with its subject and object exchanged."""
        return Triple(self.object_id, self.relation, self.subject_id)


@dataclass(frozen=True, kw_only=True)
class Selection:
    """A selection says which facts are wanted. An empty field allows any."""

    entity: str = ""
    side: str = ""  # on which the entity stands
    relation: str = ""
    name: str = ""  # searched among the subjects and objects
    min_confidence: float = 0.0


def hashes_of(texts: Sequence[str]) -> ndarray:
    """Return a hash of each of a few texts."""
    return strings.hashes(pa.array(texts, pa.string()))


def _fact_keys(subjects: ndarray, relations: ndarray, objects: ndarray) -> ndarray:
    odd = np.uint64(0x9E3779B97F4A7C15)
    return (subjects * odd + relations) * odd + objects


class Index:
    """An index finds entities and kept facts. A fact is known by its row."""

    def __init__(self, base: KnowledgeBase) -> None:
        self._manifest = base.manifest
        entities = in_memory(base, "entities", ENTITIES.names)
        self._entities = entities.take(np.argsort(-entities["mentions"].to_numpy(), kind="stable"))
        self._ids = strings.hashes(self._entities["id"])
        self._by_id = Keys(self._ids)
        self._names = NameSearch(self._entities["name"], self._entities["other_names"])

        self._facts = facts = in_memory(base, "facts", FACTS.names)
        self._sides = {side: strings.hashes(facts[f"{side}_id"]) for side in SIDES}
        self._by_side = {side: Keys(hashes) for side, hashes in self._sides.items()}
        self._labels = facts["relation"].dictionary.to_pylist()
        self._relations = facts["relation"].indices.to_numpy()
        relations = hashes_of(self._labels)[self._relations]
        self._by_triple = Keys(_fact_keys(self._sides["subject"], relations, self._sides["object"]))
        self._confidences = facts["confidence"].to_numpy()
        self._ranks: dict[str, ndarray] = {}
        pa.default_memory_pool().release_unused()  # reading took twice what stays

    def search(self, text: str) -> ndarray:
        """Return the rows of the entities with such a name. Of equals, the most mentioned lead."""
        return self._names.find(text)

    def entity_rows(self, ids: Sequence[str]) -> ndarray:
        """Return each id's row among the entities, or -1."""
        return self._by_id.first_rows(hashes_of(ids))

    def entities_at(self, rows: ndarray) -> list[Row]:
        """Return the entities in these rows."""
        return self._entities.take(rows).to_pylist()

    def most_mentioned(self, count: int) -> list[Row]:
        """Return the `count` entities with the most mentions, in that order."""
        return self._entities[:count].to_pylist()

    def entities(self, ids: Sequence[str]) -> dict[str, Row]:
        """Return those of these ids that stand in a kept fact, dates and numbers included."""
        rows = self.entity_rows(ids)
        found = {one["id"]: one for one in self.entities_at(rows[rows >= 0])}
        for at in np.flatnonzero((rows < 0) & are_literals(pa.array(ids, pa.string()))).tolist():
            if count := len(self.select(Selection(entity=ids[at]))):
                kind, _, value = ids[at].partition(":")
                about = {"name": value, "other_names": [], "types": [kind], "mentions": count}
                found[ids[at]] = {"id": ids[at], **about}
        return {one: found[one] for one in ids if one in found}

    def facts(self, triples: Sequence[Triple]) -> list[Row | None]:
        """Return each triple's kept fact or None, also where --relations renamed or turned it."""
        merged, symmetric = self._manifest.merged, self._manifest.symmetric
        labels = [merged.get(one.relation, one.relation) for one in triples]
        subjects, objects = (hashes_of([one[at] for one in triples]) for at in (0, 2))
        rows = self._by_triple.first_rows(_fact_keys(subjects, hashes_of(labels), objects))
        turned = self._by_triple.first_rows(_fact_keys(objects, hashes_of(labels), subjects))
        rows = np.where(
            (rows < 0) & np.array([one in symmetric for one in labels], bool), turned, rows
        )
        found = iter(self._facts.take(rows[rows >= 0]).to_pylist())
        return [next(found) if row >= 0 else None for row in rows]

    def select(self, wanted: Selection) -> ndarray:
        """Return the rows of the facts that a selection allows, in no particular order."""
        label = self._labels.index(wanted.relation) if wanted.relation in self._labels else -1
        if wanted.entity:
            key = hashes_of([wanted.entity])[0]
            outward, inward = (self._by_side[side].all_rows(key) for side in SIDES)
            both = np.concatenate([outward, inward[self._sides["subject"][inward] != key]])
            rows = {"subject": outward, "object": inward}.get(wanted.side, both)
            if wanted.relation:
                rows = rows[self._relations[rows] == label]
        elif wanted.relation:
            rows = np.flatnonzero(self._relations == label)
        else:
            rows = np.arange(len(self._facts))
        if wanted.min_confidence:
            rows = rows[self._confidences[rows] >= wanted.min_confidence]
        if wanted.name:
            values = [f"{kind}:{wanted.name}" for kind in ("date", "number")]
            named = np.concatenate([self._ids[self.search(wanted.name)], hashes_of(values)])
            named = pa.array(named[named != hashes_of([wanted.entity])[0]])
            sides = (pc.is_in(pa.array(hashes[rows]), named) for hashes in self._sides.values())
            rows = rows[np.asarray(pc.or_(*sides))]
        return rows

    def relation_counts(self, rows: ndarray) -> dict[str, int]:
        """Count these facts by relation, the most frequent first."""
        counts = np.bincount(self._relations[rows])
        order = np.argsort(-counts, kind="stable")
        return {self._labels[at]: int(counts[at]) for at in order if counts[at]}

    def _sort_keys(self, rows: ndarray, order: str) -> ndarray:
        """Return distinct whole numbers that sort the rows, so that no page repeats another's."""
        doubt = 10_000 - np.rint(self._confidences[rows] * 10_000).astype(np.int64)
        fewness = 0xFFFFFF - self._facts["support"].to_numpy()[rows].clip(max=0xFFFFFF)
        if order == "surest":
            keys = doubt << 24 | fewness
        elif order == "least-sure":
            keys = -(doubt << 24 | fewness)
        elif order == "support":
            keys = fewness << 14 | doubt
        else:
            keys = self._alphabetical(order)[rows].astype(np.int64) << 14 | doubt
        return keys << 24 | rows  # the embedded store takes fewer than 2 ** 24 facts

    def _alphabetical(self, column: str) -> ndarray:
        if column not in self._ranks:
            encoded = self._facts[column].dictionary_encode()
            ranks = pc.rank(pc.utf8_lower(encoded.dictionary)).to_numpy().astype(np.int32)
            self._ranks[column] = ranks[encoded.indices.to_numpy()]
        return self._ranks[column]

    def page(self, rows: ndarray, start: int, stop: int, order: str = "surest") -> list[Row]:
        """Return the facts that stand from `start` to `stop` when these rows are put in order."""
        if start >= (stop := min(stop, len(rows))):
            return []
        keys = np.partition(self._sort_keys(rows, order), (start, stop - 1))[start:stop]
        return self._facts.take(np.sort(keys) & 0xFFFFFF).to_pylist()
