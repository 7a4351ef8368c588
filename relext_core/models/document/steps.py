"""The document model's computation, written once over operations that PyTorch and Numba supply."""

from typing import Any, NamedTuple, Protocol

import numpy as np
from numpy import ndarray

from relext_core.models.document import maxima
from relext_core.models.document.windows import DISTANCES, MENTION_TRAITS, Couples, Layout
from relext_core.models.document.words import WORD_TRAITS, Words

WIDTH, _MENTION, _HIDDEN, _PATHS = 128, 192, 192, 32
DILATIONS = 1, 2, 4, 1

type Array = Any  # a row for each word, mention or slot


def layers_of(types: int, relations: int) -> dict[str, tuple[int, int]]:
    """Return each linear layer's numbers of inputs and outputs."""
    return {f"convolution{at}": (3 * WIDTH, WIDTH) for at in range(len(DILATIONS))} | {
        "tags": (WIDTH, 1 + 4 * types),
        "cues": (WIDTH, 2 * WIDTH),
        "mention": (6 * WIDTH, _MENTION),
        "roles": (2 * _MENTION, 4 * WIDTH),
        "links": (WIDTH, 2 * _PATHS),
        "hidden": (WIDTH + _PATHS, _HIDDEN),
        "relations": (_HIDDEN, relations),
    }


def tables_of(types: int) -> dict[str, tuple[int, int]]:
    """Return the shape of each table of vectors."""
    return {
        "word_traits": (WORD_TRAITS, WIDTH),
        "mention_traits": (MENTION_TRAITS + types, _MENTION),
        "distances": (DISTANCES, WIDTH),
    }


class Operations(Protocol):
    """What the steps are made of."""

    def table(self, name: str) -> Array:
        """Return one of `tables_of`."""

    def take(self, values: Array, rows: ndarray) -> Array:
        """Return some rows."""

    def embed(self, words: Words) -> Array:
        """Return the mean of each word's piece vectors, projected to WIDTH."""

    def convolve(self, name: str, values: Array, documents: ndarray, dilation: int) -> Array:
        """Apply a layer and a ReLU to each normalised row and two neighbours in its document."""

    def normalise(self, values: Array) -> Array:
        """Scale each row to a mean square of 1."""

    def linear(self, name: str, *parts: Array, relu: bool = False) -> Array:
        """Apply a layer to these columns side by side."""

    def maximum(self, kernel: Any, shape: tuple[int, int], plan: Any, *inputs: Array) -> Array:
        """Run one of `maxima` on its inputs and its plan."""

    def drop(self, values: Array) -> Array:
        """Apply dropout, if this is training."""


def encode(do: Operations, words: Words) -> Array:
    """Return a vector for each word among its neighbours."""
    values = do.embed(words) + do.take(do.table("word_traits"), words.traits)
    for at, dilation in enumerate(DILATIONS):
        values = values + do.drop(
            do.convolve(f"convolution{at}", values, words.documents, dilation)
        )
    return do.drop(do.normalise(values))


def _over_ranges(do: Operations, values: Array, ranges: Any) -> Array:
    ranges = np.array(ranges, np.int64)
    return do.maximum(maxima.over_ranges, (ranges.shape[1], values.shape[1]), ranges, values)


class Pairing(NamedTuple):
    """What couples of mentions are scored from."""

    roles: Array
    cues: Array
    distances: Array

    def pooled(self, do: Operations, couples: Couples, slots: int) -> Array:
        """Return each slot's vector."""
        return do.maximum(maxima.over_couples, (slots, WIDTH), couples, *self)


def pairing_of(do: Operations, words: Words, states: Array, layout: Layout) -> Pairing:
    """Describe each mention in its roles, and the words that lead up to it or join two."""
    starts, ends, types, _ = layout.spans
    beside = [np.clip(at, 0, len(states) - 1) for at in (starts - 1, ends)]
    is_within = (words.documents[at] == words.documents[starts] for at in beside)
    beside = [
        np.where(within, at, own)
        for within, at, own in zip(is_within, beside, (starts, ends - 1), strict=True)
    ]
    parts = [do.take(states, at) for at in (starts, ends - 1, *beside)]
    parts += [
        _over_ranges(do, states, both)
        for both in ((starts, ends), (layout.sentence_starts, starts))
    ]
    traits = do.take(
        do.table("mention_traits"), np.column_stack([layout.traits, MENTION_TRAITS + types])
    )
    mentions = do.drop(do.linear("mention", *parts, relu=True) + traits.sum(1))
    bounds = layout.entity_bounds
    entities = _over_ranges(do, do.take(mentions, layout.by_entity), (bounds[:-1], bounds[1:]))
    roles = do.linear("roles", mentions, do.take(entities, layout.entities))
    cues = _over_ranges(do, do.linear("cues", states), layout.cues)
    return Pairing(roles.reshape(-1, WIDTH), cues.reshape(-1, WIDTH), do.table("distances"))


def paths_of(do: Operations, pooled: Array, layout: Layout) -> Array:
    """Return what each slot learns from its entities' pairs with any third."""
    links = do.linear("links", pooled).reshape(-1, _PATHS)
    return do.maximum(maxima.over_paths, (len(pooled), _PATHS), layout.sizes, links)


def relation_scores(do: Operations, pooled: Array, paths: Array) -> Array:
    """Return the log odds of each relation."""
    return do.linear("relations", do.drop(do.linear("hidden", do.drop(pooled), paths, relu=True)))
