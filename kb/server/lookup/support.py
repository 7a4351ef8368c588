"""One fact's evidence is sorted into sentences here, with what counted and what did not."""

from collections import Counter
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy import ndarray

from kb.build.manifest import Manifest
from kb.server.lookup.index import SIDES, Triple
from kb.server.lookup.rows import Row
from relext_core.models.evidence import WRONG_TYPES
from relext_core.schemas import replace


class Sentence(NamedTuple):
    """This is a distinct sentence, and the rows of evidence for each place where it stands."""

    hash: int
    reason: str | None  # why it does not count
    rows: ndarray  # the surest first


def _distinct(evidence: pa.RecordBatch) -> int:
    return pc.count_distinct(evidence["sentence_hash"]).as_py()


def _with_inferred_reasons(evidence: pa.RecordBatch, fact: Row) -> pa.RecordBatch:
    """Mark rows whose types --relations forbade, which older formats do not record.

    The fact has its best sentence's types. If those alone give its support, the rest are the ones.
    """
    counts = evidence["reason"].is_null()
    if _distinct(evidence.filter(counts)) <= fact["support"]:
        return evidence
    fitting = counts
    is_turned = pc.not_equal(evidence["subject_id"], fact["subject_id"])
    for side, other in (SIDES, SIDES[::-1]):
        types = pc.if_else(is_turned, evidence[f"{other}_type"], evidence[f"{side}_type"])
        is_same = pc.equal(types, pa.scalar(fact[f"{side}_type"], pa.string()))
        fitting = pc.and_(fitting, is_same.fill_null(True))
    if _distinct(evidence.filter(fitting)) != fact["support"]:
        return evidence
    reasons = pc.if_else(pc.and_not(counts, fitting), WRONG_TYPES, evidence["reason"])
    return replace(evidence, reason=reasons)


class Support:
    """This holds the sentences in which the model found one fact, kept or not."""

    def __init__(
        self, of_pair: pa.RecordBatch, triple: Triple, fact: Row | None, manifest: Manifest
    ) -> None:
        merged = manifest.merged
        labels = [triple.relation, *(old for old, new in merged.items() if new == triple.relation)]
        is_own = pc.is_in(of_pair["relation"], pa.array(labels))
        if triple.relation not in manifest.symmetric:
            is_own = pc.and_(is_own, pc.equal(of_pair["subject_id"], triple.subject_id))
        others = pa.table(of_pair.filter(pc.invert(is_own)))
        others = others.group_by(list(Triple._fields), use_threads=False).aggregate([])
        self.other_triples = [Triple.of(row) for row in others.to_pylist()]

        own = of_pair.filter(is_own)
        own = _with_inferred_reasons(own, fact) if fact else own
        order = [("is_out", "ascending"), ("confidence", "descending"), ("row", "ascending")]
        own = own.append_column("is_out", own["reason"].is_valid()).sort_by(order)
        # Two mentions of an entity in one sentence give two rows, but one place.
        places = pa.table(own.append_column("at", pa.array(np.arange(len(own)))))
        places = places.group_by(["sentence_hash", "source", "line", "sentence_start"])
        self._rows = own = own.take(np.sort(places.aggregate([("at", "min")])["at_min"]))
        self._hashes = own["sentence_hash"].to_numpy()
        self._firsts = np.sort(np.unique(self._hashes, return_index=True)[1])

        reasons = own["reason"].take(self._firsts)
        self.counted: int = reasons.null_count
        self.reasons = Counter[str](
            {one["values"]: one["counts"] for one in reasons.drop_null().value_counts().to_pylist()}
        )
        self.best: float = own["confidence"][0].as_py() if self.counted else 0.0

    def __len__(self) -> int:
        return len(self._firsts)

    def _sentence_at(self, first: int) -> Sentence:
        rows = self._rows["row"].to_numpy()[self._hashes == self._hashes[first]]
        return Sentence(int(self._hashes[first]), self._rows["reason"][first].as_py(), rows)

    def sentences(self, start: int, stop: int) -> list[Sentence]:
        """Return some of the sentences. Those that count come first, and of those the surest."""
        return [self._sentence_at(first) for first in self._firsts[start:stop]]

    def sentence(self, wanted: int) -> Sentence | None:
        """Return the sentence with this hash, or None."""
        places = np.flatnonzero(self._hashes == wanted)
        return self._sentence_at(places[0]) if len(places) else None
