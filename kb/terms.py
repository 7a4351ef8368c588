"""Ids and labels as RDF terms, written as Turtle and SPARQL write them."""

import re
from collections.abc import Mapping
from urllib.parse import unquote

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy import ndarray

from kb.prefixes import USUAL, prefixes
from relext_core import strings
from relext_core.jit import kernel, u

_PLAIN = np.array([chr(byte).isalnum() or chr(byte) in ":-" for byte in range(128)] + [False] * 128)
_HEX = strings.HEX

# A little less than RFC 3987 allows, so that every parser takes what this does.
_CHARACTER = r"(?:[\w.~!$&'()*+,;=-]|%[[:xdigit:]]{2}|[\x{A1}-\x{D7FF}\x{F900}-\x{FDCF}])"
_IRI = (
    rf"^(?:https?://{_CHARACTER}+(?::\d{{1,5}})?(?:[/?](?:{_CHARACTER}|[:@/?])*)?"
    rf"|urn:(?:{_CHARACTER}|[:@/?])+)(?:#(?:{_CHARACTER}|[:@/?])*)?$"
)
_ITEM = r"^Q[1-9]\d*$"
_MONTH, _DAY = "-(?:0[1-9]|1[0-2])", r"-(?:0[1-9]|[12]\d|3[01])"
_DATATYPES = {
    "gYear": r"^date:\d{4}$",
    "gYearMonth": rf"^date:\d{{4}}{_MONTH}$",
    "date": rf"^date:\d{{4}}{_MONTH}{_DAY}$",
    "integer": r"^number:(?:0|-?[1-9]\d{0,17})$",
    "decimal": r"^number:-?(?:0|[1-9]\d{0,17})\.\d{0,17}[1-9]$",
}


@kernel
def _encode(data: ndarray, offsets: ndarray, out: ndarray, ends: ndarray) -> None:
    at = 0
    for row in range(len(offsets) - 1):
        for index in range(offsets[row], offsets[row + 1]):
            byte = data[u(index)]
            if (_PLAIN[byte] | (byte == 32)) and not (byte == 45 and index == offsets[row]):
                out[u(at)] = 95 if byte == 32 else byte
                at += 1
            else:
                out[at], out[at + 1], out[at + 2] = 37, _HEX[byte >> 4], _HEX[byte & 15]
                at += 3
        ends[row + 1] = at


def local_names(ids: pa.Array) -> pa.Array:
    """The ends of IRIs. A space is `_` and the rest is percent-encoded, so ids stay apart."""
    return strings.rewrite(ids, _encode, 3)


def term_names(labels: pa.Array) -> pa.Array:
    """The same for relations and types, in which `_` and a space are one character already."""
    encoded = labels.dictionary_encode()
    return local_names(pc.replace_substring(encoded.dictionary, "_", " ")).take(encoded.indices)


def _matching(ids: pa.Array, pattern: str, *starts: str) -> ndarray:
    """Few ids can match, so their first two bytes are looked at before the pattern is tried."""
    data, offsets = strings.view(ids)
    found = np.zeros(len(ids), bool)
    if len(data):
        first, second = (data.take(offsets[:-1] + step, mode="clip") for step in (0, 1))
        for start in map(str.encode, starts):
            found |= (first == start[0]) & (second == start[1] if start[1:] else True)
    if found.any():
        found[found] = pc.match_substring_regex(ids.filter(found), pattern)
    return found


def _patched(
    terms: pa.Array, ids: pa.Array, mask: ndarray, before: str, after: str = ""
) -> pa.Array:
    if not mask.any():
        return terms
    return pc.replace_with_mask(terms, mask, strings.join(before, ids.filter(mask), after))


def entity_terms(ids: pa.Array) -> pa.Array:
    """A Wikidata id or an IRI is itself. Any other id is below `ent:`."""
    terms = _patched(strings.join("ent:", local_names(ids)), ids, _matching(ids, _ITEM, "Q"), "wd:")
    return _patched(terms, ids, _matching(ids, _IRI, "ht", "ur"), "<", ">")


def are_literals(ids: pa.Array) -> ndarray:
    return _matching(ids, "|".join(_DATATYPES.values()), "da", "nu")


def object_terms(ids: pa.Array) -> pa.Array:
    """RDF has literals only as objects."""
    terms = entity_terms(ids)
    if are_literals(ids).any():
        values = pc.utf8_ltrim(ids, "abdemnrtu:")
        for datatype, pattern in _DATATYPES.items():
            mask = _matching(ids, pattern, "da", "nu")
            terms = _patched(terms, values, mask, '"', f'"^^xsd:{datatype}')
    return terms


def relation_terms(labels: pa.Array, properties: Mapping[str, str]) -> pa.Array:
    encoded = labels.dictionary_encode()
    names = zip(
        encoded.dictionary.to_pylist(), term_names(encoded.dictionary).to_pylist(), strict=True
    )
    terms = [
        _short(properties[label]) if label in properties else f"rel:{name}" for label, name in names
    ]
    return pa.array(terms, pa.string()).take(encoded.indices)


def _short(iri: str) -> str:
    return (
        "wdt:" + found[1]
        if (found := re.fullmatch(re.escape(USUAL["wdt"]) + r"(P\d+)", iri))
        else f"<{iri}>"
    )


def id_of(iri: str, base: str) -> str:
    """The inverse of `entity_terms`, from a whole IRI."""
    if iri.startswith(own := prefixes(base)["ent"]):
        return unquote(iri.removeprefix(own).replace("_", " "))
    return iri.removeprefix(USUAL["wd"])
