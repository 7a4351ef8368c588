"""The document model reads sentences here: it tags them, resolves the mentions and finds facts."""

from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import pyarrow as pa
from numpy import ndarray

from relext_core.models.card import DocumentPart
from relext_core.models.document import steps
from relext_core.models.document.integers import IntegerOperations
from relext_core.models.document.resolution import resolved
from relext_core.models.document.spans import Spans, best_spans
from relext_core.models.document.windows import Layout, counting, layout_of
from relext_core.models.document.words import Words, words_of
from relext_core.text.pieces import Vocabulary
from relext_core.threads import stop_if_cancelled

PREFIX = "document."  # of its arrays among the model's
_LEAST_LOG_ODDS = np.log(0.2 / 0.8)
# Calibration sees only the scores in this range, so it says nothing of others.
_LOWEST_SCORE, _HIGHEST_SCORE = _LEAST_LOG_ODDS / DocumentPart.scale, 16
_SECTION_WORDS, _GROUP_WORDS = 4000, 1500  # a longer document is read in sections
_SAME_SENTENCE = 1.5  # in log odds: evidence in one sentence is preferred by this much


class Found(NamedTuple):
    """The mentions of some sentences, and the pairs of them that were judged."""

    sentences: ndarray  # of each mention
    starts: ndarray  # in bytes
    ends: ndarray
    types: ndarray
    entities: ndarray  # the mention with the entity's fullest name
    subjects: ndarray  # of each pair, as a mention
    objects: ndarray
    relations: ndarray  # -1 for two entities in one sentence with no relation
    confidences: ndarray


def _runs(starts: ndarray, end: int, size: int) -> list[tuple[int, int]]:
    """Cut the words from `starts[0]` to `end` about every `size`, at some of these starts."""
    cuts = starts[np.diff((starts - starts[0]) // size, prepend=-1) > 0]
    return list(pairwise([*cuts.tolist(), end]))


def _groups(words: Words) -> Iterator[list[tuple[int, int]]]:
    """Yield the sections of a long document, or one range of words that holds some short ones."""
    starts = np.flatnonzero(np.diff(words.documents, prepend=-1))
    is_long = np.diff(starts, append=len(words.traits)) > _SECTION_WORDS
    opens = (np.diff(starts // _GROUP_WORDS, prepend=-1) > 0) | is_long | np.roll(is_long, 1)
    for (start, end), long in zip(
        pairwise([*starts[opens].tolist(), len(words.traits)]), is_long[opens], strict=True
    ):
        sentences = start + np.flatnonzero(np.diff(words.sentences[start:end], prepend=-1))
        yield _runs(sentences, end, _SECTION_WORDS) if long else [(start, end)]


class DocumentReader:
    """Threads may share a reader. A document's result does not depend on its batch."""

    def __init__(
        self, part: DocumentPart, arrays: dict[str, ndarray], vocabulary: Vocabulary
    ) -> None:
        own = {
            name.removeprefix(PREFIX): one
            for name, one in arrays.items()
            if name.startswith(PREFIX)
        }
        own = {name: one.astype(np.float32) for name, one in own.items()}
        self.part, self._vocabulary, self._allowed = part, vocabulary, own["allowed"] > 0
        self._do = IntegerOperations(own, arrays["vectors"])

    def read(self, sentences: pa.Array, documents: ndarray, *, relate: bool = True) -> Found:
        """Read sentences, whose documents are numbered in order. Without `relate`, pair nothing."""
        words, none = words_of(sentences, documents, self._vocabulary), np.zeros(0, np.int64)
        mentions: list[tuple[ndarray, ...]] = [(none,) * 5]
        pairs: list[tuple[ndarray, ...]] = [(none, none, none, np.zeros(0))]
        count = 0
        for sections in _groups(words) if len(words.traits) else ():
            base, parts = sections[0][0], []
            for start, end in sections:
                stop_if_cancelled()
                states = steps.encode(self._do, some := words.part(start, end))
                spans = best_spans(self._do.linear("tags", states), some.sentences)
                parts.append(
                    spans._replace(
                        starts=spans.starts + start - base, ends=spans.ends + start - base
                    )
                )
            group = words.part(base, sections[-1][1])
            spans = resolved(
                group, Spans(*map(np.concatenate, zip(*parts, strict=True))), self.part.types
            )
            places = (
                group.sentences[spans.starts],
                group.starts[spans.starts],
                group.ends[spans.ends - 1],
            )
            mentions.append((*places, spans.types, spans.entities + count))
            for start, end in sections:
                own = spans.part(start - base, end - base)
                if relate and len(own.starts) > 1:
                    if len(sections) > 1:  # to keep every section's states would take too much room
                        states = steps.encode(self._do, some := words.part(start, end))
                    subjects, objects, *answers = self._relate(some, states, layout_of(some, own))
                    pairs.append((subjects + count, objects + count, *answers))
                count += len(own.starts)
        return Found(
            *(
                np.concatenate(column)
                for rows in (mentions, pairs)
                for column in zip(*rows, strict=True)
            )
        )

    def _relate(self, words: Words, states: ndarray, layout: Layout) -> tuple[ndarray, ...]:
        do, couples, (subjects, objects) = self._do, layout.couples, layout.slot_mentions
        pairing = steps.pairing_of(do, words, states, layout)
        pooled = pairing.pooled(do, couples, len(subjects))
        paths, types = steps.paths_of(do, pooled, layout), layout.spans.types
        slots = layout.paired[
            self._allowed.any(axis=2)[types[subjects], types[objects]][layout.paired]
        ]
        scores = steps.relation_scores(do, pooled[slots], paths[slots])
        least = max((_LEAST_LOG_ODDS - self.part.bias) / self.part.scale, _LOWEST_SCORE)
        rows, relations = np.divmod(np.flatnonzero(scores > least), scores.shape[1])
        fits = self._allowed[types[subjects[slots[rows]]], types[objects[slots[rows]]], relations]
        rows, relations = rows[fits], relations[fits]
        kept = scores[rows, relations].astype(float).clip(max=_HIGHEST_SCORE)
        confidences = 1 / (1 + np.exp(-self.part.scale * kept - self.part.bias))

        # A fact's evidence is the couple that gives it the highest score alone.
        is_related, sentences = np.zeros(len(subjects), bool), words.sentences[layout.spans.starts]
        is_related[slots[rows]] = True
        wanted = np.flatnonzero(is_related[couples.slots])
        some = couples.take(wanted[np.argsort(couples.slots[wanted], kind="stable")])
        alone = pairing.pooled(do, some._replace(slots=np.arange(len(wanted))), len(wanted))
        merits = steps.relation_scores(do, alone, paths[some.slots])
        lows, highs = (np.searchsorted(some.slots, slots[rows] + step) for step in (0, 1))
        facts = np.repeat(np.arange(len(rows)), highs - lows)
        options = lows[facts] + counting(highs - lows)
        is_near = sentences[some.subjects[options]] == sentences[some.objects[options]]
        order = np.lexsort((-merits[options, relations[facts]] - _SAME_SENTENCE * is_near, facts))
        best = options[order[np.searchsorted(facts, np.arange(len(rows)))]]

        half = len(couples.slots) // 2
        silent = np.flatnonzero(
            (sentences[couples.subjects[:half]] == sentences[couples.objects[:half]])
            & ~(is_related[couples.slots[:half]] | is_related[couples.slots[half:]])
        )
        return (
            np.concatenate([some.subjects[best], couples.subjects[silent]]),
            np.concatenate([some.objects[best], couples.objects[silent]]),
            np.concatenate([relations, np.full(len(silent), -1)]),
            np.concatenate([confidences.round(4), np.zeros(len(silent))]),
        )
