"""A window is what MixCNN reads for a pair: two mentions, what lies between, and some context."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa
from numpy import ndarray

from relext_core.kernels.jit import inline, kernel, u
from relext_core.settings import Shape
from relext_core.text import strings
from relext_core.text.entity_types import closest_type
from relext_core.text.pieces import PADDING, SHAPES, Tokens, Vocabulary

BEFORE, FIRST, BETWEEN, SECOND, AFTER = range(5)
TAGS = 5 * SHAPES  # a tag is a token's role and its shape
_GAP_STEPS = np.array([0, 1, 2, 3, 4, 6, 8, 12, 16, 24, 32])
GAPS = len(_GAP_STEPS) + 1


class Windows(NamedTuple):
    """These are windows end to end. Mentions are in text order, so no model sees which is e1."""

    pieces: ndarray
    tags: ndarray
    bounds: ndarray  # a row a pair: where each of the five roles starts, then the end
    traits: ndarray  # a row a pair: its gap, its first type and its second, as rows of one table

    @property
    def lengths(self) -> ndarray:
        """Return the number of tokens in each window."""
        return self.bounds[:, -1] - self.bounds[:, 0]


def trait_rows(types: int) -> int:
    """Return the size of the table that holds gaps and both mentions' types."""
    return GAPS + 2 * (types + 1)


def e2_comes_first(pairs: pa.RecordBatch) -> ndarray:
    """Return where e2 is first in the text. Of two that start together, the longer is first."""
    start1, end1, start2, end2 = _spans(pairs)
    return (start2 < start1) | ((start2 == start1) & (end2 > end1))


def _spans(pairs: pa.RecordBatch) -> list[ndarray]:
    return [pairs[name].to_numpy() for name in ("e1_start", "e1_end", "e2_start", "e2_end")]


def spans_in_order(pairs: pa.RecordBatch) -> tuple[ndarray, ndarray]:
    """Return where e2 comes first, and as four rows the first and second mention's span."""
    swap, spans = e2_comes_first(pairs), np.stack(_spans(pairs))
    return swap, np.ascontiguousarray(np.where(swap, spans[[2, 3, 0, 1]], spans))


@inline
def _past_words(data: ndarray, at: int, stop: int, step: int, words: int) -> int:
    """Walk from a mention's edge to a space with at least `words` tokens before it."""
    seen = False
    while at != stop:
        byte = data[u(at + min(step, 0))]
        words -= (byte == 32) & seen
        if words == 0:
            break
        seen = (seen & (byte != 32)) | (u(byte - 33) < u(94))
        at += step
    return at


@kernel
def _needed_parts(
    data: ndarray, offsets: ndarray, rows: ndarray, spans: ndarray, context: int, out: ndarray
) -> None:
    """Find each sentence's outermost context. Text beyond it need not be tokenised."""
    for pair in range(len(rows)):
        row = rows[pair]
        low, high = np.int64(offsets[row]), np.int64(offsets[row + 1])
        # A mention may start or end inside a word, whose other part then does not count.
        start, end = low + spans[0, pair], low + max(spans[1, pair], spans[3, pair])
        before = context + (start > low and data[u(start - 1)] != 32)
        after = context + (end < high and data[u(end)] != 32)
        start = _past_words(data, start, low, -1, before) - low
        out[0, row] = min(out[0, row], start) if out[1, row] else start
        out[1, row] = max(out[1, row], _past_words(data, end, high, 1, after) - low)


@inline
def _token_at(tokens: Tokens, low: int, high: int, byte: int) -> int:
    """Return the last token that starts at or before a byte."""
    size = high - low
    while size > 1:
        half = size >> 1
        low += half * (tokens.starts[u(low + half)] <= byte)
        size -= half
    return low


@inline
def _append(
    tokens: Tokens, low: int, high: int, start: int, end: int, role: int, out: Windows, at: int
) -> int:
    for token in range(start, end):
        inside = low <= token < high
        out.pieces[u(at)] = tokens.pieces[u(token)] if inside else PADDING
        out.tags[u(at)] = role * SHAPES + (tokens.shapes[u(token)] if inside else 0)
        at += 1
    return at


@kernel
def _select(
    tokens: Tokens, rows: ndarray, spans: ndarray, context: int, limits: ndarray, out: Windows
) -> int:
    at = 0
    for pair in range(len(rows)):
        low, high = np.int64(tokens.offsets[rows[pair]]), np.int64(tokens.offsets[rows[pair] + 1])
        start1 = _token_at(tokens, low, high, spans[0, pair])
        end1 = _token_at(tokens, low, high, spans[1, pair] - 1) + 1
        start2 = _token_at(tokens, low, high, spans[2, pair])
        end2 = _token_at(tokens, low, high, spans[3, pair] - 1) + 1
        last = max(end1, end2)
        starts = (start1 - context, start1, end1, start2, last)
        ends = (start1, end1, max(end1, start2), end2, last + context)
        for role in range(5):
            start, end, limit = starts[role], ends[role], limits[role]
            out.bounds[pair, role] = at
            if end - start > limit:  # keep both ends of a long stretch
                at = _append(tokens, low, high, start, start + limit // 2, role, out, at)
                start = end - (limit - limit // 2)
            at = _append(tokens, low, high, start, end, role, out, at)
        out.bounds[pair, 5] = at
    return at


def _type_rows(names: pa.Array, types: Sequence[str]) -> ndarray:
    if not types or names.null_count == len(names):
        return np.zeros(len(names), np.int32)
    rows = {name: row for row, name in enumerate(types, start=1)}
    found = strings.map_distinct(
        names, lambda name: rows.get(closest_type(name, rows) or ""), pa.int32()
    )
    return found.fill_null(0).to_numpy()


def type_traits(
    pairs: pa.RecordBatch, swap: ndarray, types: Sequence[str]
) -> tuple[ndarray, ndarray]:
    """Return the rows of the first and the second mention's type in the table of traits."""
    type1, type2 = _type_rows(pairs["e1_type"], types), _type_rows(pairs["e2_type"], types)
    return GAPS + np.where(swap, type2, type1), GAPS + len(types) + 1 + np.where(swap, type1, type2)


def windows_of(
    pairs: pa.RecordBatch, vocabulary: Vocabulary, shape: Shape, types: Sequence[str]
) -> Windows:
    """Tokenise the pairs' sentences, and cut out each pair's window."""
    texts, rows = pairs["text"].dictionary, strings.numbers(pairs["text"].indices)
    swap, spans = spans_in_order(pairs)
    context, mention = shape.context, shape.longest_mention
    parts = np.zeros((2, len(texts)), np.int32)
    _needed_parts(*strings.view(texts), rows, spans, context, parts)
    tokens = vocabulary.tokenise(texts, parts)
    limits = np.array([context, mention, shape.longest_gap, mention, context])
    most = len(pairs) * int(limits.sum())
    out = Windows(
        np.empty(most, np.int32),
        np.empty(most, np.uint8),
        np.empty((len(pairs), 6), np.int32),
        np.empty((len(pairs), 3), np.int32),
    )
    size = _select(tokens, rows, spans, context, limits, out)
    gaps = np.searchsorted(_GAP_STEPS, np.arange(shape.longest_gap + 1))
    out.traits[:, 0] = gaps[out.bounds[:, SECOND] - out.bounds[:, BETWEEN]]
    out.traits[:, 1], out.traits[:, 2] = type_traits(pairs, swap, types)
    return out._replace(pieces=out.pieces[:size], tags=out.tags[:size])


def take_windows(windows: Windows, rows: ndarray) -> Windows:
    """Return the windows at these rows, packed end to end."""
    bounds = windows.bounds[rows]
    lengths = bounds[:, -1] - bounds[:, 0]
    moves = bounds[:, 0] - strings.offsets_of(lengths)[:-1]
    tokens = np.arange(lengths.sum()) + np.repeat(moves, lengths)
    return Windows(
        windows.pieces[tokens], windows.tags[tokens], bounds - moves[:, None], windows.traits[rows]
    )


def join_windows(parts: Sequence[Windows]) -> Windows:
    """Concatenate batches of windows."""
    starts = np.cumsum([0, *(len(part.pieces) for part in parts)], dtype=np.int32)
    moved = [
        part._replace(bounds=part.bounds + at) for part, at in zip(parts, starts, strict=False)
    ]
    return Windows(*map(np.concatenate, zip(*moved, strict=True)))


def spaced_windows(windows: Windows, count: int) -> Windows:
    """Return at most `count` of the windows, evenly spaced."""
    total = len(windows.bounds)
    return take_windows(windows, np.arange(0, total, total // count + 1))
