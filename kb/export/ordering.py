"""Rows that come in any order are brought together by number here, through temporary files."""

import tempfile
from collections.abc import Iterator

import numpy as np
import pyarrow as pa
from numpy import ndarray

from kb.shuffle.partitions import Rows, Workspace, subdivide
from relext_core import schemas

RANGE_BITS = 15  # so that 32,768 numbers' rows are in memory at once


def by_number(
    count: int, *tables: tuple[pa.Schema, Iterator[pa.RecordBatch]]
) -> Iterator[tuple[ndarray, list[pa.RecordBatch]]]:
    """Yield the numbers below `count` in runs, each with the tables' rows whose `row` is in it."""
    if not count:
        return
    bits = max((count - 1).bit_length(), RANGE_BITS)

    def as_hashes(batch: pa.RecordBatch) -> ndarray:
        return batch["row"].to_numpy().astype(np.uint64) << np.uint64(64 - bits)

    streams = [Rows(batches, as_hashes, 0) for _, batches in tables]
    with tempfile.TemporaryDirectory(prefix="relext-export-") as folder:
        for run, parts in subdivide(Workspace(folder, "rows"), streams, 0, 0, bits - RANGE_BITS):
            numbers = np.arange(run << RANGE_BITS, min(count, run + 1 << RANGE_BITS))
            if len(numbers):
                found = zip(tables, parts, strict=True)
                yield numbers, [schemas.concat(one[0], list(part.batches)) for one, part in found]
