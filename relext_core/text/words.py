"""Split text into words, without regard to case or accents."""

import unicodedata
from functools import cache
from typing import Any

import numpy as np
import pyarrow as pa
from numpy import ndarray

from relext_core.kernels.jit import inline, kernel, u
from relext_core.text import strings

# Kinds of character. A word's kind is the union of its characters' kinds.
SPACE, LETTER, CAPITAL, DIGIT, SINGLE, IGNORED = 0, 1, 2, 4, 8, 16
LONGEST_WORD = 48  # in characters; a longer run, as in Thai, is cut into several words
WORD_SEED, _FACTOR = 1 << 40, 0x9E3779B97F4A7C15

_PLAIN_QUOTES = str.maketrans("‘’“”", "''\"\"")


def _describe(character: str) -> int:
    category, point = unicodedata.category(character), ord(character)
    if category == "Cf" or 0x300 <= point <= 0x36F or 0xFE00 <= point <= 0xFE0F:
        return IGNORED << 24
    if category[0] in "ZC":
        return SPACE << 24
    parts = unicodedata.normalize("NFKD", character.lower())
    bare = "".join(part for part in parts if not 0x300 <= ord(part) <= 0x36F).lower()
    folded = (
        bare if len(bare) == 1 and bare != " " and ord(bare) <= 0xFFFF else character.lower()[0]
    )
    if category[0] in "PS" or 0x3400 <= point <= 0x9FFF or 0xF900 <= point <= 0xFAFF:
        kind = SINGLE
    else:
        kind = DIGIT if category[0] == "N" else CAPITAL if character.isupper() else LETTER
    return kind << 24 | ord(folded.translate(_PLAIN_QUOTES))


@cache
def character_table() -> ndarray:
    """Return the kind and folded form of each character below U+10000. Others are whole words.

    A model keeps its copy, so that a newer Unicode version cannot change its tokens.
    """
    return np.array([_describe(chr(point)) for point in range(0x10000)], np.int32)


@inline
def extend_hash(state: Any, letter: int) -> Any:
    """Return a word's hash with one more letter added."""
    return (state ^ u(letter)) * u(_FACTOR)


def word_keys(words: str) -> ndarray:
    """Return the hash that `next_word` gives each of some lower-case words with spaces between."""
    keys = []
    for word in words.split():
        state = WORD_SEED
        for letter in word:
            state = (state ^ ord(letter)) * _FACTOR % 2**64
        keys.append(state)
    return np.array(keys, np.uint64)


@inline
def next_word(
    data: ndarray, at: int, end: int, characters: ndarray, letters: ndarray, places: ndarray
) -> tuple[int, int, int, Any]:
    """Put a word's folded characters in `letters` and their byte positions in `places`.

    Return its length (0 at the end of the text), its kind, where to go on, and its hash.
    """
    length, kinds, state = 0, 0, u(WORD_SEED)
    while at < end and length < LONGEST_WORD:
        point, width = strings.decode(data, at)
        entry: Any = np.int64(characters[u(point)]) if point < 0x10000 else SINGLE << 24 | point
        kind = entry >> 24
        if kind & (LETTER | CAPITAL | DIGIT) or (kind == SINGLE and length == 0):
            letters[u(length)], places[u(length)] = entry & 0xFFFFFF, at
            state = extend_hash(state, entry & 0xFFFFFF)
            length += 1
            kinds |= kind
            if kind == SINGLE:
                return length, kinds, at + width, state
        elif length and kind != IGNORED:
            return length, kinds, at + (width if kind == SPACE else 0), state
        at += width
    return length, kinds, at, state


@kernel
def _spell(
    data: ndarray, offsets: ndarray, characters: ndarray, scratch: ndarray, out: ndarray
) -> int:
    size = 0
    for row in range(len(offsets) - 1):
        at, length = np.int64(offsets[row]), 1
        while length:
            length, _, at, _ = next_word(
                data, at, offsets[row + 1], characters, scratch[0], scratch[1]
            )
            size = strings.copy(scratch[0], 0, length, out, size)
            out[size] = 32 if length else 10
            size += 1
    return size


def split_words(texts: pa.Array, characters: ndarray | None = None) -> list[list[str]]:
    """Return the folded words of each text, as the tokeniser sees them."""
    data, offsets = strings.view(texts)
    out = np.empty(2 * int(offsets[-1] - offsets[0]) + len(texts), "<u4")
    scratch = np.empty((2, LONGEST_WORD), np.int64)
    characters = character_table() if characters is None else characters
    size = _spell(data, offsets, strings.frozen(characters), scratch, out)
    return [row.split() for row in out[:size].tobytes().decode("utf-32-le").split("\n")[:-1]]
