"""JSON records: one a line, in an array, or pretty-printed one after another."""

import json
import re
from collections.abc import Iterator
from itertools import islice
from typing import Any, NamedTuple

import numpy as np
import orjson

from relext_core import storage
from relext_core.errors import RelextError
from relext_core.reading.cells import Records, Rows
from relext_core.reading.source import Source, blocks, lines_of

LARGEST_DOCUMENT = 1 << 30  # a file that is not JSON Lines is held in memory
_BATCH_RECORDS = 4096
_SPACE = re.compile(r"\s*")


class Parsed(NamedTuple):
    numbers: np.ndarray  # lines of JSON Lines; otherwise records, counted from 1
    records: list[dict[str, Any]]  # empty where there is a problem
    problems: dict[int, str]


def top_level_values(source: Source) -> Iterator[Any]:
    with storage.unpacking(source.path, source.compression) as file:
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
            if not isinstance(record, dict):
                parsed.records[row] = {}
                parsed.problems.setdefault(row, "the record is not a JSON object")
    return parsed


def _with_nan(line: bytes) -> Any:
    """Python writes a missing number as NaN, which is not JSON."""
    try:
        return json.loads(line, parse_constant=lambda _: None) if b"NaN" in line else {}
    except (ValueError, RecursionError):
        return {}


def json_records(source: Source) -> Iterator[Parsed]:
    if not source.one_a_line:
        values = top_level_values(source)
        yield from in_batches(r for v in values for r in (v if isinstance(v, list) else [v]))
        return
    for block in blocks(source):
        numbers, texts, problems = lines_of(block)
        records = []
        for line in texts.view("binary").to_numpy(zero_copy_only=False):
            try:
                records.append(orjson.loads(line))
            except orjson.JSONDecodeError as error:
                records.append(_with_nan(line))
                if not records[-1]:
                    problems.setdefault(
                        len(records) - 1, f"the line is not valid JSON: {error.msg}"
                    )
        yield _objects_only(Parsed(numbers, records, problems))


def json_rows(source: Source) -> Iterator[Rows]:
    for numbers, records, problems in json_records(source):
        yield Rows(numbers, Records(records), problems)
