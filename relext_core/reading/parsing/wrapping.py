"""Lines that were wrapped at a margin are joined into paragraphs again."""

import re
from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

from relext_core.reading.parsing.document import ends_a_sentence

BULLET = re.compile(r"\s*(?:[-*+–]\s+|[•◦▪■●○‣·\uf000-\uf8ff]\s*|\(?(?:\d{1,2}|[a-z])[.)]\s+)")
_HYPHENATED = re.compile(r"([^\W\d_]+)([-‐\xad])$")
_WORD = re.compile(r"[^\W\d_]+")
_CELL_GAP = re.compile(r"\s*\t\s*| {3,}| +\| +")
_NARROWEST, _WIDEST, _FULL = 40, 200, 0.85  # characters, and the share of them in a full line
_SHORTEST_RUN_ON = 20  # characters; a shorter line before a small letter is a heading or an item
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


def _joins(lines: Sequence[Line]) -> list[bool]:
    """Return which lines go on in the next. Full lines alone may be a list of like length."""
    joins, start, is_sure = [False] * len(lines), 0, False
    has_capitals = any(not line.text[:1].islower() for line in lines)
    for at, line in enumerate(lines):
        after = lines[at + 1] if at + 1 < len(lines) else Line("", True, False)
        is_open = not (after.opens or BULLET.match(after.text))
        goes_on = is_open and has_capitals and runs_on(line.text, after.text)
        is_sure |= goes_on or ends_a_sentence(line.text)
        if not (goes_on or (is_open and line.is_full)):
            if is_sure or BULLET.match(lines[start].text):
                joins[start:at] = [True] * (at - start)
            start, is_sure = at + 1, False
    return joins


def _keeps_hyphen(left: str, right: str, words: set[str]) -> bool:
    """A word that the text has elsewhere is spelled as it is there."""
    if not right[0].islower() or f"{left}-{right}".lower() in words:
        return True
    return (left + right).lower() not in words and bool(_COMPOUND.search(f"{left}-{right}"))


def paragraphs_of(lines: Sequence[Line]) -> Iterator[Paragraph]:
    """Join wrapped lines, and the words that were hyphenated at their ends."""
    words: set[str] = set()
    parts: list[str] = []
    starts = [0]
    for at, (line, joins) in enumerate(zip(lines, _joins(lines), strict=True)):
        text = line.text
        if not joins:
            yield Paragraph(at - len(parts), "".join([*parts, text]), starts)
            parts, starts = [], [0]
            continue
        left, right = _HYPHENATED.search(text[-40:]), _WORD.match(lines[at + 1].text)
        if left and right and right[0] not in ("and", "or"):  # as in "pre- and post-war"
            words = words or {w for one in lines for w in re.findall(r"[\w-]+", one.text.lower())}
            if left[2] == "\xad" or not _keeps_hyphen(left[1], right[0], words):
                text = text[:-1]
        elif not re.search(r"\w[–—]$|\d-$|[\u3000-\u9fff]$", text[-2:]):
            text += " "
        parts.append(text)
        starts.append(starts[-1] + len(text))


def _are_full(texts: Sequence[str], width: int) -> list[bool]:
    """Return which lines but the last could not have taken the next one's first word."""
    return [
        len(text) <= _WIDEST and len(text) + 1 + len(after.split(None, 1)[0]) > _FULL * width
        for text, after in pairwise(texts)
    ]


def _blocks(numbers: Sequence[int]) -> list[slice]:
    gaps = [at for at in range(1, len(numbers)) if numbers[at] != numbers[at - 1] + 1]
    return [slice(*ends) for ends in pairwise([0, *gaps, len(numbers)])]


def wrapping_width(numbers: Sequence[int], texts: Sequence[str]) -> int:
    """Return the width at which these lines were wrapped, or 0 if its long ones end sentences."""
    width = sorted(map(len, texts))[len(texts) * 9 // 10] if texts else 0
    ends = [
        ends_a_sentence(text.rstrip())
        for block in _blocks(numbers)
        for text, is_full in zip(texts[block], _are_full(texts[block], width), strict=False)
        if is_full
    ]
    has_sentences = 20 * sum(bool(re.search(r"[.!?](\s|$)", one)) for one in texts) >= len(texts)
    return width if width >= _NARROWEST and has_sentences and 2 * sum(ends) < len(ends) else 0


def _cells(texts: Sequence[str]) -> dict[int, list[str]]:
    """Return the cells of the lines that are a table's rows, of which there are two or more."""
    rows = {
        at: cells
        for at, text in enumerate(texts)
        if (cells := list(filter(None, _CELL_GAP.split(text.strip(" |\t")))))[1:]
        and not BULLET.fullmatch(cells[0] + " ")
    }

    def is_like(at: int, other: int) -> bool:
        """Spaces alone part cells only where the last ones line up, and end no sentence."""
        if other not in rows or re.search(r"\t| \| ", texts[at].strip()):
            return other in rows
        starts = {texts[one].rindex(rows[one][-1]) for one in (at, other)}
        is_aligned = len(starts) == 1 or len(texts[at].rstrip()) == len(texts[other].rstrip())
        return (
            is_aligned and not ends_a_sentence(rows[at][-1]) and len(rows[at]) == len(rows[other])
        )

    return {at: cells for at, cells in rows.items() if is_like(at, at - 1) or is_like(at, at + 1)}


def unwrapped(numbers: Sequence[int], texts: Sequence[str]) -> Iterator[tuple[int, str]]:
    """Yield the paragraphs and table cells of plain text's filled lines, with their first lines."""
    width, rows, lines = wrapping_width(numbers, texts), _cells(texts), []
    for block in _blocks(numbers):
        some = [text.strip() for text in texts[block]]
        is_wrapped = 4 * sum(runs_on(*both) for both in pairwise(some)) >= len(some) - 1
        own = max(map(len, some), default=0) if is_wrapped else width
        full = [*_are_full(some, own), False] if own else [False] * len(some)
        for at, text, is_full in zip(range(block.start, block.stop), some, full, strict=False):
            lines.append(Line(text, at == block.start or at in rows or at - 1 in rows, is_full))
    for first, text, starts in paragraphs_of(lines):
        for cell in rows.get(first) or [text if starts[1:] else texts[first]]:
            yield numbers[first], cell


def unwrapped_text(text: str) -> list[str]:
    """Return the paragraphs of a text that has line breaks of its own."""
    lines = [(at, line) for at, line in enumerate(text.splitlines()) if line.strip()]
    if not lines[1:]:
        return [text]
    return [paragraph for _, paragraph in unwrapped(*zip(*lines, strict=True))]
