"""Tell a JSON file's format from its first records."""

import re
from contextlib import closing
from dataclasses import replace
from typing import Any

import orjson

from relext_core.reading.formats import FORMATS
from relext_core.reading.head import Head
from relext_core.reading.json_files import json_records
from relext_core.reading.records import Record
from relext_core.reading.source import Source

_FEWREL = re.compile(r'\s*\{\s*"[^"]*":\s*\[\s*\{(?=[^{}]*"h":\s*\[)(?=[^{}]*"tokens":)')


def _is_record(line: str) -> bool:
    """Return whether a line is an object, or a string, which stands for a row with only a text."""
    try:
        return line.lstrip().startswith(("{", '"')) and orjson.loads(line) is not None
    except orjson.JSONDecodeError:
        return False


def looks_like_json(head: Head) -> bool:
    """Return whether a file begins as JSON or JSON Lines does."""
    lines = head.filled_lines[:20]
    opens = re.match(
        r'\s*(\{\s*"|\[\s*(\{\s*"|"(\\.|[^"\\])*"\s*(,\s*"|\]\s*$)|\]\s*$))', head.text
    )
    records = [line for line in lines if _is_record(line)]
    objects = sum(line.lstrip()[0] == "{" for line in records)
    # Quoted lines alone may be one column of CSV, until an escape shows otherwise.
    escaped = len(records) == len(lines) and re.search(r'\\["u]', head.text)
    return bool(opens or escaped) or 2 * objects >= len(lines)


def _one_a_line(head: Head) -> bool:
    lines = head.filled_lines[:20]
    if re.match(r'\[\s*([{"\]]|$)', lines[0].lstrip()) or lines[0].strip() == "{":
        return False
    # A single line may be a record too long for the head.
    whole = _is_record(lines[0]) or any(_is_record(line) for line in lines if line[0] == "{")
    return whole or len(lines) == 1


def inspect_json(source: Source, head: Head, labelled: bool) -> Source:
    """Fill in the format, unless it is given, the layout, and whether there are labels to read."""
    if source.format == "fewrel" or (not source.format and _FEWREL.match(head.text)):
        return replace(source, format="fewrel", labelled=labelled)  # all one record, so not parsed
    source = replace(source, one_a_line=_one_a_line(head))
    batches: Any = json_records(source)
    with closing(batches):
        records: list[Record] = next((batch.records for batch in batches if batch.records), [])
    signs = ((name, one.is_record) for name, one in FORMATS.items() if one.is_record)
    name = source.format or next((name for name, sign in signs if any(map(sign, records))), "jsonl")
    field = FORMATS[name].label_field
    return replace(
        source,
        format=name,
        one_a_line=source.one_a_line and name != "fewrel",
        labelled=labelled and (not field or any(field in record for record in records)),
    )
