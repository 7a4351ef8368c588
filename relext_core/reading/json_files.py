"""JSON records are read here: one a line, in an array, or pretty-printed one after another."""

import codecs
import json
import re
from collections.abc import Iterator
from itertools import islice
from typing import Any, BinaryIO, NamedTuple

import numpy as np
import orjson
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.json

from relext_core.errors import RelextError
from relext_core.reading.cells import Records, Rows
from relext_core.reading.source import BLOCK_BYTES, Lines, Source, blocks, lines_of
from relext_core.text import strings

LARGEST_RECORD = 1 << 30  # all of a FewRel file is one
_FIRST_RECORDS, _BATCH_RECORDS = 256, 4096
_SAMPLE = 200
_FILLED = re.compile(r"\S")


class Parsed(NamedTuple):
    """This is a batch of JSON records, with their numbers and their problems by position."""

    numbers: np.ndarray  # lines of JSON Lines; otherwise records, counted from 1
    records: list[dict[str, Any]]  # empty where there is a problem
    problems: dict[int, str]


class _Scanner:
    """This reads JSON values one at a time, holding little more of the file than the next."""

    def __init__(self, file: BinaryIO, name: str) -> None:
        self._file, self._name, self._text, self._at, self._count = file, name, "", 0, 0
        self._decode = codecs.getincrementaldecoder("utf-8-sig")("surrogateescape").decode
        self._parse = json.JSONDecoder(parse_constant=lambda _: None).raw_decode

    def _read_more(self) -> bool:
        if (held := len(self._text) - self._at) > LARGEST_RECORD:
            raise self.fault("a record is broken, or longer than the limit of 1 GB")
        more = self._file.read(min(max(BLOCK_BYTES, 4 * held), LARGEST_RECORD + 1 - held))
        self._text, self._at = self._text[self._at :] + self._decode(more, not more), 0
        return bool(more)

    def fault(self, problem: str) -> RelextError:
        return RelextError(
            f"{self._name} is not valid JSON at record {self._count + 1}: {problem}."
        )

    def peek(self) -> str:
        """Return the next character that is no space, or nothing at the end of the file."""
        while not (found := _FILLED.search(self._text, self._at)):
            self._at = len(self._text)
            if not self._read_more():
                return ""
        self._at = found.start()
        return found[0]

    def take(self, mark: str) -> bool:
        is_next = self.peek() == mark
        self._at += is_next
        return is_next

    def value(self) -> Any:
        self.peek()
        while True:
            try:
                value, end = self._parse(self._text, self._at)
            except RecursionError:
                raise RelextError(f"{self._name} nests deeper than about 1,000 levels.") from None
            except ValueError as error:
                if self._read_more():
                    continue
                raise self.fault(getattr(error, "msg", str(error))) from None
            # A number may go on in the next block.
            if isinstance(value, dict | list | str) or end + 64 < len(self._text):
                break
            if not self._read_more():
                value, end = self._parse(self._text, self._at)
                break
        self._at, self._count = end, self._count + 1
        return value


def json_values(source: Source) -> Iterator[Any]:
    """Yield a file's values, and of an array its items, as they are read."""
    with source.opened() as file:
        scanner = _Scanner(file, source.name)
        while scanner.peek():
            if not scanner.take("["):
                yield scanner.value()
            elif not scanner.take("]"):
                yield scanner.value()
                while scanner.take(","):
                    yield scanner.value()
                if not scanner.take("]"):
                    raise scanner.fault("a comma or the array's closing bracket is missing")


def in_batches(values: Iterator[Any]) -> Iterator[Parsed]:
    """Number records in batches. The first is small, because telling the format reads it too."""
    done = 0
    while records := list(islice(values, _BATCH_RECORDS if done else _FIRST_RECORDS)):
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
    """Parse a line with NaN or Infinity, which Python writes although they are not JSON."""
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
    """Yield a file's records in batches, whichever way it lays them out."""
    if source.one_a_line:
        yield from (_parse_lines(lines_of(block)) for block in blocks(source))
    else:
        yield from in_batches(json_values(source))


def _uniform_rows(lines: Lines) -> Rows | None:
    """Parse lines with Arrow if all are laid out like a sample. It is fast, but all or nothing."""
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
    """Yield a JSON file's records as the rows of a table."""

    def as_rows(parsed: Parsed) -> Rows:
        return Rows(parsed.numbers, Records(parsed.records), parsed.problems)

    if not source.one_a_line:
        return (as_rows(parsed) for parsed in json_records(source))
    every = map(lines_of, blocks(source))
    return (_uniform_rows(lines) or as_rows(_parse_lines(lines)) for lines in every)
