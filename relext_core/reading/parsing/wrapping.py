"""Lines that were wrapped at a margin are joined into paragraphs again."""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from relext_core.reading.parsing.document import ends_a_sentence

BULLET = re.compile(r"\s*(?:[-*+–]\s+|[•◦▪■●○‣·\uf000-\uf8ff]\s*|\(?(?:\d{1,2}|[a-z])[.)]\s+)")
_HYPHENATED = re.compile(r"([^\W\d_]+)([-‐\xad])$")
_WORD = re.compile(r"[^\W\d_]+")
_UNSPACED = re.compile(r"(?:\w[–—]|\d-)\n|[\u3000-\u9fff]\n[\u3000-\u9fff]")
# A line is no sentence of its own if one ends inside it, or if it stops where none could.
_BROKEN = re.compile(
    r"[a-z\d]{3}(?<!Corp|Bros|Prof|Dept|Univ|Capt|Sept)[.!?] +[A-Z]"
    r"|(?:,| (?:the|an?|of|in|at|to|by|and))$"
)
_VERB = re.compile(r"\b(?:is|was|are|were|has|had|[a-z]+ed)\b")
_SHORTEST_RUN_ON = 20  # characters; a shorter line before a small letter is a heading or an item
_LINKS = "of", "to", "in", "on", "by", "and", "the", "at", "for", "year"  # as in state-of-the-art
_COMPOUND = re.compile(
    r"(?i)^(?:all|half|ill|non|self|twenty|vice|well)-"
    r"|-(?:based|born|founded|founders?|known|largest|old|owned|run|speaking|wide)$"
)


class Line(NamedTuple):
    """This is a line, with what its layout says of its neighbours."""

    text: str
    opens: bool  # a gap or another font parts it from the line before
    is_full: bool  # the next line's first word would not have fitted on it


class Paragraph(NamedTuple):
    """This is the text of some lines, with the first one's index and where each starts in it."""

    first: int
    text: str
    starts: list[int]


def runs_on(line: str, following: str) -> bool:
    """Return whether the words alone show that a sentence goes on in the next line."""
    word = _WORD.match(following)
    if not word or BULLET.match(following) or not word[0].islower():
        return False
    is_long = len(line) >= _SHORTEST_RUN_ON and not ends_a_sentence(line)
    return is_long or _HYPHENATED.search(line[-40:]) is not None


def _are_wrapped(lines: Sequence[Line], signs: int, trusted: bool) -> bool:
    """Full lines may also be a list of like length, so their words must show that they run on."""
    first, last = lines[0].text, lines[-1].text
    if BULLET.match(first) or 5 * signs >= len(lines) - 1:
        return True
    if trusted:
        return signs > 0 or any(ends_a_sentence(line.text) for line in lines)
    is_tail = ends_a_sentence(last) and 2 * len(last) < len(first) and not _VERB.search(last)
    return is_tail and len(lines) == 2


def _joins(lines: Sequence[Line], trusted: bool) -> list[bool]:
    """Return which lines go on in the next."""
    joins, start, signs = [False] * len(lines), 0, 0
    has_capitals = any(not line.text[:1].islower() for line in lines)
    for at, line in enumerate(lines):
        after = lines[at + 1] if at + 1 < len(lines) else Line("", True, False)
        is_open = not (after.opens or BULLET.match(after.text))
        goes_on = is_open and has_capitals and runs_on(line.text, after.text)
        if goes_on or (is_open and line.is_full):
            signs += goes_on or (
                _BROKEN.search(line.text) is not None and not ends_a_sentence(line.text)
            )
            continue
        if start < at and _are_wrapped(lines[start : at + 1], signs, trusted):
            joins[start:at] = [True] * (at - start)
        start, signs = at + 1, 0
    return joins


def _keeps_hyphen(left: str, right: str, words: set[str]) -> bool:
    """A word that the text has elsewhere is spelled as it is there."""
    if not right[0].islower() or f"{left}-{right}".lower() in words:
        return True
    return (left + right).lower() not in words and bool(_COMPOUND.search(f"{left}-{right}"))


def paragraphs_of(lines: Sequence[Line], *, trusted: bool = True) -> Iterator[Paragraph]:
    """Join wrapped lines and hyphenated words. `trusted` says that the text is known to wrap."""
    words: set[str] = set()
    parts: list[str] = []
    starts = [0]
    for at, (line, joins) in enumerate(zip(lines, _joins(lines, trusted), strict=True)):
        text = line.text
        if not joins:
            yield Paragraph(at - len(parts), "".join([*parts, text]), starts)
            parts, starts = [], [0]
            continue
        left, right = _HYPHENATED.search(text[-40:]), _WORD.match(lines[at + 1].text)
        if (
            left and right and not lines[at + 1].text.startswith(("and ", "or "))
        ):  # as in "pre- and post-war"
            words = words or {w for one in lines for w in re.findall(r"[\w-]+", one.text.lower())}
            is_chain = lines[at + 1].text.startswith("-", right.end()) and right[0] in _LINKS
            if left[2] == "\xad" or not (is_chain or _keeps_hyphen(left[1], right[0], words)):
                text = text[:-1]
        elif not _UNSPACED.search(f"{text[-2:]}\n{lines[at + 1].text[:1]}"):
            text += " "
        parts.append(text)
        starts.append(starts[-1] + len(text))
