"""The facts among a section's entities are found here, each with the two mentions that show it."""

from typing import NamedTuple

import numpy as np
from numpy import ndarray

from relext_core.kernels.ranges import counting
from relext_core.models.document import steps
from relext_core.models.document.claims import claims_of
from relext_core.models.document.spans import Spans
from relext_core.models.document.steps import Array, Operations
from relext_core.models.document.windows import Couples, layout_of
from relext_core.models.document.words import Words

_SAME_SENTENCE = 4  # in log odds: evidence in one sentence is preferred by this much
_CHECKED = 2  # of a fact's couples, at most, are read for whether they state it
_LEAST_FAR = 1  # the log odds of a fact that two sentences may state between them
UNCHECKED = -30.0  # the log odds that words state a fact, if they were not read for it


class Section(NamedTuple):
    """A section holds some words and their mentions, and the network's vector for each."""

    words: Words
    spans: Spans
    states: Array
    mentions: Array


class Pairs(NamedTuple):
    """Pairs of mentions, and what the network says of each."""

    subjects: ndarray
    objects: ndarray
    relations: ndarray  # -1 for two entities in one sentence with no relation
    holding: ndarray  # the log odds that the relation holds,
    stating: ndarray  # and that these mentions' words state it


def _stating(do: Operations, section: Section, couples: Couples, relations: ndarray) -> ndarray:
    count, is_turned = len(section.spans.starts), couples.subjects > couples.objects
    keys = np.minimum(couples.subjects, couples.objects) * count + np.maximum(*couples[:2])
    keys, rows = np.unique(keys, return_inverse=True)
    claims = claims_of(section.words, section.spans, np.stack(np.divmod(keys, count)))
    scores = steps.claim_scores(do, section.states, section.mentions, claims)
    return do.plain(scores)[rows, 2 * relations + is_turned]


def _are_echoes(spans: Spans, sentences: ndarray) -> ndarray:
    """Return which anaphors repeat an entity of their sentence, whose first mention says more."""
    are_echoes = spans.is_anaphor.copy()
    are_echoes[np.unique(sentences << 32 | spans.entities, return_index=True)[1]] = False
    return are_echoes


def pairs_in(
    do: Operations,
    section: Section,
    allowed: ndarray,
    least: float,
    *,
    within_sentences: bool = False,
) -> Pairs:
    """Return the facts with more than the `least` log odds, then the couples that have none."""
    words, spans = section.words, section.spans
    layout = layout_of(words, spans, within_sentences=within_sentences)
    sentences = words.sentences[spans.starts]
    couples, types = layout.couples, spans.types[layout.slot_mentions]
    pairing = steps.pairing_of(do, section.states, section.mentions, layout)
    pooled = pairing.pooled(do, couples, types.shape[1])
    paths = steps.paths_of(do, pooled, layout)
    slots = layout.paired[allowed.any(axis=2)[*types[:, layout.paired]]]
    scores = do.plain(steps.relation_scores(do, do.take(pooled, slots), do.take(paths, slots)))
    rows, relations = np.divmod(np.flatnonzero(scores > least), scores.shape[1])
    fits = allowed[*types[:, slots[rows]], relations]
    slots, relations, holding = slots[rows[fits]], relations[fits], scores[rows, relations][fits]

    # A fact's couples are ranked by the score that each gives it alone.
    is_related = np.zeros(types.shape[1], bool)
    is_related[slots] = True
    wanted = np.flatnonzero(is_related[couples.slots])
    some = couples.take(wanted[np.argsort(couples.slots[wanted], kind="stable")])
    alone = pairing.pooled(do, some._replace(slots=np.arange(len(wanted))), len(wanted))
    merits = do.plain(steps.relation_scores(do, alone, do.take(paths, some.slots)))
    lows, highs = (np.searchsorted(some.slots, slots + step) for step in (0, 1))
    facts, ranks = np.repeat(np.arange(len(slots)), highs - lows), counting(highs - lows)
    options = lows[facts] + ranks
    is_near = sentences[some.subjects[options]] == sentences[some.objects[options]]
    is_near &= ~_are_echoes(spans, sentences)[np.maximum(*some[:2])[options]]
    order = np.lexsort((-merits[options, relations[facts]] - _SAME_SENTENCE * is_near, facts))
    best, stating = options[order[ranks == 0]], np.full(len(slots), UNCHECKED)
    is_likely = (ranks == 0) & (holding[facts] > _LEAST_FAR)
    checked = order[is_likely | ((ranks < _CHECKED) & is_near[order])]
    if do.has("stated") and len(checked):
        facts, options = facts[checked], options[checked]
        scores = _stating(do, section, some.take(options), relations[facts])
        surest = np.lexsort((-scores, facts))[np.diff(facts, prepend=-1) > 0]
        best[facts[surest]], stating[facts[surest]] = options[surest], scores[surest]
        # Another sentence is kept too, in case the surest turns out to ask or deny the fact.
        places = sentences[some.subjects]
        is_spare = (scores > 0) & (places[options] != places[best[facts]])
        rows = np.append(np.arange(len(best)), facts[is_spare])
        best, stating = np.append(best, options[is_spare]), np.append(stating, scores[is_spare])
        relations, holding = relations[rows], holding[rows]

    half = len(couples.slots) // 2
    silent = np.flatnonzero(
        (sentences[couples.subjects[:half]] == sentences[couples.objects[:half]])
        & ~(is_related[couples.slots[:half]] | is_related[couples.slots[half:]])
    )
    nothing = np.zeros(len(silent))
    unrelated = *couples.take(silent)[:2], np.full(len(silent), -1), nothing, nothing
    related = *some.take(best)[:2], relations, holding, stating
    return Pairs(*map(np.concatenate, zip(related, unrelated, strict=True)))
