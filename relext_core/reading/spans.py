"""Find mentions in a sentence from their character offsets or their names."""

import unicodedata

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy import ndarray

from relext_core.kernels.jit import inline, kernel, u
from relext_core.text import strings
from relext_core.text.spelling import plain

_MOST_PLACES = 64


@kernel
def _walk(data: ndarray, offsets: ndarray, rows: ndarray, points: ndarray, out: ndarray) -> None:
    for index in range(len(rows)):
        start, end = offsets[rows[index]], offsets[rows[index] + 1]
        at, left = np.int64(start), points[index]
        while left > 0 and at < end:
            at += strings.decode(data, at)[1]
            left -= 1
        out[index] = at - start if left == 0 else -1


def byte_positions(texts: pa.Array, rows: ndarray, points: ndarray) -> ndarray:
    """Convert code point positions in `texts[rows]` to bytes, or to -1 outside the text."""
    out = np.empty(len(rows), np.int32)
    _walk(*strings.view(texts), strings.numbers(rows), strings.numbers(points), out)
    return out


def disagreement(role: str, name: str, found: str) -> str:
    """Describe offsets that point at other words than the given name."""
    return (
        f'the offsets of {role} "{name}" point at "{found}". They must count from 0, end excluded'
    )


def cut_word(role: str, found: str) -> str:
    """Describe offsets that start or end inside a word."""
    return (
        f'the offsets of {role} cut "{found}" out of a word. '
        "They must count characters, not tokens or bytes"
    )


# The letters and digits of scripts that put spaces between words.
_UNSPACED = [(0xE00, 0x10A0), (0x1100, 0x1200), (0x1780, 0x1800)]  # Thai to Myanmar, Jamo, Khmer
_WORD_CHARACTERS = np.array(
    [unicodedata.category(chr(point))[0] in "LMN" for point in range(0x2000)]
)
for _start, _end in _UNSPACED:
    _WORD_CHARACTERS[_start:_end] = False


def is_word_character(character: str) -> bool:
    """Return whether a character is a letter or a digit of a script that has spaces."""
    return ord(character) < len(_WORD_CHARACTERS) and bool(_WORD_CHARACTERS[ord(character)])


@inline
def _joins_words(data: ndarray, at: int) -> bool:
    point = strings.decode(data, at)[0]
    return point < len(_WORD_CHARACTERS) and _WORD_CHARACTERS[point]


@inline
def stands_alone(data: ndarray, low: int, high: int, start: int, end: int) -> bool:
    """Return whether a span neither starts nor ends inside a word."""
    if (
        start > low
        and _joins_words(data, start)
        and _joins_words(data, strings.previous(data, start))
    ):
        return False
    return not (
        end < high and _joins_words(data, end) and _joins_words(data, strings.previous(data, end))
    )


@kernel
def _check_edges(data: ndarray, offsets: ndarray, spans: ndarray, out: ndarray) -> None:
    for at in range(len(out)):
        low, high = np.int64(offsets[spans[0, at]]), np.int64(offsets[spans[0, at] + 1])
        out[at] = not stands_alone(data, low, high, low + spans[1, at], low + spans[2, at])


def cut_words(texts: pa.Array, rows: ndarray, starts: ndarray, ends: ndarray) -> ndarray:
    """Return which spans start or end inside a word: a sign of offsets in another unit."""
    out = np.zeros(len(rows), bool)
    if len(rows):
        _check_edges(*strings.view(texts), np.stack([rows, starts, ends], dtype=np.int64), out)
    return out


@inline
def _occurrences(data: ndarray, low: int, high: int, name: ndarray, out: ndarray) -> int:
    count = 0
    for at in range(low, high - len(name) + 1 if len(name) else low):
        if data[u(at)] == name[0]:
            size = 1
            while size < len(name) and data[u(at + size)] == name[u(size)]:
                size += 1
            if (
                size == len(name)
                and count < len(out)
                and stands_alone(data, low, high, at, at + size)
            ):
                out[count] = at - low
                count += 1
    return count


@kernel
def _locate(
    data: ndarray, offsets: ndarray, names: ndarray, bounds: ndarray, places: ndarray, out: ndarray
) -> None:
    for row in range(len(offsets) - 1):
        low, high = np.int64(offsets[row]), np.int64(offsets[row + 1])
        first = names[bounds[2 * row] : bounds[2 * row + 1]]
        second = names[bounds[2 * row + 1] : bounds[2 * row + 2]]
        firsts = _occurrences(data, low, high, first, places[0])
        seconds = _occurrences(data, low, high, second, places[1])
        out[2 * row] = places[0, 0] if firsts else -1
        out[2 * row + 1] = places[1, 0] if seconds else -1
        best = 1 << 40
        for one in places[0, :firsts]:
            for other in places[1, :seconds]:
                gap = max(other - one - len(first), one - other - len(second))
                cost = gap if gap >= 0 else 1 << 30  # overlap only as a last resort
                if cost < best:
                    best, out[2 * row], out[2 * row + 1] = cost, one, other


def _lowered(texts: pa.Array) -> pa.Array:
    """Return texts in lower case where that moves no byte."""
    lower = pc.utf8_lower(texts)
    return pc.if_else(pc.equal(pc.binary_length(lower), pc.binary_length(texts)), lower, texts)


def locate(texts: pa.Array, names: pa.Array) -> tuple[ndarray, ndarray]:
    """Find two names in each text: as whole words, apart, and as near each other as they come.

    Spelling, and then letter case, count unless a name is missing with them.
    A start of -1 means not found.
    """

    def search(texts: pa.Array, names: pa.Array) -> ndarray:
        out = np.empty(len(names), np.int32)
        places = np.empty((2, _MOST_PLACES), np.int32)
        _locate(*strings.view(texts), *strings.view(names), places, out)
        return out

    starts = search(texts, names)
    ends = starts + np.diff(strings.view(names)[1])
    for fold in (lambda same: same, _lowered):
        again = np.unique(np.flatnonzero(starts < 0) // 2)
        if not len(again):
            break
        both = np.stack([2 * again, 2 * again + 1], axis=1).ravel()
        within, wanted = plain(texts.take(again)), plain(names.take(both)).texts
        wanted = pc.ascii_trim_whitespace(wanted)
        found = search(fold(within.texts), fold(wanted))
        new = np.flatnonzero((starts[both] < 0) & (found >= 0))
        lengths = np.diff(strings.view(wanted)[1])[new]
        spans = within.original_spans(new // 2, found[new], found[new] + lengths)
        starts[both[new]], ends[both[new]] = spans
    return starts, ends
