"""Small files are merged into one batch, since a batch costs as much as hundreds of sentences."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import batched, chain, groupby, pairwise

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from relext_core import schemas
from relext_core.reading.documents import Passages
from relext_core.reading.source import LINE_BITS, Source, count_lines
from relext_core.threads import in_order

type Read = Callable[[Source], Iterable[pa.RecordBatch]]
type _Loaded = tuple[Source, list[pa.RecordBatch] | None]

_BATCH_BYTES = 1 << 20
_JOINED_FILES = 64


def _is_mergeable(source: Source, batches: list[pa.RecordBatch]) -> bool:
    """A table with a bad row stays apart, so that it is noticed if all its rows are bad."""
    if len(batches) != 1 or source.labelled:
        return False
    if batches[0].schema == schemas.DOCUMENTS:
        problems = None if source.is_one_document else Passages.of(batches[0]).problems
    else:
        problems = batches[0]["problem"]
    return problems is None or problems.null_count == len(problems)


def _merged(held: list[tuple[Source, pa.RecordBatch]]) -> tuple[Source, list[pa.RecordBatch]]:
    sources, batches = zip(*held, strict=True)
    if len(held) == 1:
        return sources[0], list(batches)
    batch = pa.concat_batches(batches)
    bases = np.repeat(np.arange(len(held)) << LINE_BITS, list(map(len, batches)))
    columns = {"line": pc.add(batch["line"], bases)}
    if batch.schema == schemas.DOCUMENTS:
        owners, lines, *rest = Passages.of(batch)
        values = pa.StructArray.from_arrays(
            [pc.add(lines, bases[owners]), *rest], fields=list(schemas.PASSAGE)
        )
        columns["passages"] = pa.ListArray.from_arrays(batch["passages"].offsets, values)
    source = replace(sources[0], merged=tuple(source.name for source in sources))
    return source, [schemas.replace(batch, **columns)]


def _is_joinable(source: Source) -> bool:
    """Return whether a file is small, and each of its lines is a sentence read on its own."""
    is_plain = source.format == "tagged" and not (source.markers or source.options.entities)
    return is_plain and source.is_small and source.end is None and source.first_line == 1


def _read_joined(sources: Sequence[Source], read: Read) -> list[_Loaded]:
    """Read small files of tagged lines as one, and hand each its own rows and line numbers."""
    contents = []
    for source in sources:
        with source.opened() as file:
            contents.append(file.read() + b"\n")
    befores = np.cumsum([0, *map(count_lines, contents)])
    batches = list(read(replace(sources[0], content=b"".join(contents))))
    batch = schemas.concat(schemas.SENTENCES, batches)
    lines = batch["line"].to_numpy()
    starts = np.searchsorted(lines, befores, "right")
    batch = schemas.replace(batch, line=lines - befores[:-1].repeat(np.diff(starts)))
    return [
        (source, [batch.slice(start, end - start)] if start < end else [])
        for source, (start, end) in zip(sources, pairwise(starts.tolist()), strict=True)
    ]


def _loaded(sources: Iterable[Source], read: Read, threads: int) -> Iterator[_Loaded]:
    """Yield each source with its batches, or with None if it is too large to hold."""

    def load(some: Sequence[Source]) -> list[_Loaded]:
        if some[1:]:
            return _read_joined(some, read)
        (source,) = some
        is_whole = source.end is None and (source.is_small or source.is_one_document)
        return [(source, list(read(source)) if is_whole else None)]

    groups = (
        some
        for joins, run in groupby(sources, _is_joinable)
        for some in batched(run, _JOINED_FILES if joins else 1, strict=False)
    )
    return chain.from_iterable(in_order(load, groups, threads))


def read_merged(
    sources: Iterable[Source], read: Read, threads: int = 1
) -> Iterator[tuple[Source, Iterable[pa.RecordBatch]]]:
    """Yield each source with its batches, in order. `Source.locate` tells merged files apart."""
    held: list[tuple[Source, pa.RecordBatch]] = []
    size = 0
    for source, batches in _loaded(sources, read, threads):
        batch = batches[0] if batches and _is_mergeable(source, batches) else None
        if held and (batch is None or batch.schema != held[0][1].schema or size >= _BATCH_BYTES):
            yield _merged(held)
            held, size = [], 0
        if batch is None:
            yield source, read(source) if batches is None else batches
        else:
            held.append((source, batch))
            size += batch.nbytes
    if held:
        yield _merged(held)
