"""An anaphor, such as "she" or "the company", stands for an entity that was named before it."""

from typing import NamedTuple

import numpy as np
from numpy import ndarray

from relext_core.kernels.jit import kernel
from relext_core.models.document.spans import Spans
from relext_core.models.document.windows import Couples
from relext_core.models.document.words import Words
from relext_core.text.pieces import LOWER, UPPER
from relext_core.text.words import word_keys

PRONOUNS = "he him his himself she her hers herself it its itself they them their theirs themselves"
_NOUNS = """
    company firm corporation business bank airline retailer manufacturer maker brand startup carrier
    organization organisation agency association society foundation charity union party council
    committee institute university college school academy museum library hospital church temple
    club team side band group duo label studio network channel station newspaper magazine journal
    regiment unit battalion division squadron ship vessel league tournament festival event award
    film movie series show album single song novel book play opera game painting
    city town village municipality district county province island river lake mountain park
    building house castle bridge airport stadium country
    singer actor actress author president minister
"""
_PRONOUNS, _HEADS = word_keys(PRONOUNS), word_keys(_NOUNS)
_DETERMINERS, (_OF,) = word_keys("the this"), word_keys("of")
_REACH = 20  # mentions; a document's first is a candidate from any distance
CANDIDATES = _REACH + 2  # and the anaphor itself stands for none
_JUMP_STEPS = np.array([0, 1, 2, 3, 5, 8])
JUMPS = len(_JUMP_STEPS) + 1
_LEAST_CHANCE = 0.6  # chosen on GUM's development texts


def with_anaphors(words: Words, names: Spans) -> Spans:
    """Add the pronouns and the phrases like "the company" to some names, each its own entity."""
    edges = np.zeros(len(words.keys) + 2, np.int8)
    edges[names.starts] = 1
    edges[names.ends] -= 1
    is_free, keys = edges.cumsum() == 0, np.append(words.keys, _OF + np.uint64(1))
    pronouns = np.flatnonzero(np.isin(words.keys, _PRONOUNS) & (words.shapes != UPPER))
    pronouns = pronouns[is_free[pronouns]]
    nouns = np.flatnonzero(np.isin(words.keys[:-1], _DETERMINERS)) + 1
    nouns = nouns[np.isin(keys[nouns], _HEADS) & (words.shapes[nouns] == LOWER)]
    is_whole = is_free[nouns - 1] & is_free[nouns] & is_free[nouns + 1] & (keys[nouns + 1] != _OF)
    nouns = nouns[is_whole & (words.sentences[nouns] == words.sentences[nouns - 1])]
    starts, count = np.append(pronouns, nouns - 1), len(pronouns) + len(nouns)
    ends, entities = np.append(pronouns, nouns) + 1, -1 - np.arange(count)
    added = starts, ends, np.zeros(count, np.int64), entities, np.ones(count, bool)
    spans = Spans(*map(np.concatenate, zip(names, added, strict=True)))
    return spans.take(np.argsort(spans.starts))


class Candidates(NamedTuple):
    """Each anaphor has a row of the mentions that it may stand for. The last is itself."""

    mentions: ndarray
    usable: ndarray
    couples: Couples  # each in a slot of its own


def candidates_of(words: Words, spans: Spans) -> Candidates:
    """Return the antecedents to choose from: the last few mentions, and a document's first."""
    own, documents = np.flatnonzero(spans.is_anaphor)[:, None], words.documents[spans.starts]
    firsts = np.searchsorted(documents, documents[own])
    mentions = np.hstack([own - 1 - np.arange(_REACH), firsts, own])
    usable = mentions > firsts
    usable[:, -2:-1], usable[:, -1] = firsts < own, True
    mentions, sentences = np.maximum(mentions, firsts), words.sentences[spans.starts]
    jumps = np.searchsorted(_JUMP_STEPS, sentences[own] - sentences[mentions])
    slots = np.arange(mentions.size)
    couples = Couples(
        own.repeat(CANDIDATES), mentions.ravel(), jumps.ravel(), slots % CANDIDATES, slots
    )
    return Candidates(mentions, usable, couples)


@kernel
def _follow(mentions: ndarray, chances: ndarray, names: ndarray, entities: ndarray) -> None:
    """Give each anaphor in turn the entity that its candidates make likely, and a name of it."""
    for row in range(len(mentions)):
        for one in mentions[row]:
            if entities[one] >= 0:
                total = 0.0
                for at in range(CANDIDATES):
                    total += chances[row, at] * (entities[mentions[row, at]] == entities[one])
                if total >= _LEAST_CHANCE:
                    names[mentions[row, -1]], entities[mentions[row, -1]] = (
                        names[one],
                        entities[one],
                    )
                    break


def resolved_anaphors(spans: Spans, candidates: Candidates, scores: ndarray) -> Spans:
    """Give anaphors their antecedents' entities and types. The rest keep a negative entity."""
    scores = np.where(candidates.usable, scores.reshape(-1, CANDIDATES), -np.inf)
    chances = np.exp(scores - scores.max(axis=1, keepdims=True))
    names, entities = np.arange(len(spans.starts)), spans.entities.copy()
    _follow(candidates.mentions, chances / chances.sum(axis=1, keepdims=True), names, entities)
    return spans._replace(types=spans.types[names], entities=entities)
