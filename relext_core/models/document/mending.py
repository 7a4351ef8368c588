"""The tagger's spans are mended here, where a title or the words beside them say better."""

from collections.abc import Sequence

import numpy as np
from numpy import ndarray

from relext_core.kernels.jit import kernel
from relext_core.models.document.spans import Spans
from relext_core.models.document.words import Words
from relext_core.text.pieces import CAPITALISED, NUMERIC
from relext_core.text.words import word_keys

_OPENING = 40  # words, among which an article names its subject
_THE, _S, _QUOTE, _BRACKET, _CLOSING = word_keys("the s ' ( )")
_DASHES = word_keys("- – —")
_NEVER_OWNED = word_keys(". , ; ) is was has had and in on at for since as to with from said")


@kernel
def _find_titles(words: Words, titles: Words, out: ndarray) -> None:
    """Write where each document's opening has its title, if it does."""
    first = 0
    for at in range(len(titles.keys)):
        if at + 1 == len(titles.keys) or titles.documents[at + 1] != titles.documents[at]:
            document, length = titles.documents[at], at + 1 - first
            low = np.searchsorted(words.documents, document)
            for start in range(low, min(low + _OPENING, len(words.keys) - length + 1)):
                is_there = words.documents[start + length - 1] == document
                for step in range(length):
                    is_there &= words.keys[start + step] == titles.keys[first + step]
                if is_there and words.sentences[start] == words.sentences[start + length - 1]:
                    out[0, document], out[1, document] = start, start + length
                    break
            first = at + 1


def title_spans(words: Words, titles: Words) -> Spans:
    """Return the first place of each title in its document. The mentions have no type yet."""
    out = np.zeros((2, titles.documents.max(initial=0) + 1), np.int64)
    _find_titles(words, titles, out)
    starts, ends = out[:, out[1] > 0]
    return Spans.of_names(starts, ends, np.full(len(starts), -1))


def _merged(spans: Spans, kept: ndarray, added: Spans) -> Spans:
    spans = Spans(*map(np.concatenate, zip(spans.take(kept), added, strict=True)))
    return spans.take(np.argsort(spans.starts))


def with_titles(spans: Spans, titles: Spans) -> Spans:
    """Put a title in place of the mentions that are parts of it."""
    lows, highs = (
        np.searchsorted(spans.ends, titles.starts, "right"),
        np.searchsorted(spans.starts, titles.ends),
    )
    titles, lows, highs = titles.take(some := lows < highs), lows[some], highs[some]
    is_cut = (spans.starts[lows] > titles.starts) | (spans.ends[lows] < titles.ends)
    is_cut &= (spans.starts[lows] >= titles.starts) & (spans.ends[highs - 1] <= titles.ends)
    kept = np.ones(len(spans.starts), bool)
    for low, high in zip(lows[is_cut].tolist(), highs[is_cut].tolist(), strict=True):
        kept[low:high] = False
    return _merged(spans, kept, titles.take(is_cut))


def mended(words: Words, spans: Spans, types: Sequence[str]) -> Spans:
    """Make "McDonald's" and "The Hague" whole, and two years of "(1901-87)"."""
    keys, starts, ends = np.append(words.keys, np.zeros(3, np.uint64)), spans.starts, spans.ends
    owns = (
        (keys[ends] == _QUOTE)
        & (keys[ends + 1] == _S)
        & np.array([one == "ORG" for one in types])[spans.types]
    )
    owns &= np.append(starts[1:], len(keys)) > ends + 1
    owns[owns] = np.isin(keys[ends[owns] + 2], _NEVER_OWNED)
    has_the = (keys[starts - 1] == _THE) & (words.shapes[starts - 1] == CAPITALISED) & (starts > 1)
    has_the &= (np.append(0, ends[:-1]) < starts) & (
        words.initials[starts - 2 * has_the] >= ord("a")
    )
    has_the &= words.sentences[starts - 2 * has_the] == words.sentences[starts]
    is_life = (ends - starts == 3) & (keys[starts - 1] == _BRACKET) & (keys[ends] == _CLOSING)
    if is_life.any():
        is_life &= np.isin(keys[starts + 1], _DASHES) & (words.shapes[starts] == NUMERIC)
        is_life &= np.append(-2, ends[:-1]) + 1 == starts
    spans = spans._replace(starts=starts - has_the, ends=ends + 2 * owns - 2 * is_life)
    if not is_life.any():
        return spans
    later = Spans.of_names(ends[is_life] - 1, ends[is_life], spans.types[is_life])
    return _merged(spans, np.ones(len(starts), bool), later)
