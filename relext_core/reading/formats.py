"""This registry gives each format's reader, how it is known, and where a file can be split."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Any

import pyarrow as pa

from relext_core.errors import RelextError, StoreError
from relext_core.reading import (
    annotation_tools,
    brat,
    data_sets,
    dygie,
    klue,
    pubtator,
    text_files,
    triple_lists,
)
from relext_core.reading.cells import Rows
from relext_core.reading.delimited import delimited_rows
from relext_core.reading.document_files import PARSERS, batch_from, rejected
from relext_core.reading.head import Head
from relext_core.reading.json_files import Parsed, json_records, json_rows
from relext_core.reading.parquet_files import parquet_rows
from relext_core.reading.records import Convert, Record, read_records
from relext_core.reading.source import LINE_END, Source
from relext_core.reading.tables import read_table
from relext_core.reading.warc import read_warc


@dataclass(frozen=True)
class Format:
    """This says how a format is read. Of several that match a file, the first in FORMATS wins."""

    read: Callable[[Source], Iterator[pa.RecordBatch]]  # gives DOCUMENTS or SENTENCES
    is_file: Callable[[Head], Any] | None = None  # knows a file by its name or its first bytes
    untagged: bool = False  # whether it gives documents, whose entities must be found
    boundary: re.Pattern[bytes] | None = None  # ends where a record is sure to start
    rows: Callable[[Source], Iterator[Rows]] | None = None  # of a table
    parsed: bool = False  # whether reading is so slow that a build keeps the result
    json: bool = False
    is_record: Callable[[Record], Any] | None = None  # knows a JSON layout by one record
    label_field: str = ""  # that a JSON layout's labelled records have
    annotate: Convert | None = None  # if its records are whole texts with all their mentions
    records: Callable[[Source], Iterator[Parsed]] = json_records  # that `annotate` converts


def _table(rows: Callable[[Source], Iterator[Rows]], **more: Any) -> Format:
    def read(source: Source) -> Iterator[pa.RecordBatch]:
        return (one for some in rows(source) if len(some.lines) for one in read_table(some, source))

    return Format(read, rows=rows, **more)


def json_layout(
    convert: Convert,
    is_record: Callable[[Record], Any],
    label_field: str = "",
    records: Callable[[Source], Iterator[Parsed]] = json_records,
    *,
    whole: bool = False,
) -> Format:
    """Return the format whose JSON records `convert` turns into tagged sentences."""
    reader = Format(lambda source: read_records(records(source), convert, source), json=True)
    return replace(
        reader, is_record=is_record, label_field=label_field, annotate=convert if whole else None
    )


def _standoff(
    convert: Convert, records: Callable[[Source], Iterator[Parsed]], **more: Any
) -> Format:
    def read(source: Source) -> Iterator[pa.RecordBatch]:
        return read_records(records(source), convert, source)

    return Format(read, annotate=convert, records=records, **more)


def _first(value: Any) -> Record:
    return value[0] if isinstance(value, list) and value and isinstance(value[0], dict) else {}


def _has_tokens(record: Record) -> bool:
    return "token" in record or "tokens" in record


def _is_doccano(record: Record) -> bool:
    entities = record.get("entities")
    has_offsets = entities == [] or "start_offset" in _first(entities)
    return record.keys() >= {"relations", "text"} and has_offsets


def _is_spert(record: Record) -> bool:
    is_no_table = "text" not in record or "head" in _first(record.get("relations"))
    return record.keys() >= {"tokens", "entities"} and is_no_table


FORMATS = {
    "tagged": Format(text_files.read_lines, boundary=LINE_END),
    "semeval": Format(text_files.read_semeval, boundary=text_files.SEMEVAL_BOUNDARY),
    "text": Format(text_files.read_lines, untagged=True, boundary=LINE_END),
    "wikiextractor": Format(
        text_files.read_wikiextractor,
        lambda head: head.text.lstrip().startswith("<doc "),
        untagged=True,
        boundary=text_files.WIKI_BOUNDARY,
    ),
    **{name: Format(one.read, untagged=True, parsed=True) for name, one in PARSERS.items()},
    "warc": Format(
        read_warc, lambda head: re.match(rb"WARC/\d", head.data), untagged=True, parsed=True
    ),
    "brat": _standoff(brat.brat, brat.brat_records, is_file=brat.is_brat),
    "pubtator": _standoff(
        pubtator.pubtator,
        pubtator.pubtator_records,
        is_file=pubtator.is_pubtator,
        boundary=pubtator.BOUNDARY,
    ),
    "csv": _table(delimited_rows),
    "tsv": _table(delimited_rows),
    "parquet": _table(parquet_rows, is_file=lambda head: re.match(rb"PAR1[^ -~]", head.data)),
    "jsonl": _table(json_rows, json=True),
    "klue": _table(json_rows, json=True, is_record=klue.is_klue),
    "dygie": json_layout(dygie.dygie, dygie.is_dygie, "relations", whole=True),
    "triples": json_layout(triple_lists.triple_list, triple_lists.is_triple_list),
    "docred": json_layout(data_sets.docred, lambda r: "vertexSet" in r, "labels", whole=True),
    "tacred": json_layout(
        data_sets.tacred, lambda r: "subj_start" in r and _has_tokens(r), "relation"
    ),
    "opennre": json_layout(
        data_sets.opennre, lambda r: all(isinstance(r.get(key), dict) for key in "ht"), "relation"
    ),
    "fewrel": json_layout(
        data_sets.fewrel,
        lambda r: r and all({"h", "tokens"} <= _first(listed).keys() for listed in r.values()),
        records=data_sets.fewrel_records,
    ),
    "label-studio": json_layout(
        annotation_tools.label_studio,
        lambda r: "annotations" in r and isinstance(r.get("data"), dict),
        whole=True,
    ),
    "prodigy": json_layout(
        annotation_tools.prodigy,
        lambda r: "_task_hash" in r or "head_span" in _first(r.get("relations")),
        "relations",
        whole=True,
    ),
    "doccano": json_layout(annotation_tools.doccano, _is_doccano, "relations", whole=True),
    "spert": json_layout(data_sets.spert, _is_spert, "relations", whole=True),
}


def read(source: Source) -> Iterator[pa.RecordBatch]:
    """Yield a source's batches. A file that is rejected or skipped is one row of DOCUMENTS."""
    if source.skipped:
        yield batch_from([{"line": 0, "passages": [], "skipped": source.skipped}])
    elif source.problem:
        yield batch_from([rejected(source.problem)])
    else:
        try:
            yield from FORMATS[source.format].read(source)
        except RelextError as error:
            if (
                isinstance(error, StoreError)
                or FORMATS[source.format].parsed
                or not source.is_dispensable
            ):
                raise
            yield batch_from([rejected(reason_of(error, source))])


def reason_of(error: RelextError, source: Source) -> str:
    """Return an error about a file as the reason of a reject, which names the file itself."""
    return str(error).replace(source.name, "the file").rstrip(".")


def boundary_of(source: Source) -> re.Pattern[bytes] | None:
    """Return what ends where a shard may start, or None if the file cannot be split."""
    if source.compression or source.is_one_document or source.is_wrapped:
        return None
    return LINE_END if source.one_a_line else FORMATS[source.format].boundary
