"""A page's words are joined into rows, which are cut where a table's cell or a column starts."""

from collections.abc import Iterable, Iterator
from itertools import pairwise
from typing import NamedTuple

from relext_core.reading.parsing.document import tidy
from relext_core.reading.parsing.wrapping import BULLET

_WIDE, _WIDEST = 0.8, 2.0  # gaps, in heights of the font
_ALIGNED = 0.3  # points
_FEW_WORDS = 5


class Run(NamedTuple):
    """A run is some words in a row, with their place from the page's top left corner."""

    text: str
    left: float
    top: float
    right: float
    bottom: float
    lead: float  # the width of the first word

    @property
    def height(self) -> float:
        """Return the height of the run's font."""
        return self.bottom - self.top

    def shares_row(self, other: Run) -> bool:
        """Return whether two runs stand at about the same height."""
        overlap = min(self.bottom, other.bottom) - max(self.top, other.top)
        return 2 * overlap > min(self.height, other.height)

    def shares_font(self, other: Run) -> bool:
        """Return whether two runs are set in about the same size."""
        return abs(self.height - other.height) <= 0.1 * self.height


def _rows(words: Iterable[Run]) -> list[list[Run]]:
    rows: list[list[Run]] = []
    for word in words:
        last = rows[-1][-1] if rows else None
        if last and last.shares_row(word) and word.left > last.left - last.height:
            rows[-1].append(word)
        else:
            rows.append([word])
    return rows


def _is_aligned(word: Run, lefts: Iterable[float]) -> bool:
    return any(abs(word.left - left) < _ALIGNED for left in lefts)


def _stops(row: list[Run], neighbours: list[list[Run]]) -> list[float]:
    """Return where words start after a wide gap, or after an odd one in line with another row's.

    A justified line stretches all its spaces alike, but for those after punctuation.
    """
    gaps = [after.left - word.right for word, after in pairwise(row)]
    height, usual = sorted(word.height for word in row)[len(row) // 2], min(gaps, default=0)
    widest = height * _WIDE
    if any(word.text[0].islower() for word in row):
        widest = max(widest, min(2.5 * usual, height * _WIDEST))
    stops = []
    odd = min(widest, max(1.8 * usual, 0.45 * height))
    if odd < max(gaps, default=0) and _is_prose(row):
        odd = widest
    for at in (at for at, gap in enumerate(gaps) if gap > odd):
        lefts = (one.left for other in neighbours if other is not row for one in other[1:])
        if row[at].text[-1] in ".,;:!?" and len(row) > _FEW_WORDS:
            is_stop = gaps[at] > height * _WIDEST
        else:
            is_stop = gaps[at] > widest or _is_aligned(row[at + 1], lefts)
        if is_stop:
            stops.append(row[at + 1].left)
    return stops


def _is_prose(row: list[Run]) -> bool:
    return len(row) > _FEW_WORDS and 2 * sum(word.text[0].islower() for word in row) > len(row)


def runs_of(words: Iterable[Run]) -> Iterator[Run]:
    """Join words, but not across a wide gap, nor where a row nearby has one, as in a table."""
    rows = _rows(words)
    stops = [_stops(row, rows[max(at - 1, 0) : at + 2]) for at, row in enumerate(rows)]
    for number, row in enumerate(rows):
        near = [left for lefts in stops[max(number - 2, 0) : number + 3] for left in lefts]
        near = stops[number] if _is_prose(row) else near
        some = [at for at in range(1, len(row)) if _is_aligned(row[at], near)] if near else []
        if some[:1] == [1] and BULLET.fullmatch(f"{row[0].text} "):
            some = some[1:]
        for start, end in pairwise([0, *some, len(row)]):
            first, last = row[start], row[end - 1]
            usual = sorted(row[start:end], key=lambda word: word.height)[(end - start) // 2]
            if text := tidy(" ".join(word.text for word in row[start:end])):
                text += "\xad" if last.text.endswith("\xad") else ""
                yield Run(text, first.left, usual.top, last.right, usual.bottom, first.lead)
