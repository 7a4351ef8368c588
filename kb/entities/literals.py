"""Some ids stand for a date or a number, and not for an entity."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy import ndarray

from relext_core.text import strings

_MONTH, _DAY = "-(?:0[1-9]|1[0-2])", r"-(?:0[1-9]|[12]\d|3[01])"
DATATYPES = {
    "gYear": r"^date:\d{4}$",
    "gYearMonth": rf"^date:\d{{4}}{_MONTH}$",
    "date": rf"^date:\d{{4}}{_MONTH}{_DAY}$",
    "integer": r"^number:(?:0|-?[1-9]\d{0,17})$",
    "decimal": r"^number:-?(?:0|[1-9]\d{0,17})\.\d{0,17}[1-9]$",
}


def matching_ids(ids: pa.Array, pattern: str, *starts: str) -> ndarray:
    """Return which ids match a pattern. Few can, so only those with one of `starts` are tried."""
    data, offsets = strings.view(ids)
    found = np.zeros(len(ids), bool)
    if len(data):
        first, second = (data.take(offsets[:-1] + step, mode="clip") for step in (0, 1))
        for start in map(str.encode, starts):
            found |= (first == start[0]) & (second == start[1] if start[1:] else True)
    if found.any():
        found[found] = pc.match_substring_regex(ids.filter(found), pattern)
    return found


def are_literals(ids: pa.Array) -> ndarray:
    """Return which ids are dates or numbers."""
    return matching_ids(ids, "|".join(DATATYPES.values()), "da", "nu")
