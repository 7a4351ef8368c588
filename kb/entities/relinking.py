"""The links that the whole corpus decided are applied to one shard's evidence here."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy import ndarray

from kb.entities.profiles import document_keys, row_keys
from relext_core import schemas
from relext_core.text import strings

OUTVOTED, SAME_ENTITY = "outvoted", "same entity"


def ruled_out(evidence: pa.RecordBatch, rows: ndarray, reason: str) -> pa.RecordBatch:
    """Return evidence in which some rows no longer count, for this reason if they had none."""
    reasons = pc.coalesce(
        evidence["reason"], pc.if_else(rows, reason, pa.scalar(None, pa.string()))
    )
    return schemas.replace(evidence, reason=reasons, counted=reasons.is_null())


class Links:
    """This holds a shard's LINKS. One with no document holds for all of them."""

    def __init__(self, links: pa.RecordBatch) -> None:
        self._outvoted = links["row"].drop_null().to_numpy()
        moves = links.filter(links["id"].is_valid())
        keys = strings.hashes(moves["id"], moves["document"].fill_null(0).to_numpy())
        self._keys, ranks = np.unique(keys, return_inverse=True)
        places = ranks << 40 | moves["line"].fill_null(0).to_numpy()
        self._moves, self._places = moves.take(np.argsort(places)), np.sort(places)

    def _find(self, ids: pa.Array, documents: ndarray, lines: ndarray) -> ndarray:
        """Return each mention's move, or -1."""
        found = np.full(len(ids), -1)
        for keys in (strings.hashes(ids, np.zeros_like(documents)), strings.hashes(ids, documents)):
            ranks = np.searchsorted(self._keys, keys).clip(max=len(self._keys) - 1)
            moves = np.searchsorted(self._places, ranks << 40 | lines, "right") - 1
            found = np.where(self._keys[ranks] == keys, moves, found)
        return found

    def applied(self, evidence: pa.RecordBatch) -> pa.RecordBatch:
        """Return evidence with its entities' final ids, and with the outvoted rows marked."""
        if len(self._outvoted):
            evidence = ruled_out(evidence, np.isin(row_keys(evidence), self._outvoted), OUTVOTED)
        if not len(self._keys):
            return evidence
        place, columns = (document_keys(evidence), evidence["line"].to_numpy()), {}
        for side in ("subject", "object"):
            ids, names = evidence[f"{side}_id"], evidence[f"{side}_name"]
            rows = self._find(ids, *place)
            moves = self._moves.take(pa.array(rows, mask=(rows < 0) | np.asarray(names.is_null())))
            columns[f"{side}_id"] = pc.coalesce(moves["new_id"], ids)
            columns[f"{side}_name"] = pc.coalesce(moves["name"], names)
        were_two = pc.not_equal(evidence["subject_id"], evidence["object_id"])
        are_one = pc.and_(were_two, pc.equal(columns["subject_id"], columns["object_id"]))
        return ruled_out(schemas.replace(evidence, **columns), np.asarray(are_one), SAME_ENTITY)
