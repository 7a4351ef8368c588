"""Text is kept from running as a formula in a spreadsheet here."""

from __future__ import annotations  # so that a query does not wait for Arrow

import re
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import pyarrow as pa

# Spelled out, as `\s` means less to Arrow than to Python.
_SPACES = " \v\f\x1c-\x1f\x85\xa0\u1680\u2000-\u200a\u2028\u2029\u202f\u205f\u3000"
_RULES = (
    # A spreadsheet that is set to another separator starts a cell after it, even between quotes.
    (f'(^|[;\t\r\n])([{_SPACES}"]*[-=+@＝＋－＠])', r"\1'\2"),
    ("^([\t\r])", r"'\1"),
)


def safe_cell(value: str) -> str:
    """Return text with an apostrophe before each part that a spreadsheet would run."""
    for pattern, replacement in _RULES:
        value = re.sub(pattern, replacement, value)
    return value


def safe_cells(values: pa.Array) -> pa.Array:
    """Return what `safe_cell` makes of each value of a string array. Nulls stay."""
    import pyarrow.compute as pc

    for pattern, replacement in _RULES:
        values = pc.replace_substring_regex(values, pattern, replacement)
    return values
