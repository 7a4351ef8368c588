"""Split running text into sentences, by rule."""

from typing import Any

import numpy as np
import pyarrow as pa
from numpy import ndarray

from relext_core.kernels.jit import inline, kernel, u
from relext_core.text import strings

LONGEST_SENTENCE = 64 << 10  # bytes; a row with a longer one is rejected
_ABBREVIATIONS = (
    "Mr Mrs Ms Dr Prof St Mt Ft Jr Sr Gen Gov Sen Rep Rev Fr Lt Col Capt Sgt Maj Adm Brig Hon Pres "
    "Co Corp Inc Ltd Bros Dept Univ Ave No Nos Vol Op Fig Jan Feb Mar Apr Jun Jul Aug Sep Sept Oct "
    "Nov Dec al ca cf fl lit no pp approx vol vs"
)
_PACKED = np.array([int.from_bytes(word.encode(), "little") for word in _ABBREVIATIONS.split()])


@inline
def _abbreviated(data: ndarray, low: int, dot: int) -> bool:
    """Return whether a full stop follows an initial, the end of U.S., or a known short form."""
    word: Any = 0
    start = dot
    while start > low and dot - start < 7 and 97 <= data[start - 1] | 32 <= 122:
        start -= 1
        word = word << 8 | data[start]
    if start > low and (
        data[start - 1] >= 128 or 48 <= data[start - 1] <= 57 or data[start - 1] == 39
    ):
        return False
    known = dot - start == 1
    for packed in _PACKED:
        known |= packed == word
    return known


@inline
def _skip(data: ndarray, at: int, end: int, spaces: bool) -> int:
    """Pass spaces, or else the quotes, brackets and stops that close a sentence."""
    while at < end:
        point, width = strings.decode(data, at)
        closes = point in (33, 34, 39, 41, 46, 63, 93, 0xBB, 0x2019, 0x201D, 0x300D, 0x300F)
        if not (strings.is_space(point) if spaces else closes):
            break
        at += width
    return at


@inline
def _sentence_end(data: ndarray, start: int, end: int) -> int:
    at = start
    while at < end:
        point, width = strings.decode(data, at)
        if point in (0x3002, 0xFF01, 0xFF1F, 0x964):
            return _skip(data, at + width, end, False)
        if point in (10, 33, 46, 63):
            stop = at if point == 10 else _skip(data, at, end, False)
            following = _skip(data, stop, end, True)
            goes_on = following == stop or (following < end and 97 <= data[u(following)] <= 122)
            if not goes_on and not (point == 46 and _abbreviated(data, start, at)):
                return stop
            width = max(following - at, 1)
        at += width
    return end


@kernel
def _split(data: ndarray, offsets: ndarray, out: ndarray) -> int:
    count = 0
    for row in range(len(offsets) - 1):
        low, end = np.int64(offsets[row]), np.int64(offsets[row + 1])
        start = _skip(data, low, end, True)
        while True:
            stop = _sentence_end(data, start, end)
            out[count, 0], out[count, 1], out[count, 2] = row, start - low, stop - low
            count += 1
            start = _skip(data, stop, end, True)
            if start == end:
                break
    return count


def sentence_spans(texts: pa.Array) -> tuple[ndarray, ndarray, ndarray]:
    """Return each sentence's row, start and end, in bytes. Every text has at least one."""
    data, offsets = strings.view(texts)
    out = np.empty((int(offsets[-1] - offsets[0]) // 2 + len(texts), 3), np.int32)
    rows, starts, ends = out[: _split(data, offsets, out)].T
    return rows, starts, ends
