"""The entities that the text calls by a name are found here, whatever their ids have become."""

import threading
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa
from numpy import ndarray

from kb.server.lookup.index import SIDES
from kb.server.lookup.rows import StoredTable
from kb.server.lookup.search import searchable
from relext_core.mentions.keys import name_keys
from relext_core.text import strings

_MOST_BEARERS = 100
_COLUMNS = [f"{side}{detail}" for side in SIDES for detail in ("", "_name", "_id")]
_ROWS_AT_ONCE = 200_000  # so that a name is normalised about once, and not in each row group


class _Uses(NamedTuple):
    """These arrays have a value for each distinct use of a name for an id."""

    names: ndarray  # hashes, as are the ids
    ids: ndarray
    places: ndarray  # twice a row of evidence that has it, and one more if as the object
    counts: ndarray


def _name_hashes(names: pa.Array) -> ndarray:
    return strings.hashes(searchable(name_keys(names)))


def _uses_in(evidence: pa.RecordBatch, first_row: int) -> _Uses:
    names = pa.concat_arrays([evidence[f"{s}{detail}"] for detail in ("", "_name") for s in SIDES])
    ids = np.tile(np.concatenate([strings.hashes(evidence[f"{s}_id"]) for s in SIDES]), 2)
    named = np.flatnonzero(names.is_valid())
    keys = strings.hashes(names, ids)[named]
    _, firsts, counts = np.unique(keys, return_index=True, return_counts=True)
    columns, rows = np.divmod(chosen := named[firsts], len(evidence))
    places = 2 * (rows + first_row) + columns % 2
    return _Uses(_name_hashes(names.take(chosen)), ids[chosen], places, counts.astype(np.int32))


class Bearers:
    """This knows every name in the evidence, as written and in full. Its first use reads them."""

    def __init__(self, evidence: StoredTable) -> None:
        self._table, self._lock = evidence, threading.Lock()
        self._uses: list[_Uses] | None = None

    def _read(self) -> Iterator[_Uses]:
        held, start = [], 0
        for group, batch in zip(self._table.groups, self._table.scan(_COLUMNS), strict=True):
            held.append(batch)
            if group.stop - start >= _ROWS_AT_ONCE or group.stop == len(self._table):
                uses = _uses_in(pa.concat_batches(held), start)
                order = np.argsort(uses.names)
                yield _Uses(*(column[order] for column in uses))
                held, start = [], group.stop

    def of(self, names: Sequence[str]) -> dict[str, str]:
        """Return the full name of each id that has one of these names, the most often first."""
        with self._lock:
            if self._uses is None:
                self._uses = list(self._read())
        found = [
            [
                column[uses.names.searchsorted(key) : uses.names.searchsorted(key, "right")]
                for column in uses
            ]
            for key in np.unique(_name_hashes(pa.array(names, pa.string())))
            for uses in self._uses
        ]
        if not found:
            return {}
        uses = _Uses(*map(np.concatenate, zip(*found, strict=True)))
        _, firsts, owners = np.unique(uses.ids, return_index=True, return_inverse=True)
        order = np.argsort(-np.bincount(owners, uses.counts), kind="stable")[:_MOST_BEARERS]
        rows, sides = np.divmod(uses.places[firsts[order]], 2)
        return {
            row[f"{SIDES[side]}_id"]: row[f"{SIDES[side]}_name"] or row[SIDES[side]]
            for row, side in zip(self._table.take(rows, _COLUMNS), sides, strict=True)
        }
