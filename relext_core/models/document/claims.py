"""A claim is two mentions, with the words around them that may state a relation between them."""

from typing import NamedTuple

import numpy as np
from numpy import ndarray

from relext_core.kernels.ranges import counting
from relext_core.models.document.spans import Spans
from relext_core.models.document.words import Words

_BEFORE, _INSIDE, _AFTER = 14, 18, 9  # words read before the first, inwards of each, and at the end
_STEPS = np.array([-12, -7, -5, -4, -3, -2, -1, 0, 1, 2, 3, 4, 6, 11])
_SIDES = len(_STEPS) + 1
POSITION_TRAITS = 4 * _SIDES
# A word's position says where it stands from each mention, and whether they share a sentence.
_APART, _FIRST, _SECOND = np.indices((2, _SIDES, _SIDES)).reshape(3, -1)
POSITIONS = np.column_stack([_FIRST, _SIDES + _SECOND]) + 2 * _SIDES * _APART[:, None]
_FAR = 64
_SIDE_OF = np.searchsorted(_STEPS, np.arange(-_FAR, _FAR + 1))


class Claims(NamedTuple):
    """The words of some claims, end to end."""

    mentions: ndarray  # a row of the earlier ones, and a row of the later
    words: ndarray
    owners: ndarray  # each word's claim
    positions: ndarray  # each word's row of POSITIONS
    bounds: ndarray  # where each claim's words start, and then the end
    anchors: ndarray  # where each mention's last word stands among them


def claims_of(words: Words, spans: Spans, mentions: ndarray) -> Claims:
    """Return the claims of these couples of mentions, in each of which the earlier comes first."""
    starts, ends = spans.starts[mentions], spans.ends[mentions]
    sentences = words.sentences[starts]
    lows, highs = (np.searchsorted(words.sentences, sentences, side) for side in ("left", "right"))
    highs = np.minimum(highs, ends + np.array([[_INSIDE], [_AFTER]]))
    lows = np.maximum(lows, starts - np.array([[_BEFORE], [_INSIDE]]))
    highs[0] = np.minimum(highs[0], starts[1])
    lows[1] = np.maximum(lows[1], highs[0])
    lengths = (highs - lows).T.ravel()
    edges = np.append(0, np.cumsum(lengths))
    rows = lows.T.ravel().repeat(lengths) + counting(lengths)
    owners = np.arange(len(starts[0])).repeat(np.diff(edges[::2]))
    first, second = (
        _SIDE_OF[(rows - rows.clip(low[owners], high[owners] - 1)).clip(-_FAR, _FAR) + _FAR]
        for low, high in zip(starts, ends, strict=True)
    )
    positions = ((sentences[0] != sentences[1])[owners] * _SIDES + first) * _SIDES + second
    anchors = edges[:-1].reshape(-1, 2).T + ends - 1 - lows
    return Claims(mentions, rows, owners, positions, edges[::2], anchors)
