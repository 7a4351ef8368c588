"""Mentions are the same entity if they have one id, or else one name and type."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy import ndarray

from relext_core.kernels.jit import inline, kernel, u
from relext_core.mentions.literals import DATE_TYPES, NUMBER_TYPES, value_id
from relext_core.text import strings
from relext_core.text.spelling import normal_names

UNTYPED = "name"
TYPE_PREFIX = "^(name:|[^a-z:]+:(?:[^a-z:]*[A-Z][^a-z:]*:)*)"  # a type may hold colons
TYPE_BITS = np.uint64(0xFFFF)

_UNTYPED = np.frombuffer(f"{UNTYPED}:".encode(), np.uint8)
_VALUE_TYPES = pa.array([*DATE_TYPES, *NUMBER_TYPES])
_WIKIDATA_ITEM = r"^(?:wd:|https?://(?:www\.)?wikidata\.org/(?:entity|wiki)/)(Q[1-9]\d*)$"


def entity_ids(names: pa.Array, types: pa.Array, ids: pa.Array) -> pa.Array:
    """Return the given id, or one like `LOC:new york`, or with no type `name:new york`."""
    if (
        ids.null_count < len(ids)
        and pc.starts_with(ids, "http").true_count + pc.starts_with(ids, "wd:").true_count
    ):
        ids = pc.replace_substring_regex(ids, _WIKIDATA_ITEM, r"\1")
    if not ids.null_count:
        return ids
    derived = strings.join(types.fill_null(UNTYPED), ":", normal_names(names))
    if types.null_count < len(types) and (valued := pc.is_in(types, _VALUE_TYPES)).true_count:
        values = strings.map_distinct(derived.filter(valued), value_id)
        derived = pc.replace_with_mask(derived, valued, values)
    return derived if ids.null_count == len(ids) else pc.coalesce(ids, derived)


@inline
def _end_of_type(data: ndarray, start: int, end: int) -> int:
    """Return where the colon that ends `TYPE_PREFIX` stands, or `start` if there is none."""
    untyped = end - start >= len(_UNTYPED)
    for at in range(len(_UNTYPED) * untyped):
        untyped &= data[u(start + at)] == _UNTYPED[at]
    if untyped:
        return start + len(_UNTYPED) - 1
    colon, capital = start, True
    for at in range(start, end):
        byte = data[u(at)]
        if u(byte - 97) < u(26) or (byte == 58 and (not capital or at == start)):
            break
        colon, capital = (
            at if byte == 58 else colon,
            byte != 58 and (capital or u(byte - 65) < u(26)),
        )
    return colon


@kernel
def _keys(data: ndarray, offsets: ndarray, out: ndarray) -> None:
    for row in range(len(out)):
        start, end = np.int64(offsets[row]), np.int64(offsets[row + 1])
        colon = _end_of_type(data, start, end)
        kind = u(0)
        if colon > start:
            kind, start = strings.hash_of(data, start, colon, u(0)) & TYPE_BITS | u(1), colon + 1
        out[row] = strings.hash_of(data, start, end, u(0)) & ~TYPE_BITS | kind


def entity_keys(ids: pa.Array) -> ndarray:
    """Return a hash of each id.

    One made of a type and a name has the type alone in its `TYPE_BITS`, so that an alias can
    change the name when only the key is left. Any other has 0 there.
    """
    out = np.empty(len(ids), np.uint64)
    _keys(*strings.view(ids), out)
    return out


def pair_hashes(first: ndarray, second: ndarray) -> ndarray:
    """Return one hash for two entities' keys, in either order."""
    return np.minimum(first, second) * np.uint64(0x9E3779B97F4A7C15) + np.maximum(first, second)
