"""Dates and numbers get ids by value here, if their text can mean only one."""

import datetime
import re
from functools import lru_cache

DATE_TYPES = ("DATE", "TIME")
NUMBER_TYPES = ("NUM", "CARDINAL", "QUANTITY")

MONTH_NAMES = (
    "january february march april may june july august september october november december"
)
_MONTHS = {
    name: number
    for number, month in enumerate(MONTH_NAMES.split(), start=1)
    for name in (month, month[:3])
} | {"sept": 9}
_YEAR, _DAY = r"(?P<year>1\d{3}|20\d\d|2100)", r"(?P<day>\d\d?)(?:st|nd|rd|th)?"
_MONTH, _COMMA = rf"(?P<month>{'|'.join(_MONTHS)})(?: ?\.)?", " ?,? ?"
_DATES = [
    re.compile(pattern, re.ASCII)
    for pattern in (
        _YEAR,
        rf"{_YEAR}(?P<mark>[-/])(?P<month>\d\d)(?P=mark)(?P<day>\d\d)",
        rf"{_MONTH}{_COMMA}{_YEAR}",
        rf"{_MONTH} {_DAY}(?: ?, ?| ){_YEAR}",
        rf"(?:the )?{_DAY}\.? (?:of )?{_MONTH}{_COMMA}{_YEAR}",
        rf"(?P<day>\d\d?)(?P<mark>[-/.])(?P<either>\d\d?)(?P=mark){_YEAR}",
    )
]
# 1,000 and 1.000 are a thousand in some countries and one in others, so they match neither.
_NUMBER = re.compile(
    r"-?(?![1-9]\d{0,2}[.,]\d{3}$)(0|[1-9]\d*|[1-9]\d{0,2}(,\d{3})+)(\.\d+)?", re.ASCII
)
_MOST_DIGITS = 18


def _date(text: str) -> str | None:
    found = next(filter(None, (pattern.fullmatch(text) for pattern in _DATES)), None)
    if not found:
        return None
    parts = found.groupdict()
    year, day = int(parts["year"]), int(parts.get("day", 1))
    month = _MONTHS.get(parts.get("month", "")) or int(parts.get("month", 1))
    if "either" in parts:  # 04/07/1976 is in April or in July
        month, day = sorted((day, int(parts["either"])))
        if month < day <= 12:
            return None
    try:
        whole = datetime.date(year, month, day).isoformat()
    except ValueError:
        return None
    return "date:" + whole[: 10 if "day" in parts else 7 if "month" in parts else 4]


def _number(text: str) -> str | None:
    text = text.replace("−", "-")
    if not _NUMBER.fullmatch(text) or sum(map(str.isdigit, text)) > _MOST_DIGITS:
        return None
    text = text.replace(",", "")
    text = text.rstrip("0").rstrip(".") if "." in text else text
    return "number:" + ("0" if text == "-0" else text)


@lru_cache(maxsize=1 << 16)
def value_id(named: str) -> str:
    """Turn an id like `DATE:july 4, 1976` into `date:1976-07-04`. Any other stays as it is."""
    kind, _, text = named.partition(":")
    return (_date(text) if kind in DATE_TYPES else _number(text)) or named
