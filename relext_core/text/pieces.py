"""Cut words into the longest pieces that a vocabulary has. Training and inference both use it."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
from numpy import ndarray

from relext_core.kernels.jit import inline, kernel, u
from relext_core.text import strings
from relext_core.text.words import (
    CAPITAL,
    DIGIT,
    LETTER,
    LONGEST_WORD,
    WORD_SEED,
    extend_hash,
    next_word,
)

PADDING = 0
# What no piece spells is hashed to one of these rows, so that a model can still learn from it.
UNKNOWN_ROWS = 1024
FIRST_PIECE = 1 + UNKNOWN_ROWS
CONTINUES = "##"  # marks a piece that cannot start a word

LOWER, CAPITALISED, UPPER, NUMERIC, CONTINUATION = range(5)
SHAPES = 5

_ID_BITS = 20


class Tokens(NamedTuple):
    """These are the word pieces of many texts, end to end."""

    pieces: ndarray
    shapes: ndarray
    starts: ndarray  # in bytes, from the start of the text
    offsets: ndarray  # each text's first token


class _Index(NamedTuple):
    slots: ndarray  # open addressing; a slot holds the top of a piece's hash above its row
    sieve: ndarray  # a bit for each hash, which turns most misses away before the slots


@inline
def _slot(slots: ndarray, key: Any) -> Any:
    mask = u(len(slots) - 1)
    slot = key >> u(40) & mask
    while slots[slot] and (slots[slot] ^ key) >> u(_ID_BITS):
        slot = (slot + u(1)) & mask
    return slot


@inline
def _sieve_bit(sieve: ndarray, key: Any) -> tuple[Any, Any]:
    return key >> u(44) & u(len(sieve) - 1), u(1) << (key >> u(38) & u(63))


@inline
def _row_of(index: _Index, key: Any) -> Any:
    """Return the row of the piece with this hash, or 0 if there is none."""
    place, bit = _sieve_bit(index.sieve, key)
    if not index.sieve[place] & bit:
        return 0
    return np.int64(index.slots[_slot(index.slots, key)] & u((1 << _ID_BITS) - 1))


@kernel
def _fill(data: ndarray, offsets: ndarray, index: _Index) -> None:
    for row in range(len(offsets) - 1):
        at, end = np.int64(offsets[row]), offsets[row + 1]
        continues = end - at > 2 and data[at] == 35 and data[at + 1] == 35
        key = u(WORD_SEED) << u(continues)
        at += 2 * continues
        while at < end:
            letter, width = strings.decode(data, at)
            key = extend_hash(key, letter)
            at += width
        index.slots[_slot(index.slots, key)] = key >> u(_ID_BITS) << u(_ID_BITS) | u(
            FIRST_PIECE + row
        )
        place, bit = _sieve_bit(index.sieve, key)
        index.sieve[place] |= bit


@inline
def _longest_piece(index: _Index, letters: ndarray, first: int, length: int) -> tuple[Any, int]:
    """Return the row of the longest piece that starts at `first`, and where it ends."""
    key, best, end = u(WORD_SEED << (first > 0)), 0, length
    for at in range(first, length):
        key = extend_hash(key, letters[u(at)])
        row = _row_of(index, key)
        if row:
            best, end = row, at + 1
    if not best:
        best = 1 + int(np.int64(strings.mix(key) % u(UNKNOWN_ROWS)))
    return best, end


@inline
def _shape(kinds: int, length: int) -> int:
    if kinds & DIGIT:
        return NUMERIC
    if kinds & CAPITAL:
        return CAPITALISED if kinds & LETTER or length == 1 else UPPER
    return LOWER


@kernel
def _cut(
    data: ndarray, spans: ndarray, characters: ndarray, index: _Index, scratch: ndarray, out: Tokens
) -> None:
    letters, places = scratch[0], scratch[1]
    count = 0
    for row in range(len(out.offsets) - 1):
        base, at, end = spans[0, row], np.int64(spans[1, row]), np.int64(spans[2, row])
        while at < end:
            length, kinds, at, key = next_word(data, at, end, characters, letters, places)
            first, shape, piece = 0, _shape(kinds, length), _row_of(index, key)
            while first < length:
                last = length
                if not piece:
                    piece, last = _longest_piece(index, letters, first, length)
                out.pieces[u(count)], out.shapes[u(count)] = piece, shape
                out.starts[u(count)] = places[u(first)] - base
                first, shape, piece = last, CONTINUATION, 0
                count += 1
        out.offsets[row + 1] = count


class Vocabulary:
    """A vocabulary finds folded pieces in text. It keeps no state between calls."""

    def __init__(self, pieces: Sequence[str], characters: ndarray) -> None:
        self.pieces = pieces
        self.characters = strings.frozen(characters)
        size = 16 << (len(pieces) // 8).bit_length()
        self._index = _Index(np.zeros(size, np.uint64), np.zeros(size // 4, np.uint64))
        _fill(*strings.view(pa.array(pieces, pa.string())), self._index)

    def tokenise(self, texts: pa.Array, parts: ndarray | None = None) -> Tokens:
        """Cut texts into pieces. `parts` holds the start and end of what is needed of each."""
        data, offsets = strings.view(texts)
        bases = offsets[:-1]
        spans = np.stack([bases, *((bases, offsets[1:]) if parts is None else bases + parts)])
        most = int(offsets[-1] - offsets[0])
        out = Tokens(
            np.empty(most, np.int32),
            np.empty(most, np.uint8),
            np.empty(most, np.int32),
            np.zeros(len(offsets), np.int32),
        )
        _cut(data, spans, self.characters, self._index, np.empty((2, LONGEST_WORD), np.int64), out)
        count = out.offsets[-1]
        return Tokens(out.pieces[:count], out.shapes[:count], out.starts[:count], out.offsets)

    def coverage(self, texts: pa.Array) -> float:
        """Return the share of tokens that have a vector of their own."""
        pieces = self.tokenise(texts).pieces
        return float(np.mean(pieces >= FIRST_PIECE)) if len(pieces) else 1.0
