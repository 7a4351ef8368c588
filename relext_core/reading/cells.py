"""A table's cells are read as text, numbers or lists here, whatever file held them."""

import ast
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import orjson
import pyarrow as pa
import pyarrow.compute as pc
from numpy import ndarray

from relext_core.reading.source import NOT_UTF8, decoded
from relext_core.text import strings

MISSING, NOT_A_NUMBER = -1, -2
Column = Any  # an Arrow array, or a sequence of Python values


class Records(Mapping[str, Column]):
    """This shows JSON objects as columns, each gathered only if it is asked for."""

    def __init__(self, records: Sequence[dict[str, Any]]) -> None:
        self._records = records
        self._names = sorted(set().union(*records))

    def __getitem__(self, name: str) -> Column:
        return [record.get(name) for record in self._records]

    def __iter__(self) -> Any:
        return iter(self._names)

    def __len__(self) -> int:
        return len(self._names)


@dataclass(frozen=True)
class Rows:
    """These are some rows of a table, with their line numbers and the problems found so far."""

    lines: ndarray
    columns: Mapping[str, Column]
    problems: dict[int, str] = field(default_factory=dict)  # by position

    def flag(self, rows: Iterable[Any], problem: str) -> None:
        """Note a problem for each of these rows that has none yet."""
        for row in rows:
            self.problems.setdefault(int(row), problem)

    def texts(self, names: Sequence[str]) -> pa.Array:
        """Return the first of these columns that has a value, as text."""
        found = [self._text(name) for name in names] or [pa.nulls(len(self.lines), pa.string())]
        return pc.coalesce(*found) if len(found) > 1 else found[0]

    def _text(self, name: str) -> pa.Array:
        column = self.columns[name]
        if isinstance(column, pa.Array) and not (
            pa.types.is_nested(column.type) or pa.types.is_floating(column.type)
        ):
            if not (pa.types.is_binary(column.type) or pa.types.is_large_binary(column.type)):
                return column.cast(pa.string())
        else:
            column = column.to_pylist() if isinstance(column, pa.Array) else column
            try:
                column = pa.array(column, pa.binary())
            except pa.ArrowException, UnicodeError:
                column = pa.array(
                    [self._bytes(name, *cell) for cell in enumerate(column)], pa.binary()
                )
        texts, bad = decoded(column)
        self.flag(bad, NOT_UTF8)
        return texts

    def _bytes(self, name: str, row: int, value: Any) -> bytes | None:
        if isinstance(value, list | dict):
            self.flag([row], f"{name} holds a list or an object where text is expected")
        return None if value is None else as_text(value).encode(errors="surrogatepass")

    def offsets(self, names: Sequence[str]) -> ndarray:
        """Return a column as whole numbers from 0 up, or MISSING, or NOT_A_NUMBER."""
        if not names:
            return np.full(len(self.lines), MISSING)
        try:
            column = self.columns[names[0]]
            column = column if isinstance(column, pa.Array) else pa.array(column)
            values = column.cast(pa.int32()) if len(names) == 1 else None
        except pa.ArrowException, OverflowError, UnicodeError:
            values = None
        if values is None:
            values = strings.map_distinct(self.texts(names), _whole_number, pa.int32())
        else:
            values = pc.if_else(pc.less(values, 0), NOT_A_NUMBER, values)
        return values.fill_null(MISSING).to_numpy().astype(np.int64)

    def values(self, names: Sequence[str]) -> list[Any]:
        """Return the first of these columns that has a value, as Python objects."""
        columns = [self.columns[name] for name in names]
        lists = [c.to_pylist() if isinstance(c, pa.Array) else c for c in columns]
        if len(lists) == 1:
            return list(lists[0])
        rows = range(len(self.lines))
        return [next((c[row] for c in lists if c[row] is not None), None) for row in rows]


def _whole_number(text: str) -> int:
    """Parse an offset. Spreadsheets write 12 as 12.0 once a column has a gap."""
    whole, _, fraction = text.strip().replace(",", ".").partition(".")
    if not text.strip():
        return MISSING
    valid = whole.isdecimal() and len(whole) < 10 and fraction in ("", "0", "00")
    return int(whole) if valid else NOT_A_NUMBER


def as_text(value: Any) -> str:
    """Return a cell as text, with 7 for the 7.0 of a data frame whose column has a gap."""
    return str(int(value) if isinstance(value, float) and value.is_integer() else value)


def as_list(cell: Any) -> list[Any] | None:
    """Return a cell's list, or None. In CSV it is written as JSON or, by pandas, as Python."""
    if isinstance(cell, str) and cell.lstrip().startswith("["):
        try:
            cell = orjson.loads(cell)
        except orjson.JSONDecodeError:
            try:
                # NumPy prints no commas, and Python would join its strings.
                cell = ast.literal_eval(
                    cell.strip() if "," in cell else re.sub(r"'\s+'", "','", cell.strip())
                )
            except ValueError, SyntaxError, TypeError, RecursionError, MemoryError:
                return None
    return cell if isinstance(cell, list) else None
