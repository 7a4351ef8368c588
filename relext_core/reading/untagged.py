"""Untagged text as sentences with mentions."""

import threading
from functools import lru_cache
from typing import Protocol

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy import ndarray

from relext_core import storage, strings
from relext_core.errors import RelextError
from relext_core.reading.sentences import Mentions
from relext_core.reading.splitter import sentence_spans
from relext_core.schemas import replace
from relext_core.settings import ReadOptions

_loading = threading.Lock()


class EntityFinder(Protocol):
    reads_passages: bool  # or else single sentences

    def find(self, texts: pa.Array) -> Mentions:
        """Each text's mentions, in order and not overlapping."""


@lru_cache(maxsize=2)
def _load(name: str, file: storage.File | None, noun_chunks: bool) -> EntityFinder:
    if file is None:
        from relext_core.reading.spacy_entities import SpacyEntities

        return SpacyEntities(name, noun_chunks=noun_chunks)
    if noun_chunks:
        raise RelextError("--noun-chunks needs a spaCy model in --entities, not a file of names.")
    from relext_core.reading.names import NameList

    return NameList(name)


def entity_finder(options: ReadOptions) -> EntityFinder:
    """Loaded once a process, and again if its file changes."""
    with _loading:
        return _load(options.entities, storage.stat(options.entities), options.noun_chunks)


def find_mentions(passages: pa.RecordBatch, finder: EntityFinder, longest: int) -> pa.RecordBatch:
    """Split passages into sentences, and search those of at most `longest` bytes."""
    rows, starts, ends = sentence_spans(passages["text"])
    if finder.reads_passages:
        found = finder.find(passages["text"])
        rows, starts, ends, mentions = around_mentions(rows, starts, ends, found)
    texts = strings.slices(passages["text"], rows, starts, ends)
    if not finder.reads_passages:
        mentions = finder.find(pc.if_else(ends - starts > longest, "", texts))
    sentences = replace(passages, text=pa.nulls(len(passages), pa.string())).take(np.array(rows))
    return replace(sentences, text=texts, mentions=mentions.to_arrow())


def around_mentions(
    rows: ndarray, starts: ndarray, ends: ndarray, found: Mentions
) -> tuple[ndarray, ndarray, ndarray, Mentions]:
    """Join the sentences that a mention runs across, and give each sentence its mentions."""
    places, owners = rows.astype(np.int64) << 32 | starts, found.rows.astype(np.int64) << 32
    first, last = (
        np.searchsorted(places, owners | at, "right") - 1 for at in (found.starts, found.ends - 1)
    )
    opened, closed = (np.bincount(at + 1, minlength=len(rows) + 1) for at in (first, last))
    begins = np.cumsum(opened - closed) == 0
    kept, numbers = np.flatnonzero(begins[:-1]), (np.cumsum(begins) - 1)[first]
    base = starts[kept][numbers]
    offsets = strings.offsets_of(np.bincount(numbers, minlength=len(kept)))
    moved = found._replace(offsets=offsets, starts=found.starts - base, ends=found.ends - base)
    return rows[kept], starts[kept], ends[begins[1:]], moved
