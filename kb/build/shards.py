"""Cut corpus files into shards that start at a record and know their first line."""

import zlib
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise

from kb.build import layout
from kb.build.records import finished
from kb.build.settings import Build
from relext_core import storage
from relext_core.reading.corpus import triage
from relext_core.reading.formats import boundary_of
from relext_core.reading.parquet_files import row_group_starts
from relext_core.reading.source import Source, blocks, count_lines, next_boundary
from relext_core.storage.fingerprints import by_version, fingerprint

MANY_FILES = 1000  # tiny ones, above which they share shards
_TINY_BYTES = 256 << 10
_FILES_A_SHARD = 300  # on average


@dataclass(frozen=True)
class Shard:
    """A shard is the records that start in some bytes of a file, or several whole files."""

    number: int  # of its file in the corpus, or of its last
    files: tuple[storage.File, ...]
    start: int
    end: int
    text: str  # the fingerprint of those bytes
    size: int  # stored bytes, roughly
    lines: int = 0  # not counted in a file's last shard, after which nothing needs it
    first_line: int = 1
    parsed_before: tuple[str, ...] = ()  # where the last build stored some of its files

    def folder(self, stage: str) -> str:
        """Return the folder for what the stage with this fingerprint makes of the shard."""
        return layout.in_shard(fingerprint(self.text, stage))

    @property
    def order(self) -> tuple[int, int]:
        """Return the key that sorts shards as they lie in the corpus."""
        return self.number, self.start

    @property
    def is_last(self) -> bool:
        """Return whether the shard reaches the end of its file."""
        return self.end >= self.files[0].size

    @property
    def is_whole(self) -> bool:
        """Return whether the shard holds only whole files."""
        return self.start == 0 and self.is_last


def cut(files: Sequence[storage.File], build: Build) -> Iterator[Shard]:
    """Cut files into shards by sizes and names alone, so a change to one moves no other's edges."""

    def shard(number: int, some: Sequence[storage.File], start: int, end: int) -> Shard:
        text = fingerprint(list(map(by_version, some)), start, end)
        return Shard(number, tuple(some), start, end, text, end - start)

    def is_tiny(file: storage.File) -> bool:
        return 0 < file.size < _TINY_BYTES or (file.size == 0 and not is_url(file))

    def is_url(file: storage.File) -> bool:
        return file.path.startswith(("http://", "https://"))

    tiny = [number for number, file in enumerate(files) if is_tiny(file)]
    tiny, pack = tiny if len(tiny) > MANY_FILES else [], []
    for number in tiny:
        pack.append(files[number])
        closes = zlib.crc32(storage.shown(files[number].path).encode()) % _FILES_A_SHARD == 0
        if closes or number == tiny[-1] or len(pack) == 4 * _FILES_A_SHARD:
            yield shard(number, pack, 0, sum(file.size for file in pack))
            pack = []
    for number, file in enumerate(files):
        if not (tiny and is_tiny(file)):
            # Not every web server can start in the middle of a file.
            count = 1 if is_url(file) else max(1, -(-file.size // build.shard_bytes))
            for start, end in pairwise(file.size * at // count for at in range(count + 1)):
                yield shard(number, [file], start, end)


def sources_of(shard: Shard, build: Build) -> Iterator[Source]:
    """Yield what a shard must read. An uncuttable file falls to its first shard, with no `end`."""
    for file in shard.files:
        source = triage(file.path, build.reading, among_documents=build.has_documents)
        source, boundary = replace(source, first_line=shard.first_line), boundary_of(source)
        if shard.is_whole:
            yield source
            continue
        if source.format == "parquet" and not source.compression:
            groups = row_group_starts(source)[:-1]
            start, end = (sum(size < at for size, _ in groups) for at in (shard.start, shard.end))
            end = len(groups) if shard.is_last else end
        elif boundary:
            start = shard.start and next_boundary(source, shard.start, boundary)
            end = file.size if shard.is_last else next_boundary(source, shard.end, boundary)
        else:
            if shard.start == 0:
                yield source
            continue
        if start < end:
            yield replace(source, start=start, end=end)


def measure(shard: Shard, build: Build) -> Shard | None:
    """Count the lines of a part of a file. Return None if no record starts in it."""
    if shard.is_whole:
        return shard
    if record := finished(shard.folder(build.stages.classifying), shard.order, build):
        return replace(shard, size=record.size, lines=record.lines)
    source = next(sources_of(shard, build), None)
    if source is None or source.end is None:
        return replace(shard, size=shard.files[0].size) if source else None
    if shard.is_last:
        return shard
    if source.format == "parquet":
        groups = row_group_starts(source)
        return replace(shard, lines=groups[source.end][1] - groups[source.start][1])
    return replace(shard, lines=sum(count_lines(block.data) for block in blocks(source)))


def number_lines(shards: Iterable[Shard]) -> Iterator[Shard]:
    """Give the shards of one file their first lines."""
    line = 1
    for shard in sorted(shards, key=lambda shard: shard.order):
        yield replace(shard, first_line=line)
        line += shard.lines
