"""Cut corpus files into shards that start at a record and know their first line."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import pairwise

from kb.settings import Build
from relext_core import storage
from relext_core.reading.detect import detect
from relext_core.reading.formats import boundary_of
from relext_core.reading.parquet_files import row_group_starts
from relext_core.reading.source import Source, blocks, count_lines, next_boundary


@dataclass(frozen=True)
class Stretch:
    """Bytes of a file, chosen by size alone."""

    number: int  # of the file in the corpus
    file: storage.File
    start: int
    end: int


@dataclass(frozen=True)
class Shard:
    order: tuple[int, int]
    source: Source
    folder: str
    size: int  # stored bytes, roughly
    lines: int  # 0 for a file's last shard, after which nothing needs the count


def stretches(files: Iterable[storage.File], shard_bytes: int) -> Iterator[Stretch]:
    for number, file in enumerate(files):
        # Not every web server can start in the middle of a file.
        count = 1 if file.path.startswith("http") else max(1, -(-file.size // shard_bytes))
        for start, end in pairwise(file.size * at // count for at in range(count + 1)):
            yield Stretch(number, file, start, end)


def measure(stretch: Stretch, build: Build) -> Shard | None:
    """The records that start in a stretch, if any. A file that cannot be cut falls to its first."""
    file, is_last = stretch.file, stretch.end == stretch.file.size
    source = detect(file.path, build.reading, labelled=False)
    boundary = boundary_of(source)
    start, end, lines = 0, None, 0
    if stretch.start == 0 and is_last:
        pass
    elif source.format == "parquet" and not source.compression:
        groups = row_group_starts(source)
        start, end = (
            sum(size < at for size, _ in groups[:-1]) for at in (stretch.start, stretch.end)
        )
        end = len(groups) - 1 if is_last else end
        lines = groups[end][1] - groups[start][1]
    elif boundary:
        start = stretch.start and next_boundary(source, stretch.start, boundary)
        end = file.size if is_last else next_boundary(source, stretch.end, boundary)
        if not is_last:
            lines = sum(count_lines(b.data) for b in blocks(replace(source, start=start, end=end)))
    elif stretch.start:
        return None
    if end is not None and start >= end:
        return None
    source = replace(source, start=start, end=end)
    size = file.size if end is None else stretch.end - stretch.start
    return Shard((stretch.number, start), source, build.shard_folder(file, start, end), size, lines)


def number_lines(shards: Iterable[Shard]) -> Iterator[Shard]:
    """Give the shards of one file their first lines."""
    line = 1
    for shard in sorted(shards, key=lambda shard: shard.order):
        yield replace(shard, source=replace(shard.source, first_line=line))
        line += shard.lines
