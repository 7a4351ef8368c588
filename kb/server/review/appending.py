"""Rows are added to a table of judgements here, in whatever layout its owner gave it."""

import csv
import io
import re
from collections.abc import Iterable, Sequence

from kb.query.spreadsheets import safe_cell
from relext_core.reading import delimited
from relext_core.reading.columns import roles_of, vocabulary
from relext_core.reading.judgements import COLUMNS, Judgement
from relext_core.reading.source import Dialect

FIELDS = (*Judgement._fields, "drawn_from")  # the last names the build of a random draw
KNOWN = COLUMNS | vocabulary(drawn_from="")
REQUIRED, BARE = 3, 4  # the fields that a row must have, and those of a file with no header
_BOM = "\ufeff"
_HEAD_LINES = 2000


def _line(cells: Iterable[str], delimiter: str) -> str:
    out = io.StringIO()
    csv.writer(out, delimiter=delimiter).writerow(cells)
    return out.getvalue().removesuffix("\r\n")


def _extended(line: str, more: str) -> str:
    content = line.rstrip("\r\n")
    return content + more + line[len(content) :]


def _widen(lines: list[str], dialect: Dialect, names: Sequence[str]) -> None:
    """Add columns to the header. Rows may stop short of them, unless they span lines."""
    mark, start = dialect.delimiter, dialect.header_line
    reader = csv.reader(lines[start:], delimiter=mark, skipinitialspace=dialect.spaced)
    done = 0
    for record in reader:
        if reader.line_num > done + 1 and len(record) == len(dialect.names):
            last = start + reader.line_num - 1
            lines[last] = _extended(lines[last], mark * len(names))
        done = reader.line_num
    lines[start - 1] = _extended(lines[start - 1], "".join(mark + name for name in names))


def with_rows(content: bytes, rows: Sequence[dict[str, str]], delimiter: str = ",") -> bytes:
    """Return a table with more rows, and with a header and any columns that those need.

    The `delimiter` is for a table that is still empty.
    """
    text = content.decode("utf-8", "surrogateescape")
    bom = _BOM if text.startswith(_BOM) else ""
    lines = io.StringIO(text := text.removeprefix(bom), newline="").readlines()
    ending = found[0] if (found := re.search("\r\n|\r|\n", text)) else "\n"
    if lines and not lines[-1].endswith(("\r", "\n")):
        lines[-1] += ending
    head = [line.rstrip("\r\n") for line in lines[:_HEAD_LINES]]
    dialect = delimited.find_header(
        head, lambda cells: set(FIELDS[:REQUIRED]) <= roles_of(cells, KNOWN).keys()
    )
    if dialect is None:
        names: tuple[str, ...] = FIELDS
        if text.strip():
            names = FIELDS[:BARE]
            delimiter = delimited.without_header(head, names).delimiter
        lines.insert(0, _line(names, delimiter) + ending)
        dialect = Dialect(delimiter=delimiter, names=names, header_line=1)
    roles = {found[0]: role for role, found in roles_of(dialect.names, KNOWN).items()}
    missing = [name for name in FIELDS if name not in roles.values()]
    order = [roles.get(name, "") for name in dialect.names]
    # All at once, so that the file is rewritten only one time.
    if any(row.get(name) for row in rows for name in missing):
        _widen(lines, dialect, missing)
        order += missing
    for row in rows:
        cells = (safe_cell(row.get(role, "")) for role in order)
        lines.append(_line(cells, dialect.delimiter) + ending)
    return (bom + "".join(lines)).encode("utf-8", "surrogateescape")
