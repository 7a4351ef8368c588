"""Documents are cut into sentences with their mentions here, as tagged text already comes."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy import ndarray

from relext_core.reading.documents import Passages
from relext_core.reading.sentences import Mentions
from relext_core.schemas import ABOUT, SENTENCES, batch_of
from relext_core.text import strings
from relext_core.text.final_abbreviations import prose_sentences


def _around_mentions(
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
    moved = Mentions.of_rows(numbers, len(kept), found.starts - base, found.ends - base, *found[3:])
    return rows[kept], starts[kept], ends[begins[1:]], moved


def _places(passages: Passages, rows: ndarray, starts: ndarray) -> ndarray:
    """Return where these bytes of passages stand in their documents, in code points."""
    data, offsets = strings.view(passages.texts)
    continuing = np.flatnonzero(data[offsets[0] : offsets[-1]] & 0xC0 == 0x80) + offsets[0]
    firsts = np.searchsorted(passages.owners, passages.owners[rows])
    begin, here = offsets[firsts], offsets[rows] + starts
    extra = np.searchsorted(continuing, here) - np.searchsorted(continuing, begin)
    return here - begin - extra + rows - firsts  # a line feed follows each passage


def _pages(documents: pa.RecordBatch, owners: ndarray, places: ndarray) -> pa.Array | None:
    """Return the page on which each of these places in documents lies."""
    listed = documents["page_starts"]
    if listed.null_count == len(listed):
        return None
    counts = listed.value_lengths().fill_null(0).to_numpy()
    starts = np.repeat(np.arange(len(listed)), counts) << 32 | listed.flatten().to_numpy()
    pages = np.searchsorted(starts, owners << 32 | places, "right")
    return pa.array(pages - strings.offsets_of(counts)[owners], pa.int32(), counts[owners] == 0)


def sentences_in(documents: pa.RecordBatch, mentions: pa.RecordBatch) -> pa.RecordBatch:
    """Return the SENTENCES of documents. None ends inside a mention."""
    passages = Passages.of(documents)
    found = Mentions.of_table(mentions, len(passages.texts))
    rows, starts, ends, found = _around_mentions(*prose_sentences(passages.texts), found)
    owners, places = passages.owners[rows], _places(passages, rows, starts)
    texts = strings.slices(passages.texts, rows, starts, ends)
    return batch_of(
        SENTENCES,
        line=passages.lines.take(rows),
        **{name: strings.take(documents[name], owners) for name, _ in ABOUT},
        document_line=documents["line"].take(owners),
        sentence_start=places,
        sentence_end=places + pc.utf8_length(texts).to_numpy(),
        page=_pages(documents, owners, places),
        text=texts,
        mentions=found.to_arrow(),
        directed=np.zeros(len(rows), bool),
        problem=strings.take(passages.problems, rows),
    )
