"""MixCNN predicts with its convolutions folded into tables. It must score as `network` does.

A convolution is linear in the vectors, so what a token adds to each filter at each place in the
filter is worked out once, in 8 bits. Classifying is then adding rows and taking maxima.
"""

import threading
from typing import Any, NamedTuple

import numpy as np
import orjson
import pyarrow as pa
from numpy import int16, ndarray

from relext_core.kernels.jit import aligned, inline, kernel, u
from relext_core.kernels.simd import (
    LANES,
    filled,
    larger,
    load,
    prefetch,
    scaled,
    shifted,
    smaller,
    store,
)
from relext_core.models.dense import Dense
from relext_core.models.kinds import Compute
from relext_core.models.stored import Stored
from relext_core.settings import Shape
from relext_core.text.pieces import Vocabulary
from relext_core.text.windows import FIRST, SECOND, Windows, windows_of

_LARGEST_FEATURE = 16383
# Sums count in quarters of a word's step, so that only the words' 8 bits are coarse.
_FINER_BITS = 2
_VECTOR_STEP = 1 / 4096
_TOKENS_AHEAD, _PAIRS_AHEAD = 32, 4
_CHUNK = 1024  # pairs


def _taps(arrays: dict[str, ndarray]) -> list[ndarray]:
    """Return the weights of the pattern CNN and each mention's, by tap, filter and dimension."""
    return [arrays["pattern"], *arrays["entity"]]


def feature_steps(arrays: dict[str, ndarray]) -> ndarray:
    """Return what one unit of each feature is worth, so that every word's part fits 8 bits."""
    vectors = np.concatenate([arrays["vectors"], arrays["tags"] / 4], dtype=np.float32)
    blocks = np.array_split(vectors, len(vectors) // 4096 + 1)
    peaks = [
        np.max([np.abs(block @ tap.T).max(axis=0) for block in blocks for tap in taps], axis=0)
        for taps in _taps(arrays)
    ]
    return np.maximum(np.concatenate(peaks), np.abs(arrays["traits"]).max(axis=0) / 4 + 1e-9) / 127


class _Tables(NamedTuple):
    """These are one CNN's tables. The columns of `words` and `tags` go by tap, then filter."""

    words: ndarray
    tags: ndarray
    traits: ndarray


@inline
def _part(tables: _Tables, windows: Windows, token: int, tap: int, first: int) -> Any:
    column = tap * tables.traits.shape[1] + first
    word = load(tables.words, windows.pieces[u(token)], column)
    return shifted(word, _FINER_BITS) + load(tables.tags, windows.tags[u(token)], column)


@inline
def _fetch(tables: _Tables, windows: Windows, token: int, first_tap: int, end_tap: int) -> None:
    """Ask early for what `_part` will load: a rare word's row is in no cache."""
    row, filters = windows.pieces[u(token)], tables.traits.shape[1]
    for line in range(first_tap * filters >> 7, end_tap * filters >> 7):
        prefetch(tables.words, row, line << 7)
        prefetch(tables.words, row, line << 7 | 64)


@inline
def _activated(tables: _Tables, windows: Windows, pair: int, first: int, best: Any) -> Any:
    for trait in range(3):
        best += load(tables.traits, windows.traits[pair, trait], first)
    return smaller(larger(best, filled(0)), filled(_LARGEST_FEATURE))


@kernel
def _pattern(tables: _Tables, windows: Windows, width: int, out: ndarray) -> None:
    """Run the pattern CNN two vectors of filters at a time: a token's row in the usual shape."""
    filters = tables.traits.shape[1]
    for pair in range(len(out)):
        for first in range(0, filters, 2 * LANES):
            second = min(first + LANES, filters - LANES)
            best = other_best = filled(-32768)
            for start in range(windows.bounds[pair, 0], windows.bounds[pair, 5] - width + 1):
                _fetch(
                    tables, windows, min(start + _TOKENS_AHEAD, len(windows.pieces) - 1), 0, width
                )
                total = other = filled(0)
                for tap in range(width):
                    total += _part(tables, windows, start + tap, tap, first)
                    other += _part(tables, windows, start + tap, tap, second)
                best, other_best = larger(best, total), larger(other_best, other)
            store(_activated(tables, windows, pair, first, best), out, pair, first)
            store(_activated(tables, windows, pair, second, other_best), out, pair, second)


@inline
def _first_tap(step: int, scales: int) -> int:
    """Taps go by their step from the mention, so that what one token adds lies together."""
    if step <= 0:
        return (scales + step) * (scales + step + 1) // 2
    return scales * (scales + 2) - (scales - step + 1) * (scales - step + 2) // 2


@kernel
def _entity(
    tables: _Tables, windows: Windows, role: int, scales: int, out: ndarray, column: int
) -> None:
    for pair in range(len(out)):
        later = min(pair + _PAIRS_AHEAD, len(out) - 1)
        start, end = windows.bounds[later, role], windows.bounds[later, role + 1]
        for token in range(start - scales, end + scales):
            step = min(token - start, 0) + max(token - end + 1, 0)
            _fetch(tables, windows, token, _first_tap(step, scales), _first_tap(step + 1, scales))
        start, end = windows.bounds[pair, role], windows.bounds[pair, role + 1]
        for first in range(0, tables.traits.shape[1], LANES):
            best = filled(-32768)
            for scale in range(1, scales + 1):
                total, rank = filled(0), scales - scale
                for token in range(start, end):
                    total += _part(tables, windows, token, _first_tap(0, scales) + rank, first)
                total = scaled(total, 32768 // (end - start))
                for step in range(1, scale + 1):
                    total += _part(
                        tables, windows, start - step, _first_tap(-step, scales) + rank, first
                    )
                    total += _part(
                        tables, windows, end + step - 1, _first_tap(step, scales) + rank, first
                    )
                best = larger(best, total)
            store(_activated(tables, windows, pair, first, best), out, pair, column + first)


def _whole_vectors(table: ndarray) -> ndarray:
    """Add idle filters along the last axis."""
    return np.pad(table, [(0, 0)] * (table.ndim - 1) + [(0, -table.shape[-1] % LANES)])


def _rounded(table: ndarray) -> ndarray:
    out = aligned(table.shape, int16)
    out[:] = np.rint(table)
    return out


class FoldedMixCNN:
    """A row is folded when its token first appears, so unused words cost no time or memory.

    Each CNN has its own tables and its own pass over a chunk, which keeps more of them in cache.
    """

    def __init__(self, arrays: dict[str, ndarray], shape: Shape) -> None:
        self._shape, self._vectors = shape, arrays["vectors"]
        steps = arrays["feature_steps"].astype(np.float64) / 2**_FINER_BITS
        cuts = [shape.pattern_filters, shape.pattern_filters + shape.entity_filters]
        self._folds, self._tables = [], []
        by_step = np.lexsort(np.array(shape.entity_taps).T * [[-1], [1]])
        for taps, step, traits in zip(
            [arrays["pattern"], *arrays["entity"][:, by_step]],
            np.split(steps, cuts),
            np.split(arrays["traits"], cuts, axis=1),
            strict=True,
        ):
            filters = _whole_vectors(taps.transpose(2, 0, 1) / step).reshape(taps.shape[2], -1)
            self._folds.append(Dense(filters.T * _VECTOR_STEP / 2**_FINER_BITS, 0, 32000))
            words = aligned((len(self._vectors), filters.shape[1]), np.int8)
            tags, traits = (
                _rounded(arrays["tags"] @ filters),
                _rounded(_whole_vectors(traits / step)),
            )
            self._tables.append(_Tables(words, tags, traits))
        self._columns = np.cumsum([tables.traits.shape[1] for tables in self._tables]).tolist()
        self._slots = np.full(len(self._vectors), -1, np.int32)
        self._folded = 0
        self._lock = threading.Lock()

        def layer(weights: ndarray, bias: ndarray) -> Dense:
            return Dense(weights, bias, _LARGEST_FEATURE * weights.shape[1] ** 0.5)

        def over_features(weights: ndarray) -> ndarray:
            return np.hstack(
                [_whole_vectors(part) for part in np.split(weights * steps, cuts, axis=1)]
            )

        self._hidden, weights = None, arrays["output.weight"]
        if shape.hidden:
            unit = float(arrays["largest_hidden"][0]) / _LARGEST_FEATURE
            self._hidden = layer(
                over_features(arrays["hidden.weight"]) / unit, arrays["hidden.bias"] / unit + 0.5
            )
        self._output = layer(
            weights * unit if shape.hidden else over_features(weights), arrays["output.bias"]
        )
        self._classes = len(weights)

    def _slots_of(self, pieces: ndarray) -> ndarray:
        slots = self._slots.take(pieces)
        if not len(slots) or slots.min() >= 0:
            return slots
        with self._lock:
            new = np.unique(pieces[slots < 0])
            new = new[self._slots[new] < 0]
            for start in range(0, len(new), 256):
                some = new[start : start + 256]
                vectors = np.rint(self._vectors[some].astype(np.float32) / _VECTOR_STEP)
                rows, vectors = slice(self._folded, self._folded + len(some)), vectors.astype(int16)
                for fold, tables in zip(self._folds, self._tables, strict=True):
                    fold.into_bytes(vectors, tables.words[rows])
                self._slots[some] = np.arange(rows.start, rows.stop)
                self._folded += len(some)
        return self._slots.take(pieces)

    def scores(self, windows: Windows) -> ndarray:
        """Return a row of scores for each window."""
        slots, count = self._slots_of(windows.pieces), len(windows.bounds)
        scores = np.empty((count, self._classes), np.float32)
        buffer = aligned((min(count, _CHUNK), self._columns[-1]), int16)
        for start in range(0, count, _CHUNK):
            rows = slice(start, start + _CHUNK)
            chunk = Windows(slots, windows.tags, windows.bounds[rows], windows.traits[rows])
            features = buffer[: len(chunk.bounds)]
            _pattern(self._tables[0], chunk, self._shape.pattern_width, features)
            for tables, role, column in zip(
                self._tables[1:], (FIRST, SECOND), self._columns, strict=False
            ):
                _entity(tables, chunk, role, self._shape.entity_scales, features, column)
            if self._hidden:
                features = self._hidden(features, _LARGEST_FEATURE)
            scores[rows] = self._output(features)
        return scores


class FoldedScorer:
    """This scores pairs with a stored MixCNN, on the CPU and without PyTorch."""

    def __init__(self, stored: Stored, compute: Compute | None = None) -> None:
        assert stored.card.shape
        self._shape, self._types = stored.card.shape, stored.card.types
        self.vocabulary = Vocabulary(orjson.loads(stored.description), stored.arrays["characters"])
        self._network = FoldedMixCNN(stored.arrays, self._shape)

    def __call__(self, pairs: pa.RecordBatch) -> ndarray:
        return self._network.scores(windows_of(pairs, self.vocabulary, self._shape, self._types))
