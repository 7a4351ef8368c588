"""Tagging finds the mentions in documents."""

import threading
from functools import lru_cache
from typing import Protocol

import pyarrow as pa

from relext_core import storage
from relext_core.errors import RelextError
from relext_core.reading.sentences import Mentions
from relext_core.reading.source import Source
from relext_core.schemas import MENTIONS, batch_of
from relext_core.settings import ReadOptions

_loading = threading.Lock()


class Tagger(Protocol):
    """A tagger finds entities in untagged text."""

    def find(self, documents: pa.RecordBatch) -> Mentions:
        """Return each passage's mentions, in order and not overlapping."""


@lru_cache(maxsize=2)
def _load(name: str, file: storage.File | None, noun_chunks: bool) -> Tagger:
    if file is None:
        from relext_core.mentions.spacy_tagger import SpacyTagger

        return SpacyTagger(name, noun_chunks=noun_chunks)
    if noun_chunks:
        raise RelextError("--noun-chunks needs a spaCy model in --entities, not a file of names.")
    from relext_core.mentions.name_list import NameList

    return NameList(name)


def tagger_of(options: ReadOptions) -> Tagger:
    """Return the tagger that --entities names, loaded once a process or when its file changes."""
    with _loading:
        return _load(options.entities, storage.stat(options.entities), options.noun_chunks)


def tag(documents: pa.RecordBatch, source: Source) -> pa.RecordBatch:
    """Return the MENTIONS that --entities finds in a batch of documents."""
    if not source.options.entities:
        return batch_of(MENTIONS)
    return tagger_of(source.options).find(documents).to_table()
