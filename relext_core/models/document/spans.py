"""Mentions are spans of words, which the model marks with BIOES tags."""

from typing import NamedTuple

import numpy as np
from numpy import ndarray

from relext_core.kernels.jit import kernel
from relext_core.kernels.ranges import counting
from relext_core.models.document.words import Words

# Tag 0 is outside any mention, and type t has the tags from 1 + 4t on.
_BEGIN, _INSIDE, _END, _SINGLE = range(4)


class Spans(NamedTuple):
    """Mentions in order, none overlapping another."""

    starts: ndarray  # in words
    ends: ndarray
    types: ndarray
    entities: ndarray  # equal for the mentions of one entity
    is_anaphor: ndarray

    @classmethod
    def of_names(cls, starts: ndarray, ends: ndarray, types: ndarray) -> Spans:
        """Return names, each of an entity of its own."""
        return cls(starts, ends, types, np.arange(len(starts)), np.zeros(len(starts), bool))

    def take(self, rows: ndarray | slice) -> Spans:
        """Return some of the mentions."""
        return Spans(*(column[rows] for column in self))

    def moved(self, words: int) -> Spans:
        """Return the mentions as if this many more words came before them."""
        return self._replace(starts=self.starts + words, ends=self.ends + words)

    def part(self, low: int, high: int) -> Spans:
        """Return the mentions among some words, counted from the first of those."""
        return self.take(slice(*np.searchsorted(self.starts, [low, high]))).moved(-low)


class Given(NamedTuple):
    """Mentions that a tagger or an annotator gave, in order."""

    sentences: ndarray
    starts: ndarray  # in bytes
    ends: ndarray
    types: ndarray  # -1 where the model must choose
    entities: ndarray  # any numbers, equal for the mentions of one entity; -1 where not known

    def among(self, words: Words) -> tuple[Spans, ndarray]:
        """Return the mentions in words, and their rows. Of two that share a word, one is left."""
        sentences, own = words.sentences << 32, self.sentences.astype(np.int64) << 32
        starts = np.searchsorted(sentences | words.ends, own | self.starts, "right")
        ends = np.searchsorted(sentences | words.starts, own | self.ends)
        rows = np.flatnonzero((starts < ends) & (starts >= np.append(0, ends)[:-1]))
        spans = Spans.of_names(starts, ends, self.types)._replace(entities=self.entities)
        return spans.take(rows), rows


def tags_of(spans: Spans, words: int) -> ndarray:
    """Return each word's tag."""
    tags, lengths = np.zeros(words, np.int64), spans.ends - spans.starts
    inner = spans.starts.repeat(lengths) + counting(lengths)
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
    return Spans.of_names(starts, lasts + 1, (tags[starts] - 1) // 4)


def best_types(scores: ndarray, spans: Spans) -> Spans:
    """Give the mentions that have no type the one that their first and last words' tags favour."""
    ends = (
        scores[at, 1:].reshape(len(at), scores.shape[1] // 4, 4)
        for at in (spans.starts, spans.ends - 1)
    )
    types = sum(one.max(axis=2) for one in ends).argmax(axis=1)  # type: ignore[union-attr]
    return spans._replace(types=np.where(spans.types < 0, types, spans.types))
