"""Mentions are spans of words, which the model marks with BIOES tags."""

from typing import NamedTuple

import numpy as np
from numpy import ndarray

from relext_core.kernels.jit import kernel

# Tag 0 is outside any mention, and type t has the tags from 1 + 4t on.
_BEGIN, _INSIDE, _END, _SINGLE = range(4)


class Spans(NamedTuple):
    """Mentions in order, none overlapping another."""

    starts: ndarray  # in words
    ends: ndarray
    types: ndarray
    entities: ndarray  # equal for the mentions of one entity

    def part(self, low: int, high: int) -> Spans:
        """Return the mentions among some words, counted from the first of those."""
        at = slice(*np.searchsorted(self.starts, [low, high]))
        return Spans(self.starts[at] - low, self.ends[at] - low, self.types[at], self.entities[at])


def tags_of(spans: Spans, words: int) -> ndarray:
    """Return each word's tag."""
    tags, lengths = np.zeros(words, np.int64), spans.ends - spans.starts
    inner = np.arange(lengths.sum()) + np.repeat(spans.ends - np.cumsum(lengths), lengths)
    tags[inner] = np.repeat(1 + 4 * spans.types + _INSIDE, lengths)
    tags[spans.starts] = 1 + 4 * spans.types + _BEGIN
    tags[spans.ends - 1] = 1 + 4 * spans.types + np.where(lengths > 1, _END, _SINGLE)
    return tags


@kernel
def _viterbi(
    scores: ndarray, sentences: ndarray, ways: ndarray, open_: ndarray, out: ndarray
) -> None:
    """`closed` scores the best path that is in no mention, and `open_` the best in each type."""
    closed, types = 0.0, len(open_)
    for word in range(len(out)):
        row, starts_sentence = scores[word], word == 0 or sentences[word] != sentences[word - 1]
        best, way = closed + row[0], 0
        for kind in range(types):
            first, before = 1 + 4 * kind, -np.inf if starts_sentence else open_[kind]
            if closed + row[first + _SINGLE] > best:
                best, way = closed + row[first + _SINGLE], first + _SINGLE
            if before + row[first + _END] > best:
                best, way = before + row[first + _END], first + _END
            goes_on = before + row[first + _INSIDE] > closed + row[first + _BEGIN]
            open_[kind] = before + row[first + _INSIDE] if goes_on else closed + row[first + _BEGIN]
            ways[word, 1 + kind] = first + (_INSIDE if goes_on else _BEGIN)
        ways[word, 0] = way
        for kind in range(types):
            open_[kind] -= best  # so that no sum depends on the sentences before
    state = 0
    for word in range(len(out) - 1, -1, -1):
        tag = out[word] = ways[word, state]
        state = 1 + (tag - 1) // 4 if tag and (tag - 1) % 4 in (_INSIDE, _END) else 0


def best_spans(scores: ndarray, sentences: ndarray) -> Spans:
    """Return the likeliest mentions by their tags' scores, each its own entity, in one sentence."""
    types, tags = scores.shape[1] // 4, np.empty(len(scores), np.int64)
    _viterbi(scores, sentences, np.empty((len(scores), 1 + types), np.int16), np.empty(types), tags)
    kinds = np.where(tags, (tags - 1) % 4, _INSIDE)
    starts, lasts = (
        np.flatnonzero((kinds == edge) | (kinds == _SINGLE)) for edge in (_BEGIN, _END)
    )
    return Spans(starts, lasts + 1, (tags[starts] - 1) // 4, np.arange(len(starts)))
