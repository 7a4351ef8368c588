"""The file's verdicts are compared with those that a build took, to tell which still wait."""

from collections import defaultdict
from functools import lru_cache
from itertools import product
from typing import NamedTuple

import pyarrow as pa

from kb.judgements.resolving import parties_of
from kb.server.lookup.index import SIDES, Triple
from kb.server.lookup.rows import Row
from kb.server.review.file import Contents
from kb.server.snapshots import Snapshot
from relext_core.mentions.keys import name_keys
from relext_core.reading.judgements import Judgement
from relext_core.reading.labels import relation_key

type Handle = tuple[str, str]  # "id" or "name", and the id or the name's key


class Entry(NamedTuple):
    """This is a verdict of the file, of the build, or of both."""

    judgement: Judgement
    built: Row | None  # its row in the build's table
    is_undone: bool = False  # whether the build has it, and the file no longer does

    @property
    def is_waiting(self) -> bool:
        """Return whether the next build will take it, or drop it."""
        return self.is_undone or not self.built

    @property
    def problem(self) -> str | None:
        """Return why the build could not apply it."""
        return self.built["problem"] if self.built else None

    def id_of(self, side: str) -> str:
        """Return the id that a side came to in the build, or else the one that was given."""
        return (self.built or {}).get(f"{side}_id") or getattr(self.judgement, f"{side}_id")


@lru_cache(maxsize=1 << 16)
def name_key(name: str) -> str:
    """Return what is equal for two spellings that a build takes for one name."""
    return name_keys(pa.array([name], pa.string()))[0].as_py()


@lru_cache(maxsize=1 << 16)
def _spelled(text: str, base_iri: str) -> list[Handle]:
    ((party, _),) = parties_of([Judgement(text, "", text, "")], base_iri)
    return [("name", party.key), *(("id", one) for one in party.ids)]


def _judgement_of(row: Row) -> Judgement:
    return Judgement(**{name: row.get(name) or "" for name in Judgement._fields})


def _paired(standing: list[Judgement], snapshot: Snapshot) -> list[Entry]:
    """Give each verdict its row of the build's table, which has new ids in place of old ones."""
    left: dict[tuple[str, ...], list[Row]] = defaultdict(list)
    for row in snapshot.judgements:
        one = _judgement_of(row)
        left[*one[:4], one.document].append(row)
    given = list({entity for one in standing for entity in (one.subject_id, one.object_id)})
    gone = {e for e, row in zip(given, snapshot.index.entity_rows(given), strict=True) if row < 0}
    found: dict[int, Row] = {}
    # Equal ids first, so that a verdict does not take the row of a namesake.
    for is_strict, (at, one) in product((True, False), enumerate(standing)):
        rows = [] if at in found else left.get((*one[:4], one.document), [])
        for row in rows:
            ids = (one.subject_id, row["subject_id"]), (one.object_id, row["object_id"])
            if all(a == b or (not is_strict and (a in gone or not b)) for a, b in ids):
                found[at] = row
                rows.remove(row)
                break
    undone = [Entry(_judgement_of(row), row, True) for rows in left.values() for row in rows]
    # A verdict that was changed waits once, and not also as undone.
    changed = {one.key for at, one in enumerate(standing) if at not in found}
    undone = [entry for entry in undone if entry.judgement.key not in changed]
    return undone + [Entry(one, found.get(at)) for at, one in enumerate(standing)]


class Ledger:
    """This holds one build's verdicts and, under review, the file's. The latest come last."""

    def __init__(self, snapshot: Snapshot, contents: Contents | None) -> None:
        self.manifest, self.contents = snapshot.manifest, contents
        if contents is None:
            self.entries = [Entry(_judgement_of(row), row) for row in snapshot.judgements]
        else:
            self.entries = _paired(list(contents.standing.values()), snapshot)
        self.waiting = sum(one.is_waiting for one in self.entries)
        self.unapplied = [one for one in self.entries if one.problem and not one.is_undone]
        spellings = self.manifest.merged | {label: label for label in self.manifest.relations}
        for label, iri in self.manifest.properties.items():
            spellings = {iri: label, iri.rpartition("/")[2]: label} | spellings
        labels = {relation_key(spelling): label for spelling, label in spellings.items()}
        self._facts: dict[tuple[Handle, str, Handle], list[int]] = defaultdict(list)
        self._entities: dict[Handle, list[int]] = defaultdict(list)
        self._has_names = False
        for at, entry in enumerate(self.entries):
            subjects, objects = (self._handles_in(entry, side) for side in SIDES)
            relation = labels.get(relation_key(entry.judgement.relation))
            if entry.judgement.is_of_entities:
                for handle in subjects | objects:
                    self._entities[handle].append(at)
            elif relation and not entry.is_undone:
                for key in product(subjects, [relation], objects):
                    self._facts[key].append(at)

    def _handles_in(self, entry: Entry, side: str) -> set[Handle]:
        one = entry.judgement
        handles = {("id", entry.id_of(side))} - {("id", "")}
        if given := getattr(one, f"{side}_id"):
            return handles | {("id", given)}
        if side == "object" and one.is_of_entities and not one.merges:
            return handles  # a name that is split off says nothing of its other bearers
        self._has_names = True
        return handles | set(_spelled(getattr(one, side), self.manifest.base_iri))

    def _handles_of(self, entity: str, name: str) -> list[Handle]:
        return [("id", entity), ("name", name_key(name))] if self._has_names else [("id", entity)]

    def on_fact(self, triple: Triple, subject: str, target: str) -> list[Judgement]:
        """Return the standing verdicts on a fact with these two names. The last one decides."""
        label = self.manifest.merged.get(triple.relation, triple.relation)
        subjects = self._handles_of(triple.subject_id, subject)
        objects = self._handles_of(triple.object_id, target)
        keys = list(product(subjects, [label], objects))
        if label in self.manifest.symmetric:
            keys += product(objects, [label], subjects)
        found = {at for key in keys for at in self._facts.get(key, ())}
        return [self.entries[at].judgement for at in sorted(found)]

    def on_entity(self, entity: str, name: str) -> list[Entry]:
        """Return the merges and splits that an entity takes part in."""
        handles = self._handles_of(entity, name)
        found = {at for handle in handles for at in self._entities.get(handle, ())}
        return [self.entries[at] for at in sorted(found)]
