"""An export is checked, written in its format and reported here."""

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from kb.export import flat, gexf, graphml, neo4j
from kb.export.graph import Graph
from kb.export.graphrag import files as graphrag
from kb.export.result import Export
from kb.export.settings import ExportOptions
from kb.export.targets import target_paths
from kb.query.reader import KnowledgeBase
from relext_core import storage
from relext_core.progress import Reporter


class Writer(NamedTuple):
    """This says how one format is written, and how its files are recognised."""

    write: Callable[[Graph, Sequence[str]], None]
    is_export: Callable[[str], bool]
    files: Sequence[str] = ()  # in a folder; with none, the export is one file


WRITERS = {
    "neo4j": Writer(neo4j.write, neo4j.is_export, neo4j.FILES),
    "graphml": Writer(graphml.write, graphml.is_export),
    "gexf": Writer(gexf.write, gexf.is_export),
    "graphrag": Writer(graphrag.write, graphrag.is_export, graphrag.FILES),
    "csv": Writer(flat.write, flat.is_export),
}


def _remarks(graph: Graph, options: ExportOptions) -> Iterator[str]:
    if 0 < options.min_confidence < (least := graph.manifest.min_confidence):
        yield (
            f"This knowledge base holds no facts below {least}. For those, build it again with "
            f"--min-confidence {options.min_confidence}."
        )
    if graph.manifest.counts["facts"] and not graph.edge_count:
        yield "No fact passes --min-confidence and --relation, so the export is empty."
    if options.to == "csv" and graph.edge_count >= flat.SPREADSHEET_ROWS:
        yield (
            f"A spreadsheet shows only {flat.SPREADSHEET_ROWS:,} rows. "
            "Export fewer with --min-confidence or --relation."
        )
    if options.to == "graphrag" and storage.stat(storage.join(options.out, graphrag.DERIVED)):
        yield "The folder's communities are of an earlier graph. Run graphrag index again."
    if options.to == "neo4j" and not storage.is_local(options.out):
        yield "Download both files, and run the import command in their folder."


def export(base: KnowledgeBase, options: ExportOptions, reporter: Reporter) -> Export:
    """Write a knowledge base's facts for another tool, and return what was written."""
    writer, graph = WRITERS[options.to], Graph(base, options)
    paths = target_paths(options.out, writer.files, writer.is_export, base.folder)
    with reporter.task("Exporting"):
        writer.write(graph, paths)
    for remark in _remarks(graph, options):
        reporter.remark(remark)
    command = neo4j.import_command(options.out) if options.to == "neo4j" else None
    return Export(paths, graph.edge_count, len(graph.node_keys), command)
