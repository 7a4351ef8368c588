"""Ids and labels become RDF terms here, written as Turtle and SPARQL write them."""

from collections.abc import Mapping
from urllib.parse import unquote

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy import ndarray

from kb.entities.literals import DATATYPES, are_literals, matching_ids
from kb.rdf.prefixes import prefixes, property_term
from relext_core.kernels.jit import kernel, u
from relext_core.text import strings
from relext_core.text.namespaces import USUAL

_PLAIN = np.array([chr(byte).isalnum() or chr(byte) in ":-" for byte in range(128)] + [False] * 128)
_HEX = strings.HEX

# A little less than RFC 3987 allows, so that every parser takes what this does.
_CHARACTER = r"(?:[\w.~!$&'()*+,;=-]|%[[:xdigit:]]{2}|[\x{A1}-\x{D7FF}\x{F900}-\x{FDCF}])"
_IRI = (
    rf"^(?:https?://{_CHARACTER}+(?::\d{{1,5}})?(?:[/?](?:{_CHARACTER}|[:@/?])*)?"
    rf"|urn:(?:{_CHARACTER}|[:@/?])+)(?:#(?:{_CHARACTER}|[:@/?])*)?$"
)
_ITEM = r"^Q[1-9]\d*$"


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
    """Return ids as distinct ends of IRIs: a space is `_`, and the rest is percent-encoded."""
    return strings.rewrite(ids, _encode, 3)


def term_names(labels: pa.Array) -> pa.Array:
    """Return relations or types as ends of IRIs. In these, `_` and a space are one already."""
    encoded = labels.dictionary_encode()
    return local_names(pc.replace_substring(encoded.dictionary, "_", " ")).take(encoded.indices)


def _patched(
    terms: pa.Array, ids: pa.Array, mask: ndarray, before: str, after: str = ""
) -> pa.Array:
    if not mask.any():
        return terms
    return pc.replace_with_mask(terms, mask, strings.join(before, ids.filter(mask), after))


def are_iris(texts: pa.Array) -> ndarray:
    """Return which texts can stand between angle brackets as they are."""
    return matching_ids(texts, _IRI, "ht", "ur")


def entity_terms(ids: pa.Array) -> pa.Array:
    """Return ids as terms. A Wikidata id or an IRI is itself, and any other is below `ent:`."""
    terms = _patched(
        strings.join("ent:", local_names(ids)), ids, matching_ids(ids, _ITEM, "Q"), "wd:"
    )
    return _patched(terms, ids, are_iris(ids), "<", ">")


def object_terms(ids: pa.Array) -> pa.Array:
    """Return ids as terms, with dates and numbers as literals, which RDF allows only as objects."""
    terms = entity_terms(ids)
    if are_literals(ids).any():
        values = pc.utf8_ltrim(ids, "abdemnrtu:")
        for datatype, pattern in DATATYPES.items():
            mask = matching_ids(ids, pattern, "da", "nu")
            terms = _patched(terms, values, mask, '"', f'"^^xsd:{datatype}')
    return terms


def relation_terms(labels: pa.Array, properties: Mapping[str, str]) -> pa.Array:
    """Return each label's term: its property if it has one, and else a name below `rel:`."""
    encoded = labels.dictionary_encode()
    names = zip(
        encoded.dictionary.to_pylist(), term_names(encoded.dictionary).to_pylist(), strict=True
    )
    terms = [
        property_term(properties[label]) if label in properties else f"rel:{name}"
        for label, name in names
    ]
    return pa.array(terms, pa.string()).take(encoded.indices)


def id_of(iri: str, base: str) -> str:
    """Return the entity id that a whole IRI stands for, undoing `entity_terms`."""
    if iri.startswith(own := prefixes(base)["ent"]):
        return unquote(iri.removeprefix(own).replace("_", " "))
    return iri.removeprefix(USUAL["wd"])
