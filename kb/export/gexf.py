"""GEXF 1.3 is written here."""

from collections.abc import Iterator, Sequence

import pyarrow as pa

from kb.export import markup
from kb.export.graph import Graph
from kb.export.targets import starts_with
from relext_core import storage

_START = f"{markup.PROLOGUE}<gexf "
is_export = starts_with(_START.encode())
_ATTRIBUTES = {"node": markup.NODE_ATTRIBUTES, "edge": markup.EDGE_ATTRIBUTES}


def _head() -> str:
    lines = [
        f'{_START}xmlns="http://gexf.net/1.3" version="1.3">',
        '<graph defaultedgetype="directed" mode="static">',
    ]
    for kind, attributes in _ATTRIBUTES.items():
        lines.append(f'<attributes class="{kind}" mode="static">')
        lines += [
            f'<attribute id="{name}" title="{name}" type="{markup.TYPES[field.type]}"/>'
            for name, field in attributes.items()
        ]
        lines.append("</attributes>")
    return "\n".join([*lines, "<nodes>\n"])


def _content(kind: str, batch: pa.RecordBatch) -> Iterator[pa.Array | str]:
    yield "><attvalues>"
    for name, field in _ATTRIBUTES[kind].items():
        yield markup.optional(f'<attvalue for="{name}" value="', batch[field.name], '"/>')
    yield f"</attvalues></{kind}>"


def write(graph: Graph, paths: Sequence[str]) -> None:
    """Write the graph to the one path."""
    with storage.writing(paths[0]) as file:
        file.write(_head().encode())
        for nodes in graph.nodes():
            start = '<node id="', markup.ids(nodes["id"]), '"'
            label = markup.optional(' label="', nodes["name"], '"')
            markup.write_lines(file, *start, label, *_content("node", nodes))
        file.write(b"</nodes>\n<edges>\n")
        for tag, edges in markup.started_edges(graph):
            # Gephi merges parallel edges unless their kinds differ.
            kind = ' kind="', markup.ids(edges["relation"]), '"'
            label = markup.optional(' label="', edges["relation"], '"')
            weight = markup.optional(' weight="', edges["confidence"], '"')
            markup.write_lines(file, tag, *kind, label, weight, *_content("edge", edges))
        file.write(b"</edges>\n</graph>\n</gexf>\n")
