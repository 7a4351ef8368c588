"""Check sentences from any reader, and pair their mentions."""

from collections import defaultdict
from collections.abc import Iterator
from itertools import pairwise
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy import ndarray

from relext_core.kernels.jit import kernel
from relext_core.kernels.ranges import counting
from relext_core.mentions.resolution import tidied
from relext_core.mentions.tally import Batch, Tally
from relext_core.reading.labels import parse_label
from relext_core.reading.sentences import Mentions
from relext_core.reading.tags import MOST_MENTIONS
from relext_core.schemas import ORIGIN, PAIRS, REJECTS, batch_of, replace
from relext_core.settings import ReadOptions
from relext_core.text import strings
from relext_core.text.splitter import LONGEST_SENTENCE

_BATCH_BYTES = 8 << 20  # of text, once each pair has its own copy as evidence
_NO_REJECTS = batch_of(REJECTS)


def _problems(sentences: pa.RecordBatch, mentions: Mentions, capped: bool) -> pa.Array:
    """Return why each sentence is unusable: what its reader found, or else a general fault."""
    counts, firsts = mentions.counts, mentions.offsets[:-1]
    empty, same = np.zeros((2, len(sentences)), bool)
    empty[mentions.rows[mentions.starts == mentions.ends]] = True
    # Among more mentions or sentences, two that coincide just form no pair.
    new_row = np.diff(sentences["line"].to_numpy(), prepend=-1, append=-1) != 0
    lone = (counts == 2) & new_row[:-1] & new_row[1:]
    at, starts, ends = firsts[lone], mentions.starts, mentions.ends
    same[lone] = (starts[at] == starts[at + 1]) & (ends[at] == ends[at + 1])
    checks = {
        f"a sentence is longer than the limit of {LONGEST_SENTENCE >> 10} KB": (
            np.diff(strings.view(sentences["text"])[1]) > LONGEST_SENTENCE
        ),
        f"a sentence has more mentions than the limit of {MOST_MENTIONS}": (
            (counts > MOST_MENTIONS) & (not capped)
        ),
        "a mention is empty": empty,
        "the two mentions are the same words": same,
    }
    found = [pc.if_else(failed, why, None) for why, failed in checks.items() if failed.any()]
    return pc.coalesce(sentences["problem"], *found) if found else sentences["problem"]


def _rejects(sentences: pa.RecordBatch, problems: pa.Array, source: str) -> pa.RecordBatch:
    if problems.null_count == len(problems):
        return _NO_REJECTS
    bad = np.flatnonzero(problems.is_valid())
    lines, firsts = np.unique(sentences["line"].to_numpy()[bad], return_index=True)
    return batch_of(
        REJECTS,
        source=pa.repeat(source, len(lines)),
        line=lines,
        reason=pc.utf8_slice_codeunits(problems.take(bad[firsts]), 0, 1000),
        text=pc.utf8_slice_codeunits(sentences["text"].take(bad[firsts]), 0, 1000),
    )


@kernel
def _find_word_ends(data: ndarray, out: ndarray) -> int:
    count, at, after_space = 0, 0, False
    while at < len(data):
        point, width = strings.decode(data, at)
        space = strings.is_space(point)
        out[count] = at
        count += (space and not after_space) or (not space and 0x3000 <= point < 0xA000)
        at, after_space = at + width, space
    return count


def _word_positions(texts: pa.Array, mentions: Mentions) -> tuple[ndarray, ndarray]:
    """Count the words before each mention's start and end. A Chinese character is a word."""
    data, offsets = strings.view(texts)
    data = data[offsets[0] : offsets[-1]]
    marks = np.empty(len(data) + 1, np.int32)
    marks = marks[: _find_word_ends(data, marks)]
    base = offsets[mentions.rows] - offsets[0]
    starts, ends = (np.searchsorted(marks, base + at) for at in (mentions.starts, mentions.ends))
    return starts, ends


def _couples(reach: ndarray) -> tuple[ndarray, ndarray]:
    """Pair each mention with every later one before its `reach`."""
    counts = reach - np.arange(len(reach)) - 1
    first = np.repeat(np.arange(len(reach)), counts)
    return first, first + 1 + counting(counts)


def _near_couples(
    texts: pa.Array, mentions: Mentions, caps: ReadOptions
) -> tuple[ndarray, ndarray, Tally]:
    """Return the couples that the caps allow, leaving out those of an entity with itself."""
    rows = mentions.rows
    starts, ends = _word_positions(texts, mentions)
    last = mentions.offsets[rows + 1]
    reach = np.minimum(last, np.searchsorted(starts, ends + caps.max_distance + 1, "right"))
    # More than --max-pairs partners could not all be kept, so they are never listed.
    listed = np.minimum(reach, np.arange(len(rows)) + 1 + caps.max_pairs)
    first, second = _couples(listed)
    entities = strings.hashes(mentions.ids)
    distinct = entities[first] != entities[second]
    first, second = first[distinct], second[distinct]
    order = np.lexsort((starts[second] - ends[first], rows[first]))
    kept = np.sort(
        order[np.arange(len(first)) - np.searchsorted(rows[first], rows[first]) < caps.max_pairs]
    )
    too_many = int((reach - listed).sum()) + len(first) - len(kept)
    tally = Tally(pairs_too_far=int((last - reach).sum()), pairs_too_many=too_many)
    return first[kept], second[kept], tally


def _labels(links: pa.Array, mentions: Mentions, first: ndarray, second: ndarray) -> list[Any]:
    found: dict[tuple[int, int], dict[tuple[str, bool], None]] = defaultdict(dict)
    for base, listed in zip(mentions.offsets.tolist(), links.to_pylist(), strict=False):
        for link in listed:
            head, tail = base + link["head"], base + link["tail"]
            if relation := parse_label(link["label"]).relation:
                found[min(head, tail), max(head, tail)][relation, tail < head] = None
    return [list(found.get(both, ())) for both in zip(first.tolist(), second.tolist(), strict=True)]


def pair_up(
    sentences: pa.RecordBatch,
    mentions: Mentions,
    caps: ReadOptions | None,
    names: pa.Array | None = None,
) -> tuple[pa.RecordBatch, Tally]:
    """Pair the mentions of sound sentences. `names` holds the name of each one's entity."""
    rows, dropped = mentions.rows, Tally()
    if caps:
        first, second, dropped = _near_couples(sentences["text"], mentions, caps)
    else:
        first, second = _couples(mentions.offsets[rows + 1])
        starts, ends = mentions.starts, mentions.ends
        apart = (starts[first] != starts[second]) | (ends[first] != ends[second])
        first, second = first[apart], second[apart]
    owners = pa.array(rows[first])
    columns = {name: strings.take(sentences[name], owners) for name in (*ORIGIN, "directed")}
    assert mentions.types is not None and mentions.ids is not None  # noqa: PT018
    for name, chosen in (("e1", first), ("e2", second)):
        columns[f"{name}_start"] = mentions.starts[chosen]
        columns[f"{name}_end"] = mentions.ends[chosen]
        columns[f"{name}_type"] = strings.take(mentions.types, chosen)
        columns[f"{name}_id"] = strings.take(mentions.ids, chosen)
        columns[f"{name}_name"] = None if names is None else names.take(chosen)
    if sentences["links"].null_count < len(sentences):
        columns["labels"] = _labels(sentences["links"], mentions, first, second)
    texts = pa.DictionaryArray.from_arrays(owners, sentences["text"], safe=False)
    return batch_of(PAIRS, text=texts, **columns), dropped + Tally(pairs=len(first))


def sound_sentences(
    sentences: pa.RecordBatch, source: str, *, capped: bool
) -> tuple[pa.RecordBatch, pa.RecordBatch, Tally]:
    """Return the sentences of the sound rows, the rejects, and the counts of both."""
    mentions = tidied(sentences["text"], Mentions.of(sentences["mentions"]))
    problems = _problems(sentences, mentions, capped)
    rejects = _rejects(sentences, problems, source)
    sentences = replace(sentences, mentions=mentions.to_arrow())

    def count_rows() -> int:
        return int(np.count_nonzero(np.diff(sentences["line"].to_numpy(), prepend=-1)))

    read = count_rows()
    if len(rejects):
        sentences = sentences.filter(
            ~np.isin(sentences["line"].to_numpy(), rejects["line"].to_numpy())
        )
    tally = Tally(
        rows_read=read,
        rows_classified=count_rows(),
        rows_rejected=len(rejects),
        sentences=len(sentences),
        relations_across_sentences=pc.sum(sentences["crossing"]).as_py() or 0,
    )
    return sentences, rejects, tally


def form_pairs(
    sentences: pa.RecordBatch, source: str, caps: ReadOptions | None = None
) -> Iterator[Batch]:
    """Yield every pair of each sound row, in bounded batches. `caps` are for untagged text."""
    sentences, rejects, tally = sound_sentences(sentences, source, capped=caps is not None)
    counts = np.diff(sentences["mentions"].offsets.to_numpy()).astype(np.int64)
    couples = np.minimum(counts * (counts - 1) // 2, caps.max_pairs if caps else MOST_MENTIONS**2)
    sizes = np.cumsum(couples * (np.diff(strings.view(sentences["text"])[1]) + 64)) // _BATCH_BYTES
    for start, end in pairwise([0, *(np.flatnonzero(np.diff(sizes)) + 1), len(sentences)]):
        part = sentences[start:end]
        pairs, formed = pair_up(part, Mentions.of(part["mentions"]), caps)
        yield Batch(pairs, rejects, tally + formed)
        rejects, tally = rejects[:0], Tally()
