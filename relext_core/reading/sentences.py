"""Put a reader's findings together as a SENTENCES batch."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
from numpy import ndarray

from relext_core.reading.labels import parse_label
from relext_core.reading.source import Lines
from relext_core.schemas import MENTION, MENTIONS, SENTENCES, batch_of, replace
from relext_core.text import strings


class Mentions(NamedTuple):
    """These are the mentions of many sentences, end to end."""

    offsets: ndarray  # each sentence's first mention
    starts: ndarray
    ends: ndarray
    types: pa.Array | None = None
    ids: pa.Array | None = None

    @property
    def counts(self) -> ndarray:
        """Return the number of mentions in each sentence."""
        return np.diff(self.offsets)

    @property
    def rows(self) -> ndarray:
        """Return each mention's sentence."""
        return np.repeat(np.arange(len(self.offsets) - 1, dtype=np.int32), self.counts)

    def to_arrow(self) -> pa.Array:
        """Return the mentions as the `mentions` column of SENTENCES."""
        missing = pa.nulls(len(self.starts), pa.string())
        spans = [pa.array(values, pa.int32()) for values in (self.starts, self.ends)]
        details = [missing if values is None else values for values in (self.types, self.ids)]
        values = pa.StructArray.from_arrays(spans + details, fields=list(MENTION))
        return pa.ListArray.from_arrays(pa.array(self.offsets, pa.int32()), values)

    @classmethod
    def of(cls, column: pa.Array) -> Mentions:
        """Take the mentions out of the `mentions` column of SENTENCES."""
        offsets = column.offsets.to_numpy()
        starts, ends, types, ids = column.values[offsets[0] : offsets[-1]].flatten()
        return cls(offsets - offsets[0], starts.to_numpy(), ends.to_numpy(), types, ids)

    def to_table(self) -> pa.RecordBatch:
        """Return the mentions as a MENTIONS batch."""
        spans = {"passage": self.rows, "start": self.starts, "end": self.ends}
        return batch_of(MENTIONS, **spans, type=self.types, id=self.ids)

    @classmethod
    def of_rows(cls, rows: ndarray, count: int, *columns: Any) -> Mentions:
        """Make mentions from their texts' rows, in order, the number of texts, and other fields."""
        return cls(strings.offsets_of(np.bincount(rows, minlength=count)), *columns)

    @classmethod
    def of_table(cls, table: pa.RecordBatch, passages: int) -> Mentions:
        """Take the mentions out of a MENTIONS batch."""
        rows, starts, ends = (table[name].to_numpy() for name in ("passage", "start", "end"))
        return cls.of_rows(rows, passages, starts, ends, table["type"], table["id"])


def sentences_of(
    lines: Lines, mentions: Mentions, *, directed: bool = False, **about: pa.Array
) -> pa.RecordBatch:
    """Return a SENTENCES batch with a sentence for each line, and any columns of ABOUT."""
    return batch_of(
        SENTENCES,
        line=lines.numbers,
        **about,
        text=lines.texts,
        mentions=mentions.to_arrow(),
        directed=np.full(len(lines.texts), directed),
        problem=lines.reasons,
    )


def with_labels(
    sentences: pa.RecordBatch, labels: Sequence[Sequence[str] | None], tags: ndarray | None = None
) -> pa.RecordBatch:
    """Attach each row's labels, and keep only the two mentions that they speak of.

    `tags` holds the mentions' tag numbers, by which a label like `Cause(e2,e1)` names them.
    """
    rows = sentences.to_pydict()
    offsets = sentences["mentions"].offsets.to_pylist()
    for row, given in enumerate(labels):
        if rows["problem"][row]:
            continue
        if given is None:
            rows["problem"][row] = "the label is missing. Write none for no relation"
            continue
        numbers = [1, 2] if tags is None else tags[offsets[row] : offsets[row + 1]].tolist()
        named = [parse_label(label).tags for label in given]
        chosen = sorted({tag for both in named for tag in both or ()}) or numbers[:2]
        if len(chosen) != 2 or not set(chosen) <= set(numbers):
            rows["problem"][row] = f'the label "{given[0]}" does not name two of the mentions'
            continue
        rows["mentions"][row] = [rows["mentions"][row][numbers.index(tag)] for tag in chosen]
        rows["directed"][row] &= not any(named)
        links: list[Any] = [
            (1, 0, label) if both and both[0] > both[1] else (0, 1, label)
            for label, both in zip(given, named, strict=True)
        ]
        rows["links"][row] = links
    return replace(sentences, **{n: rows[n] for n in ("mentions", "directed", "links", "problem")})
