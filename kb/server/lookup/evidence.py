"""Evidence stays on disk, and is found by its pair, its document, an id or a name."""

from collections.abc import Iterable, Sequence
from itertools import islice

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy import ndarray

from kb.query.reader import KnowledgeBase
from kb.schemas import EVIDENCE
from kb.server.lookup.index import SIDES, hashes_of
from kb.server.lookup.rows import Directory, Row, StoredTable
from kb.server.lookup.search import searchable
from relext_core.mentions.identity import entity_keys, pair_hashes
from relext_core.mentions.keys import name_keys
from relext_core.schemas import concat
from relext_core.text import strings

_IDS = ["subject_id", "object_id"]
_NAMES = [*SIDES, "subject_name", "object_name"]
_PLACE = ["source", "document_line"]
_STATED = [*_IDS, "relation", "confidence", "counted", "reason"]
_OF_PAIR = [
    *_STATED,
    "subject_type",
    "object_type",
    "sentence_hash",
    "source",
    "line",
    "sentence_start",
]
_OF_DOCUMENT = [
    *_STATED,
    *_NAMES,
    *(f"{side}_{end}" for side in SIDES for end in ("start", "end")),
    *("sentence", "sentence_start", "later_sentence_start", "sentence_end"),
]
_MOST_GROUPS = 16  # read for one name. A name in more than these is well sampled by them.


def name_hashes(names: pa.Array) -> ndarray:
    """Return a hash of each name that stays the same however it is spelled."""
    encoded = names.fill_null("").dictionary_encode()
    return strings.hashes(searchable(name_keys(encoded.dictionary)))[encoded.indices.to_numpy()]


def _document_keys(batch: pa.RecordBatch) -> ndarray:
    lines = batch["document_line"].fill_null(-1).to_numpy().astype(np.uint64)
    return strings.hashes(batch["source"], lines)


def _id_keys(batch: pa.RecordBatch) -> ndarray:
    return np.stack([strings.hashes(batch[name]) for name in _IDS])


def _name_keys(batch: pa.RecordBatch) -> ndarray:
    """Return a row of hashes for each of `_NAMES`."""
    return name_hashes(pa.concat_arrays([batch[name] for name in _NAMES])).reshape(len(_NAMES), -1)


def _joined(columns: list[str], batches: Iterable[pa.RecordBatch]) -> pa.RecordBatch:
    return concat(pa.schema([*map(EVIDENCE.field, columns), ("row", pa.int64())]), list(batches))


class Evidence:
    """This reads a build's evidence. What it finds has some columns, and its number as `row`."""

    def __init__(self, base: KnowledgeBase) -> None:
        self._keys = entity_keys if base.manifest.format_version > 1 else strings.hashes
        self._table = table = StoredTable(base, "evidence")
        self._by_document = Directory(table, _PLACE, _document_keys)
        self._by_id = Directory(table, _IDS, _id_keys)
        self._by_name = Directory(table, _NAMES, _name_keys)
        self._last_document: tuple[tuple[str, int], pa.RecordBatch] | None = None

    def whole_rows(self, rows: Iterable[int]) -> list[Row]:
        """Return all columns of the rows with these numbers."""
        return self._table.take(rows)

    def of_pair(self, one: str, other: str) -> pa.RecordBatch:
        """Return the evidence of any relation between two entities, without its sentences."""
        keys = self._keys(pa.array([one, other]))
        pair = pair_hashes(keys[:1], keys[1:])[0]
        groups = (group for group in self._table.groups if int(pair) in group.pairs)
        found = self._table.where(
            groups, ["pair_hash"], lambda batch: batch[0].to_numpy() == pair, _OF_PAIR
        )
        return _joined(_OF_PAIR, found)

    def of_document(self, source: str, line: int) -> pa.RecordBatch:
        """Return the evidence that was found in one document."""
        if (last := self._last_document) and last[0] == (source, line):  # as when paging
            return last[1]
        key = strings.hashes(pa.array([source]), line)
        found = self._table.where(
            self._by_document.groups(key), _PLACE, lambda b: _document_keys(b) == key, _OF_DOCUMENT
        )
        self._last_document = last = (source, line), _joined(_OF_DOCUMENT, found)
        return last[1]

    def of_entity(self, entity: str) -> pa.RecordBatch:
        """Return the evidence with this id on either side, or a sample if it is everywhere."""
        key, columns = hashes_of([entity]), [*_STATED, *_NAMES]
        found = self._table.where(
            self._by_id.groups(key), _IDS, lambda b: (_id_keys(b) == key).any(axis=0), columns
        )
        return _joined(columns, islice(found, _MOST_GROUPS))

    def bearers(self, names: Sequence[str]) -> dict[str, str]:
        """Return the name of each id that is called by one of these names, most often first."""
        keys, columns = name_hashes(pa.array(names, pa.string())), [*_IDS, *_NAMES]
        groups = self._by_name.groups(keys)[:_MOST_GROUPS]
        found = self._table.where(
            groups, _NAMES, lambda b: np.isin(_name_keys(b), keys).any(axis=0), columns
        )
        batch = _joined(columns, found)
        is_called = np.isin(_name_keys(batch), keys).reshape(2, -1).any(axis=0)
        ids = pa.concat_arrays([batch[name] for name in _IDS])
        full = pa.concat_arrays([pc.coalesce(batch[f"{side}_name"], batch[side]) for side in SIDES])
        counts = (
            pa.table({"id": ids, "name": full})
            .filter(is_called)
            .group_by("id", use_threads=False)
            .aggregate([("name", "first"), ("name", "count")])
            .sort_by([("name_count", "descending"), ("id", "ascending")])
        )
        return dict(zip(counts["id"].to_pylist(), counts["name_first"].to_pylist(), strict=True))
