"""GraphML is written here."""

from collections.abc import Iterator, Sequence

import pyarrow as pa

from kb.export import markup
from kb.export.graph import Graph
from kb.export.targets import starts_with
from relext_core import storage

_START = f"{markup.PROLOGUE}<graphml "
is_export = starts_with(_START.encode())
# Gephi shows the attribute "label", and lays a graph out by "weight".
_ATTRIBUTES = {
    "node": {"label": pa.field("name", pa.string()), **markup.NODE_ATTRIBUTES},
    "edge": {
        "label": markup.EDGE_ATTRIBUTES["relation"],
        "weight": markup.EDGE_ATTRIBUTES["confidence"],
        **markup.EDGE_ATTRIBUTES,
    },
}
_KEYS = {("node", "label"): "label", ("edge", "label"): "edgelabel"}  # as Gephi writes them


def _head() -> str:
    keys = "".join(
        f'<key id="{_KEYS.get((kind, name), name)}" for="{kind}" attr.name="{name}" '
        f'attr.type="{markup.TYPES[field.type]}"/>\n'
        for kind, attributes in _ATTRIBUTES.items()
        for name, field in attributes.items()
    )
    namespace = "http://graphml.graphdrawing.org/xmlns"
    return f'{_START}xmlns="{namespace}">\n{keys}<graph edgedefault="directed">\n'


def _data(kind: str, batch: pa.RecordBatch) -> Iterator[pa.Array | str]:
    for name, field in _ATTRIBUTES[kind].items():
        key = _KEYS.get((kind, name), name)
        yield markup.optional(f'<data key="{key}">', batch[field.name], "</data>")


def write(graph: Graph, paths: Sequence[str]) -> None:
    """Write the graph to the one path."""
    with storage.writing(paths[0]) as file:
        file.write(_head().encode())
        for nodes in graph.nodes():
            start = '<node id="', markup.ids(nodes["id"]), '">'
            markup.write_lines(file, *start, *_data("node", nodes), "</node>")
        for tag, edges in markup.started_edges(graph):
            markup.write_lines(file, tag, ">", *_data("edge", edges), "</edge>")
        file.write(b"</graph>\n</graphml>\n")
