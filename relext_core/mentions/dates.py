"""A date is read with the words beside it, which a tagger may have left out."""

import re

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy import ndarray

from relext_core.mentions.literals import MONTH_NAMES
from relext_core.text import strings

_REACH = 24  # bytes
_MONTH, _DAY = f"(?:{'|'.join(MONTH_NAMES.title().split())})", r"\b\d\d?(?:st|nd|rd|th)?"
_VAGUE = r"\b(?:c\.|ca\.|[Cc]irca|[Aa]bout|[Aa]round|[Bb]efore|[Aa]fter) ?"
_ERA = r" ?(?:BCE?\b|B\. ?C\b\.?(?:E\b\.?)?)"
# What may stand before or after a date, by how that starts or ends.
_BEFORE = (
    (r"\d{4}", rf"(?:{_DAY} (?:of )?)?{_MONTH}(?: {_DAY})?,? "),
    (_MONTH + r",? \d{4}", rf"{_DAY} (?:of )?"),
    ("", _VAGUE),
)
_AFTER = (
    (f"^{_DAY}", rf" (?:of )?{_MONTH}(?:,? \d{{4}}\b)?"),
    (rf"{_MONTH}(?: {_DAY})?", r",? \d{4}\b"),
    (r"\d", rf"{_ERA}|(?:/| or )\d+|(?: ?[–-] ?\d+){_ERA}"),
)
_FIRST_YEAR = re.compile(r"\b(\d\d)(\d\d) ?[–—-] ?$")
# Few dates have such neighbours, and only those are looked at one by one.
_ODD_BEFORE = rf"(?:\d|{_MONTH}|{_VAGUE}| of)[^A-Za-z.(]{{0,5}}$"
_ODD_AFTER = rf"^(?:,? \d{{4}}|/| or \d| (?:of )?{_MONTH}|[^A-Za-z]*B\.? ?C)"


def _whole(before: str, date: str, after: str) -> str:
    if (first := _FIRST_YEAR.search(before)) and re.fullmatch(r"\d\d", date):
        date = f"{int(first[1]) + (date < first[2])}{date}"
    for end, more in _AFTER:
        if re.search(f"{end}$", date) and (found := re.match(more, after)):
            date, after = date + found[0], after[found.end() :]
    for start, more in _BEFORE:
        if re.match(start, date) and (found := re.search(f"(?:{more})$", before)):
            date, before = found[0] + date, before[: found.start()]
    return date


def whole_dates(texts: pa.Array, rows: ndarray, starts: ndarray, ends: ndarray) -> pa.Array:
    """Return dates with any day, month, year, century, "BC" or "circa" that belongs to them."""
    lengths = np.diff(strings.view(texts)[1])[rows]
    edges = np.maximum(starts - _REACH, 0), starts, ends, np.minimum(ends + _REACH, lengths)
    before, dates, after = (strings.slices(texts, rows, *edges[at : at + 2]) for at in range(3))
    before, after = before.view(pa.binary()), after.view(pa.binary())  # they may cut a character
    is_odd = pc.or_(
        *map(pc.match_substring_regex, (before, after), (_ODD_BEFORE, _ODD_AFTER), strict=True)
    )
    odd = zip(*(one.filter(is_odd).to_pylist() for one in (before, dates, after)), strict=True)
    whole = [_whole(a.decode(errors="ignore"), b, c.decode(errors="ignore")) for a, b, c in odd]
    return pc.replace_with_mask(dates, is_odd, pa.array(whole, pa.string()))
