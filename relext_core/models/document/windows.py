"""Which mentions the document model pairs, and what it knows of each pair.

A window is a run of a document's mentions, with the last few before it and the document's very
first, which is usually its subject. So the work grows with a document's length, not its square.
"""

from typing import NamedTuple

import numpy as np
from numpy import ndarray

from relext_core.kernels.ranges import counting
from relext_core.models.document.spans import Spans
from relext_core.models.document.words import Words

_OWN, _CARRIED = 48, 6  # mentions in a window
_LONGEST_CUE = 40  # words
_WORD_STEPS = np.array([0, 1, 2, 3, 4, 6, 8, 12, 16, 24, 32])
_SENTENCE_STEPS = np.array([1, 2, 3, 5, 8])
_COUNT_STEPS = np.array([0, 1, 2, 4, 8])
_COUNTS = len(_COUNT_STEPS) + 1
_GAPS = len(_WORD_STEPS) + 1
DISTANCES = 2 * (_GAPS + len(_SENTENCE_STEPS) + 1)
MENTION_TRAITS = 4 * _COUNTS


class Couples(NamedTuple):
    """Two mentions each, both ways round."""

    subjects: ndarray
    objects: ndarray
    cues: ndarray  # twice a row of `Layout.cues`, and one more if the subject is the later
    distances: ndarray
    slots: ndarray  # their pair of entities

    def take(self, rows: ndarray) -> Couples:
        """Return some of the couples."""
        return Couples(*(column[rows] for column in self))


class Cast(NamedTuple):
    """A cast groups some mentions by entity, and says how early and how often each occurs."""

    traits: ndarray  # of each mention
    entities: ndarray  # each mention's, from 0
    order: ndarray  # the mentions in the order of their entities
    bounds: ndarray  # where each entity starts in that order, and then the end


class Layout(NamedTuple):
    """All that the network needs to score the entity pairs of some documents.

    A window of n entities has n * n slots, by subject and then object.
    """

    cast: Cast
    cues: ndarray  # ranges of words: before each mention in its sentence, then between two
    couples: Couples
    sizes: ndarray  # of each window, in entities
    slot_mentions: ndarray  # for each slot, a mention of its subject and one of its object
    paired: ndarray  # the slots that have a couple


def longest_cue_starts(words: Words, starts: ndarray) -> ndarray:
    """Return the first word of each of these words' sentences, or one nearer if that is far."""
    return np.maximum(
        np.searchsorted(words.sentences, words.sentences[starts]), starts - _LONGEST_CUE
    )


def cast_of(words: Words, spans: Spans) -> Cast:
    """Group the mentions of some documents by entity."""
    documents = words.documents[spans.starts]
    _, openers, entities, mentions = np.unique(spans.entities, True, True, True)
    is_opener = openers[entities] == np.arange(len(entities))
    ranks = np.cumsum(is_opener)
    counts = (
        ranks[openers[entities]] - ranks[np.searchsorted(documents, documents)],
        mentions[entities] - 1,
        words.sentences[spans.starts]
        - words.sentences[np.searchsorted(words.documents, documents)],
        np.where(spans.is_anaphor, 2, ~is_opener),
    )
    traits = [np.searchsorted(_COUNT_STEPS, one) + at * _COUNTS for at, one in enumerate(counts)]
    return Cast(
        np.column_stack([*traits, MENTION_TRAITS + spans.types]),
        entities,
        np.argsort(entities, kind="stable"),
        np.append(0, np.cumsum(mentions)),
    )


def _members(firsts: ndarray) -> tuple[ndarray, ndarray, ndarray]:
    """Return each window's mentions, their windows, and which are not carried from before."""
    numbers = np.arange(len(firsts))
    starts = np.flatnonzero((numbers - firsts) % _OWN == 0)
    carried = np.where(starts > firsts[starts], _CARRIED + 1, 0)
    lengths = np.diff(starts, append=len(firsts)) + carried
    windows, steps = np.repeat(np.arange(len(starts)), lengths), counting(lengths)
    members = (starts - carried)[windows] + steps
    return np.where(steps == 0, firsts[members], members), windows, steps >= carried[windows]


def layout_of(words: Words, spans: Spans, *, within_sentences: bool = False) -> Layout:
    """Pair the mentions of some documents. There must be at least one."""
    cast, documents = cast_of(words, spans), words.documents[spans.starts]
    count, sentences = len(documents), words.sentences[spans.starts]
    members, windows, is_own = _members(np.searchsorted(documents, documents))
    _, examples, numbers = np.unique(windows * count + cast.entities[members], True, True)
    sizes = np.bincount(windows[examples])
    bases = np.cumsum(sizes) - sizes
    places, first_slots = numbers - bases[windows], np.cumsum(sizes**2) - sizes**2
    earlier = np.where(is_own, np.arange(len(members)) - np.searchsorted(windows, windows), 0)
    second = np.repeat(np.arange(len(members)), earlier)
    first = second - 1 - counting(earlier)
    apart = places[first] != places[second]
    if within_sentences:
        apart &= sentences[members[first]] == sentences[members[second]]
    first, second = first[apart], second[apart]
    base, size = first_slots[windows[first]], sizes[windows[first]]
    slots = (
        base + places[first] * size + places[second],
        base + places[second] * size + places[first],
    )

    first, second = members[first], members[second]
    jumps, gaps = sentences[second] - sentences[first], spans.starts[second] - spans.ends[first]
    near = np.flatnonzero((jumps == 0) & (gaps <= _LONGEST_CUE))
    cues = second.copy()
    cues[near] = count + np.arange(len(near))
    lows = np.concatenate([longest_cue_starts(words, spans.starts), spans.ends[first[near]]])
    highs = np.concatenate([spans.starts, spans.starts[second[near]]])
    distances = np.where(
        jumps, _GAPS + np.searchsorted(_SENTENCE_STEPS, jumps), np.searchsorted(_WORD_STEPS, gaps)
    )
    couples = Couples(
        *map(
            np.concatenate,
            [
                (first, second),
                (second, first),
                (2 * cues, 2 * cues + 1),
                (2 * distances, 2 * distances + 1),
                slots,
            ],
        )
    )
    owners, steps = np.repeat(np.arange(len(sizes)), sizes**2), counting(sizes**2)
    slot_mentions = members[examples][bases[owners] + np.stack(np.divmod(steps, sizes[owners]))]
    paired = np.flatnonzero(np.bincount(couples.slots, minlength=len(owners)))
    return Layout(cast, np.stack([lows, highs]), couples, sizes, slot_mentions, paired)
