"""Names are compared by this one rule, in reading, in ids and in search.

Text is made plain a character at a time: accents are decomposed, invisible characters dropped,
ligatures and wide letters replaced, quotes and hyphens straightened, and spaces made single.
"""

import unicodedata
from functools import cache
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy import ndarray

from relext_core.kernels.jit import kernel, u
from relext_core.text import strings

_STRAIGHT = dict.fromkeys("‘’‛ʼ´′", "'") | dict.fromkeys("“”„‟", '"') | dict.fromkeys("‐‑", "-")
_GROWTH = 3  # bytes written for a byte, at most
_LONGEST_ACRONYM = 3  # US and WHO are not us and who, but OSLO is Oslo


def _plain_character(character: str) -> str:
    kind = unicodedata.category(character)
    if kind == "Cf" or "\ufe00" <= character <= "\ufe0f":
        return ""
    if character.isspace() or character in _STRAIGHT:
        return _STRAIGHT.get(character, " ")
    # A symbol stays, because "Acme™" must not become one word.
    is_letter = kind[0] == "L" or "\uff01" <= character <= "\uff5e"
    plain = unicodedata.normalize("NFKD" if is_letter else "NFD", character)
    fits = kind == "Cs" or len(plain.encode()) <= _GROWTH * len(character.encode())
    return plain if fits and " " not in plain else character


class _PlainForms(dict[int, str]):
    """This table for `str.translate` fills as it is used. All of it takes 50 ms."""

    def __missing__(self, point: int) -> str:
        return self.setdefault(
            point, _plain_character(chr(point)) if point < 0x10000 else chr(point)
        )


_PLAIN_FORMS = _PlainForms()


def plain_text(text: str) -> str:
    """Return one text as `plain` would write it, without spaces at its ends."""
    return " ".join((text if text.isascii() else text.translate(_PLAIN_FORMS)).split())


def same_name(one: str, other: str) -> bool:
    """Return whether two names agree. Data sets lower-case names and space them freely."""
    return (
        one == other or len({plain_text(n).casefold().replace(" ", "") for n in (one, other)}) == 1
    )


class _Table(NamedTuple):
    rows: ndarray  # of `data`, for each code point; -1 if it stays
    data: ndarray
    offsets: ndarray


@cache
def _table() -> _Table:
    changes = {at: _PLAIN_FORMS[at] for at in range(0x10000) if _PLAIN_FORMS[at] != chr(at)}
    rows = np.full(0x10000, -1, np.int32)
    rows[list(changes)] = np.arange(len(changes))
    return _Table(rows, *strings.view(pa.array(list(changes.values()), pa.string())))


@kernel
def _make_plain(
    data: ndarray, offsets: ndarray, table: _Table, out: ndarray, ends: ndarray, origins: ndarray
) -> None:
    size = 0
    for row in range(len(offsets) - 1):
        at = np.int64(offsets[row])
        while at < offsets[row + 1]:
            point, width = strings.decode(data, at)
            change, first = table.rows[u(point)] if point < 0x10000 else -1, size
            if change < 0:
                size = strings.copy(data, at, at + width, out, size)
            else:
                low, high = np.int64(table.offsets[change]), np.int64(table.offsets[change + 1])
                size = strings.copy(table.data, low, high, out, size)
            if size > first > ends[row] and out[u(first)] == 32 and out[u(first - 1)] == 32:
                size = first
            if size > first:
                for inner in range(first, size):
                    origins[0, u(inner)] = origins[1, u(inner)] = -1
                origins[0, u(first)] = at - offsets[row]
                origins[1, u(size - 1)] = at + width - offsets[row]
            at += width
        ends[row + 1] = size


class Plain(NamedTuple):
    """This holds plain texts, and where each byte's character starts and ends in the original."""

    texts: pa.Array
    origins: ndarray

    def original_spans(self, rows: ndarray, starts: ndarray, ends: ndarray) -> ndarray:
        """Return these spans' starts and ends in the original; -1 where one cuts a character."""
        base = strings.view(self.texts)[1][rows]
        spans = np.stack([self.origins[0, base + starts], self.origins[1, base + ends - 1]])
        return np.where((spans < 0).any(axis=0), -1, spans)


def plain(texts: pa.Array) -> Plain:
    """Make texts plain. Letter case stays."""
    data, offsets = strings.view(texts)
    room = int(offsets[-1] - offsets[0]) * _GROWTH
    out, ends = np.empty(room, np.uint8), np.zeros(len(offsets), np.int32)
    origins = np.empty((2, room), np.int32)
    _make_plain(data, offsets, _table(), out, ends, origins)
    return Plain(strings.build(out, ends), origins)


@kernel
def _fold_ascii(data: ndarray, offsets: ndarray, out: ndarray, ends: ndarray) -> None:
    at = 0
    for row in range(len(offsets) - 1):
        start, end = offsets[row], offsets[row + 1]
        acronym = 1 < end - start <= _LONGEST_ACRONYM
        for index in range(start, end if acronym else start):
            acronym &= not 97 <= data[u(index)] <= 122
        shift, after_space = 0 if acronym else 32, True
        for index in range(start, end):
            byte = data[u(index)]
            space = (byte == 32) | (u(byte - 9) < u(5))
            out[u(at)] = 32 if space else byte + shift * (u(byte - 65) < u(26))
            at += not (space & after_space)
            after_space = space
        ends[row + 1] = at


def _fold_unicode(name: str) -> str:
    name = plain_text(name)
    return name if name.isascii() else unicodedata.normalize("NFC", name.casefold())


def normal_names(names: pa.Array) -> pa.Array:
    """Return trimmed names plain, composed and in lower case, as ids hold them."""
    foreign = pc.invert(pc.string_is_ascii(names))
    if foreign.true_count:
        folded = strings.map_distinct(names.filter(foreign), _fold_unicode)
        names = pc.replace_with_mask(names, foreign, folded)
    return strings.rewrite(names, _fold_ascii, 1)
