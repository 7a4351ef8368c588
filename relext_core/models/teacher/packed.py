"""A BERT or RoBERTa teacher runs here without PyTorch. It must score as `network` does.

Its windows lie end to end, with no padding, and its products are exact 8-bit ones, so a pair's
scores depend on neither its batch nor the processor.
"""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
from numpy import float32, ndarray

from relext_core.kernels.jit import aligned, inline, kernel, u
from relext_core.kernels.ranges import counting
from relext_core.kernels.simd import store
from relext_core.kernels.simd_floats import (
    FLOATS,
    floats,
    lane_maximum,
    lane_sum,
    load_floats,
    maximum,
    moments,
)
from relext_core.models.teacher.markers import LONGEST_WINDOW
from relext_core.models.teacher.smoothing import PEAKS, SmoothedLayer
from relext_core.text.windows import AFTER, BETWEEN, FIRST, SECOND, Windows, take_windows
from relext_core.threads import cores, in_order

_BATCH_TOKENS = 512
# From -4 to 4, the normal distribution's integral is a half plus this odd polynomial, to 5e-5.
_INTEGRAL = np.array(
    [-1.283669115e-9, 1.034114165e-7, -3.647056104e-6, 7.48850465e-5,
     -1.008255922e-3, 9.520659672e-3, -6.593984881e-2, 0.3987327732],
    float32,
)  # fmt: skip


def can_pack(config: Mapping[str, Any]) -> bool:
    """Return whether an encoder of this configuration is one that `PackedEncoder` runs."""
    return (
        config["model_type"] in ("bert", "roberta", "xlm-roberta")
        and config["hidden_act"] == "gelu"
        and not config.get("is_decoder")
        and config["hidden_size"] // config["num_attention_heads"] % FLOATS == 0
        and config["intermediate_size"] % FLOATS == 0
    )


@inline
def _exponential(values: Any) -> Any:
    """Return e to the power of values up to 0, as the 64th power of a short Taylor series."""
    small = maximum(values, floats(-30)) * floats(1 / 64)
    result = floats(1)
    for order in range(4, 0, -1):
        result = floats(1) + result * small * floats(1 / order)
    for _ in range(6):
        result = result * result
    return result


@kernel
def _gelu(values: ndarray) -> None:
    zero, low = floats(0), floats(-4)
    for row in range(len(values)):
        for at in range(0, values.shape[1], FLOATS):
            some = maximum(load_floats(values, row, at), low)
            held = zero - maximum(zero - some, low)
            squares, total = held * held, zero
            for order in range(len(_INTEGRAL)):
                total = total * squares + floats(_INTEGRAL[order])
            store(some * (floats(0.5) + held * total), values, row, at)


@kernel
def _add_and_normalise(values: ndarray, residual: ndarray, norm: ndarray, least: float32) -> None:
    """Add to `values` in place, and apply a layer norm whose rows are its gain and its bias."""
    for row in range(len(values)):
        for at in range(0, values.shape[1], FLOATS):
            store(load_floats(values, row, at) + load_floats(residual, row, at), values, row, at)
        mean, scale = moments(values, row, least)
        for at in range(0, values.shape[1], FLOATS):
            some = (load_floats(values, row, at) - floats(mean)) * floats(scale)
            store(some * load_floats(norm, 0, at) + load_floats(norm, 1, at), values, row, at)


@inline
def _softmax(scores: ndarray, row: int, length: int) -> None:
    peaks, sums = floats(-np.inf), floats(0)
    for at in range(0, length, FLOATS):
        peaks = maximum(peaks, load_floats(scores, row, at))
    peak = floats(lane_maximum(peaks))
    for at in range(0, length, FLOATS):
        some = _exponential(load_floats(scores, row, at) - peak)
        store(some, scores, row, at)
        sums = sums + some
    share = floats(float32(1) / lane_sum(sums))
    for at in range(0, length, FLOATS):
        store(load_floats(scores, row, at) * share, scores, row, at)


@kernel
def _attend(
    parts: ndarray, bounds: ndarray, keys: ndarray, scores: ndarray, masks: ndarray, out: ndarray
) -> None:
    """Run each head on each window. A row of `parts` holds a token's query, key and value."""
    width, size = out.shape[1], len(keys)
    scale = floats(1 / np.sqrt(size))
    for window in range(len(bounds)):
        start, length = bounds[window, 0], bounds[window, -1] - bounds[window, 0]
        for head in range(0, width, size):
            for token in range(length):
                for at in range(size):
                    keys[u(at), u(token)] = parts[u(start + token), u(width + head + at)]
            for token in range(length):
                for first in range(0, length, FLOATS):
                    total = floats(0)
                    for at in range(size):
                        query = floats(parts[u(start + token), u(head + at)])
                        total = total + query * load_floats(keys, at, first)
                    store(total * scale + load_floats(masks, length, first), scores, token, first)
            for token in range(length):
                _softmax(scores, token, length)
            for token in range(length):
                for at in range(head, head + size, FLOATS):
                    total = floats(0)
                    for other in range(length):
                        value = load_floats(parts, start + other, 2 * width + at)
                        total = total + floats(scores[u(token), u(other)]) * value
                    store(total, out, start + token, at)


@kernel
def _add_products(inputs: ndarray, weights: ndarray, out: ndarray) -> None:
    """Multiply in floats, in one order, which a library would vary with the batch."""
    for step in range(len(weights)):
        for row in range(len(inputs)):
            value = inputs[row, step]
            for at in range(out.shape[1]):
                out[row, u(at)] += value * weights[step, u(at)]


class _Block(NamedTuple):
    parts: SmoothedLayer
    mixing: SmoothedLayer
    first_norm: ndarray
    widening: SmoothedLayer
    narrowing: SmoothedLayer
    second_norm: ndarray


def _norm(arrays: Mapping[str, ndarray], owner: str) -> ndarray:
    return np.array([arrays[f"encoder.{owner}.LayerNorm.{n}"] for n in ("weight", "bias")], float32)


def _block(arrays: Mapping[str, ndarray], number: int) -> _Block:
    own = f"encoder.layer.{number}"

    def layer(*names: str) -> SmoothedLayer:
        weights, bias = (
            np.concatenate([arrays[f"encoder.{own}.{name}.{part}"] for name in names])
            for part in ("weight", "bias")
        )
        return SmoothedLayer(weights, bias, arrays[f"{PEAKS}{own}.{names[0]}"])

    return _Block(
        layer(*(f"attention.self.{name}" for name in ("query", "key", "value"))),
        layer("attention.output.dense"),
        _norm(arrays, f"{own}.attention.output"),
        layer("intermediate.dense"),
        layer("output.dense"),
        _norm(arrays, f"{own}.output"),
    )


class PackedEncoder:
    """This scores marked windows with a stored teacher. Threads may share it."""

    def __init__(self, arrays: Mapping[str, ndarray], config: Mapping[str, Any]) -> None:
        self._words, places, segments = (
            arrays[f"encoder.embeddings.{name}_embeddings.weight"]
            for name in ("word", "position", "token_type")
        )
        first = 0 if config["model_type"] == "bert" else config["pad_token_id"] + 1
        self._places = places[first:].astype(float32) + segments[0]
        self._markers, self._traits = (arrays[n].astype(float32) for n in ("markers", "traits"))
        self._norm, self._least = _norm(arrays, "embeddings"), float32(config["layer_norm_eps"])
        self._blocks = [_block(arrays, at) for at in range(config["num_hidden_layers"])]
        self._head_size = config["hidden_size"] // config["num_attention_heads"]
        self._classifier = {
            name: (arrays[f"{name}.weight"].T.astype(float32, "C"), arrays[f"{name}.bias"])
            for name in ("hidden", "output")
        }
        beyond = np.arange(LONGEST_WINDOW) >= np.arange(LONGEST_WINDOW + 1)[:, None]
        self._masks = np.where(beyond, -np.inf, 0).astype(float32)

    def scores(self, windows: Windows) -> ndarray:
        """Return a row of scores for each window."""
        cuts = np.flatnonzero(np.diff(windows.lengths.cumsum() // _BATCH_TOKENS)) + 1
        batches = np.split(np.arange(len(windows.bounds)), cuts)
        threads = min(cores(), len(batches))
        each = in_order(lambda rows: self._scores(take_windows(windows, rows)), batches, threads)
        return np.concatenate(list(each))

    def _scores(self, windows: Windows) -> ndarray:
        bounds = windows.bounds.astype(np.int64)
        opens = bounds[:, [FIRST, SECOND]].ravel()
        sizes = bounds[:, [BETWEEN, AFTER]].ravel() + 1 - opens  # of each mention with its markers
        states = self._words[windows.pieces].astype(float32)
        states[bounds[:, FIRST : AFTER + 1]] += self._markers
        states[opens] += self._traits[windows.traits[:, 1:].ravel()]
        _add_and_normalise(states, self._places[counting(windows.lengths)], self._norm, self._least)
        keys = np.zeros((self._head_size, LONGEST_WINDOW), float32)
        scores = aligned((LONGEST_WINDOW, LONGEST_WINDOW), float32)
        for block in self._blocks:
            mixed = aligned(states.shape, float32)
            _attend(block.parts(states), bounds, keys, scores, self._masks, mixed)
            if block is self._blocks[-1]:  # only the mentions are read from here on
                rows = opens.repeat(sizes) + counting(sizes)
                states, mixed = states[rows], mixed[rows]
            _add_and_normalise(mixed := block.mixing(mixed), states, block.first_norm, self._least)
            _gelu(wide := block.widening(mixed))
            states = block.narrowing(wide)
            _add_and_normalise(states, mixed, block.second_norm, self._least)
        starts, shape = sizes.cumsum() - sizes, (len(bounds), 2 * states.shape[1])
        means = np.add.reduceat(states, starts) / sizes[:, None].astype(float32)
        features = np.hstack([states[starts].reshape(shape), means.reshape(shape)])
        _gelu(hidden := self._linear("hidden", features))
        return self._linear("output", hidden)

    def _linear(self, name: str, inputs: ndarray) -> ndarray:
        weights, bias = self._classifier[name]
        _add_products(inputs, weights, out := np.tile(bias.astype(float32), (len(inputs), 1)))
        return out
