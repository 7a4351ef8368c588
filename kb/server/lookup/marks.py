"""A document's text is cut into parts and paragraphs here, and its evidence is placed on it."""

import re
from bisect import bisect_left, bisect_right
from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

from kb.server.lookup.index import SIDES
from kb.server.lookup.rows import Row

type Span = tuple[int, int]

PART_LENGTH = 20_000  # characters on one screen of a long document, at most
_BETWEEN_SENTENCES = " … "  # as stored in evidence


class Mention(NamedTuple):
    """A mention is a span of a document's text that stands for an entity."""

    start: int
    end: int
    id: str
    name: str
    is_kept: bool  # whether a kept fact rests on it


class Stretch(NamedTuple):
    """A stretch is a piece of text that is marked the same way throughout."""

    text: str
    mention: Mention | None
    is_cited: bool
    start: int


def sentence_spans(evidence: Row) -> list[Span]:
    """Return where the one or two sentences of a row of evidence stand in its document."""
    text, start = evidence["sentence"], evidence["sentence_start"]
    if (later := evidence["later_sentence_start"]) is None:
        return [(start, start + len(text))]
    if evidence["sentence_end"] is not None:
        length = len(text) - len(_BETWEEN_SENTENCES) - (evidence["sentence_end"] - later)
    else:
        length = text.find(_BETWEEN_SENTENCES, min(evidence[f"{side}_end"] for side in SIDES))
    return [(start, start + length), (later, later + len(text) - length - len(_BETWEEN_SENTENCES))]


def mentions_of(evidence: Row, is_kept: bool) -> Iterator[Mention]:
    """Yield the subject and the object of a row of evidence, as spans of its document."""
    spans = sentence_spans(evidence)
    first_length = spans[0][1] - spans[0][0]
    for side in SIDES:
        start, end = evidence[f"{side}_start"], evidence[f"{side}_end"]
        shift = spans[0][0] if start < first_length else spans[-1][1] - len(evidence["sentence"])
        name = evidence[f"{side}_name"] or evidence[side]
        yield Mention(start + shift, end + shift, evidence[f"{side}_id"], name, is_kept)


def part_starts(text: str, page_starts: list[int]) -> list[int]:
    """Return where each part of a long text starts: at a page, paragraph or sentence if it can."""
    starts = [0]
    while (most := starts[-1] + PART_LENGTH) < len(text):
        least = most - PART_LENGTH // 2
        pages = page_starts[bisect_right(page_starts, least) : bisect_right(page_starts, most)]
        breaks = (text.rfind(mark, least, most) + len(mark) for mark in ("\n", ". ", " "))
        starts.append(pages[-1] if pages else next((at for at in breaks if at > least), most))
    return starts


def paragraph_spans(text: str, part: Span, page_starts: list[int]) -> list[Span]:
    """Cut a part of a text at its line feeds and its pages, and leave out what is blank."""
    start, end = part
    feeds = (found.end() for found in re.compile("\n").finditer(text, start, end))
    cuts = sorted({start, end, *feeds, *(at for at in page_starts if start < at < end)})
    spans = ((low, low + len(text[low:high].rstrip())) for low, high in pairwise(cuts))
    return [(low, high) for low, high in spans if low < high]


def stretches(text: str, span: Span, mentions: list[Mention], cited: Span) -> list[Stretch]:
    """Cut a paragraph at its mentions and the cited span. Of nested mentions, the inner shows."""
    inside = [one for one in mentions if one.start < span[1] and one.end > span[0]]
    edges = (*cited, *(at for one in inside for at in (one.start, one.end)))
    cuts = sorted({*span, *(at for at in edges if span[0] < at < span[1])})
    owners: list[Mention | None] = [None] * (len(cuts) - 1)
    for one in sorted(inside, key=lambda one: (one.is_kept, one.start - one.end, one)):
        for at in range(bisect_left(cuts, one.start), min(bisect_left(cuts, one.end), len(owners))):
            owners[at] = one
    return [
        Stretch(text[low:high], owner, cited[0] <= low < cited[1], low)
        for (low, high), owner in zip(pairwise(cuts), owners, strict=True)
    ]
