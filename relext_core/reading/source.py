"""A source is read here as blocks of whole records, and a block as lines."""

import io
import re
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from typing import BinaryIO, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy import ndarray

from relext_core import storage
from relext_core.errors import RelextError
from relext_core.kernels.jit import kernel, u
from relext_core.kernels.simd_bytes import WIDTH, first_within
from relext_core.settings import ReadOptions
from relext_core.text import strings

BLOCK_BYTES = 4 << 20
LONGEST_RECORD = 64 << 20
LINE_BITS = 40  # where files are merged, the bits of a line above these number its file
LINE_END = re.compile(rb"\n|\r(?=[^\n])")
NO_BOUNDARY = re.compile(rb"(?!)")
BOM = b"\xef\xbb\xbf"
NOT_UTF8 = "the text is not valid UTF-8. Save the file as UTF-8"


@dataclass(frozen=True, kw_only=True)
class Dialect:
    """A dialect is the layout of a CSV or TSV file."""

    delimiter: str
    names: tuple[str, ...]
    header_line: int  # 0 for a file with no header
    spaced: bool = False  # a space follows each delimiter
    required: int | None = None  # cells, if a row that is typed by hand may stop after them


@dataclass(frozen=True, kw_only=True)
class Source:
    """A source is a file, or a run of whole records in one, with what its first bytes showed."""

    path: str
    format: str = ""
    options: ReadOptions = ReadOptions()  # noqa: RUF009
    labelled: bool = False  # whether to read labels; a corpus's are ignored
    compression: str | None = None
    dialect: Dialect | None = None  # CSV and TSV
    mentions: str = ""  # how a table gives them: tags, names, list or none
    markers: str = ""  # the style of those that stand for tags
    unread: str = ""  # what seems to be labels, in a layout that is not known
    one_a_line: bool = False  # JSON
    is_one_document: bool = False
    is_wrapped: bool = False  # plain text that is too long to be one document
    is_small: bool = False
    content: bytes | None = field(default=None, repr=False)  # of a small file, so it is read once
    is_dispensable: bool = False  # a fault in it is a reject, as it lies among documents
    problem: str = ""  # why all of it is rejected
    skipped: str = ""  # its type, if that is not read
    merged: tuple[str, ...] = ()  # the names of some small files that are read as one
    start: int = 0
    end: int | None = None
    first_line: int = 1
    on_open: Callable[[BinaryIO], None] | None = None  # lets a reader's progress be followed

    @property
    def name(self) -> str:
        """Return the path as it may be shown, without secrets."""
        return storage.shown(self.path)

    def opened(self) -> AbstractContextManager[BinaryIO]:
        """Open the whole file, decompressed."""
        if self.content is not None:
            return io.BytesIO(self.content)
        return storage.unpacking(self.path, self.compression, self.on_open)

    def locate(self, lines: pa.Array) -> tuple[pa.Array, pa.Array]:
        """Return the name of the file that each line is in, and its number there."""
        if not self.merged:
            return pa.repeat(self.name, len(lines)), lines
        names = pa.array(self.merged, pa.string()).take(pc.shift_right(lines, LINE_BITS))
        return names, own_lines(lines)


def own_lines(lines: pa.Array) -> pa.Array:
    """Return lines as their own files number them."""
    return lines if lines.null_count == len(lines) else pc.bit_wise_and(lines, (1 << LINE_BITS) - 1)


class Block(NamedTuple):
    """A block holds the bytes of whole records, and the number of their first line."""

    data: bytes
    first_line: int


@kernel
def _find_line_ends(data: ndarray, out: ndarray) -> int:
    """Count LF, CRLF and CR, and note where each ends as far as `out` has room."""
    count = at = 0
    while at < len(data):
        if at + WIDTH <= len(data):
            plain = first_within(data, at, 10, 13)
            at += plain
            if plain == WIDTH:
                continue
        byte = data[u(at)]
        if byte == 10 or (byte == 13 and (at + 1 == len(data) or data[u(at + 1)] != 10)):
            if count < len(out):
                out[u(count)] = at
            count += 1
        at += 1
    return count


def count_lines(data: bytes) -> int:
    """Count the line ends, whether LF, CRLF or CR."""
    return _find_line_ends(np.frombuffer(data, np.uint8), np.empty(0, np.int32))


def _too_long(source: Source, where: str) -> RelextError:
    return RelextError(
        f"{source.name}, {where}: a record is longer than the limit of {LONGEST_RECORD >> 20} MB."
    )


def next_boundary(source: Source, position: int, boundary: re.Pattern[bytes]) -> int:
    """Return where the first record after a byte of a plain file starts."""
    with storage.reading(source.path) as file:
        file.seek(position)
        data = b""
        while more := file.read(max(len(data), 1 << 16)):
            data += more
            if found := boundary.search(data):
                return position + found.end()
            if len(data) > LONGEST_RECORD:
                raise _too_long(source, f"byte {position}")
    return position + len(data)


def _last_boundary(data: bytes, boundary: re.Pattern[bytes]) -> int:
    for start in (max(0, len(data) - 4096), 0):
        if end := max((found.end() for found in boundary.finditer(data, start)), default=0):
            return end
    return 0


def blocks(source: Source, boundary: re.Pattern[bytes] = LINE_END) -> Iterator[Block]:
    """Yield the source's bytes, cut only where `boundary` ends."""
    left = float("inf") if source.end is None else source.end - source.start
    line, rest = source.first_line, b""
    with source.opened() as file:
        if source.start:
            file.seek(source.start)
        while more := file.read(int(min(left, max(BLOCK_BYTES, len(rest))))):
            left -= len(more)
            if cut := _last_boundary(more, boundary):  # the usual case, with one copy
                data, rest = b"".join([rest, memoryview(more)[:cut]]), more[cut:]
            else:  # a boundary may still straddle the two
                rest += more
                cut = _last_boundary(rest, boundary)
                data, rest = rest[:cut], rest[cut:]
            if data:
                yield Block(data, line)
                line += count_lines(data)
            if len(rest) >= LONGEST_RECORD:
                raise _too_long(source, f"line {line}")
    if rest:
        yield Block(rest, line)


class Lines(NamedTuple):
    """These are lines of text, with their numbers in the file and their problems."""

    numbers: ndarray
    texts: pa.Array
    problems: dict[int, str]  # by position

    @property
    def reasons(self) -> list[str | None] | None:
        """Return each line's problem as a column, or None if no line has one."""
        return list(map(self.problems.get, range(len(self.texts)))) if self.problems else None

    def select(self, keep: ndarray) -> Lines:
        """Return the lines where `keep` is true, with their problems."""
        places = np.cumsum(keep) - 1
        problems = {int(places[row]): why for row, why in self.problems.items() if keep[row]}
        return Lines(self.numbers[keep], self.texts.filter(keep), problems)


def lines_of(block: Block) -> Lines:
    """Return the lines that hold something, without their ends or a byte order mark."""
    data = np.frombuffer(block.data, np.uint8)
    breaks = np.empty(len(data) + 1, np.int32)
    count = _find_line_ends(data, breaks)
    breaks[count] = len(data)
    ends = breaks[: count + 1]
    starts = np.concatenate([[0], ends[:-1] + 1])
    ends = ends - ((ends > starts) & (data[ends - 1] == 13))
    for row in np.flatnonzero(data[np.minimum(starts, len(data) - 1)] == BOM[0]):
        if block.data.startswith(BOM, starts[row]):
            starts[row] += len(BOM)
    filled = np.flatnonzero(ends > starts)
    texts, problems = decoded(strings.gather(data, starts[filled], ends[filled]).view(pa.binary()))
    lines, blank = Lines(filled + block.first_line, texts, problems), pc.utf8_is_space(texts)
    return lines.select(~blank.to_numpy(zero_copy_only=False)) if blank.true_count else lines


def decoded(values: pa.Array) -> tuple[pa.Array, dict[int, str]]:
    """Return bytes as text, and which rows are not UTF-8."""
    try:
        return values.cast(pa.string()), {}
    except pa.ArrowInvalid:
        raw = values.fill_null(b"").to_pylist()
        texts = [value.decode(errors="replace") for value in raw]
        bad = [row for row, text in enumerate(texts) if text.encode() != raw[row]]
        return pa.array(texts, pa.string()), dict.fromkeys(bad, NOT_UTF8)
