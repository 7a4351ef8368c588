"""Take `<e1 type="PER" id="Q42">…</e1>` out of text, and keep where it stood."""

import re
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy import ndarray

from relext_core.kernels.jit import inline, kernel, u
from relext_core.kernels.simd_bytes import WIDTH, first_within, move
from relext_core.reading.sentences import Mentions
from relext_core.text import strings

TAG = re.compile(r"</?e\d+[\s>]", re.IGNORECASE)
MOST_MENTIONS = 100

_NUMBER, _START, _END, _TYPE, _ID = 0, 1, 2, 3, 5  # a mention's row; the last two are ranges
_MALFORMED, _REPEATED, _UNOPENED, _UNCLOSED, _EMPTY, _TOO_FEW, _TOO_MANY = range(1, 8)
_FAULTS = {
    _MALFORMED: 'the tag <e{0}> is malformed. Write it as <e{0} type="PER" id="Q42">',
    _REPEATED: "<e{0}> appears twice. Give each mention its own number",
    _UNOPENED: "</e{0}> has no <e{0}> before it",
    _UNCLOSED: "<e{0}> is missing its </e{0}>",
    _EMPTY: "<e{0}></e{0}> is empty",
    _TOO_FEW: "there is no <e{0}>. A pair needs two tagged mentions",
    _TOO_MANY: f"there are more mentions than the limit of {MOST_MENTIONS}",
}


class Untagged(NamedTuple):
    """This holds texts without their tags, and the mentions and faults that the tags gave."""

    texts: pa.Array  # a faulty row keeps its tags
    mentions: Mentions  # by tag number within a row
    numbers: ndarray
    problems: dict[int, str]


@inline
def _skip_spaces(data: ndarray, at: int, end: int) -> int:
    while at < end and data[u(at)] <= 32:
        at += 1
    return at


@inline
def _read_attributes(data: ndarray, at: int, end: int, mention: ndarray) -> int:
    """Note the ranges of `type` and `id`. Return the position after `>`, or -1."""
    while True:
        at = _skip_spaces(data, at, end)
        if at < end and data[at] == 62:
            return at + 1
        name: Any = 0
        while at < end and (97 <= data[at] | 32 <= 122 or data[at] == 95):
            name = name << 8 | data[at] | 32
            at += 1
        at = _skip_spaces(data, at, end)
        if not name or at == end or data[at] != 61:
            return -1
        at = _skip_spaces(data, at + 1, end)
        quote = data[at] if at < end and data[at] in (34, 39) else 0
        at += quote != 0
        start = at
        while at < end and (data[at] != quote if quote else 32 < data[at] < 128 and data[at] != 62):
            at += 1
        if at == end:
            return -1
        field = _TYPE if name == 0x74797065 else _ID if name == 0x6964 else 0
        if field:
            mention[field], mention[field + 1] = start, at
        at += quote != 0


@inline
def _read_tag(data: ndarray, at: int, end: int) -> tuple[int, bool, int]:
    """Read past a `<`. Return the tag's number (-1 for text), whether it closes, and its end."""
    closing = at < end and data[u(at)] == 47
    at += closing
    if at + 2 >= end or data[u(at)] | 32 != 101:
        return -1, closing, at
    number, digits = 0, 0
    at += 1
    while at < end and digits < 6 and 48 <= data[u(at)] <= 57:
        number = number * 10 + data[u(at)] - 48
        digits += 1
        at += 1
    is_tag = digits > 0 and at < end and (data[u(at)] == 62 or data[u(at)] <= 32)
    return number if is_tag else -1, closing, at


@inline
def _strip_row(
    data: ndarray, at: int, end: int, out: ndarray, size: int, found: ndarray
) -> tuple[int, int, int, int]:
    """Strip one text. Return the size of `out`, the mention count, and a fault with its tag."""
    base, count = size, 0
    while at < end:
        if at + WIDTH <= len(data) and size + WIDTH <= len(out):
            move(data, at, out, size)
            plain = min(first_within(data, at, 60, 60), end - at)
            at, size = at + plain, size + plain
            if plain == WIDTH or at == end:
                continue
        byte = data[u(at)]
        at += 1
        number, closing, after = _read_tag(data, at, end) if byte == 60 else (-1, False, at)
        if number < 0:
            out[u(size)] = byte
            size += 1
            continue
        slot = 0
        while slot < count and found[slot, _NUMBER] != number:
            slot += 1
        if closing:
            at = _skip_spaces(data, after, end) + 1
            if at > end or data[at - 1] != 62:
                return size, 0, _MALFORMED, number
            if slot == count or found[slot, _END] >= 0:
                return size, 0, _UNOPENED, number
            found[slot, _END] = size - base
            continue
        if slot < count:
            return size, 0, _UNCLOSED if found[slot, _END] < 0 else _REPEATED, number
        if count == MOST_MENTIONS:
            return size, 0, _TOO_MANY, number
        for field in range(_TYPE, _ID + 2):
            found[slot, field] = 0
        found[slot, _NUMBER], found[slot, _START], found[slot, _END] = number, size - base, -1
        count += 1
        at = _read_attributes(data, after, end, found[slot])
        if at < 0:
            return size, 0, _MALFORMED, number
    for slot in range(count):
        if found[slot, _END] < 0:
            return size, 0, _UNCLOSED, found[slot, _NUMBER]
        if _skip_spaces(out, base + found[slot, _START], size) >= base + found[slot, _END]:
            return size, 0, _EMPTY, found[slot, _NUMBER]
    if count < 2:
        return size, 0, _TOO_FEW, 2 if count and found[0, _NUMBER] == 1 else 1
    return size, count, 0, 0


@kernel
def _strip(data: ndarray, offsets: ndarray, out: ndarray, found: ndarray, rows: ndarray) -> None:
    size, count = 0, 0
    for row in range(len(offsets) - 1):
        start, end = np.int64(offsets[row]), np.int64(offsets[row + 1])
        after, mentions, fault, tag = _strip_row(data, start, end, out, size, found[count:])
        size = strings.copy(data, start, end, out, size) if fault else after
        count += mentions
        rows[0, row + 1], rows[1, row + 1] = size, count
        rows[2, row], rows[3, row] = fault, tag


def have_tags(texts: pa.Array) -> ndarray:
    """Return which texts hold an entity tag."""
    if not (np.frombuffer(strings.contents(texts), np.uint8) == ord("<")).any():
        return np.zeros(len(texts), bool)
    return np.asarray(pc.match_substring_regex(texts, TAG.pattern, ignore_case=True))


def strip_tags(tagged: pa.Array) -> Untagged:
    """Take the tags out of texts, and return where they stood."""
    data, offsets = strings.view(tagged)
    size = int(offsets[-1] - offsets[0])
    out = np.empty(size, np.uint8)
    found = np.empty((size // len("<e1>") + 1, _ID + 2), np.int32)
    rows = np.zeros((4, len(offsets)), np.int32)
    _strip(data, offsets, out, found, rows)
    text_offsets, mention_offsets, faults, tags = rows
    found = found[: mention_offsets[-1]]
    order = np.repeat(np.arange(len(tagged)), np.diff(mention_offsets)) << 32 | found[:, _NUMBER]
    if (order[1:] < order[:-1]).any():
        found = found[np.argsort(order, kind="stable")]
    types, ids = (
        strings.gather(data, found[:, at], found[:, at + 1]) if found[:, at].any() else None
        for at in (_TYPE, _ID)
    )
    return Untagged(
        strings.build(out, text_offsets),
        Mentions(mention_offsets, found[:, _START], found[:, _END], types, ids),
        found[:, _NUMBER],
        {int(row): _FAULTS[faults[row]].format(tags[row]) for row in np.flatnonzero(faults)},
    )
