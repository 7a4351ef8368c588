"""MixCNN with its convolutions folded into tables. It must give the scores of `mixcnn`.

A convolution is linear in the vectors, so what a token adds to each filter at each place in the
filter is worked out once, in 8 bits. Classifying is then adding rows and taking maxima.
"""

import threading

import numpy as np
from numpy import int16, ndarray

from relext_core.jit import inline, kernel, u
from relext_core.models.dense import Dense
from relext_core.settings import Shape
from relext_core.text.windows import FIRST, SECOND, Windows

_LARGEST_FEATURE = 4095
_VECTOR_STEP = 1 / 4096
_CHUNK = 1024  # pairs whose features fit the processor's cache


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


@inline
def _add(total: ndarray, words: ndarray, tags: ndarray, column: int) -> None:
    for at in range(len(total)):
        total[at] = int16(total[at] + words[u(column + at)] + tags[u(column + at)])


@inline
def _clear(values: ndarray, value: int) -> None:
    for at in range(len(values)):
        values[at] = value


@inline
def _keep_larger(best: ndarray, values: ndarray) -> None:
    for at in range(len(best)):
        best[at] = max(best[at], values[at])


@kernel
def _convolve(
    windows: Windows,
    slots: ndarray,
    words: ndarray,
    tags: ndarray,
    traits: ndarray,
    sizes: tuple[int, int, int, int],
    scratch: ndarray,
    out: ndarray,
) -> None:
    pattern_filters, width, entity_filters, scales = sizes
    for pair in range(len(out)):
        bounds, features = windows.bounds[pair], out[pair]
        _clear(features, -32768)
        total = scratch[:pattern_filters]
        for start in range(bounds[0], bounds[5] - width + 1):
            _clear(total, 0)
            for step in range(width):
                at = u(start + step)
                _add(total, words[u(slots[at])], tags[windows.tags[at]], step * pattern_filters)
            _keep_larger(features[:pattern_filters], total)
        total, column = scratch[:entity_filters], width * pattern_filters
        for mention, role in enumerate((FIRST, SECOND)):
            start, end = bounds[role], bounds[role + 1]
            for scale in range(1, scales + 1):
                _clear(total, 0)
                for at in range(start, end):
                    _add(
                        total,
                        words[u(slots[at])],
                        tags[windows.tags[at]],
                        column + scale * entity_filters,
                    )
                if end - start > 1:
                    share = int16(32768 // (end - start))
                    for at in range(entity_filters):
                        total[at] = int16((total[at] * share + 16384) >> 15)
                for step in range(-scale, scale + 1):
                    if step:
                        at = u(start + step if step < 0 else end + step - 1)
                        _add(total, words[u(slots[at])], tags[windows.tags[at]], column)
                    column += entity_filters
                first = pattern_filters + mention * entity_filters
                _keep_larger(features[first : first + entity_filters], total)
        gap, type1, type2 = (
            traits[windows.traits[pair, 0]],
            traits[windows.traits[pair, 1]],
            traits[windows.traits[pair, 2]],
        )
        for at in range(len(features)):
            value = int16(features[at] + gap[at] + type1[at] + type2[at])
            features[at] = min(max(value, int16(0)), int16(_LARGEST_FEATURE))


class FoldedMixCNN:
    """Rows are folded when a token first appears: loading is instant, and unused words cost nothing."""

    def __init__(self, arrays: dict[str, ndarray], shape: Shape) -> None:
        steps = arrays["feature_steps"]
        self._sizes = (
            shape.pattern_filters,
            shape.pattern_width,
            shape.entity_filters,
            shape.entity_scales,
        )
        self._vectors = arrays["vectors"]
        filters = _filters(arrays).astype(np.float64) / steps[_feature_of_column(shape), None]
        self._fold = Dense(filters * _VECTOR_STEP, 0, 32000)
        self._tags = np.rint(arrays["tags"].astype(np.float64) @ filters.T).astype(int16)
        self._traits = np.rint(arrays["traits"] / steps).astype(int16)
        self._words = np.empty((len(self._vectors), len(filters)), np.int8)
        self._slots = np.full(len(self._vectors), -1, np.int32)
        self._folded = 0
        self._lock = threading.Lock()
        self._hidden = None
        if shape.hidden:
            step = float(arrays["largest_hidden"][0]) / _LARGEST_FEATURE
            weights, bias = arrays["hidden.weight"] * steps / step, arrays["hidden.bias"] / step
            self._hidden = Dense(weights, bias + 0.5, _LARGEST_FEATURE * shape.features**0.5)
            steps = np.full(shape.hidden, step)
        weights = arrays["output.weight"] * steps
        self._output = Dense(weights, arrays["output.bias"], _LARGEST_FEATURE * len(steps) ** 0.5)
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
                self._words[rows] = np.rint(self._fold(vectors.astype(int16))).clip(-127, 127)
                self._slots[some] = rows
                self._folded += len(some)
        return self._slots.take(pieces)

    def scores(self, windows: Windows) -> ndarray:
        slots, count = self._slots_of(windows.pieces), len(windows.bounds)
        scores = np.empty((count, self._classes), np.float32)
        buffer = np.empty((min(count, _CHUNK), self._traits.shape[1]), int16)
        scratch = np.empty(buffer.shape[1], int16)
        for start in range(0, count, _CHUNK):
            rows = slice(start, start + _CHUNK)
            chunk = windows._replace(bounds=windows.bounds[rows], traits=windows.traits[rows])
            features = buffer[: len(chunk.bounds)]
            _convolve(
                chunk, slots, self._words, self._tags, self._traits, self._sizes, scratch, features
            )
            if self._hidden:
                features = self._hidden(features).clip(0, _LARGEST_FEATURE).astype(int16)
            scores[rows] = self._output(features)
        return scores
