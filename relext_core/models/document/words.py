"""Sentences become the words that the document model reads."""

from typing import NamedTuple

import numpy as np
import pyarrow as pa
from numpy import ndarray

from relext_core.kernels.jit import kernel, u
from relext_core.text import strings
from relext_core.text.pieces import CONTINUATION, NUMERIC, SHAPES, Vocabulary
from relext_core.text.words import LONGEST_WORD, next_word

_LENGTHS = 6  # of a number in digits, or of another word in pieces
WORD_TRAITS = 2 * SHAPES * _LENGTHS  # a word's shape and length, and whether it starts a sentence


class Words(NamedTuple):
    """The words of many sentences, end to end."""

    pieces: ndarray
    first_pieces: ndarray  # one more than there are words
    traits: ndarray
    shapes: ndarray
    starts: ndarray  # in bytes of the sentence
    ends: ndarray
    keys: ndarray  # a hash, without case or accents
    initials: ndarray  # the first letter, in lower case
    sentences: ndarray
    documents: ndarray

    def part(self, start: int, end: int) -> Words:
        """Return some of the words."""
        pieces = self.first_pieces[start : end + 1]
        rest = (column[start:end] for column in self[2:])
        return Words(self.pieces[pieces[0] : pieces[-1]], pieces - pieces[0], *rest)


@kernel
def _measure(
    data: ndarray,
    starts: ndarray,
    limits: ndarray,
    characters: ndarray,
    scratch: ndarray,
    out: ndarray,
) -> None:
    for word in range(len(starts)):
        length, _, _, key = next_word(
            data, starts[word], limits[word], characters, scratch[0], scratch[1]
        )
        end = scratch[1, u(length - 1)]
        end += strings.decode(data, end)[1]
        while end < limits[word] and 0x300 <= strings.decode(data, end)[0] < 0x370:
            end += 2  # an accent belongs to its letter
        out[0, word], out[1, word], out[2, word] = end - starts[word], key, scratch[0, 0]


def words_of(sentences: pa.Array, documents: ndarray, vocabulary: Vocabulary) -> Words:
    """Cut sentences into words. `documents` numbers each sentence's document."""
    tokens, (data, offsets) = vocabulary.tokenise(sentences), strings.view(sentences)
    firsts = np.flatnonzero(tokens.shapes != CONTINUATION)
    rows = np.searchsorted(tokens.offsets, firsts, "right") - 1
    starts, shapes = tokens.starts[firsts], tokens.shapes[firsts]
    out, scratch = np.empty((3, len(firsts)), np.int64), np.empty((2, LONGEST_WORD), np.int64)
    places = (at.astype(np.int64) for at in (offsets[rows] + starts, offsets[rows + 1]))
    _measure(data, *places, vocabulary.characters, scratch, out)
    first_pieces = np.append(firsts, len(tokens.pieces))
    lengths = np.minimum(np.where(shapes == NUMERIC, out[0], np.diff(first_pieces)), _LENGTHS) - 1
    traits = (shapes * _LENGTHS + lengths) * 2 + (firsts == tokens.offsets[rows])
    keys = out[1].view(np.uint64)
    return Words(
        tokens.pieces,
        first_pieces,
        traits,
        shapes,
        starts,
        starts + out[0],
        keys,
        out[2],
        rows,
        documents[rows],
    )
