"""JSON records: one a line, in an array, or pretty-printed one after another."""

import json
import re
from collections.abc import Iterator
from itertools import islice
from typing import Any, NamedTuple

import numpy as np
import orjson
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.json

from relext_core import strings
from relext_core.errors import RelextError
from relext_core.reading.cells import Records, Rows
from relext_core.reading.source import Lines, Source, blocks, lines_of

LARGEST_DOCUMENT = 1 << 30  # a file that is not JSON Lines is held in memory
_BATCH_RECORDS = 4096
_SAMPLE = 200
_SPACE = re.compile(r"\s*")


class Parsed(NamedTuple):
    numbers: np.ndarray  # lines of JSON Lines; otherwise records, counted from 1
    records: list[dict[str, Any]]  # empty where there is a problem
    problems: dict[int, str]


def top_level_values(source: Source) -> Iterator[Any]:
    with source.opened() as file:
        data = bytearray()
        while len(data) <= LARGEST_DOCUMENT and (more := file.read(1 << 24)):
            data += more
    if len(data) > LARGEST_DOCUMENT:
        raise RelextError(f"{source.name} is JSON of over 1 GB. Save it as JSON Lines.")
    text = data.decode("utf-8-sig", "surrogateescape")
    del data
    decoder, at = json.JSONDecoder(parse_constant=lambda _: None), 0
    while (space := _SPACE.match(text, at)) and space.end() < len(text):
        try:
            value, at = decoder.raw_decode(text, space.end())
        except RecursionError:
            raise RelextError(f"{source.name} nests deeper than about 1,000 levels.") from None
        except ValueError as error:
            raise RelextError(f"{source.name} is not valid JSON: {error}.") from None
        yield value


def in_batches(values: Iterator[Any]) -> Iterator[Parsed]:
    done = 0
    while records := list(islice(values, _BATCH_RECORDS)):
        yield _objects_only(Parsed(np.arange(1, len(records) + 1) + done, records, {}))
        done += len(records)


def _objects_only(parsed: Parsed) -> Parsed:
    if set(map(type, parsed.records)) - {dict}:
        for row, record in enumerate(parsed.records):
            if isinstance(record, str):
                parsed.records[row] = {"text": record}
            elif not isinstance(record, dict):
                parsed.records[row] = {}
                parsed.problems.setdefault(row, "the record is not a JSON object")
    return parsed


def _with_nan(line: bytes) -> Any:
    """Python writes a missing number as NaN or Infinity, which is not JSON."""
    try:
        return (
            json.loads(line, parse_constant=lambda _: None)
            if re.search(b"NaN|Infinity", line)
            else {}
        )
    except ValueError, RecursionError:
        return {}


def _parse_lines(lines: Lines) -> Parsed:
    records = []
    for line in lines.texts.view("binary").to_numpy(zero_copy_only=False):
        try:
            records.append(orjson.loads(line))
        except orjson.JSONDecodeError as error:
            records.append(_with_nan(line))
            if not records[-1]:
                problem = f"the line is not valid JSON: {error.msg}"
                lines.problems.setdefault(len(records) - 1, problem)
    return _objects_only(Parsed(lines.numbers, records, lines.problems))


def json_records(source: Source) -> Iterator[Parsed]:
    if source.one_a_line:
        yield from (_parse_lines(lines_of(block)) for block in blocks(source))
    else:
        values = top_level_values(source)
        yield from in_batches(r for v in values for r in (v if isinstance(v, list) else [v]))


def _uniform_rows(lines: Lines) -> Rows | None:
    """The rows by Arrow, if all are laid out like a sample: Arrow is fast, but all or nothing."""
    numbers, texts, problems = lines
    whole = pc.and_(pc.starts_with(texts, "{"), pc.ends_with(texts, "}"))
    if problems or whole.false_count or len(texts) < _SAMPLE:
        return None
    sample = _parse_lines(Lines(numbers[:_SAMPLE], texts[:_SAMPLE], {}))
    data = pa.py_buffer(strings.contents(strings.join(texts, "\n")))
    try:
        # With no schema, Arrow would turn names that look like dates into timestamps.
        schema = pa.schema(pa.array(sample.records).type)
        table = pyarrow.json.read_json(
            pa.BufferReader(data),
            pyarrow.json.ReadOptions(use_threads=False, block_size=len(data) + 1),
            pyarrow.json.ParseOptions(explicit_schema=schema, unexpected_field_behavior="error"),
        )
        table.validate(full=True)
    except pa.ArrowException, OverflowError, RecursionError:
        return None
    columns = {name: table[name].combine_chunks() for name in sorted(schema.names)}
    return Rows(numbers, columns) if len(table) == len(texts) else None


def json_rows(source: Source) -> Iterator[Rows]:
    def as_rows(parsed: Parsed) -> Rows:
        return Rows(parsed.numbers, Records(parsed.records), parsed.problems)

    if not source.one_a_line:
        return (as_rows(parsed) for parsed in json_records(source))
    every = map(lines_of, blocks(source))
    return (_uniform_rows(lines) or as_rows(_parse_lines(lines)) for lines in every)
