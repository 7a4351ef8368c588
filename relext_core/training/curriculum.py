"""Annotated texts become the batches that the document model learns from."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa
from numpy import ndarray

from relext_core.kernels.ranges import counting
from relext_core.models.document.anaphors import Candidates, candidates_of, with_anaphors
from relext_core.models.document.claims import Claims, claims_of
from relext_core.models.document.reader import Cut
from relext_core.models.document.spans import Given, Spans, tags_of
from relext_core.models.document.windows import Cast, Layout, cast_of, layout_of
from relext_core.models.document.words import Words
from relext_core.reading.annotated import NO_NAME, Annotated

_RARE_TYPES = 0.005  # of a relation's facts; rarer types of its arguments are taken for mistakes
_UNKNOWN = NO_NAME - 1


class Cells(NamedTuple):
    """Some cells of a table of targets, whose other cells are 0. A negative one is not known."""

    rows: ndarray
    columns: ndarray
    values: ndarray


class Antecedents(NamedTuple):
    """These are the anaphors' candidates, and which of them are right. A row may have none."""

    cast: Cast
    candidates: Candidates
    right: ndarray


class Facts(NamedTuple):
    """This is what is known of the entity pairs in some slots."""

    layout: Layout
    slots: ndarray
    types: ndarray  # a row for the subjects and one for the objects
    texts: ndarray
    targets: Cells  # by relation
    read_for: ndarray  # by text and relation
    is_sparse: ndarray  # by text


class Batch(NamedTuple):
    """A batch holds some texts' words and mentions, and the targets of the model's tasks."""

    words: Words
    tags: ndarray
    spans: Spans
    named: ndarray  # the mentions that are names, or stand for one
    antecedents: Antecedents | None
    facts: Facts | None
    claims: tuple[Claims, Cells] | None


def given_mentions(texts: Sequence[Annotated], types: Sequence[str]) -> Given:
    """Return the texts' mentions, with their sentences counted through all the texts."""
    firsts = np.cumsum([0, *(len(text.sentences) for text in texts)]).tolist()
    numbers = {name: at for at, name in enumerate(types)}
    rows = [
        (first + one.sentence, one.start, one.end, numbers[one.type], at << 20 | one.entity)
        for at, (first, text) in enumerate(zip(firsts, texts, strict=False))
        for one in text.mentions
    ]
    return Given(*np.array(rows, np.int64).reshape(-1, 5).T)


def sentences_of(texts: Sequence[Annotated]) -> tuple[pa.Array, ndarray]:
    """Return the texts' sentences end to end, and the text of each."""
    sentences = pa.array([one for text in texts for one in text.sentences], pa.string())
    return sentences, np.repeat(np.arange(len(texts)), [len(text.sentences) for text in texts])


def _cells(listed: list[tuple[int, int, float]]) -> Cells:
    table = np.array(listed, [("rows", np.int64), ("columns", np.int64), ("values", np.float32)])
    return Cells(*(table[name].copy() for name in Cells._fields))


def _antecedents(words: Words, spans: Spans, labels: ndarray, are_guesses: ndarray) -> Antecedents:
    """`labels` holds each mention's entity, NO_NAME or _UNKNOWN."""
    candidates = candidates_of(words, spans)
    own = labels[candidates.mentions[:, -1:]]
    right = (labels[candidates.mentions] == own) & candidates.usable & (own != _UNKNOWN)
    right[:, -1:] = own == NO_NAME
    right &= ~are_guesses[candidates.mentions[:, -1:]]
    # An anaphor that nobody labelled may well be the right antecedent.
    unsure = (labels[candidates.mentions] == _UNKNOWN) & right.any(axis=1, keepdims=True)
    candidates = candidates._replace(usable=candidates.usable & ~unsure)
    return Antecedents(cast_of(words, spans), candidates, right)


class Curriculum:
    """Turns annotated texts into batches, for a set of entity types and relations."""

    def __init__(
        self, texts: Sequence[Annotated], cut: Cut, types: Sequence[str], relations: Sequence[str]
    ) -> None:
        self._cut, self._types = cut, types
        self._relations = {name: at for at, name in enumerate(relations)}
        counts = np.zeros((len(types), len(types), len(relations)))
        for text in texts:
            kinds = {one.entity: types.index(one.type) for one in reversed(text.mentions)}
            for subject, relation, target in text.facts:
                if subject in kinds and target in kinds:
                    counts[kinds[subject], kinds[target], self._relations[relation]] += 1
        self.allowed = counts > _RARE_TYPES * counts.sum(axis=(0, 1))  # by both types and relation

    def batch_of(self, texts: Sequence[Annotated]) -> Batch:
        """Return the texts' words and mentions, and all that is known of them."""
        sentences, owners = sentences_of(texts)
        words = self._cut(sentences, owners)
        names, _ = given_mentions(texts, self._types).among(words)
        spans = with_anaphors(words, names) if any(text.anaphors for text in texts) else names
        rows, documents = words.sentences[spans.starts], words.documents[spans.starts]
        columns = documents, rows - np.searchsorted(owners, documents), words.starts[spans.starts]
        places = list(zip(*(column.tolist() for column in columns), strict=True))
        labels, are_guesses = spans.entities.copy(), np.zeros(len(places), bool)
        for at in np.flatnonzero(spans.is_anaphor).tolist():
            entity = texts[places[at][0]].anaphors.get(places[at][1:], _UNKNOWN)
            labels[at] = entity if entity < 0 else places[at][0] << 20 | entity
            are_guesses[at] = places[at][1:] in texts[places[at][0]].guessed
        antecedents = (
            _antecedents(words, spans, labels, are_guesses) if spans.is_anaphor.any() else None
        )
        entities, firsts = np.unique(names.entities, return_index=True)
        named = np.flatnonzero(np.isin(labels, entities))
        types = names.types[firsts[np.searchsorted(entities, labels[named])]]
        own = spans.take(named)._replace(entities=labels[named], types=types)
        return Batch(
            words,
            tags_of(names, len(words.traits)),
            spans,
            named,
            antecedents,
            self._facts(texts, words, own) if len(named) else None,
            self._claims(texts, words, own, [places[at] for at in named.tolist()]),
        )

    def _facts(self, texts: Sequence[Annotated], words: Words, spans: Spans) -> Facts | None:
        layout = layout_of(words, spans)
        read_for = np.array(
            [[t.read_for is None or name in t.read_for for name in self._relations] for t in texts]
        )
        mentions = layout.slot_mentions[:, layout.paired]
        documents = words.documents[spans.starts[mentions[0]]]
        kept = self.allowed.any(axis=2)[*spans.types[mentions]] & read_for.any(axis=1)[documents]
        if not kept.any():
            return None
        subjects, objects = spans.entities[mentions[:, kept]]
        keys = subjects << 20 | objects & 0xFFFFF
        listed = _cells(
            [
                ((at << 20 | subject) << 20 | target, self._relations[relation], chance)
                for at, text in enumerate(texts)
                for (subject, relation, target), chance in text.targets.items()
            ]
        )
        order = np.argsort(keys)  # a pair has a slot in each window that holds it
        lows, highs = (
            np.searchsorted(keys[order], listed.rows, side) for side in ("left", "right")
        )
        rows = order[lows.repeat(highs - lows) + counting(highs - lows)]
        targets = Cells(rows, *(column.repeat(highs - lows) for column in listed[1:]))
        is_sparse = np.array([text.is_sparse for text in texts])
        types = spans.types[mentions[:, kept]]
        return Facts(
            layout, layout.paired[kept], types, documents[kept], targets, read_for, is_sparse
        )

    def _claims(
        self, texts: Sequence[Annotated], words: Words, spans: Spans, places: list[tuple[int, ...]]
    ) -> tuple[Claims, Cells] | None:
        numbers = {place: at for at, place in enumerate(places)}
        couples, cells = list[tuple[int, int]](), []
        for at, text in enumerate(texts):
            for (earlier, later), stated in text.claims.items():
                if (at, *earlier) in numbers and (at, *later) in numbers:
                    for (relation, is_turned), chance in stated.items():
                        column = 2 * self._relations[relation] + is_turned
                        cells.append((len(couples), column, chance))
                    couples.append((numbers[at, *earlier], numbers[at, *later]))
        return (claims_of(words, spans, np.array(couples).T), _cells(cells)) if couples else None
