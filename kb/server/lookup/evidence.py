"""Evidence stays on disk, and is found by its pair, its document or an entity's id."""

from collections.abc import Iterable
from itertools import islice

import numpy as np
import pyarrow as pa
from numpy import ndarray

from kb.query.reader import KnowledgeBase
from kb.schemas import EVIDENCE
from kb.server.lookup.bearers import Bearers
from kb.server.lookup.index import SIDES, hashes_of
from kb.server.lookup.rows import Directory, Row, StoredTable
from relext_core.mentions.identity import entity_keys, pair_hashes
from relext_core.schemas import concat
from relext_core.text import strings

_IDS = ["subject_id", "object_id"]
_NAMES = [*SIDES, "subject_name", "object_name"]
_PLACE = ["source", "document_line"]
_STATED = [*_IDS, "relation", "confidence", "counted", "reason", "verdict"]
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
    *("sentence", "sentence_start", "later_sentence_start", "sentence_end", "sentence_hash"),
]
_MOST_GROUPS = 16  # read for one id. An id in more than these is well sampled by them.


def _document_keys(batch: pa.RecordBatch) -> ndarray:
    lines = batch["document_line"].fill_null(-1).to_numpy().astype(np.uint64)
    return strings.hashes(batch["source"], lines)


def _id_keys(batch: pa.RecordBatch) -> ndarray:
    return np.stack([strings.hashes(batch[name]) for name in _IDS])


def _joined(columns: list[str], batches: Iterable[pa.RecordBatch]) -> pa.RecordBatch:
    return concat(pa.schema([*map(EVIDENCE.field, columns), ("row", pa.int64())]), list(batches))


class Evidence:
    """This reads a build's evidence. What it finds has some columns, and its number as `row`."""

    def __init__(self, base: KnowledgeBase) -> None:
        self._keys = entity_keys if base.manifest.format_version > 1 else strings.hashes
        self._table = table = StoredTable(base, "evidence")
        self._by_document = Directory(table, _PLACE, _document_keys)
        self._by_id = Directory(table, _IDS, _id_keys)
        self.bearers = Bearers(table)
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
        key, columns = hashes_of([entity]), [*_STATED, *_NAMES, "source", "document", "title"]
        found = self._table.where(
            self._by_id.groups(key), _IDS, lambda b: (_id_keys(b) == key).any(axis=0), columns
        )
        return _joined(columns, islice(found, _MOST_GROUPS))
