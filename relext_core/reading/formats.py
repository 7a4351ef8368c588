"""The table of formats: each one's reader, and where a file of it can be split."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass

import pyarrow as pa
import pyarrow.compute as pc

from relext_core.reading import annotation_tools, data_sets, text_files
from relext_core.reading.cells import Rows
from relext_core.reading.delimited import delimited_rows
from relext_core.reading.json_files import Parsed, json_records, json_rows
from relext_core.reading.pairs import LONGEST_SENTENCE, Batch, form_pairs
from relext_core.reading.parquet_files import parquet_rows
from relext_core.reading.records import Convert, read_records
from relext_core.reading.source import LINE_END, Source
from relext_core.reading.tables import table_sentences
from relext_core.reading.untagged import entity_finder, find_mentions


@dataclass(frozen=True)
class Format:
    read: Callable[[Source], Iterator[pa.RecordBatch]]  # gives SENTENCES
    boundary: re.Pattern[bytes] | None = None  # ends where a record is sure to start
    rows: Callable[[Source], Iterator[Rows]] | None = None  # of a table
    json: bool = False


def _table(rows: Callable[[Source], Iterator[Rows]], *, json: bool = False) -> Format:
    def read(source: Source) -> Iterator[pa.RecordBatch]:
        return (table_sentences(some, source) for some in rows(source) if len(some.lines))

    return Format(read, rows=rows, json=json)


def _json(convert: Convert, records: Callable[[Source], Iterator[Parsed]] = json_records) -> Format:
    return Format(lambda source: read_records(records(source), convert, source), json=True)


FORMATS = {
    "tagged": Format(text_files.read_tagged, LINE_END),
    "semeval": Format(text_files.read_semeval, text_files.SEMEVAL_BOUNDARY),
    "text": Format(text_files.read_text, LINE_END),
    "wikiextractor": Format(text_files.read_wikiextractor, text_files.WIKI_BOUNDARY),
    "csv": _table(delimited_rows),
    "tsv": _table(delimited_rows),
    "parquet": _table(parquet_rows),
    "jsonl": _table(json_rows, json=True),
    "opennre": _json(data_sets.opennre),
    "tacred": _json(data_sets.tacred),
    "fewrel": _json(data_sets.fewrel, data_sets.fewrel_records),
    "spert": _json(data_sets.spert),
    "docred": _json(data_sets.docred),
    "doccano": _json(annotation_tools.doccano),
    "prodigy": _json(annotation_tools.prodigy),
    "label-studio": _json(annotation_tools.label_studio),
}


def boundary_of(source: Source) -> re.Pattern[bytes] | None:
    if source.compression:
        return None
    return LINE_END if source.one_a_line else FORMATS[source.format].boundary


def read_pairs(source: Source) -> Iterator[Batch]:
    """The pairs and rejects of a source that `detect` has looked at."""
    for sentences in FORMATS[source.format].read(source):
        tagged = sentences["mentions"].is_valid()
        if tagged.false_count:
            finder = entity_finder(source.options)
            found = find_mentions(sentences.filter(pc.invert(tagged)), finder, LONGEST_SENTENCE)
            yield from form_pairs(found, source.name, source.options)
            sentences = sentences.filter(tagged)
        if len(sentences):
            yield from form_pairs(sentences, source.name)
