"""Write a file's predictions as JSON Lines."""

from typing import Any, BinaryIO

import orjson
import pyarrow as pa

from relext_core import storage
from relext_core.mentions.stages import read_pairs
from relext_core.mentions.tally import Batch, Tally, describe_reject, require_sound_rows
from relext_core.models.model import Model
from relext_core.progress import Reporter
from relext_core.reading.detect import sources_of
from relext_core.settings import ReadOptions
from relext_core.text import strings
from relext_core.text.entity_types import unknown_types_remarks
from relext_core.text.strings import confidence_text
from relext_core.threads import cores, in_order

_LISTED_REJECTS = 20


def _json_lines(model: Model, batch: Batch, source: str) -> memoryview:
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
        f',"source":{orjson.dumps(source).decode()},"line":',
        batch.pairs["line"].take(decisions.pairs).cast("string"),
        "}\n",
    )
    return strings.contents(lines)


def _extraction_lines(model: Model, batch: Batch, source: str) -> tuple[Batch, memoryview]:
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
    end = f'"source":{orjson.dumps(source).decode()},"line":'
    return batch, strings.contents(strings.join("{", *parts, end, lines.cast("string"), "}\n"))


def write_predictions(
    model: Model, pattern: str, options: ReadOptions, out: BinaryIO, reporter: Reporter
) -> Tally:
    """Write the predictions for all files that a pattern matches, and return the rows' tally."""
    total, unknown, first = Tally(), set(), ""
    for source in sources_of(pattern, options, labelled=False, by_model=True):
        if source.mentions == "none" and not options.entities:
            model.raw_text.check(source.name)
        tally, first = Tally(), ""

        def render(batch: Batch, name: str = source.name) -> tuple[Batch, memoryview]:
            if batch.untagged is not None:
                return _extraction_lines(model, batch, name)
            return batch, _json_lines(model, batch, name)

        for batch, lines in in_order(render, read_pairs(source), cores()):
            out.write(lines)
            unknown |= model.unknown_types(batch.pairs)
            room = max(0, _LISTED_REJECTS - total.rows_rejected - tally.rows_rejected)
            for reject in batch.rejects[:room].to_pylist():
                reporter.remark(f"Rejected {describe_reject(reject)}")
            first, tally = first or batch.first_reject, tally + batch.tally
        require_sound_rows(source.name, tally, first, alone=False)
        total += tally
    require_sound_rows(storage.shown(pattern), total, first, alone=True)
    if total.rows_rejected > _LISTED_REJECTS:
        reporter.remark(
            f"Rejected {total.rows_rejected:,} rows in all. For each kind: relext check FILE"
        )
    for remark in total.remarks() + unknown_types_remarks(unknown):
        reporter.remark(remark)
    return total
