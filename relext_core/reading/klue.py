"""KLUE gives a subject and an object as one object each. These become a table's columns here."""

import ast
import unicodedata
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


def _fits(text: str, entity: Record) -> bool:
    start, end = entity.get("start_idx"), entity.get("end_idx")
    if type(start) is not int or type(end) is not int:
        return True  # its word will be looked for
    return text[start : end + 1].startswith(str(entity.get("word")))


def _as_counted(text: Any, entities: tuple[Record, ...]) -> Any:
    """Return a text with its syllables composed, if only then do its offsets fit."""
    if not isinstance(text, str) or unicodedata.is_normalized("NFC", text):
        return text
    if all(_fits(text, entity) for entity in entities):
        return text
    for entity in entities:
        entity["word"] = unicodedata.normalize("NFC", str(entity.get("word") or ""))
    return unicodedata.normalize("NFC", text)


def unnested(rows: Rows) -> Rows:
    """Return KLUE's rows with a column for each detail, and any other rows as they are."""
    if not _COLUMNS.keys() <= rows.columns.keys():
        return rows
    first = rows.columns["subject_entity"][:20]
    if not any(map(_entity, first.to_pylist() if isinstance(first, pa.Array) else first)):
        return rows
    columns = {name: rows.columns[name] for name in rows.columns if name not in _COLUMNS}
    sides = {side: list(map(_entity, rows.values([name]))) for name, side in _COLUMNS.items()}
    if "sentence" in columns:
        both = zip(*sides.values(), strict=True)
        columns["sentence"] = list(map(_as_counted, rows.values(["sentence"]), both, strict=True))
    for side, entities in sides.items():
        # The word gives the end, which KLUE includes and some of its copies do not.
        for key, suffix in (("word", ""), ("start_idx", "_start"), ("type", "_type")):
            columns[side + suffix] = [entity.get(key) for entity in entities]
    return Rows(rows.lines, columns, rows.problems)
