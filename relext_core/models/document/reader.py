"""The document model reads sentences here: it tags them, resolves the mentions and finds facts."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import pyarrow as pa
from numpy import ndarray

from relext_core.models.card import DocumentPart
from relext_core.models.document import steps
from relext_core.models.document.anaphors import candidates_of, resolved_anaphors, with_anaphors
from relext_core.models.document.confidence import confidences_of, least_score
from relext_core.models.document.integers import IntegerOperations
from relext_core.models.document.mending import mended, title_spans, with_titles
from relext_core.models.document.relating import Pairs, Section, pairs_in
from relext_core.models.document.resolution import resolved
from relext_core.models.document.spans import Given, Spans, best_spans, best_types
from relext_core.models.document.windows import cast_of
from relext_core.models.document.words import Words, words_of
from relext_core.text.pieces import Vocabulary
from relext_core.threads import stop_if_cancelled

PREFIX = "document."  # of its arrays among the model's
_SECTION_WORDS = 4000  # a longer document is read in sections

type Cut = Callable[[pa.Array, ndarray], Words]  # of sentences, and their documents' numbers


class Found(NamedTuple):
    """The mentions of some sentences, and the pairs of them that were judged."""

    sentences: ndarray  # of each mention
    starts: ndarray  # in bytes
    ends: ndarray
    types: ndarray
    entities: ndarray  # the mention with the entity's fullest name
    is_anaphor: ndarray
    given: ndarray  # its row among the mentions that were given, or -1
    pairs: Pairs
    confidences: ndarray


def found_by_rules(words: Words, given: Given, types: Sequence[str]) -> Found:
    """Resolve the names that a tagger gave, with no network. Nothing is paired."""
    known, rows = given.among(words)
    names, none = resolved(words, known, types, known.entities), np.zeros(0, np.int64)
    places = (column[rows] for column in given[:3])
    return Found(*places, *names[2:], rows, Pairs(*[none] * 5), none)  # type: ignore[call-arg]


def _runs(starts: ndarray, end: int, size: int) -> list[tuple[int, int]]:
    """Cut the words from `starts[0]` to `end` about every `size`, at some of these starts."""
    cuts = starts[np.diff((starts - starts[0]) // size, prepend=-1) > 0]
    return list(pairwise([*cuts.tolist(), end]))


def _groups(words: Words, size: int) -> Iterator[list[tuple[int, int]]]:
    """Yield the sections of a long document, or one range of words that holds some short ones."""
    starts = np.flatnonzero(np.diff(words.documents, prepend=-1))
    is_long = np.diff(starts, append=len(words.traits)) > _SECTION_WORDS
    opens = (np.diff(starts // size, prepend=-1) > 0) | is_long | np.roll(is_long, 1)
    for (start, end), long in zip(
        pairwise([*starts[opens].tolist(), len(words.traits)]), is_long[opens], strict=True
    ):
        sentences = start + np.flatnonzero(np.diff(words.sentences[start:end], prepend=-1))
        yield _runs(sentences, end, _SECTION_WORDS) if long else [(start, end)]


def _joined[T: tuple[ndarray, ...]](kind: Callable[..., T], parts: Sequence[T]) -> T:
    return kind(*map(np.concatenate, zip(*parts, strict=True)))


@dataclass(frozen=True)
class DocumentReader:
    """Threads may share a reader. A document's result does not depend on its batch."""

    part: DocumentPart
    do: steps.Operations
    cut: Cut
    allowed: ndarray  # by the types of subject and object, and by relation
    least: float  # the log odds that a fact must pass
    group_words: int = 3000  # of short documents that are read at once

    @classmethod
    def of(
        cls, part: DocumentPart, arrays: dict[str, ndarray], vocabulary: Vocabulary
    ) -> DocumentReader:
        """Return the reader of a stored model's arrays."""
        own = {
            name.removeprefix(PREFIX): one.astype(np.float32)
            for name, one in arrays.items()
            if name.startswith(PREFIX)
        }
        do, cut = (
            IntegerOperations(own, arrays["vectors"]),
            partial(words_of, vocabulary=vocabulary),
        )
        return cls(part, do, cut, own["allowed"] > 0, least_score(part))

    def read(
        self,
        sentences: pa.Array,
        documents: ndarray,
        given: Given | None = None,
        *,
        titles: pa.Array | None = None,
        relate: bool = True,
    ) -> Found:
        """Read sentences, whose documents are numbered in order, with any titles by those numbers.

        Without `relate`, pair nothing.
        """
        words, none = self.cut(sentences, documents), np.zeros(0, np.int64)
        known, rows = given.among(words) if given else (None, None)
        titled = Spans.of_names(none, none, none)
        if titles is not None and titles.null_count < len(titles) and not given:
            titled = title_spans(words, self.cut(titles.fill_null(""), np.arange(len(titles))))
        mentions, pairs = [Spans.of_names(none, none, none)], [Pairs(*[none] * 5)]
        count = named = 0
        for sections in _groups(words, self.group_words) if len(words.traits) else ():
            base, end = sections[0][0], sections[-1][1]
            names, states = self._names(words, sections, known, titled)
            fixed = known.part(base, end).entities if known else None
            names = resolved(words.part(base, end), names.moved(-base), self.part.types, fixed)
            names = names._replace(entities=names.entities + named).moved(base)
            named += len(names.starts)
            for start, end in sections:
                some, own = words.part(start, end), names.part(start, end)
                if len(own.starts):
                    if sections[1:]:  # to keep every section's states would take too much room
                        states = steps.encode(self.do, some)
                    section = self._with_anaphors(some, own, states)
                    mentions.append(section.spans.moved(start))
                    if relate and len(section.spans.starts) > 1:
                        first, second, *rest = pairs_in(
                            self.do,
                            section,
                            self.allowed,
                            self.least,
                            within_sentences=self.part.within_sentences,
                        )
                        pairs.append(Pairs(first + count, second + count, *rest))
                    count += len(section.spans.starts)
        spans, found = _joined(Spans, mentions), _joined(Pairs, pairs)
        starts, ends = words.starts[spans.starts], words.ends[spans.ends - 1]
        origins, places = np.full(len(starts), -1), np.flatnonzero(~spans.is_anaphor)
        if given:
            origins[places], starts[places], ends[places] = (
                rows,
                given.starts[rows],
                given.ends[rows],
            )
        owners = words.sentences[spans.starts]
        is_far = owners[found.subjects] != owners[found.objects]
        confidences = confidences_of(self.part, found.holding, found.stating, is_far)
        return Found(
            owners,
            starts,
            ends,
            spans.types,
            places[spans.entities],
            spans.is_anaphor,
            origins,
            found,
            confidences * (found.relations >= 0),
        )

    def _names(
        self, words: Words, sections: list[tuple[int, int]], known: Spans | None, titled: Spans
    ) -> tuple[Spans, steps.Array]:
        """Return the names in some sections, or the known ones with types, and the last states."""
        parts = []
        for start, end in sections:
            stop_if_cancelled()
            states = steps.encode(self.do, some := words.part(start, end))
            scores = self.do.plain(self.do.linear("tags", states))
            if known:
                names = known.part(start, end)
            else:
                names = mended(some, best_spans(scores, some.sentences), self.part.types)
                names = with_titles(names, titled.part(start, end))
            parts.append(best_types(scores, names).moved(start))
        return _joined(Spans, parts), states

    def _with_anaphors(self, words: Words, names: Spans, states: steps.Array) -> Section:
        """Describe the names, and the anaphors that stand for any of them."""
        do = self.do
        spans = with_anaphors(words, names) if do.has("antecedent") else names
        mentions = steps.describe(do, words, states, spans)
        if not spans.is_anaphor.any():
            return Section(words, spans, states, mentions)
        candidates = candidates_of(words, spans)
        scores = steps.antecedent_scores(do, mentions, cast_of(words, spans), candidates)
        spans = resolved_anaphors(spans, candidates, do.plain(scores))
        kept = np.flatnonzero(spans.entities >= 0)
        return Section(words, spans.take(kept), states, do.take(mentions, kept))
