"""A build's entities and facts are held in memory, so that pages need no SPARQL store."""

from collections.abc import Iterator
from itertools import chain, islice
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy import ndarray

from kb.query.reader import KnowledgeBase
from kb.shuffle.parquet import parquet_reader
from relext_core import storage
from relext_core.mentions.identity import entity_keys, pair_hashes
from relext_core.text import strings
from relext_core.text.spelling import normal_names

Row = dict[str, Any]
_FACT_COLUMNS = [
    "subject",
    "relation",
    "object",
    "subject_id",
    "object_id",
    "confidence",
    "support",
]
_MOST_SENTENCES = 100


class Found(NamedTuple):
    """This holds one page of rows, and how many there are on all pages."""

    rows: list[Row]
    total: int


def _searchable(names: pa.Array) -> pa.Array:
    """Return names as ids hold them, but without accents or capitals."""
    names = pc.ascii_lower(normal_names(names))
    foreign = pc.invert(pc.ascii_is_printable(names))
    bare = pc.replace_substring_regex(
        pc.utf8_normalize(names.filter(foreign), "NFKD"), r"\p{Mn}", ""
    )
    return pc.replace_with_mask(names, foreign, pc.replace_substring_regex(bare, r"\pC", " "))


def _whole(table: pa.Table) -> pa.RecordBatch:
    return pa.record_batch([column.combine_chunks() for column in table.columns], table.schema)


class Index:
    """An index answers the explorer's look-ups of entities, facts and sentences."""

    def __init__(self, base: KnowledgeBase) -> None:
        self._base = base
        self._facts, self._entities = (
            _whole(base.table("facts", _FACT_COLUMNS)),
            _whole(base.entities()),
        )
        self._ids = strings.hashes(self._entities["id"])
        self._sides = [strings.hashes(self._facts[f"{side}_id"]) for side in ("subject", "object")]
        self._relations = self._facts["relation"].dictionary_encode()
        # Surest first, and of those the best supported.
        self._merit = self._facts["confidence"].to_numpy() + 1e-6 * np.log(self._facts["support"])
        # All names as one text, most mentioned first, so that a search can stop early.
        self._order = np.argsort(-self._entities["mentions"].to_numpy(), kind="stable")
        others = self._entities["other_names"]
        others = pa.ListArray.from_arrays(others.offsets, _searchable(others.values))
        lines = strings.join(
            "\n", _searchable(self._entities["name"]), "\n", pc.binary_join(others, "\n"), "\n"
        )
        lines = lines.take(self._order)
        self._text, self._starts = bytes(strings.contents(lines)), strings.view(lines)[1]

    def _places(self, needle: str) -> Iterator[int]:
        at, wanted = 0, needle.encode()
        while (at := self._text.find(wanted, at)) >= 0:
            place = int(np.searchsorted(self._starts, np.int32(at), "right")) - 1
            yield self._order[place]
            at = self._starts[place + 1]

    def search(self, text: str, most: int) -> list[Row]:
        """Find entities by id, whole name, start of a name or a word, then any part of one."""
        words = _searchable(pa.array([text]))[0].as_py().strip()
        found = dict.fromkeys(self._rows_of(text.strip()))
        if words and words.encode() in self._text:
            for row in chain.from_iterable(
                map(self._places, (f"\n{words}\n", f"\n{words}", f" {words}", words))
            ):
                found[row] = None
                if len(found) == most:
                    break
        return self._entities.take(pa.array(list(found), pa.int64())).to_pylist()

    def _rows_of(self, entity: str) -> ndarray:
        return np.flatnonzero(self._ids == strings.hashes(pa.array([entity]))[0])

    def entity(self, entity: str) -> Row | None:
        """Return the entity with this id, or None."""
        return next(iter(self._entities.take(self._rows_of(entity)).to_pylist()), None)

    def most_mentioned(self, count: int) -> list[Row]:
        """Return the `count` entities with the most mentions, in that order."""
        return self._entities.take(self._order[:count]).to_pylist()

    def _best(self, mask: ndarray, start: int, count: int) -> Found:
        rows = np.flatnonzero(mask)
        total, merits = len(rows), self._merit[rows]
        if total > start + count:
            rows = rows[merits >= np.partition(merits, -(start + count))[-(start + count)]]
        rows = rows[np.argsort(-self._merit[rows], kind="stable")][start : start + count]
        return Found(self._facts.take(rows).to_pylist(), total)

    def _with(self, relation: str) -> ndarray:
        return (
            self._relations.indices.to_numpy() == self._relations.dictionary.index(relation).as_py()
        )

    def facts_with(self, relation: str, start: int, count: int) -> Found:
        """Return a page of a relation's facts, surest first."""
        return self._best(self._with(relation), start, count)

    def facts_about(self, entity: str, start: int, count: int) -> Found:
        """Return a page of the facts with this entity on either side, surest first."""
        wanted = strings.hashes(pa.array([entity]))[0]
        return self._best((self._sides[0] == wanted) | (self._sides[1] == wanted), start, count)

    def fact(self, subject: str, relation: str, object: str) -> Row | None:
        """Return the fact with these ids and this relation, or None."""
        one, other = strings.hashes(pa.array([subject, object]))
        mask = (self._sides[0] == one) & (self._sides[1] == other) & self._with(relation)
        return next(iter(self._best(mask, 0, 1).rows), None)

    def sentences(self, fact: Row) -> list[Row]:
        """Return a fact's surest distinct sentences."""
        manifest, ids = self._base.manifest, [fact["subject_id"], fact["object_id"]]
        keys = (entity_keys if manifest.format_version > 1 else strings.hashes)(pa.array(ids))
        labels = [
            fact["relation"],
            *(k for k, v in manifest.merged.items() if v == fact["relation"]),
        ]
        ways = [ids, ids[::-1]] if fact["relation"] in manifest.symmetric else [ids]
        surest: dict[int, Row] = {}
        for rows in self._evidence(pair_hashes(keys[:1], keys[1:])[0]):
            if "counted" in rows.schema.names:  # older formats lack it
                rows = rows.filter(rows["counted"])
            stated = rows.filter(
                pc.field("relation").isin(labels)
                & pc.field("subject_id").isin([way[0] for way in ways])
            ).sort_by([("confidence", "descending")])
            firsts = np.sort(np.unique(stated["sentence_hash"], return_index=True)[1])
            found = [*surest.values(), *stated.take(firsts[:_MOST_SENTENCES]).to_pylist()]
            surest = {}
            for row in sorted(found, key=lambda row: -row["confidence"]):
                surest.setdefault(row["sentence_hash"], row)
            surest = dict(islice(surest.items(), _MOST_SENTENCES))
        return list(surest.values())

    def _evidence(self, pair: np.uint64) -> Iterator[pa.Table]:
        """Yield a pair's evidence. A row group holds one range of pairs, as its statistics tell."""
        for path in self._base.manifest.tables["evidence"]:
            with parquet_reader(storage.join(self._base.folder, path)) as parquet:
                column = parquet.schema_arrow.get_field_index("pair_hash")
                for group in range(parquet.num_row_groups):
                    known = parquet.metadata.row_group(group).column(column).statistics
                    if known and not known.min <= int(pair) <= known.max:
                        continue
                    hashes = parquet.read_row_group(group, ["pair_hash"], use_threads=False)[0]
                    if (mask := hashes.to_numpy() == pair).any():
                        yield parquet.read_row_group(group, use_threads=False).filter(mask)
