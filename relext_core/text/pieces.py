"""Cut words into the longest pieces that a vocabulary has. Training and inference both use it."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
from numpy import ndarray

from relext_core import strings
from relext_core.jit import inline, kernel, u
from relext_core.text.words import CAPITAL, DIGIT, LETTER, LONGEST_WORD, next_word

PADDING = 0
# What no piece spells is hashed to one of these rows, so that a model can still learn from it.
UNKNOWN_ROWS = 1024
FIRST_PIECE = 1 + UNKNOWN_ROWS
CONTINUES = "##"  # marks a piece that cannot start a word

LOWER, CAPITALISED, UPPER, NUMERIC, CONTINUATION = range(5)
SHAPES = 5

_ID_BITS = 20
MOST_PIECES = (1 << _ID_BITS) - FIRST_PIECE


class Tokens(NamedTuple):
    pieces: ndarray
    shapes: ndarray
    starts: ndarray  # in bytes, from the start of the text
    offsets: ndarray  # each text's first token


@inline
def _extend(state: Any, letter: int) -> Any:
    return (state ^ u(letter)) * u(0x9E3779B97F4A7C15)


@inline
def _slot(slots: ndarray, key: Any) -> Any:
    """Open addressing. A slot holds the top of a piece's hash above the piece's row."""
    mask = u(len(slots) - 1)
    slot = key & mask
    while slots[slot] and (slots[slot] ^ key) >> u(_ID_BITS):
        slot = (slot + u(1)) & mask
    return slot


@kernel
def _index(data: ndarray, offsets: ndarray, slots: ndarray) -> None:
    for row in range(len(offsets) - 1):
        at, end = np.int64(offsets[row]), offsets[row + 1]
        continues = end - at > 2 and data[at] == 35 and data[at + 1] == 35
        state = u(1 << 40) << u(continues)
        at += 2 * continues
        while at < end:
            letter, width = strings.decode(data, at)
            state = _extend(state, letter)
            at += width
        key = strings.mix(state)
        slots[_slot(slots, key)] = key >> u(_ID_BITS) << u(_ID_BITS) | u(FIRST_PIECE + row)


@inline
def _longest_piece(
    slots: ndarray, letters: ndarray, first: int, length: int, states: ndarray
) -> tuple[int, int]:
    """The row of the longest piece that starts at `first`, and where it ends."""
    state = u(1 << 40) << u(first > 0)
    for at in range(first, length):
        state = _extend(state, letters[u(at)])
        states[u(at)] = state
    for last in range(length - 1, first - 1, -1):
        entry = slots[_slot(slots, strings.mix(states[u(last)]))]
        if entry:
            return np.int64(entry & u((1 << _ID_BITS) - 1)), last + 1  # type: ignore[return-value]
    return 1 + np.int64(strings.mix(state) % u(UNKNOWN_ROWS)), length  # type: ignore[return-value]


@inline
def _shape(kinds: int, length: int) -> int:
    if kinds & DIGIT:
        return NUMERIC
    if kinds & CAPITAL:
        return CAPITALISED if kinds & LETTER or length == 1 else UPPER
    return LOWER


@kernel
def _cut(
    data: ndarray,
    offsets: ndarray,
    characters: ndarray,
    slots: ndarray,
    scratch: ndarray,
    states: ndarray,
    out: Tokens,
) -> None:
    letters, places = scratch[0], scratch[1]
    count = 0
    for row in range(len(offsets) - 1):
        at, end = np.int64(offsets[row]), np.int64(offsets[row + 1])
        while at < end:
            length, kinds, at = next_word(data, at, end, characters, letters, places)
            first, shape = 0, _shape(kinds, length)
            while first < length:
                out.starts[u(count)] = places[u(first)] - offsets[row]
                out.shapes[u(count)] = shape
                out.pieces[u(count)], first = _longest_piece(slots, letters, first, length, states)
                shape = CONTINUATION
                count += 1
        out.offsets[row + 1] = count


class Vocabulary:
    """Folded pieces, and the table that finds them. It keeps no state between calls."""

    def __init__(self, pieces: Sequence[str], characters: ndarray) -> None:
        self.pieces = pieces
        self.characters = strings.frozen(characters)
        self._slots = np.zeros(2 << len(pieces).bit_length(), np.uint64)
        _index(*strings.view(pa.array(pieces, pa.string())), self._slots)

    def tokenise(self, texts: pa.Array) -> Tokens:
        data, offsets = strings.view(texts)
        most = int(offsets[-1] - offsets[0])
        out = Tokens(
            np.empty(most, np.int32),
            np.empty(most, np.uint8),
            np.empty(most, np.int32),
            np.zeros(len(offsets), np.int32),
        )
        scratch, states = np.empty((2, LONGEST_WORD), np.int64), np.empty(LONGEST_WORD, np.uint64)
        _cut(data, offsets, self.characters, self._slots, scratch, states, out)
        count = out.offsets[-1]
        return Tokens(out.pieces[:count], out.shapes[:count], out.starts[:count], out.offsets)

    def coverage(self, texts: pa.Array) -> float:
        """The share of tokens that have a vector of their own."""
        pieces = self.tokenise(texts).pieces
        return float(np.mean(pieces >= FIRST_PIECE)) if len(pieces) else 1.0
