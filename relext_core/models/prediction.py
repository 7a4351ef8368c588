"""Write a file's predictions as JSON Lines."""

from contextlib import closing
from typing import Any, BinaryIO

import orjson
import pyarrow as pa

from relext_core import storage
from relext_core.mentions.stages import read_files
from relext_core.mentions.tally import Account, Batch, Tally, describe_reject
from relext_core.models.model import Model
from relext_core.progress import Reporter
from relext_core.reading.corpus import corpus_sources
from relext_core.reading.source import Source
from relext_core.settings import ReadOptions
from relext_core.text import strings
from relext_core.text.entity_types import unknown_types_remarks
from relext_core.text.strings import confidence_text
from relext_core.threads import cores, in_order

_LISTED_REJECTS = 20


def _origins(source: Source, lines: pa.Array) -> list[Any]:
    names, lines = source.locate(lines)
    name = strings.escaped(names) if source.merged else orjson.dumps(source.name).decode()[1:-1]
    return ['"source":"', name, '","line":', lines.cast("string"), "}\n"]


def _json_lines(model: Model, batch: Batch, source: Source) -> memoryview:
    decisions = model.classify(batch.pairs)
    rows = model.predictions(batch.pairs, decisions)
    relations = pa.array([orjson.dumps(name).decode() for name in (None, *model.relations)])
    spans = [
        part
        for name in rows.schema.names[4:]
        for part in (f',"{name}":', rows[name].cast("string"))
    ]
    lines = strings.join(
        *('{"subject":"', strings.escaped(rows["subject"])),
        *('","relation":', relations.take(decisions.relations + 1)),
        *(',"object":"', strings.escaped(rows["object"])),
        *('","confidence":', confidence_text(rows["confidence"]), *spans),
        ",",
        *_origins(source, batch.pairs["line"].take(decisions.pairs)),
    )
    return strings.contents(lines)


def _extraction_lines(model: Model, batch: Batch, source: Source) -> tuple[Batch, memoryview]:
    batch, rows, lines = model.extractions(batch)
    parts: list[Any] = []
    for name, column in zip(rows.schema.names, rows.columns, strict=True):
        if column.type == pa.string():
            parts += [f'"{name}":"', strings.escaped(column), '",']
        else:
            parts += [
                f'"{name}":',
                confidence_text(column)
                if name == "confidence"
                else column.cast("string").fill_null("null"),
                ",",
            ]
    return batch, strings.contents(strings.join("{", *parts, *_origins(source, lines)))


def write_predictions(
    model: Model, pattern: str, options: ReadOptions, out: BinaryIO, reporter: Reporter
) -> Tally:
    """Write the predictions for all files that a pattern matches, and return the rows' tally."""
    sources = list(corpus_sources(pattern, options, by_model=True))
    for source in sources:
        if source.mentions == "none" and not options.entities:
            model.raw_text.check(source)

    def render(read: tuple[Source, Batch]) -> tuple[Batch, memoryview]:
        source, batch = read
        if batch.untagged is not None:
            return _extraction_lines(model, batch, source)
        return batch, _json_lines(model, batch, source)

    account, unknown = Account(), set()
    with (
        model.replicated(cores()) as model,
        closing(in_order(render, read_files(sources, threads=cores()), cores())) as rendered,
    ):
        for batch, lines in rendered:
            out.write(lines)
            unknown |= model.unknown_types(batch.pairs)
            room = max(0, _LISTED_REJECTS - account.tally.rows_rejected)
            for reject in batch.rejects[:room].to_pylist():
                reporter.remark(f"Rejected {describe_reject(reject)}")
            account += Account.of(batch)
    account.require_sound_rows(storage.shown(pattern), alone=True)
    if (rejected := account.tally.rows_rejected) > _LISTED_REJECTS:
        reporter.remark(f"Rejected {rejected:,} rows in all. For each kind: relext check FILE")
    for remark in account.remarks() + unknown_types_remarks(unknown):
        reporter.remark(remark)
    return account.tally
