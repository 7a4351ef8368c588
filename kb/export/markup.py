"""Whole columns become XML here."""

from collections.abc import Iterator
from typing import BinaryIO

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from kb.export.graph import DETAILS, NODES, Graph
from relext_core.text import strings

PROLOGUE = '<?xml version="1.0" encoding="UTF-8"?>\n<!-- Written by relext export. -->\n'
TYPES = {
    pa.string(): "string",
    pa.int32(): "long",
    pa.int64(): "long",
    pa.float64(): "double",
    pa.bool_(): "boolean",
}
# Gephi and networkx keep "source" for the node that an edge leaves.
EDGE_ATTRIBUTES = {"source_file" if one.name == "source" else one.name: one for one in DETAILS}
NODE_ATTRIBUTES = {
    **{name: pa.field(name, pa.string()) for name in ("type", "types", "other_names")},
    **{name: NODES.field(name) for name in ("mentions", "year", "number")},
}
_REFERENCES = {"&": "&amp;", "<": "&lt;", ">": "&gt;", '"': "&quot;"}
_REFERENCES |= {one: f"&#{ord(one)};" for one in "\t\n\r"}  # which a parser would change
_FORBIDDEN = [one for one in map(chr, [*range(32), 0xFFFE, 0xFFFF]) if one not in _REFERENCES]
_IN_TEXT = _REFERENCES | dict.fromkeys(_FORBIDDEN, "\ufffd")
_IN_IDS = _REFERENCES | {one: f"\ufffd{ord(one):04X}" for one in ["\ufffd", *_FORBIDDEN]}


def _replaced(values: pa.Array, replacements: dict[str, str]) -> pa.Array:
    content = bytes(strings.contents(values))
    for old, new in replacements.items():
        if old.encode() in content:
            values = pc.replace_substring(values, old, new)
    return values


def text(values: pa.Array) -> pa.Array:
    """Return values for an element or an attribute. A character that XML forbids becomes U+FFFD."""
    if pa.types.is_list(values.type):
        values = pc.binary_join(values, " | ")
        values = pc.if_else(pc.equal(values, ""), None, values)
    return _replaced(values, _IN_TEXT) if values.type == pa.string() else values.cast(pa.string())


def ids(values: pa.Array) -> pa.Array:
    """Return ids for an attribute. A forbidden character keeps its code, so they stay distinct."""
    return _replaced(values, _IN_IDS)


def optional(before: str, values: pa.Array, after: str) -> pa.Array | str:
    """Return each value as text between two pieces of markup, or nothing at all for a null."""
    if values.null_count == len(values):
        return ""
    return strings.join(before, text(values), after).fill_null("")


def started_edges(graph: Graph) -> Iterator[tuple[pa.Array, pa.RecordBatch]]:
    """Stream the edges, each after its start tag with an id and both ends, still open."""
    done = 0
    for edges in graph.edges():
        numbers = text(pa.array(np.arange(done, done + len(edges))))
        ends = '" source="', ids(edges["subject_id"]), '" target="', ids(edges["object_id"])
        yield strings.join('<edge id="e', numbers, *ends, '"'), edges
        done += len(edges)


def write_lines(file: BinaryIO, *parts: pa.Array | str) -> None:
    """Write a line for each row, made of these parts."""
    file.write(strings.contents(strings.join(*parts, "\n")))
