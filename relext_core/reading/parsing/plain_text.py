"""Plain text is cut into paragraphs and table cells here, by the lengths of its lines."""

import re
from collections.abc import Iterator, Sequence
from itertools import accumulate, pairwise

from relext_core.reading.parsing.document import ends_a_sentence
from relext_core.reading.parsing.wrapping import BULLET, Line, paragraphs_of, runs_on

_CELL_GAP = re.compile(r"(?<!\s)(?: *+\t\s*+| ++\| ++| {3,}+)")
_QUOTE = re.compile(r"(?:> ?)*")
_NARROWEST, _WIDEST, _FULL = 40, 200, 0.85  # characters, and the share of them in a full line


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


def is_wrapped(numbers: Sequence[int], texts: Sequence[str]) -> bool:
    """Return whether lines have one width, and many of them plainly run on."""
    running = sum(runs_on(a.strip(), b.lstrip(" \t>")) for a, b in pairwise(texts))
    return running > max(1, len(texts) / 10) and wrapping_width(numbers, texts) > 0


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
    quotes = [_QUOTE.match(text)[0] for text in texts]  # type: ignore[index]
    if any(quotes):  # as in an e-mail, where another depth starts another paragraph
        bare = [text[len(quote) :] for quote, text in zip(quotes, texts, strict=True)]
        depths = [quote.count(">") for quote in quotes]
        shifts = accumulate((a != b for a, b in pairwise(depths)), initial=0)
        kept = [
            (number + shift, number, text)
            for number, shift, text in zip(numbers, shifts, bare, strict=True)
            if text.strip()
        ]
        own = {shifted: number for shifted, number, _ in kept}
        yield from ((own[at], text) for at, text in _unwrapped(list(own), [one[2] for one in kept]))
    else:
        yield from _unwrapped(numbers, texts)


def _unwrapped(numbers: Sequence[int], texts: Sequence[str]) -> Iterator[tuple[int, str]]:
    width, rows, lines = wrapping_width(numbers, texts), _cells(texts), []
    for block in _blocks(numbers):
        some = [text.strip() for text in texts[block]]
        runs = 4 * sum(runs_on(*both) for both in pairwise(some)) >= len(some) - 1
        own = max(map(len, some), default=0) if runs else width
        full = [*_are_full(some, own), False] if own else [False] * len(some)
        for at, text, is_full in zip(range(block.start, block.stop), some, full, strict=False):
            lines.append(Line(text, at == block.start or at in rows or at - 1 in rows, is_full))
    for first, text, starts in paragraphs_of(lines, trusted=is_wrapped(numbers, texts)):
        for cell in rows.get(first) or [text if starts[1:] else texts[first]]:
            yield numbers[first], cell


def unwrapped_text(text: str) -> list[str]:
    """Return the paragraphs of a text that has line breaks of its own."""
    lines = [(at, line) for at, line in enumerate(text.splitlines()) if line.strip()]
    if not lines[1:]:
        return [text]
    return [paragraph for _, paragraph in unwrapped(*zip(*lines, strict=True))]
