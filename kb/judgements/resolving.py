"""The names and ids that judgements give are matched with the entities of a build here."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import pyarrow as pa
import pyarrow.compute as pc

from kb.rdf.spellings import countries_of, spellings_of
from relext_core.mentions.keys import name_keys
from relext_core.mentions.naming import DERIVED
from relext_core.reading.judgements import Judgement

SIDES = "subject", "object"
NAMING = [f"{side}{detail}" for side in SIDES for detail in ("", "_id", "_name")]


class Bearer(NamedTuple):
    """This is an entity, under one of the names that evidence has for it."""

    id: str
    name: str
    key: str  # of that name
    is_written: bool  # whether the key is only that of the words in a sentence, such as "Marsh"


class Party(NamedTuple):
    """This is one side of a judgement: the ids that it may spell, and its name's key."""

    ids: tuple[str, ...]
    key: str
    given: str  # the id in its own column, if there is one


def parties_of(judgements: Sequence[Judgement], base_iri: str) -> list[tuple[Party, Party]]:
    """Return each judgement's subject and object."""
    cells = [
        both
        for one in judgements
        for both in ((one.subject, one.subject_id), (one.object, one.object_id))
    ]
    distinct = list(dict.fromkeys(cells))
    keys = name_keys(pa.array([name for name, _ in distinct], pa.string())).to_pylist()
    parties = {
        (name, given): Party(
            (*spellings_of(given or name, base_iri), *(() if given else countries_of(name))),
            key,
            given,
        )
        for (name, given), key in zip(distinct, keys, strict=True)
    }
    return [(parties[a], parties[b]) for a, b in zip(cells[::2], cells[1::2], strict=True)]


def bearers_in(batches: Iterable[pa.RecordBatch], parties: Sequence[Party]) -> set[Bearer]:
    """Return the entities of some evidence that have one of the parties' ids or names."""
    ids = pa.array({one for party in parties for one in party.ids}, pa.string())
    keys, found = pa.array({party.key for party in parties}, pa.string()), set()
    for batch in batches:
        for side in SIDES:
            own, names = batch[f"{side}_id"], pc.coalesce(batch[f"{side}_name"], batch[side])
            has_own_words = batch[f"{side}_name"].null_count < len(batch)
            for is_written, texts in enumerate([names, batch[side]][: 1 + has_own_words]):
                table = pa.table([own, names, name_keys(texts)], Bearer._fields[:3])
                table = table.filter(pc.field("id").isin(ids) | pc.field("key").isin(keys))
                rows = table.group_by(table.column_names, use_threads=False).aggregate([])
                found |= {Bearer(**row, is_written=bool(is_written)) for row in rows.to_pylist()}
    return found


class Directory:
    """A directory tells which of a build's entities a party means."""

    def __init__(self, bearers: Iterable[Bearer]) -> None:
        self.names: dict[str, str] = {}
        self._by_key: dict[tuple[str, bool], set[str]] = defaultdict(set)
        for one in sorted(bearers):
            self.names.setdefault(one.id, one.name)
            self._by_key[one.key, one.is_written].add(one.id)

    def _meanings(self, party: Party) -> Iterator[Iterable[str]]:
        bearers = self._by_key.get((party.key, False), set())
        yield {one for one in party.ids if one in self.names} | (set() if party.given else bearers)
        # New text can change a derived id, but the name still leads to its entity.
        if not party.given or party.given.startswith(DERIVED):
            yield bearers
            yield self._by_key.get((party.key, True), ())

    def ids_of(self, party: Party) -> list[str]:
        """Return the party's own id if that is there, or else those of all who bear its name."""
        return next(filter(None, map(sorted, self._meanings(party))), [])
