"""Make new pairs from the training pairs. They need not make sense: the teacher labels them."""

import random
import re
from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from relext_core.schemas import PAIRS, batch_of
from relext_core.text.pieces import FIRST_PIECE
from relext_core.text.vectors import Vectors
from relext_core.text.windows import spans_in_order

_WORD = re.compile(r"([^\W\d_]{3,})")
_NEIGHBOURS, _MOST_WORDS = 20, 30_000
_MOST_SOURCES = 100_000
_SWAP_MENTION, _SWAP_MIDDLE, _SAME_CLASS = 0.35, 0.15, 0.5
_MENTION_WORDS, _OTHER_WORDS = 0.4, 0.15
_TURN_ROUND = 0.1


class Parts(NamedTuple):
    """Parts are a pair's text, cut at its mentions, and the mentions' types."""

    before: str
    first: str
    between: str
    second: str
    after: str
    first_type: str | None
    second_type: str | None

    @property
    def texts(self) -> tuple[str, str, str, str, str]:
        """Return the five stretches of text, in order."""
        return self[:5]


def parts_of(pairs: pa.RecordBatch, context: int) -> Iterator[Parts]:
    """Yield each pair's text, cut `context` words outside its mentions."""
    texts = [text.encode() for text in pairs["text"].dictionary.to_pylist()]
    swaps, spans = spans_in_order(pairs)
    types = zip(pairs["e1_type"].to_pylist(), pairs["e2_type"].to_pylist(), strict=True)
    for row, swap, (start1, end1, start2, end2), both in zip(
        pairs["text"].indices.to_pylist(), swaps.tolist(), spans.T.tolist(), types, strict=True
    ):
        text = texts[row]
        before = b" ".join(text[:start1].rsplit(b" ", context + 1)[-context - 1 :])
        after = b" ".join(text[max(end1, end2) :].split(b" ", context + 1)[: context + 1])
        cut = before, text[start1:end1], text[end1:start2], text[start2:end2], after
        yield Parts._make([*(part.decode() for part in cut), both[swap], both[not swap]])


def pairs_of(parts: list[Parts]) -> pa.RecordBatch:
    """Join parts into a PAIRS batch of unlabelled, undirected pairs."""
    lengths = np.array([[len(text.encode()) for text in one[:4]] for one in parts], np.int32)
    ends = lengths.reshape(-1, 4).cumsum(axis=1).T
    texts = pa.array(["".join(one.texts) for one in parts], pa.string())
    return batch_of(
        PAIRS,
        text=pa.DictionaryArray.from_arrays(np.arange(len(parts), dtype=np.int32), texts),
        **dict(zip(("e1_start", "e1_end", "e2_start", "e2_end"), ends, strict=True)),
        e1_type=[one.first_type for one in parts],
        e2_type=[one.second_type for one in parts],
        directed=np.zeros(len(parts), bool),
    )


def _neighbours(words: set[str], vectors: Vectors) -> dict[str, list[str]]:
    """Return the whole words of the vocabulary that lie nearest to each of these."""
    pieces = vectors.vocabulary.pieces[:_MOST_WORDS]
    whole = np.array([at for at, piece in enumerate(pieces) if _WORD.fullmatch(piece)], int)
    if len(whole) <= _NEIGHBOURS:
        return {}
    known, asked = vectors.rows[FIRST_PIECE + whole].astype(np.float32), sorted(words)
    found = {}
    for start in range(0, len(asked), 1024):
        some = asked[start : start + 1024]
        tokens = vectors.vocabulary.tokenise(pa.array(some, pa.string()))
        rows = np.vstack([vectors.rows[tokens.pieces], np.zeros_like(known[:1])])
        closeness = np.add.reduceat(rows, tokens.offsets[:-1]) @ known.T
        nearest = np.sort(np.argpartition(closeness, -_NEIGHBOURS)[:, -_NEIGHBOURS:])
        for word, places in zip(some, whole[nearest].tolist(), strict=True):
            found[word] = [pieces[at] for at in places]
    return found


class Augmenter:
    """An augmenter swaps mentions and middles between pairs, and words for their neighbours."""

    def __init__(
        self, pairs: pa.RecordBatch, classes: np.ndarray, vectors: Vectors, context: int
    ) -> None:
        """`classes` holds a class of each pair."""
        rows = np.random.default_rng(0).permutation(len(pairs))[:_MOST_SOURCES]
        self._sources = list(
            zip(classes[rows].tolist(), parts_of(pairs.take(rows), context), strict=True)
        )
        self._by_class = defaultdict(list)
        for number, parts in self._sources:
            self._by_class[number].append(parts)
        # Most pairs of a document are unrelated, and they have the least to teach.
        related = int(np.count_nonzero(classes[rows]))
        weight = min(1, 0.5 * related / max(len(rows) - related, 1))
        self._weights = np.where(classes[rows], 1, weight).cumsum().tolist()
        texts = {text for _, parts in self._sources for text in parts.texts}
        words = {word.lower() for text in texts for word in _WORD.findall(text)}
        self._neighbours = _neighbours(words, vectors)

    def make(self, count: int, seed: str) -> list[Parts]:
        """Return `count` new pairs, which are the same for the same seed."""
        chance = random.Random(seed)
        chosen = chance.choices(self._sources, cum_weights=self._weights, k=count)
        return [self._varied(parts, number, chance) for number, parts in chosen]

    def _varied(self, parts: Parts, number: int, chance: random.Random) -> Parts:
        def other() -> Parts:
            if chance.random() < _SAME_CLASS:
                return chance.choice(self._by_class[number])
            return chance.choice(self._sources)[1]

        if chance.random() < _SWAP_MENTION:
            lent = other()
            parts = parts._replace(first=lent.first, first_type=lent.first_type)
        if chance.random() < _SWAP_MENTION:
            lent = other()
            parts = parts._replace(second=lent.second, second_type=lent.second_type)
        if chance.random() < _SWAP_MIDDLE:
            parts = parts._replace(between=other().between)
        if chance.random() < _TURN_ROUND:
            parts = parts._replace(
                first=parts.second, first_type=parts.second_type,
                second=parts.first, second_type=parts.first_type,
            )  # fmt: skip
        rates = _OTHER_WORDS, _MENTION_WORDS, _OTHER_WORDS, _MENTION_WORDS, _OTHER_WORDS
        texts = (
            self._reworded(text, rate, chance)
            for text, rate in zip(parts.texts, rates, strict=True)
        )
        return Parts._make([*texts, *parts[5:]])

    def _reworded(self, text: str, rate: float, chance: random.Random) -> str:
        stretches = _WORD.split(text)
        for at in range(1, len(stretches), 2):
            word = stretches[at]
            if chance.random() < rate and (near := self._neighbours.get(word.lower())):
                new = chance.choice(near)
                stretches[at] = new if word.islower() else new.capitalize()
        return "".join(stretches)
