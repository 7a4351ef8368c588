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
from relext_core.text.words import WORD_SEED, extend_hash, word_keys

_FULL, _LAST, _FIRST, _SHORTER, _INITIALS, _BRACKETED = range(6)  # the forms of a name
_ANY = -1  # in place of a type
_HONORIFICS = word_keys("mr mrs ms miss dr prof professor sir dame")
_STOP, _BRACKET, (_OF,) = 46, 40, word_keys("of")


@inline
def _joined(state: Any, key: Any) -> Any:
    return strings.mix(extend_hash(state, key))


@kernel
def _forms(words: Words, spans: Spans, person: int, organisation: int, out: ndarray) -> None:
    """Write a key for each form that each mention has, and leave the others 0."""
    for row in range(len(out)):
        start, end, kind = spans.starts[row], spans.ends[row], spans.types[row]
        for key in _HONORIFICS:
            if key == words.keys[start] and kind == person:
                start = min(
                    start + 1 + (start + 1 < end and words.initials[start + 1] == _STOP), end - 1
                )
        seed = full = shorter = strings.mix(u(words.documents[start]) + u(WORD_SEED))
        initials, capitals = u(WORD_SEED), 0
        for word in range(start, end):
            if word < end - 1 - (words.initials[end - 1] == _STOP):  # the stop of "Inc." is a word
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
            if words.initials[end - 1] != _STOP and words.keys[end - 2] != _OF:
                out[row, _LAST] = _joined(seed, words.keys[end - 1])
        is_defined = end + 2 < len(words.keys) and words.initials[end] == _BRACKET
        if is_defined and kind != person and words.initials[end + 1] == words.initials[start]:
            out[row, _BRACKETED] = _joined(seed, words.keys[end + 1])


def resolved(
    words: Words, spans: Spans, types: Sequence[str], fixed: ndarray | None = None
) -> Spans:
    """Give each mention, as its entity, the first mention of that entity's fullest name.

    Mentions with one number in `fixed` are one entity, and no other; -1 leaves that to the rules.
    """
    count = len(spans.starts)
    forms = np.zeros((count, _BRACKETED + 1), np.uint64)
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
            form >= _INITIALS,
            words.shapes[spans.starts[own]] == UPPER,
            spans.types[own] == spans.types[fuller],
        )
        entities = np.where(fits & (claims[found] == forms[:, _FULL]), own[fuller], own)
    if fixed is not None and (rows := np.flatnonzero(fixed >= 0)).size:
        rows = rows[np.argsort(spans.starts[rows] - spans.ends[rows], kind="stable")]
        keys = np.column_stack([words.documents[spans.starts[rows]], fixed[rows]])
        _, longest, owners = np.unique(keys, True, True, axis=0)
        entities[rows] = rows[longest[owners]]
    for _ in range(_BRACKETED):  # each step leads to a longer name
        entities = entities[entities]
    return spans._replace(types=spans.types[entities], entities=entities)
