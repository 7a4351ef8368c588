"""One flat CSV file has each fact with its best sentence, and is safe to open in a spreadsheet."""

import codecs
from collections.abc import Iterator, Sequence

import numpy as np
import pyarrow as pa

from kb.export.delimited import write_rows
from kb.export.evidence import CITED, Evidence, surest_sentences
from kb.export.graph import DETAILS, EDGES, Graph
from kb.export.ordering import by_number
from kb.export.targets import starts_with
from kb.query.spreadsheets import safe_cells
from relext_core import storage

SPREADSHEET_ROWS = 1_048_576
_FIRST = ["subject", "relation", "object", "confidence", "support", "sentence"]
COLUMNS = list(dict.fromkeys([*_FIRST, *DETAILS.names, *EDGES.names]))
# Without the mark, Excel reads the file in the system's old encoding.
_HEADER = codecs.BOM_UTF8 + ",".join(f'"{name}"' for name in COLUMNS).encode() + b"\n"
is_export = starts_with(_HEADER[: _HEADER.index(b'"sentence"')])


def _numbered(graph: Graph) -> Iterator[pa.RecordBatch]:
    done = 0
    for batch in graph.edges():
        yield batch.append_column("row", pa.array(np.arange(done, done + len(batch))))
        done += len(batch)


def _rows(graph: Graph) -> Iterator[pa.RecordBatch]:
    facts = EDGES.append(CITED.field("row")), _numbered(graph)
    sentences = CITED, Evidence(graph).cited(np.arange(graph.edge_count))
    for _, (batch, cited) in by_number(graph.edge_count, facts, sentences):
        batch = batch.append_column("sentence", surest_sentences(cited, batch["row"].to_numpy()))
        columns = batch.select(COLUMNS).columns
        safe = [safe_cells(one) if one.type == pa.string() else one for one in columns]
        yield pa.record_batch(safe, COLUMNS)


def write(graph: Graph, paths: Sequence[str]) -> None:
    """Write the facts to the one path."""
    with storage.writing(paths[0]) as file:
        write_rows(file, _HEADER, _rows(graph))
