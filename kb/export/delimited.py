"""Batches become lines of CSV here."""

from collections.abc import Iterable
from typing import BinaryIO

import pyarrow as pa
import pyarrow.csv as csv


def write_rows(file: BinaryIO, header: bytes, batches: Iterable[pa.RecordBatch]) -> None:
    """Write a header and then the rows. All text is quoted, and a null is an empty cell."""
    file.write(header)
    for batch in batches:
        lines = pa.BufferOutputStream()
        csv.write_csv(batch, lines, csv.WriteOptions(include_header=False))
        file.write(lines.getvalue())
