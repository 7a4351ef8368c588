"""Which mentions the document model pairs, and what it knows of each pair.

A window is a run of a document's mentions, with the last few before it and the document's very
first, which is usually its subject. So the work grows with a document's length, not its square.
"""

from typing import NamedTuple

import numpy as np
from numpy import ndarray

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


class Layout(NamedTuple):
    """All that the network needs to score the entity pairs of some documents.

    A window of n entities has n * n slots, by subject and then object.
    """

    spans: Spans
    traits: ndarray  # of each mention
    sentence_starts: ndarray  # the first word of each mention's sentence, if that is near
    by_entity: ndarray  # the mentions in the order of their entities
    entity_bounds: ndarray  # where each entity starts in that order, and then the end
    entities: ndarray  # each mention's, from 0
    cues: ndarray  # ranges of words: before each mention in its sentence, then between two
    couples: Couples
    sizes: ndarray  # of each window, in entities
    slot_mentions: ndarray  # for each slot, a mention of its subject and one of its object
    paired: ndarray  # the slots that have a couple


def _counted(numbers: ndarray) -> ndarray:
    return np.searchsorted(_COUNT_STEPS, numbers)


def counting(lengths: ndarray) -> ndarray:
    """Return 0, 1, 2 … up to each length in turn."""
    return np.arange(lengths.sum()) - np.repeat(np.cumsum(lengths) - lengths, lengths)


def _members(firsts: ndarray) -> tuple[ndarray, ndarray, ndarray]:
    """Return each window's mentions, their windows, and which are not carried from before."""
    numbers = np.arange(len(firsts))
    starts = np.flatnonzero((numbers - firsts) % _OWN == 0)
    carried = np.where(starts > firsts[starts], _CARRIED + 1, 0)
    lengths = np.diff(starts, append=len(firsts)) + carried
    windows, steps = np.repeat(np.arange(len(starts)), lengths), counting(lengths)
    members = (starts - carried)[windows] + steps
    return np.where(steps == 0, firsts[members], members), windows, steps >= carried[windows]


def layout_of(words: Words, spans: Spans) -> Layout:
    """Pair the mentions of some documents. There must be at least one."""
    count, documents, sentences = (
        len(spans.starts),
        words.documents[spans.starts],
        words.sentences[spans.starts],
    )
    firsts = np.searchsorted(documents, documents)
    _, openers, entities, mentions = np.unique(spans.entities, True, True, True)
    by_entity, bounds = np.argsort(entities, kind="stable"), np.append(0, np.cumsum(mentions))
    is_opener = openers[entities] == np.arange(count)
    ranks = np.cumsum(is_opener)
    place = sentences - words.sentences[np.searchsorted(words.documents, documents)]
    counts = ranks[openers[entities]] - ranks[firsts], mentions[entities] - 1, place, ~is_opener
    traits = np.stack([_counted(one) + at * _COUNTS for at, one in enumerate(counts)], axis=1)
    sentence_starts = np.maximum(
        np.searchsorted(words.sentences, sentences), spans.starts - _LONGEST_CUE
    )

    members, windows, is_own = _members(firsts)
    _, examples, numbers = np.unique(windows * count + entities[members], True, True)
    sizes = np.bincount(windows[examples])
    bases = np.cumsum(sizes) - sizes
    places, first_slots = numbers - bases[windows], np.cumsum(sizes**2) - sizes**2
    earlier = np.where(is_own, np.arange(len(members)) - np.searchsorted(windows, windows), 0)
    second = np.repeat(np.arange(len(members)), earlier)
    first = second - 1 - counting(earlier)
    apart = places[first] != places[second]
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
    lows = np.concatenate([sentence_starts, spans.ends[first[near]]])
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
    return Layout(
        spans,
        traits,
        sentence_starts,
        by_entity,
        bounds,
        entities,
        np.stack([lows, highs]),
        couples,
        sizes,
        slot_mentions,
        paired,
    )
