"""What the parsers made of a shard's files is stored, so that no version of one is parsed twice."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, suppress
from dataclasses import replace
from functools import cached_property
from typing import Any

import orjson
import pyarrow as pa

from kb.build import layout
from kb.build.publish import published
from kb.build.records import Classified
from kb.build.settings import Build
from kb.build.shards import Shard
from kb.shuffle.parquet import arrow_sink
from relext_core import storage
from relext_core.errors import RelextError
from relext_core.reading import formats
from relext_core.reading.source import Source
from relext_core.schemas import DOCUMENTS
from relext_core.storage.fingerprints import by_version, fingerprint

_KEY = b"file"


def _key(file: storage.File, build: Build) -> str:
    return fingerprint(by_version(file), build.stages.parsing)


def write_parse_index(shards: Sequence[Classified], build: Build) -> None:
    """Record where each file's documents are stored, for the next build."""
    if index := {shard.parsed: shard.parsed_files for shard in shards if shard.parsed}:
        storage.write_bytes(build.path(f"{build.folder}/{layout.PARSE_INDEX}"), orjson.dumps(index))


def with_earlier_parses(shards: Iterable[Shard], build: Build) -> Iterator[Shard]:
    """Tell each shard where the last build stored its files, which may have had other company."""
    places = {}
    if (previous := published(build.out)) and previous.parsed:
        path = build.path(layout.in_build(previous.fingerprint, layout.PARSE_INDEX))
        with suppress(RelextError, orjson.JSONDecodeError):
            index = orjson.loads(storage.read_bytes(path))
            places = {key: place for place, keys in index.items() for key in keys}
    for shard in shards:
        found = {places.get(_key(file, build), "") for file in shard.files if places}
        yield replace(shard, parsed_before=tuple(sorted(found - {""})))


class ShardParser(ExitStack):
    """This reads a shard's files, or replays the documents that an earlier build parsed."""

    def __init__(self, shard: Shard, build: Build) -> None:
        super().__init__()
        self._shard, self._build = shard, build
        self._files = {file.path: file for file in shard.files}
        self.path = f"{shard.folder(build.stages.parsing)}/{layout.PARSED_FILE}"
        self.keys: list[str] = []

    @cached_property
    def _is_stored(self) -> bool:
        return storage.is_filled(self._build.path(self.path))

    def _batches_in(self, path: str) -> Iterator[Any]:
        with storage.unpacking(self._build.path(path), ".zst") as file:
            yield from pa.ipc.open_stream(file).iter_batches_with_custom_metadata()

    @cached_property
    def _stored(self) -> dict[str, list[pa.RecordBatch]]:
        """Return the batches of small files by key. What is lost or damaged is parsed again."""
        stored: dict[str, list[pa.RecordBatch]] = {}
        for path in [self.path] if self._is_stored else self._shard.parsed_before:
            with suppress(RelextError, pa.ArrowException):
                found = defaultdict(list)
                for batch, about in self._batches_in(path):
                    found[about[_KEY].decode()].append(batch)
                stored |= found
        return stored

    @cached_property
    def _writer(self) -> Any:
        sink = self.enter_context(arrow_sink(self._build.path(self.path), "zstd"))
        return self.enter_context(pa.ipc.new_stream(sink, DOCUMENTS))

    def __call__(self, source: Source) -> Iterator[pa.RecordBatch]:
        if not (source.format and formats.FORMATS[source.format].parsed):
            yield from formats.read(source)
            return
        self.keys.append(key := _key(self._files[source.path], self._build))
        if self._is_stored and not (
            source.is_small or source.is_one_document or self._shard.files[1:]
        ):
            yield from (batch for batch, _ in self._batches_in(self.path))  # too many to hold
            return
        for batch in self._stored.get(key) or formats.read(source):
            if not self._is_stored:
                self._writer.write_batch(batch, {_KEY: key})
            yield batch
