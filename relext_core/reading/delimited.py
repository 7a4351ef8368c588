"""CSV and TSV are read as rows here. A broken row costs only its own line."""

import csv
import io
from collections.abc import Callable, Iterator
from functools import reduce
from itertools import islice

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from relext_core.reading.cells import Rows
from relext_core.reading.source import LONGEST_RECORD, Block, Dialect, Source, blocks, lines_of
from relext_core.text import strings

DELIMITERS = "\t,;|"
ONE_COLUMN = "\x1f"  # a delimiter that no text has
_TITLE_LINES = 50
_WIDEST_FOR_ARROW = 200  # columns; the check of a line is a pattern that grows with them
_LEAST_FOR_ARROW = 32 << 10  # bytes, which Python reads in the time that Arrow takes to start
_LONGEST_ROW = LONGEST_RECORD // 4

csv.field_size_limit(max(csv.field_size_limit(), _LONGEST_ROW))


def split_line(line: str, delimiter: str) -> list[str]:
    """Split one line into cells, respecting quotes."""
    return next(csv.reader([line], delimiter=delimiter, skipinitialspace=True), [])


def find_header(lines: list[str], is_header: Callable[[list[str]], bool]) -> Dialect | None:
    """Find the first line that some delimiter splits into a header. Lines above it are a title."""
    for number, line in enumerate(lines[:_TITLE_LINES], start=1):
        if not line:
            continue
        options = [(split_line(line, delimiter), delimiter) for delimiter in DELIMITERS]
        for cells, delimiter in sorted(options, key=lambda option: -len(option[0])):
            names = tuple(cell.strip() for cell in cells)
            if is_header(list(names)):
                delimiter = delimiter if len(names) > 1 else ONE_COLUMN
                spaced = f"{delimiter} " in line and not any(delimiter in name for name in names)
                return Dialect(delimiter=delimiter, names=names, header_line=number, spaced=spaced)
    return None


def rows_follow(lines: list[str], dialect: Dialect) -> bool:
    """Return whether a seeming header has rows of its width below it, as prose has not."""
    below = "\n".join(lines[dialect.header_line : dialect.header_line + 200])
    reader = csv.reader(io.StringIO(below), delimiter=dialect.delimiter, skipinitialspace=True)
    widths = [len(row) for row in islice(filter(None, reader), 20)]
    return 3 * widths.count(len(dialect.names)) >= max(len(widths), 1)


def without_header(lines: list[str], names: tuple[str, ...]) -> Dialect:
    """Return the dialect whose delimiter gives the most lines one cell for each name."""

    def fit(delimiter: str) -> tuple[int, int]:
        widths = [len(split_line(line, delimiter)) for line in lines[:100]]
        return widths.count(len(names)), sum(width > 1 for width in widths)

    delimiter = max(DELIMITERS if len(names) > 1 else ONE_COLUMN, key=fit)
    return Dialect(delimiter=delimiter, names=names, header_line=0)


def _parse(
    lines: list[str], dialect: Dialect, *, final: bool
) -> tuple[list[int], list[list[str]], int]:
    """Return the line that each record starts on, the records, and how many lines were used."""
    delimiter, width = dialect.delimiter, len(dialect.names)
    starts: list[int] = []
    records: list[list[str]] = []
    done = 0
    while done < len(lines):
        base = done
        rest = map(lines.__getitem__, range(base, len(lines)))
        reader = csv.reader(rest, delimiter=delimiter, strict=True, skipinitialspace=dialect.spaced)
        try:
            for record in reader:
                end = base + reader.line_num
                if end > done + 1 and _swallowed_rows(lines[done:end], record, dialect):
                    break
                starts.append(done)
                records.append(record)
                done = end
        except csv.Error:
            if not final and base + reader.line_num == len(lines):  # its cell may go on
                break
        if done < len(lines):
            # Many files never quote, so a quote that does not close is text.
            line = lines[done].rstrip("\r\n")
            plain = line.split(delimiter)
            starts.append(done)
            records.append(plain if len(plain) == width else [line, *[delimiter] * width])
            done += 1
    return starts, records, done


def _swallowed_rows(lines: list[str], record: list[str], dialect: Dialect) -> bool:
    """Return whether a record spans lines through a stray quote, not a cell with line breaks."""
    width = len(dialect.names)
    # Cells do hold commas, so there it takes more for lines that each look whole to be no accident.
    telling = dialect.delimiter == "\t" or min(width, len(lines)) >= 3
    each_whole = telling and all(
        line.count(dialect.delimiter) == width - 1 for line in lines if line.strip()
    )
    return each_whole or len(record) != width


def _tidy(numbers: list[int], records: list[list[str]], dialect: Dialect) -> Rows:
    """Drop blank rows and repeats of the header; flag rows of the wrong width."""
    header, width = list(dialect.names), len(dialect.names)
    kept: list[list[str]] = []
    lines, problems = [], {}
    for number, record in zip(numbers, records, strict=True):
        if len(record) != width or record[0] == header[0] or not record[0].strip():
            if not "".join(record).strip() or record == header:
                continue
            if len(record) > width and not "".join(record[width:]).strip():
                record = record[:width]
            # The header may end in a separator.
            if not any(header[len(record) : dialect.required]):
                record = record + [""] * (width - len(record))
            if len(record) != width:
                problems[len(kept)] = (
                    f"the row does not have the table's {width} columns. "
                    "Check its quotes and separators"
                )
                record = [dialect.delimiter.join(record).rstrip(dialect.delimiter)] * width
        lines.append(number)
        kept.append(record)
    columns = dict(zip(header, zip(*kept, strict=True) if kept else [()] * width, strict=True))
    return Rows(np.array(lines, np.int64), columns, problems)


def _regular_rows(block: Block, dialect: Dialect) -> Rows | None:
    """Parse a block with Arrow if each line is a sound row. Arrow is fast, but misreads others."""
    numbers, lines, problems = lines_of(block)
    skipped = int(np.searchsorted(numbers, dialect.header_line, "right"))
    numbers, lines, width = numbers[skipped:], lines[skipped:], len(dialect.names)
    mark = f"\\x{ord(dialect.delimiter):02x}"
    cell = f'("([^"]|"")*"|[^"{mark}][^{mark}]*|)'
    sound = pc.match_substring_regex(lines, f"^{cell}{(mark + cell) * (width - 1)}$")
    if problems or sound.false_count or not len(lines):
        return None
    data = pa.py_buffer(strings.contents(strings.join(lines, "\n")))
    keys = [str(at) for at in range(width)]
    table = pyarrow.csv.read_csv(
        data,
        pyarrow.csv.ReadOptions(use_threads=False, block_size=len(data) + 1, column_names=keys),
        pyarrow.csv.ParseOptions(delimiter=dialect.delimiter),
        pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(keys, pa.string()), check_utf8=False),
    )
    columns = [column.combine_chunks() for column in table.columns]
    blank = reduce(pc.and_, (pc.equal(pc.utf8_trim_whitespace(column), "") for column in columns))
    if blank.true_count or pc.equal(columns[0], dialect.names[0]).true_count:
        return None
    return Rows(numbers, dict(zip(dialect.names, columns, strict=True)))


def delimited_rows(source: Source) -> Iterator[Rows]:
    """Yield a file's rows block by block. A quoted cell may run on into the next block."""
    dialect = source.dialect
    assert dialect is not None
    pending: list[str] = []
    first = dialect.header_line + 1  # the number of pending[0]

    def take(*, final: bool) -> Rows:
        nonlocal first
        starts, records, used = _parse(pending, dialect, final=final)
        rows = _tidy([first + start for start in starts], records, dialect)
        first += used
        del pending[:used]
        return rows

    for block in blocks(source):
        plain = not pending and not dialect.spaced and len(dialect.names) <= _WIDEST_FOR_ARROW
        if (
            plain
            and len(block.data) >= _LEAST_FOR_ARROW
            and (rows := _regular_rows(block, dialect))
        ):
            yield rows
            continue
        if not pending:
            first = max(first, block.first_line)
        lines = block.data.splitlines(keepends=True)[max(0, first - block.first_line) :]
        pending += [
            line.decode("utf-8", "surrogateescape").removeprefix("\ufeff") for line in lines
        ]
        yield take(final=False)
    if pending:
        yield take(final=True)
