"""The document model's computation, written once over operations that PyTorch and Numba supply."""

from typing import Any, NamedTuple, Protocol

import numpy as np
from numpy import ndarray

from relext_core.kernels.simd_floats import FLOATS
from relext_core.models.document import maxima
from relext_core.models.document.anaphors import CANDIDATES, JUMPS, Candidates
from relext_core.models.document.claims import POSITION_TRAITS, POSITIONS, Claims
from relext_core.models.document.spans import Spans
from relext_core.models.document.windows import (
    DISTANCES,
    MENTION_TRAITS,
    Cast,
    Couples,
    Layout,
    longest_cue_starts,
)
from relext_core.models.document.words import WORD_TRAITS, Words

NORMAL_LIMIT = 6  # of a normalised value, so that a byte holds it well
_DILATIONS, _CLAIM_DILATIONS = (1, 2, 4, 1), (1, 2, 4, 8)

type Array = Any  # a row for each word, mention or slot


class Sizes(Protocol):
    """These are the sizes of any network that is made of `Operations`."""

    @property
    def width(self) -> int:
        """Return the length of a word's vector."""

    @property
    def layers(self) -> dict[str, tuple[int, int]]:
        """Return each linear layer's numbers of inputs and outputs."""

    @property
    def tables(self) -> dict[str, tuple[int, int]]:
        """Return the shape of each table of vectors."""


def convolutions(width: int) -> dict[str, tuple[int, int]]:
    """Return the sizes of the layers of `in_context`."""
    return {f"convolution{at}": (3 * width, width) for at in range(len(_DILATIONS))}


class Design(NamedTuple):
    """A design gives a network's sizes, and says which of its optional parts it has."""

    types: int
    relations: int
    width: int = 128
    has_anaphors: bool = False
    has_claims: bool = False

    @property
    def layers(self) -> dict[str, tuple[int, int]]:
        """Return each linear layer's numbers of inputs and outputs."""
        width, wide, half = self.width, 3 * self.width // 2, self.width // 2
        layers = convolutions(width) | {
            "tags": (width, 1 + 4 * self.types),
            "cues": (width, 2 * width),
            "mention": (6 * width, wide),
            "roles": (2 * wide, 4 * width),
            "links": (width, 2 * FLOATS),
            "hidden": (width + FLOATS, wide),
            "relations": (wide, self.relations),
        }
        if self.has_anaphors:
            layers |= {"anaphor_roles": (2 * wide, 4 * half), "antecedent": (half, 1)}
        if self.has_claims:
            layers |= {f"claim{at}": (3 * half, half) for at in range(len(_CLAIM_DILATIONS))} | {
                "claim_words": (width, half),
                "claim_hidden": (3 * half + 2 * wide, 3 * width),
                "stated": (3 * width, 2 * self.relations),
            }
        return layers

    @property
    def tables(self) -> dict[str, tuple[int, int]]:
        """Return the shape of each table of vectors."""
        traits, half = (MENTION_TRAITS + self.types, 3 * self.width // 2), self.width // 2
        tables = {
            "word_traits": (WORD_TRAITS, self.width),
            "mention_traits": traits,
            "distances": (DISTANCES, self.width),
        }
        if self.has_anaphors:
            tables |= {
                "anaphor_traits": traits,
                "jumps": (JUMPS, half),
                "ranks": (CANDIDATES, half),
            }
        if self.has_claims:
            tables["positions"] = POSITION_TRAITS, half
        return tables


class Operations(Protocol):
    """What the steps are made of."""

    def has(self, layer: str) -> bool:
        """Return whether the network has a layer."""

    def table(self, name: str) -> Array:
        """Return one of a design's tables."""

    def take(self, values: Array, rows: ndarray) -> Array:
        """Return some rows."""

    def lookup(self, table: Array, rows: ndarray) -> Array:
        """Return the sum of several rows of a small table, for each row of `rows`."""

    def embed(self, pieces: ndarray, firsts: ndarray) -> Array:
        """Return a vector for each word, whose pieces run from one of `firsts` to the next."""

    def convolve(self, name: str, values: Array, runs: ndarray, dilation: int) -> Array:
        """Apply a layer and a ReLU to each normalised row and two neighbours of its run, and add.

        This may change `values`.
        """

    def normalise(self, values: Array) -> Array:
        """Scale each row to a mean of 0 and a mean square of 1."""

    def linear(self, name: str, *parts: Array, relu: bool = False) -> Array:
        """Apply a layer to these columns side by side."""

    def maximum(self, kernel: Any, rows: int, plan: Any, *inputs: Array) -> Array:
        """Run one of `maxima` on its inputs and its plan."""

    def drop(self, values: Array) -> Array:
        """Apply dropout, if this is training."""

    def plain(self, values: Array) -> ndarray:
        """Return values as a NumPy array."""


def in_context(do: Operations, values: Array, runs: ndarray) -> Array:
    """Return what each row means among its neighbours of the same run."""
    for at, dilation in enumerate(_DILATIONS):
        values = do.convolve(f"convolution{at}", values, runs, dilation)
    return do.drop(do.normalise(values))


def encode(do: Operations, words: Words) -> Array:
    """Return a vector for each word among its neighbours."""
    values = do.embed(words.pieces, words.first_pieces)
    values = values + do.lookup(do.table("word_traits"), words.traits[:, None])
    return in_context(do, values, words.documents)


def over_ranges(do: Operations, values: Array, ranges: Any) -> Array:
    """Return the maximum, and at least 0, of the rows from each start to its end."""
    ranges = np.array(ranges, np.int64, order="C")
    return do.maximum(maxima.over_ranges, ranges.shape[1], ranges, values)


def describe(do: Operations, words: Words, states: Array, spans: Spans) -> Array:
    """Return a vector for each mention, from its words, its neighbours and its sentence so far."""
    starts, ends = spans.starts, spans.ends
    beside = [np.clip(at, 0, len(states) - 1) for at in (starts - 1, ends)]
    beside = [
        np.where(words.documents[at] == words.documents[starts], at, own)
        for at, own in zip(beside, (starts, ends - 1), strict=True)
    ]
    parts = [do.take(states, at) for at in (starts, ends - 1, *beside)]
    ranges = (starts, ends), (longest_cue_starts(words, starts), starts)
    parts += [over_ranges(do, states, both) for both in ranges]
    return do.linear("mention", *parts, relu=True)


def _roles(do: Operations, layer: str, traits: str, mentions: Array, cast: Cast) -> Array:
    """Return four vectors for each mention, from it and from all mentions of its entity."""
    mentions = do.drop(mentions + do.lookup(do.table(traits), cast.traits))
    entities = over_ranges(do, do.take(mentions, cast.order), (cast.bounds[:-1], cast.bounds[1:]))
    roles = do.linear(layer, mentions, do.take(entities, cast.entities))
    return roles.reshape(4 * len(roles), -1)


def antecedent_scores(do: Operations, mentions: Array, cast: Cast, choice: Candidates) -> Array:
    """Return how well each anaphor fits each of its candidates, in one column."""
    roles = _roles(do, "anaphor_roles", "anaphor_traits", mentions, cast)
    inputs = roles, do.table("jumps"), do.table("ranks")
    return do.linear(
        "antecedent", do.maximum(maxima.over_couples, choice.usable.size, choice.couples, *inputs)
    )


class Pairing(NamedTuple):
    """What couples of mentions are scored from."""

    roles: Array
    cues: Array
    distances: Array

    def pooled(self, do: Operations, couples: Couples, slots: int) -> Array:
        """Return each slot's vector."""
        return do.maximum(maxima.over_couples, slots, couples, *self)


def pairing_of(do: Operations, states: Array, mentions: Array, layout: Layout) -> Pairing:
    """Describe each mention in its roles, and the words that lead up to it or join two."""
    roles = _roles(do, "roles", "mention_traits", mentions, layout.cast)
    cues = over_ranges(do, do.linear("cues", states), layout.cues)
    return Pairing(roles, cues.reshape(-1, roles.shape[1]), do.table("distances"))


def paths_of(do: Operations, pooled: Array, layout: Layout) -> Array:
    """Return what each slot learns from its entities' pairs with any third."""
    links = do.linear("links", pooled).reshape(-1, FLOATS)
    return do.maximum(maxima.over_paths, len(pooled), layout.sizes, links)


def relation_scores(do: Operations, pooled: Array, paths: Array) -> Array:
    """Return the log odds that each relation holds."""
    return do.linear("relations", do.drop(do.linear("hidden", do.drop(pooled), paths, relu=True)))


def claim_scores(do: Operations, states: Array, mentions: Array, claims: Claims) -> Array:
    """Return the log odds that each claim's words state each relation, both ways round.

    The words are read again, now marked with where they stand from the two mentions.
    """
    positions = do.lookup(do.table("positions"), POSITIONS)
    values = do.take(do.linear("claim_words", states), claims.words)
    values = values + do.take(positions, claims.positions)
    for at, dilation in enumerate(_CLAIM_DILATIONS):
        values = do.convolve(f"claim{at}", values, claims.owners, dilation)
    values = do.normalise(values)
    parts = [over_ranges(do, values, (claims.bounds[:-1], claims.bounds[1:]))]
    parts += [do.take(values, rows) for rows in claims.anchors]
    parts += [do.drop(do.take(mentions, rows)) for rows in claims.mentions]
    return do.linear("stated", do.drop(do.linear("claim_hidden", *parts, relu=True)))
