"""The deep student's computation is written once, over the document model's operations."""

from typing import NamedTuple

import numpy as np
from numpy import ndarray

from relext_core.models.document.steps import (
    Array,
    Operations,
    convolutions,
    in_context,
    over_ranges,
)
from relext_core.text.windows import FIRST, SECOND, TAGS, Windows, trait_rows


class DeepDesign(NamedTuple):
    """This gives the sizes of a deep student."""

    types: int
    classes: int
    width: int

    @property
    def layers(self) -> dict[str, tuple[int, int]]:
        """Return each linear layer's numbers of inputs and outputs."""
        width = self.width
        return convolutions(width) | {
            "hidden": (3 * width, 2 * width),
            "output": (2 * width, self.classes),
        }

    @property
    def tables(self) -> dict[str, tuple[int, int]]:
        """Return the shape of each table of vectors."""
        return {"tags": (TAGS, self.width), "traits": (trait_rows(self.types), self.width)}


def class_scores(do: Operations, windows: Windows, traits: ndarray) -> Array:
    """Score windows that lie end to end, by the maxima over each and over its two mentions."""
    bounds, count = windows.bounds, len(windows.pieces)
    values = do.embed(windows.pieces, np.arange(count + 1))
    values = values + do.lookup(do.table("tags"), windows.tags.astype(np.int64)[:, None])
    states = in_context(do, values, np.arange(len(bounds)).repeat(windows.lengths))
    whole, first, second = (
        over_ranges(do, states, bounds[:, edges].T)
        for edges in ([0, -1], [FIRST, FIRST + 1], [SECOND, SECOND + 1])
    )
    whole = whole + do.lookup(do.table("traits"), traits.astype(np.int64))
    return do.linear("output", do.linear("hidden", whole, first, second, relu=True))
