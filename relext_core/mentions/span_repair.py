"""Mend the edges of a statistical tagger's entities, its largest source of wrong facts."""

import re
from bisect import bisect_left
from collections.abc import Iterator
from typing import NamedTuple


class Span(NamedTuple):
    """A span is a tagger's entity within one sentence."""

    start: int  # in code points
    end: int
    type: str | None
    id: str | None = None


_PEOPLE = ("PERSON", "PER")
_NAMES = (*_PEOPLE, "ORG", "GPE", "LOC", "FAC", "PRODUCT")
_TITLES = {"President", "Senator", "Governor", "Mayor", "Professor", "General", "Captain", "Sir"}
_NEXT_WORD = re.compile(r" ([^\W\d_]+(?:-[^\W\d_]+)*)(?![\w.-]*\d)")
_MONTH_AND_YEAR = re.compile(
    r" (January|February|March|April|May|June|July|August|September|October|November|December)"
    r"( \d{4})?\b"
)
_YEARS = re.compile(r".*?\b\d{4}( ?[–—-] ?)(?=.*\b\d{4}$|\d\d$)")
_OWNS_NOTHING = re.compile(
    r"\s*(?:$|[.,;)]|(?:is|was|has|had|and|in|on|at|for|since|as|to|with|from|said)\b)"
)


def _trimmed(text: str, span: Span) -> Span:
    """Drop "the", "'s" and a last dash, which would make two entities of one."""
    name = text[span.start : span.end].rstrip(" –—")
    span = span._replace(end=span.start + len(name))
    # Inside a sentence, a capital shows that the article is part of the name, as in The Hague.
    articles = ("the ", "The ") if span.type in _NAMES and not span.start else ("the ",)
    start = span.start + 4 if name.startswith(articles) and len(name) > 4 else span.start
    owns = name.endswith(("'s", "’s")) and not (
        span.type == "ORG" and _OWNS_NOTHING.match(text, span.end)
    )
    end = span.end - 2 if owns and span.end - start > 2 else span.end
    return span._replace(start=start, end=end)


def _grown(text: str, span: Span, limit: int) -> Span:
    """Extend a person by up to three capitalised words before `limit`, and a day by its month."""
    for _ in range(3 if span.type in _PEOPLE else 0):
        word = _NEXT_WORD.match(text, span.end)
        if not word or word.end() > limit or not word[1][0].isupper() or word[1].isupper():
            break
        span = span._replace(end=word.end())
    is_day = span.end - span.start <= 2 and text[span.start : span.end].isdigit()
    if is_day and (month := _MONTH_AND_YEAR.match(text, span.end)):
        span = span._replace(end=month.end(), type="DATE")
    return span


def _is_first_name(text: str, earlier: Span, person: Span) -> bool:
    """Return whether a name just before a person is part of theirs, as at a sentence's start."""
    touches = earlier.end + 1 == person.start and text[earlier.end] == " "
    return touches and earlier.start == 0 and earlier.type in _NAMES and person.type in _PEOPLE


def _with_first_names(text: str, person: Span) -> Span:
    """Add a name's first words, which a tagger misses where any word would have a capital."""
    before = text[: person.start].split()
    named = 0 < len(before) <= 2 and all(word.isalpha() and word.istitle() for word in before)
    named &= not _TITLES & set(before)
    if named and person.type in _PEOPLE and not person.id and text.startswith(" (", person.end):
        return person._replace(start=0)
    return person


def repaired(text: str, spans: list[Span], *, common_start: bool = False) -> Iterator[Span]:
    """Yield the spans mended. They must be in order and not overlap, and the results are too.

    `common_start` says that the text's first word is one like "In" or "After".
    """
    whole: list[Span] = []
    others = [span.start for span in spans if span.type not in _PEOPLE] + [len(text)]
    for given in spans:
        span = _trimmed(text, given)
        if not span.id:  # a linked span is as it was meant
            span = _grown(text, span, others[bisect_left(others, given.end)])
        if whole and span.start < whole[-1].end:
            whole[-1] = whole[-1]._replace(end=max(whole[-1].end, span.end))
        elif whole and not (span.id or whole[-1].id) and _is_first_name(text, whole[-1], span):
            whole[-1] = span._replace(start=whole[-1].start)
        else:
            whole.append(span)
    if whole and not common_start:
        whole[0] = _with_first_names(text, whole[0])
    for span in whole:
        # A life's years are two dates.
        if span.type == "DATE" and (years := _YEARS.match(text, span.start, span.end)):
            yield span._replace(end=years.start(1))
            yield span._replace(start=years.end(1))
        elif text[span.start : span.end].strip():
            yield span
