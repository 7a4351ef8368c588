"""Verdicts change evidence: they merge and split its entities, and mark its facts."""

import posixpath
from collections import defaultdict
from collections.abc import Iterable, Sequence
from itertools import product
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from kb.entities.relinking import SAME_ENTITY, ruled_out
from kb.judgements.resolving import SIDES, Bearer, Directory, Party
from kb.schemas import JUDGEMENTS
from relext_core import schemas
from relext_core.mentions.keys import name_keys
from relext_core.mentions.naming import DERIVED
from relext_core.models.relations import Relations
from relext_core.reading.judgements import RIGHT, WITHDRAWN, WRONG, Judgement
from relext_core.reading.labels import relation_key
from relext_core.storage.fingerprints import fingerprint
from relext_core.text.modality import MODALITIES

JUDGED_WRONG = "judged wrong"
_NOTHING_WITHDRAWN = "no earlier verdict is of that"
COLUMNS = [
    "relation",
    "source",
    "document",
    "verdict",
    *(f"{s}{d}" for s in SIDES for d in ("", "_id", "_name")),
]


class Split(NamedTuple):
    """The mentions of an entity with some name, or in one document, become another entity."""

    number: int  # of the judgement
    key: str  # empty for any name
    document: str  # empty for any
    id: str
    name: str


def _is_in(row: dict[str, str], document: str) -> bool:
    """A file is the same however much of its path is given."""
    paths = sorted((f"/{posixpath.normpath(one)}" for one in (row["source"], document)), key=len)
    return document in ("", row["document"]) or paths[1].endswith(paths[0])


class Verdicts:
    """This holds judgements by the ids of one build. Of two that disagree, the later stands."""

    def __init__(
        self,
        judgements: Sequence[Judgement],
        parties: Sequence[tuple[Party, Party]],
        bearers: Iterable[Bearer],
        relations: Relations,
    ) -> None:
        self._judgements, self._directory = judgements, Directory(bearers)
        self._splits: dict[str, list[Split]] = defaultdict(list)
        self._merges: dict[str, str] = {}
        self._labels = {relation_key(name): label for name, label in relations.names.items()}
        self._facts: dict[tuple[str, str, str], list[int]] = defaultdict(list)
        self._problems: dict[int, str] = {}
        self._ids: dict[int, tuple[str, str]] = {}
        self._apart: dict[int, tuple[str, str]] = {}
        self._withdrawn: set[int] = set()
        self._names = dict(self._directory.names)
        self._split_off: dict[str, list[str]] = defaultdict(list)  # by id, and by name's key
        # Entities come first, since the verdicts on facts are of the entities as they end up.
        order = sorted(
            range(len(judgements)),
            key=lambda at: (not judgements[at].is_of_entities, judgements[at].merges),
        )
        for number in order:
            one, both = judgements[number], parties[number]
            if not one.is_of_entities:
                self._add_fact(number, both, relations)
            elif one.verdict == WITHDRAWN:
                self._problems[number] = _NOTHING_WITHDRAWN
            elif one.merges:
                self._add_merge(number, both)
            else:
                self._add_split(number, both)
        self._merges = {old: self._final(old) for old in self._merges}
        self._wanted = [pa.array({key[at] for key in self._facts}, pa.string()) for at in range(3)]

    def _final(self, entity: str) -> str:
        while entity in self._merges:
            entity = self._merges[entity]
        return entity

    def _found(self, number: int, parties: Sequence[Party]) -> list[list[str]]:
        """Return each party's ids, or nothing if one has none."""
        found = []
        for party, name in zip(parties, self._judgements[number][:3:2], strict=False):
            if party.given in self._split_off:
                found.append([party.given])
            else:
                split_off = () if party.given else self._split_off.get(party.key, ())
                own = self._directory.ids_of(party)
                found.append(own if own and self._judgements[number].merges else [*own, *split_off])
            if not found[-1]:
                self._problems[number] = f'no entity is "{name}"'
        return found if all(found) else []

    def _add_split(self, number: int, parties: tuple[Party, Party]) -> None:
        one, (whole, part) = self._judgements[number], parties
        key = "" if part.key == whole.key else part.key
        if not (key or one.document):
            self._problems[number] = "namesakes need the document of one, in a column document"
            return
        for old in next(iter(self._found(number, [whole])), ()):
            new = part.given or DERIVED + part.key
            if new == old or not key:
                new = f"{DERIVED}{part.key} #{fingerprint(one.document)[:10]}"
            self._splits[old].append(Split(number, key, one.document, new, one.object))
            self._names.setdefault(new, one.object)
            self._split_off[new].append(new)
            self._split_off[part.key].append(new)
            self._ids[number] = self._apart[number] = old, new

    def _add_merge(self, number: int, parties: tuple[Party, Party]) -> None:
        if not (found := self._found(number, parties)):
            return
        olds, news = ({self._final(entity) for entity in some} for some in found)
        if len(news) > 1 or (len(olds) > 1 and parties[0].given):
            self._problems[number] = "several entities have that name. Give the id"
            return
        for split, ends in self._apart.items():
            if {self._final(one) for one in ends} in ({old, min(news)} for old in olds - news):
                loser = min(number, split)
                self._problems[loser] = "a later verdict says otherwise"
                if loser == number:
                    return
        self._merges |= dict.fromkeys(olds - news, new := min(news))
        self._ids[number] = min(found[0]), new

    def _add_fact(self, number: int, parties: tuple[Party, Party], relations: Relations) -> None:
        if not (label := self._labels.get(relation_key(self._judgements[number].relation))):
            self._problems[number] = "the model has no such relation"
            return
        if not (found := self._found(number, parties)):
            return
        named = relations.each[relations.index(label)]
        labels = [one.label for one in relations.each if one.fact_label == named.fact_label]
        for subject, target in product(*(map(self._final, some) for some in found)):
            self._ids.setdefault(number, (subject, target))
            for ends in [(subject, target), (target, subject)][: 1 + named.symmetric]:
                for label in labels:
                    numbers = self._facts[ends[0], label, ends[1]]
                    if self._judgements[number].verdict != WITHDRAWN:
                        numbers.append(number)
                    elif numbers:
                        self._withdrawn |= {*numbers, number}
                        numbers.clear()

    def _moved(self, row: dict[str, str], side: str, keys: set[str], applied: set[int]) -> str:
        entity = row[f"{side}_id"]
        for split in self._splits.get(entity, ()):
            if split.key in {"", *keys} and _is_in(row, split.document):
                applied.add(split.number)
                entity = split.id
        return self._merges.get(entity, entity)

    def judged(self, evidence: pa.RecordBatch, applied: set[int]) -> dict[str, pa.Array]:
        """Return the columns that the verdicts change, and add to `applied` those that matched."""
        columns, moving = {}, pa.array([*self._splits, *self._merges], pa.string())
        for side in SIDES:
            ids, names = evidence[f"{side}_id"], evidence[f"{side}_name"]
            if not (mask := pc.is_in(ids, moving)).true_count:
                continue
            rows = evidence.filter(mask)
            keys = (
                name_keys(rows[name].fill_null("")).to_pylist() for name in (side, f"{side}_name")
            )
            described = zip(rows.select(COLUMNS).to_pylist(), *keys, strict=True)
            new = [self._moved(row, side, set(own), applied) for row, *own in described]
            new_ids = pc.replace_with_mask(ids, mask, pa.array(new, pa.string()))
            if (is_new := pc.not_equal(new_ids, ids)).true_count:
                new_names = [self._names[one] for one in new_ids.filter(is_new).to_pylist()]
                columns[f"{side}_id"] = new_ids
                columns[f"{side}_name"] = pc.replace_with_mask(names, is_new, pa.array(new_names))
        triple = [
            columns.get(name, evidence[name]) for name in ("subject_id", "relation", "object_id")
        ]
        mask = np.ones(len(evidence), bool)
        for column, wanted in zip(triple, self._wanted, strict=True):
            mask &= np.asarray(pc.is_in(column, wanted))
        rows, verdicts = np.flatnonzero(mask), np.full(len(evidence), None)
        for row, *key in zip(rows, *(one.take(rows).to_pylist() for one in triple), strict=True):
            if numbers := self._facts.get(tuple(key)):
                applied.update(numbers)
                verdicts[row] = self._judgements[max(numbers)].verdict
        if verdicts.any() or evidence["verdict"].null_count < len(evidence):
            columns["verdict"] = pa.array(verdicts, pa.string())
        return columns

    def applied(self, evidence: pa.RecordBatch) -> pa.RecordBatch:
        """Return evidence with its judged entities and facts."""
        were_two = pc.not_equal(evidence["subject_id"], evidence["object_id"])
        evidence = schemas.replace(evidence, **self.judged(evidence, set()))
        are_one = pc.and_(were_two, pc.equal(evidence["subject_id"], evidence["object_id"]))
        is_right, is_wrong = (
            pc.equal(evidence["verdict"], one).fill_null(False) for one in (RIGHT, WRONG)
        )
        # A sentence that denies a right fact is still no evidence of it.
        is_lifted = pc.and_not(is_right, pc.is_in(evidence["reason"], pa.array(MODALITIES)))
        # Before linking, a verdict may have met a namesake's rows too.
        is_lifted = pc.or_(is_lifted, pc.equal(evidence["reason"], JUDGED_WRONG).fill_null(False))
        evidence = schemas.replace(evidence, reason=pc.if_else(is_lifted, None, evidence["reason"]))
        evidence = ruled_out(evidence, np.asarray(is_wrong), JUDGED_WRONG)
        return ruled_out(evidence, np.asarray(are_one), SAME_ENTITY)

    def table(self, applied: set[int]) -> pa.RecordBatch:
        """Return the JUDGEMENTS, each with its ids or with why it changed nothing."""
        rows = []
        for number, one in enumerate(self._judgements):
            problem = self._problems.get(number)
            if number in self._withdrawn and number not in applied:
                continue
            if one.verdict == WITHDRAWN:
                problem = _NOTHING_WITHDRAWN
            elif not (problem or one.is_of_entities or number in applied):
                problem = "the model found no such fact"
            elif (
                one.document
                and one.is_of_entities
                and not (problem or one.merges or number in applied)
            ):
                problem = "that document has no such mention"
            ids = self._ids.get(number, (None, None))
            own = {"subject_id": ids[0], "object_id": ids[1], "problem": problem}
            rows.append({name: value or None for name, value in one._asdict().items()} | own)
        return pa.RecordBatch.from_pylist(rows, JUDGEMENTS)
