"""Which mentions are the same entity: those with one id, or else with one name and type."""

import unicodedata

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy import ndarray

from relext_core import strings
from relext_core.jit import inline, kernel, u
from relext_core.literals import DATE_TYPES, NUMBER_TYPES, value_id

UNTYPED = "name"
TYPE_PREFIX = "^(name:|[^a-z:]+:(?:[^a-z:]*[A-Z][^a-z:]*:)*)"  # a type may hold colons
TYPE_BITS = np.uint64(0xFFFF)

_UNTYPED = np.frombuffer(f"{UNTYPED}:".encode(), np.uint8)
_VALUE_TYPES = pa.array([*DATE_TYPES, *NUMBER_TYPES])
_WIKIDATA_ITEM = r"^(?:wd:|https?://(?:www\.)?wikidata\.org/(?:entity|wiki)/)(Q[1-9]\d*)$"
_LONGEST_ACRONYM = 3  # US and WHO are not us and who, but OSLO is Oslo
_NO_ID = pa.array(["NIL", "NA", "N/A", "#N/A", "nan", "NaN", "null", "NULL", "None", "-", "-1"])


@kernel
def _fold_ascii(data: ndarray, offsets: ndarray, out: ndarray, ends: ndarray) -> None:
    at = 0
    for row in range(len(offsets) - 1):
        start, end = offsets[row], offsets[row + 1]
        acronym = 1 < end - start <= _LONGEST_ACRONYM
        for index in range(start, end if acronym else start):
            acronym &= not 97 <= data[u(index)] <= 122
        shift, after_space = 0 if acronym else 32, True
        for index in range(start, end):
            byte = data[u(index)]
            space = (byte == 32) | (u(byte - 9) < u(5))
            out[u(at)] = 32 if space else byte + shift * (u(byte - 65) < u(26))
            at += not (space & after_space)
            after_space = space
        ends[row + 1] = at


def _fold_unicode(name: str) -> str:
    return " ".join(unicodedata.normalize("NFC", name.casefold()).split())


def normal_names(names: pa.Array) -> pa.Array:
    """Trimmed names without their differences in case, spacing and Unicode composition."""
    foreign = pc.invert(pc.string_is_ascii(names))
    if foreign.true_count:
        folded = strings.map_distinct(names.filter(foreign), _fold_unicode)
        names = pc.replace_with_mask(names, foreign, folded)
    return strings.rewrite(names, _fold_ascii, 1)


def given_ids(ids: pa.Array) -> pa.Array:
    """Ids without the words that linkers and data frames write where there is none."""
    ids = strings.blank_to_null(ids)
    return pc.if_else(pc.is_in(ids, _NO_ID), None, ids) if ids.null_count < len(ids) else ids


def entity_ids(names: pa.Array, types: pa.Array, ids: pa.Array) -> pa.Array:
    """The given id, or one like `LOC:new york`; `name:new york` where there is no type."""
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
    """Where the colon that ends `TYPE_PREFIX` stands; `start` if the id has no such prefix."""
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
    """A hash of each id. One made of a type and a name has the type alone in its `TYPE_BITS`,
    so that an alias can change the name when only the key is left. Any other has 0 there.
    """
    out = np.empty(len(ids), np.uint64)
    _keys(*strings.view(ids), out)
    return out


def pair_hashes(first: ndarray, second: ndarray) -> ndarray:
    """One hash for two entities' keys, in either order."""
    return np.minimum(first, second) * np.uint64(0x9E3779B97F4A7C15) + np.maximum(first, second)
