"""A shard's documents and mentions are stored, so that another classifier need not tag again."""

import hashlib
from collections.abc import Iterator
from contextlib import ExitStack, suppress
from typing import Any, BinaryIO

import numpy as np
import pyarrow as pa

from kb.build import layout
from kb.build.settings import Build
from kb.build.shards import Shard
from kb.schemas import DOCUMENT_TEXTS
from kb.shuffle.parquet import arrow_sink, parquet_writer
from relext_core import storage
from relext_core.mentions.tagging import tag
from relext_core.reading.documents import Passages, whole_texts
from relext_core.reading.source import Source
from relext_core.schemas import MENTIONS, batch_of
from relext_core.text import strings

_PACKED = pa.ipc.IpcWriteOptions(compression="zstd", use_threads=False)
_TEXT = b"text"  # the key of the digest of the passages that a batch of mentions is about


class ShardTagger(ExitStack):
    """This tags a shard's documents a batch at a time, or replays what an earlier build found."""

    def __init__(self, shard: Shard, build: Build) -> None:
        super().__init__()
        self._build, self.documents, self._is_open = build, 0, False
        self.documents_path = f"{shard.folder(build.stages.reading)}/{layout.DOCUMENTS_FILE}"
        self.mentions_path = f"{shard.folder(build.stages.tagging)}/{layout.MENTIONS_FILE}"
        self._texts: Any = None
        self._mentions: Any = None
        self._stored: Iterator[Any] = iter(())

    def _open(self) -> None:
        """Open the files on first use, so that a shard of tagged sentences pays nothing."""
        self._is_open = True
        if not storage.is_filled(path := self._build.path(self.documents_path)):
            self._texts = self.enter_context(parquet_writer(path, DOCUMENT_TEXTS))
        if not self._build.reading.entities:  # the model finds them as it reads
            return
        if storage.is_filled(path := self._build.path(self.mentions_path)):
            self._stored = _batches_in(self.enter_context(storage.reading(path)))
        else:
            sink = self.enter_context(arrow_sink(path))
            self._mentions = self.enter_context(pa.ipc.new_stream(sink, MENTIONS, options=_PACKED))

    def __call__(self, documents: pa.RecordBatch, source: Source) -> pa.RecordBatch:
        if not self._is_open:
            self._open()
        passages = Passages.of(documents)
        bad = np.bincount(passages.owners, passages.problems.is_valid(), len(documents))
        kept = documents.filter(
            (bad == 0) | (bad < documents["passages"].value_lengths().to_numpy())
        )
        self.documents += len(kept)
        if self._texts and len(kept):
            about = {name: kept[name] for name in DOCUMENT_TEXTS.names if name in kept.schema.names}
            about["source"], about["line"] = source.locate(kept["line"])
            self._texts.write_batch(batch_of(DOCUMENT_TEXTS, **about, text=whole_texts(kept)))
        digest = hashlib.sha256(strings.hashes(passages.texts)).digest()
        mentions, stored = next(self._stored, (None, None))
        if mentions is None or (stored or {}).get(_TEXT) != digest:
            mentions = tag(documents, source)
        if self._mentions:
            self._mentions.write_batch(mentions, {_TEXT: digest})
        return mentions


def _batches_in(file: BinaryIO) -> Iterator[Any]:
    """Yield stored batches of mentions. What a damaged file no longer holds is tagged again."""
    with suppress(pa.ArrowException, OSError):
        yield from pa.ipc.open_stream(file).iter_batches_with_custom_metadata()
