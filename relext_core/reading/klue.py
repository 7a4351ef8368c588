"""KLUE gives a subject and an object as one object each. These become a table's columns here."""

import ast
from typing import Any

import orjson
import pyarrow as pa

from relext_core.reading.cells import Rows
from relext_core.reading.records import Record

_COLUMNS = {"subject_entity": "subject", "object_entity": "object"}


def is_klue(record: Record) -> bool:
    """Return whether a record's subject and object are laid out as KLUE's are."""
    return all(isinstance(one := record.get(name), dict) and "word" in one for name in _COLUMNS)


def _entity(cell: Any) -> Record:
    """Return a cell's object. In CSV it is written as JSON or, by pandas, as Python."""
    if isinstance(cell, str) and cell.lstrip().startswith("{"):
        try:
            cell = orjson.loads(cell)
        except orjson.JSONDecodeError:
            try:
                cell = ast.literal_eval(cell.strip())
            except ValueError, SyntaxError, TypeError, RecursionError, MemoryError:
                return {}
    return cell if isinstance(cell, dict) else {}


def unnested(rows: Rows) -> Rows:
    """Return KLUE's rows with a column for each detail, and any other rows as they are."""
    if not _COLUMNS.keys() <= rows.columns.keys():
        return rows
    first = rows.columns["subject_entity"][:20]
    if not any(map(_entity, first.to_pylist() if isinstance(first, pa.Array) else first)):
        return rows
    columns = {name: rows.columns[name] for name in rows.columns if name not in _COLUMNS}
    for name, side in _COLUMNS.items():
        entities = list(map(_entity, rows.values([name])))
        # The word gives the end, which KLUE includes and some of its copies do not.
        for key, suffix in (("word", ""), ("start_idx", "_start"), ("type", "_type")):
            columns[side + suffix] = [entity.get(key) for entity in entities]
    return Rows(rows.lines, columns, rows.problems)
