"""Counted evidence is joined to the exported facts here."""

from collections.abc import Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy import ndarray

from kb.export.graph import Graph, joined, positions
from kb.shuffle.grouping import combined
from relext_core.schemas import batch_of
from relext_core.text import strings

# A sentence that a fact cites. A line of tagged text can hold several.
CITED = pa.schema([("row", pa.int64()), ("confidence", pa.float64()), ("sentence", pa.string())])
_STATEMENT = "subject_id", "relation", "object_id"
_FIRST_FORMAT_WITH_PLACES = 5


def surest_sentences(cited: pa.RecordBatch, rows: ndarray) -> pa.Array:
    """Return the surest of the CITED sentences for each of these rows, or null if it has none."""
    order = np.lexsort([-cited["confidence"].to_numpy(), cited["row"].to_numpy()])
    at = positions(cited["row"].to_numpy()[order], rows)
    return cited["sentence"].take(pa.array(order).take(pa.array(at, mask=at < 0)))


class Evidence:
    """This finds each sentence's fact by hashes. Facts are numbered as the graph streams them."""

    def __init__(self, graph: Graph) -> None:
        self._graph, self._places = graph, ["line"]
        if graph.manifest.format_version >= _FIRST_FORMAT_WITH_PLACES:
            self._places += ["sentence_start", "sentence_end"]
        keys, origins = [], []
        for batch in graph.facts(*_STATEMENT, "source", *self._places):
            keys.append(self._keys_of(batch, batch["relation"]))
            origins.append(self._origins_of(batch))
        self._facts = np.argsort(joined(keys))
        self._keys, self._origins = joined(keys)[self._facts], joined(origins)

    def _keys_of(self, batch: pa.RecordBatch, relations: pa.Array) -> ndarray:
        first, second = strings.hashes(batch["subject_id"]), strings.hashes(batch["object_id"])
        turn = np.asarray(self._graph.are_symmetric(relations)) & (first > second)
        pairs = combined(np.where(turn, second, first), np.where(turn, first, second))
        return strings.hashes(relations, pairs)

    def _origins_of(self, batch: pa.RecordBatch) -> ndarray:
        keys = strings.hashes(batch["source"])
        for name in self._places:
            keys = combined(keys, batch[name].fill_null(-1).to_numpy().astype(np.uint64))
        return keys

    def counted(self, *columns: str) -> Iterator[tuple[ndarray, pa.RecordBatch]]:
        """Stream these columns of the rows that support a chosen fact, after its number."""
        merged = self._graph.manifest.merged
        wanted = list(dict.fromkeys([*columns, *_STATEMENT, "counted"]))
        for batch in self._graph.base.batches("evidence", wanted):
            labels = strings.map_distinct(batch["relation"], lambda one: merged.get(one, one))
            at = positions(self._keys, self._keys_of(batch, labels))
            kept = (at >= 0) & np.asarray(pc.fill_null(batch["counted"], True))
            if kept.any():
                yield self._facts[at[kept]], batch.select(columns).filter(kept)

    def cited(self, rows: ndarray) -> Iterator[pa.RecordBatch]:
        """Stream the sentences that facts cite, as CITED. `rows` has each fact's row, or -1."""
        for facts, batch in self.counted("confidence", "sentence", "source", *self._places):
            kept = (self._origins_of(batch) == self._origins[facts]) & (rows[facts] >= 0)
            found = {name: batch[name].filter(kept) for name in ("confidence", "sentence")}
            yield batch_of(CITED, row=rows[facts[kept]], **found)
