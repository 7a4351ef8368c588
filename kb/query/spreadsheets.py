"""Text is kept from running as a formula in a spreadsheet here."""

import re

# A spreadsheet that is set to another separator starts a cell after these, even between quotes.
_OTHER_SEPARATOR = re.compile(r"([;\t\r\n])")
_FORMULA = re.compile(r"""[\s"]*[=+\-@＝＋－＠]""")


def safe_cell(value: str) -> str:
    """Return text with an apostrophe before each part that a spreadsheet would run."""
    parts = (f"'{part}" if _FORMULA.match(part) else part for part in _OTHER_SEPARATOR.split(value))
    return ("'" if value.startswith(("\t", "\r")) else "") + "".join(parts)
