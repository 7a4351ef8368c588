"""MixCNN with its convolutions folded into tables. It must give the scores of `mixcnn`.

A convolution is linear in the vectors, so what a token adds to each filter at each place in the
filter is worked out once, in 8 bits. Classifying is then adding rows and taking maxima.
"""

import threading
from typing import Any, NamedTuple

import numpy as np
from numpy import int16, ndarray

from relext_core.jit import aligned, inline, kernel, u
from relext_core.models.dense import Dense
from relext_core.models.lanes import LANES, filled, larger, load, scaled, smaller, store
from relext_core.settings import Shape
from relext_core.text.windows import FIRST, SECOND, Windows

_LARGEST_FEATURE = 4095
_VECTOR_STEP = 1 / 4096
_CHUNK = 512  # pairs whose features fit the processor's cache


def _filters(arrays: dict[str, ndarray]) -> ndarray:
    """Every tap of every filter, one a row: the columns of the folded table."""
    width = arrays["vectors"].shape[1]
    return np.concatenate([arrays[name].reshape(-1, width) for name in ("pattern", "entity")])


def _feature_of_column(shape: Shape) -> ndarray:
    pattern = np.tile(np.arange(shape.pattern_filters), shape.pattern_width)
    entity = np.arange(shape.pattern_filters, shape.features).reshape(2, 1, -1)
    return np.concatenate([pattern, entity.repeat(len(shape.entity_taps), axis=1).ravel()])


def feature_steps(arrays: dict[str, ndarray], shape: Shape) -> ndarray:
    """What one unit of each feature is worth, so that every word's part in it fits 8 bits."""
    filters, vectors = _filters(arrays), arrays["vectors"]
    peaks = np.abs(arrays["tags"] @ filters.T).max(axis=0) / 4
    for start in range(0, len(vectors), 4096):
        parts = vectors[start : start + 4096].astype(np.float32) @ filters.T
        peaks = np.maximum(peaks, np.abs(parts).max(axis=0))
    steps = np.abs(arrays["traits"]).max(axis=0) / 4 + 1e-9
    np.maximum.at(steps, _feature_of_column(shape), peaks)
    return steps / 127


class _Tables(NamedTuple):
    """Columns are as in `_filters`. Each row has room for a last vector to run past its end."""

    words: ndarray
    tags: ndarray
    traits: ndarray


@inline
def _part(tables: _Tables, windows: Windows, token: int, column: int) -> Any:
    word = load(tables.words, windows.pieces[u(token)], column)
    return word + load(tables.tags, windows.tags[u(token)], column)


@inline
def _pattern(tables: _Tables, windows: Windows, pair: int, column: int, sizes: Any) -> Any:
    filters, width, _, _ = sizes
    best = filled(-32768)
    for start in range(windows.bounds[pair, 0], windows.bounds[pair, 5] - width + 1):
        total = filled(0)
        for step in range(width):
            total += _part(tables, windows, start + step, column + step * filters)
        best = larger(best, total)
    return best


@inline
def _entity(tables: _Tables, windows: Windows, start: int, end: int, column: int, sizes: Any) -> Any:
    _, _, filters, scales = sizes
    best = filled(-32768)
    for scale in range(1, scales + 1):
        centre, total = column + scale * filters, filled(0)
        for token in range(start, end):
            total += _part(tables, windows, token, centre)
        total = scaled(total, 32768 // (end - start))
        for step in range(1, scale + 1):
            total += _part(tables, windows, start - step, centre - step * filters)
            total += _part(tables, windows, end + step - 1, centre + step * filters)
        best = larger(best, total)
        column = centre + (scale + 1) * filters
    return best


@inline
def _finish(tables: _Tables, windows: Windows, pair: int, best: Any, first: int, out: ndarray) -> None:
    for trait in range(3):
        best += load(tables.traits, windows.traits[pair, trait], first)
    store(smaller(larger(best, filled(0)), filled(_LARGEST_FEATURE)), out, pair, first)


@kernel
def _convolve(tables: _Tables, windows: Windows, sizes: Any, out: ndarray) -> None:
    """`windows.pieces` holds rows of `tables.words`. Features go left to right, so what one
    group of filters writes past its end the next one replaces.
    """
    pattern_filters, width, entity_filters, scales = sizes
    for pair in range(len(windows.bounds)):
        for first in range(0, pattern_filters, LANES):
            _finish(tables, windows, pair, _pattern(tables, windows, pair, first, sizes), first, out)
        for mention, role in enumerate((FIRST, SECOND)):
            start, end = windows.bounds[pair, role], windows.bounds[pair, role + 1]
            columns = width * pattern_filters + mention * scales * (scales + 2) * entity_filters
            for first in range(0, entity_filters, LANES):
                best = _entity(tables, windows, start, end, columns + first, sizes)
                _finish(tables, windows, pair, best, pattern_filters + mention * entity_filters + first, out)


def _rounded(table: ndarray) -> ndarray:
    out = aligned(table.shape, int16)
    out[:] = np.rint(table)
    return out


class FoldedMixCNN:
    """A row is folded when its token first appears, so unused words cost no time or memory."""

    def __init__(self, arrays: dict[str, ndarray], shape: Shape) -> None:
        steps = arrays["feature_steps"]
        self._sizes = shape.pattern_filters, shape.pattern_width, shape.entity_filters, shape.entity_scales
        self._vectors = arrays["vectors"]
        spare = 0 if shape.pattern_filters % LANES == shape.entity_filters % LANES == 0 else LANES

        def widened(table: ndarray) -> ndarray:
            return np.pad(table, [(0, 0), (0, spare)])

        filters = _filters(arrays).astype(np.float64) / steps[_feature_of_column(shape), None]
        self._fold = Dense(widened(filters.T).T * _VECTOR_STEP, 0, 32000)
        self._tables = _Tables(
            aligned((len(self._vectors), len(filters) + spare), np.int8),
            _rounded(widened(arrays["tags"].astype(np.float64) @ filters.T)),
            _rounded(widened(arrays["traits"] / steps)),
        )
        self._slots = np.full(len(self._vectors), -1, np.int32)
        self._folded = 0
        self._lock = threading.Lock()
        self._hidden = None
        if shape.hidden:
            step = float(arrays["largest_hidden"][0]) / _LARGEST_FEATURE
            weights, bias = arrays["hidden.weight"] * steps / step, arrays["hidden.bias"] / step
            self._hidden = Dense(widened(weights), bias + 0.5, _LARGEST_FEATURE * shape.features**0.5)
            weights = arrays["output.weight"] * step
        else:
            weights = widened(arrays["output.weight"] * steps)
        self._output = Dense(weights, arrays["output.bias"], _LARGEST_FEATURE * weights.shape[1] ** 0.5)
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
                rows = np.arange(self._folded, self._folded + len(some))
                self._tables.words[rows] = np.rint(self._fold(vectors.astype(int16))).clip(-127, 127)
                self._slots[some] = rows
                self._folded += len(some)
        return self._slots.take(pieces)

    def scores(self, windows: Windows) -> ndarray:
        slots, count = self._slots_of(windows.pieces), len(windows.bounds)
        scores = np.empty((count, self._classes), np.float32)
        buffer = aligned((min(count, _CHUNK), self._tables.traits.shape[1]), int16)
        for start in range(0, count, _CHUNK):
            rows = slice(start, start + _CHUNK)
            chunk = Windows(slots, windows.tags, windows.bounds[rows], windows.traits[rows])
            features = buffer[: len(chunk.bounds)]
            _convolve(self._tables, chunk, self._sizes, features)
            if self._hidden:
                features = self._hidden(features).clip(0, _LARGEST_FEATURE).astype(int16)
            scores[rows] = self._output(features)
        return scores
