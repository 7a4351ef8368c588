"""The files for `neo4j-admin database import` are written here."""

import re
import shlex
from collections.abc import Iterable, Sequence

import pyarrow as pa
import pyarrow.compute as pc

from kb.export.delimited import write_rows
from kb.export.graph import DETAILS, NODES, Graph
from kb.export.targets import starts_with
from relext_core import storage
from relext_core.text import strings

FILES = ("nodes.csv", "relationships.csv")
_SEPARATOR = "\x1f"  # of a list's items. Neo4j's own, the semicolon, occurs in names.
_PROPERTIES = ["name", "other_names", "types", "mentions", "year", "number"]
_TYPES = {
    pa.string(): "string",
    pa.list_(pa.string()): "string[]",
    pa.int32(): "long",
    pa.int64(): "long",
    pa.float64(): "double",
    pa.bool_(): "boolean",
}


def _header(first: str, fields: Iterable[pa.Field]) -> bytes:
    return ",".join([first, *(f"{one.name}:{_TYPES[one.type]}" for one in fields)]).encode() + b"\n"


_HEADERS = (
    _header("id:ID(relext),:LABEL", map(NODES.field, _PROPERTIES)),
    _header(":START_ID(relext),:END_ID(relext),:TYPE", DETAILS),
)
is_export = starts_with(b"id:ID(relext),", b":START_ID(relext),")


def relationship_types(labels: Iterable[str]) -> dict[str, str]:
    """Return a type such as BORN_IN for each label. Those that would share one get a number."""
    plain = {
        label: re.sub(r"\W+", "_", label).strip("_").upper() or "RELATED"
        for label in sorted(labels)
    }
    types, reserved, used = {}, set(plain.values()), set()
    for label, stem in plain.items():
        name, number = stem, 1
        while name in used or (number > 1 and name in reserved):
            name = f"{stem}_{(number := number + 1)}"
        used.add(name)
        types[label] = name
    return types


def _listed(lists: pa.Array) -> pa.Array:
    # Neo4j has no way to escape the separator, and allows no NUL in a label.
    items = pc.replace_substring_regex(lists.values, rf"[\x00{_SEPARATOR}]", "\ufffd")
    cells = pc.binary_join(pa.ListArray.from_arrays(lists.offsets, items), _SEPARATOR)
    return pc.if_else(pc.equal(cells, ""), None, cells)


def _node_rows(nodes: pa.RecordBatch) -> pa.RecordBatch:
    lists = {name: _listed(nodes[name]) for name in ("other_names", "types")}
    typed = strings.join("Entity", _SEPARATOR, lists["types"])
    labels = pc.coalesce(nodes["literal"], typed, "Entity")
    properties = {name: lists.get(name, nodes[name]) for name in _PROPERTIES}
    return pa.record_batch({"id": nodes["id"], "labels": labels, **properties})


def write(graph: Graph, paths: Sequence[str]) -> None:
    """Write the nodes and the relationships to the two paths."""
    types = relationship_types(graph.manifest.relations)  # of all, so that no filter changes one
    edges = (
        batch.select(["subject_id", "object_id", *DETAILS.names]).add_column(
            2, "type", strings.map_distinct(batch["relation"], types.__getitem__)
        )
        for batch in graph.edges()
    )
    with storage.writing(paths[0]) as nodes, storage.writing(paths[1]) as relationships:
        write_rows(nodes, _HEADERS[0], map(_node_rows, graph.nodes()))
        write_rows(relationships, _HEADERS[1], edges)


def import_command(folder: str) -> str:
    """Return the shell command that imports an export. A remote one must be downloaded first."""
    paths, start = [f"./{name}" for name in FILES], ""  # Neo4j refuses a name with no folder
    if storage.is_local(folder):
        folder = storage.absolute(folder)
        if re.fullmatch(r"[\w/.-]+", folder):
            paths = [storage.join(folder, name) for name in FILES]
        else:  # Neo4j reads a path as a list of patterns
            start = f"cd {shlex.quote(folder)} && "
    return (
        f"{start}neo4j-admin database import full neo4j --nodes={paths[0]} "
        f"--relationships={paths[1]} --multiline-fields=true --array-delimiter=U+001F"
    )
