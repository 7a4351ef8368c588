"""Untagged text is put into a DOCUMENTS batch here, and taken out again."""

from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy import ndarray

from relext_core.reading.source import Lines
from relext_core.schemas import DOCUMENTS, PASSAGE, batch_of


def documents_of(
    passages: Lines, firsts: ndarray | None = None, **about: pa.Array
) -> pa.RecordBatch:
    """Make a document of the passages from each of `firsts` on, or by default of each passage.

    `about` may hold each document's `document` (its id), `title`, `url`, `date` and `line`.
    """
    firsts = np.arange(len(passages.texts)) if firsts is None else firsts
    columns = {"line": passages.numbers, "text": passages.texts, "problem": passages.reasons}
    values = batch_of(pa.schema(PASSAGE), **columns).to_struct_array()
    listed = pa.ListArray.from_arrays(np.append(firsts, len(values)).astype(np.int32), values)
    lines = about.pop("line") if "line" in about else passages.numbers[firsts]
    return batch_of(DOCUMENTS, line=lines, passages=listed, **about)


class Passages(NamedTuple):
    """These are the passages of a batch of documents, end to end."""

    owners: ndarray  # each one's document
    lines: pa.Array
    texts: pa.Array
    problems: pa.Array

    @classmethod
    def of(cls, documents: pa.RecordBatch) -> Passages:
        """Take the passages out of a DOCUMENTS batch."""
        listed = documents["passages"]
        owners = np.repeat(np.arange(len(listed)), listed.value_lengths())
        return cls(owners, *listed.flatten().flatten())


def whole_texts(documents: pa.RecordBatch) -> pa.Array:
    """Return each document's text, in which a sentence's place is counted."""
    offsets = documents["passages"].offsets.to_numpy()
    listed = pa.ListArray.from_arrays(offsets - offsets[0], Passages.of(documents).texts)
    return pc.binary_join(listed, "\n")


def sound_texts(batch: pa.RecordBatch) -> pa.Array:
    """Return the passages or sentences of a reader's batch that have no problem."""
    if batch.schema == DOCUMENTS:
        passages = Passages.of(batch)
        return passages.texts.filter(passages.problems.is_null())
    return batch["text"].filter(batch["problem"].is_null())
