"""The triples of some predicates are picked from our own Turtle here, without parsing it whole.

It relies on how `turtle` writes: a subject to a line, one space after it and after each predicate,
and a semicolon between one object and the next predicate.
"""

from collections.abc import Collection, Mapping

import numpy as np
import pyarrow as pa
from numpy import ndarray

from relext_core.kernels.jit import inline, kernel, u
from relext_core.text import strings

_SPACE, _SEMICOLON, _QUOTE, _BACKSLASH, _OPEN, _CLOSE, _LINE_END, _AT, _STOP = b' ;"\\<>\n@.'


@inline
def _end_of_term(data: ndarray, at: int) -> int:
    while at < len(data) and data[u(at)] not in (_SPACE, _SEMICOLON):
        if data[u(at)] in (_QUOTE, _OPEN):
            last = _QUOTE if data[u(at)] == _QUOTE else _CLOSE
            at += 1
            while at < len(data) and data[u(at)] != last:
                at += 1 + (data[u(at)] == _BACKSLASH)
        at += 1
    return min(at, len(data))


@inline
def _is_among(data: ndarray, start: int, end: int, terms: ndarray, offsets: ndarray) -> bool:
    for term in range(len(offsets) - 1):
        if offsets[term + 1] - offsets[term] == end - start:
            at = start
            while at < end and data[u(at)] == terms[u(offsets[term] + at - start)]:
                at += 1
            if at == end:
                return True
    return False


@kernel
def _filter(data: ndarray, terms: ndarray, offsets: ndarray, keep: bool, out: ndarray) -> int:
    at = size = 0
    while at < len(data):
        subject, before = at, size
        if data[u(at)] != _AT:
            at = _end_of_term(data, at)
            subject_end = at
            while at + 2 < len(data) and data[u(at + 1)] != _STOP:
                verb_end = _end_of_term(data, at + 1)
                end = _end_of_term(data, verb_end + 1)
                if _is_among(data, at + 1, verb_end, terms, offsets) == keep:
                    is_first = size == before
                    size = strings.copy(
                        data, subject, subject_end if is_first else subject, out, size
                    )
                    out[u(size)] = _SPACE if is_first else _SEMICOLON
                    size = strings.copy(data, at + 1, end, out, size + 1)
                at = end
        rest = at
        while at < len(data) and data[u(at)] != _LINE_END:
            at += 1
        at = min(at + 1, len(data))
        if size > before or rest == subject:
            size = strings.copy(data, rest, at, out, size)
    return size


def filtered(
    turtle: bytes, predicates: Collection[str], prefixes: Mapping[str, str], *, keep: bool
) -> bytes:
    """Return the triples with these predicates if we `keep` those, and else all the others."""
    terms = [f"<{iri}>" for iri in predicates] + [
        f"{prefix}:{iri.removeprefix(start)}"
        for iri in predicates
        for prefix, start in prefixes.items()
        if iri.startswith(start)
    ]
    if "rdf:type" in terms:
        terms.append("a")
    out = np.empty(len(turtle) + 1, np.uint8)
    data, spelled = np.frombuffer(turtle, np.uint8), strings.view(pa.array(terms, pa.string()))
    return out[: _filter(data, *spelled, keep, out)].tobytes()
