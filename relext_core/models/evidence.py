"""A decision becomes evidence here, and counts for its fact unless there is a reason against it."""

from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy import ndarray

from relext_core.mentions.literals import DATE_TYPES
from relext_core.mentions.naming import are_of
from relext_core.models.card import Card
from relext_core.models.decisions import Decisions
from relext_core.text import strings
from relext_core.text.entity_types import closest_type
from relext_core.text.language import ENGLISH
from relext_core.text.modality import MODALITIES, wording_of

WRONG_TYPES, NO_DATE = "wrong types", "no date"
_REASONS = pa.array([None, *MODALITIES, WRONG_TYPES, NO_DATE], pa.string())


def by_role(pairs: pa.RecordBatch, decisions: Decisions, detail: str) -> list[pa.Array]:
    """Return the subjects' and the objects' types, ids or names."""
    first, second = (
        strings.take(pairs[f"{one}_{detail}"], decisions.pairs) for one in ("e1", "e2")
    )
    if first.null_count == second.null_count == len(first):
        return [first, second]
    return [
        pc.if_else(decisions.e2_is_subject, *both) for both in ((second, first), (first, second))
    ]


class Checked(NamedTuple):
    """This says why each decision makes no fact, if it makes none, and which speak of the past."""

    reasons: pa.Array
    is_past: ndarray


def _are_unseen(card: Card, types: pa.Array, relations: ndarray, side: int) -> ndarray:
    """Return which types the model knows, but never saw on this side of their relation."""
    encoded = types.dictionary_encode(null_encoding="encode")
    names = [name and closest_type(name, card.types) for name in encoded.dictionary.to_pylist()]
    seen = ((usage.subject_types, usage.object_types)[side] for usage in card.usages)
    table = [[bool(name and some and name not in some) for name in names] for some in seen]
    return np.array(table, bool)[relations, encoded.indices.to_numpy()]


def checked(card: Card, pairs: pa.RecordBatch, decisions: Decisions) -> Checked:
    """Check decisions for relations against their wording, and against their use in training."""
    relations = decisions.relations
    reasons, is_past = np.zeros(len(relations), np.int8), np.zeros(len(relations), bool)
    if card.language == ENGLISH:
        reasons, is_past = wording_of(pairs, decisions.pairs)
        allowed = [
            [False, *(one in usage.modalities for one in MODALITIES)] for usage in card.usages
        ]
        reasons[np.array(allowed)[relations, reasons]] = 0
    if card.usages and card.types and len(relations):
        types = by_role(pairs, decisions, "type")
        if pairs["document_line"].null_count < len(pairs):
            is_vague = (
                are_of(types[1], DATE_TYPES)
                & np.array([one.has_dates for one in card.usages])[relations]
            )
            is_vague &= np.asarray(pairs["document_line"].is_valid())[decisions.pairs]
            ids = by_role(pairs, decisions, "id")[1].fill_null("")
            reasons[is_vague & ~np.asarray(pc.starts_with(ids, "date:"))] = len(_REASONS) - 1
        for side in range(2):
            reasons[_are_unseen(card, types[side], relations, side)] = len(_REASONS) - 2
    return Checked(_REASONS.take(reasons), is_past)
