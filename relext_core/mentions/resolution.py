"""Resolving says which entity each mention stands for."""

import numpy as np
import pyarrow as pa
from numpy import ndarray

from relext_core.kernels.jit import kernel
from relext_core.mentions.identity import entity_ids
from relext_core.reading.documents import Passages
from relext_core.reading.ids import given_ids
from relext_core.reading.sentences import Mentions
from relext_core.text import strings
from relext_core.text.entity_types import standard_type


@kernel
def _trim(data: ndarray, offsets: ndarray, rows: ndarray, starts: ndarray, ends: ndarray) -> None:
    for at in range(len(rows)):
        base = np.int64(offsets[rows[at]])
        start, end = base + starts[at], base + ends[at]
        while start < end and strings.is_space(strings.decode(data, start)[0]):
            start += strings.decode(data, start)[1]
        while start < end and strings.is_space(
            strings.decode(data, strings.previous(data, end))[0]
        ):
            end = strings.previous(data, end)
        starts[at], ends[at] = start - base, end - base


def tidied(texts: pa.Array, given: Mentions) -> Mentions:
    """Return mentions without spaces at their ends, with standard types and no placeholder ids."""
    starts, ends = given.starts.copy(), given.ends.copy()
    _trim(*strings.view(texts), given.rows, starts, ends)
    types = strings.map_distinct(given.types, standard_type)
    return Mentions(given.offsets, starts, ends, types, given_ids(given.ids))


def resolve(documents: pa.RecordBatch, mentions: pa.RecordBatch) -> pa.RecordBatch:
    """Give each of the MENTIONS an entity's id: its tagger's, or one made of its name and type."""
    texts = Passages.of(documents).texts
    found = tidied(texts, Mentions.of_table(mentions, len(texts)))
    names = strings.slices(texts, found.rows, found.starts, found.ends)
    return found._replace(ids=entity_ids(names, found.types, found.ids)).to_table()
