"""Rules join an entity's mentions in a document: equal names, short names and acronyms."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy import ndarray

from relext_core.kernels.jit import inline, kernel, u
from relext_core.models.document.spans import Spans
from relext_core.models.document.words import Words
from relext_core.text import strings
from relext_core.text.pieces import CAPITALISED, UPPER
from relext_core.text.words import WORD_SEED, extend_hash

_FULL, _LAST, _FIRST, _SHORTER, _INITIALS = range(5)  # the forms of a name
_ANY = -1  # in place of a type


@inline
def _joined(state: Any, key: Any) -> Any:
    return strings.mix(extend_hash(state, key))


@kernel
def _forms(words: Words, spans: Spans, person: int, organisation: int, out: ndarray) -> None:
    """Write a key for each form that each mention has, and leave the others 0."""
    for row in range(len(out)):
        start, end, kind = spans.starts[row], spans.ends[row], spans.types[row]
        seed = full = shorter = strings.mix(u(words.documents[start]) + u(WORD_SEED))
        initials, capitals = u(WORD_SEED), 0
        for word in range(start, end):
            if word < end - 1 - (words.initials[end - 1] == 46):  # the stop of "Inc." is a word
                shorter = _joined(shorter, words.keys[word])
            full = _joined(full, words.keys[word])
            if words.shapes[word] == CAPITALISED or words.shapes[word] == UPPER:
                initials, capitals = extend_hash(initials, words.initials[word]), capitals + 1
        out[row, _FULL] = full
        if capitals < 2:
            continue
        first = _joined(seed, words.keys[start])
        if kind == person:
            out[row, _LAST], out[row, _FIRST] = _joined(seed, words.keys[end - 1]), first
            out[row, _SHORTER] = _joined(first, words.keys[end - 1]) if end - start > 2 else u(0)
        else:
            out[row, _INITIALS] = _joined(seed, initials)
        if kind == organisation:
            out[row, _FIRST], out[row, _SHORTER] = first, shorter


def resolved(words: Words, spans: Spans, types: Sequence[str]) -> Spans:
    """Give each mention, as its entity, the first mention of that entity's fullest name."""
    count = len(spans.starts)
    forms = np.zeros((count, _INITIALS + 1), np.uint64)
    _forms(
        words,
        spans,
        *(types.index(name) if name in types else _ANY for name in ("PER", "ORG")),
        forms,
    )
    _, firsts, names = np.unique(forms[:, _FULL], return_index=True, return_inverse=True)
    rows, kinds = np.nonzero(forms[:, _FULL + 1 :])
    claims, claimants = np.unique(forms[rows, kinds + 1], return_index=True)
    entities = firsts[names]
    if len(claims):
        found = np.searchsorted(claims, forms[:, _FULL]).clip(max=len(claims) - 1)
        fuller, form = rows[claimants[found]], kinds[claimants[found]] + 1
        own = entities
        fits = np.where(
            form == _INITIALS,
            words.shapes[spans.starts[own]] == UPPER,
            spans.types[own] == spans.types[fuller],
        )
        entities = np.where(fits & (claims[found] == forms[:, _FULL]), own[fuller], own)
        while (entities != entities[entities]).any():  # each step leads to a longer name
            entities = entities[entities]
    return spans._replace(types=spans.types[entities], entities=entities)
