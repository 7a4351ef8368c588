"""A published knowledge base is read from Python here."""

from __future__ import annotations  # so that inspect.signature needs no late import

import os
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pyoxigraph as ox

from kb.build import layout
from kb.build.leases import lease
from kb.build.manifest import Manifest, read_manifest
from kb.query.guard import check_query
from kb.query.results import plain_value
from kb.query.store import StoreCache
from kb.rdf.prefixes import prefixes
from relext_core import storage
from relext_core.progress import Reporter

if TYPE_CHECKING:
    import pyarrow as pa
    import rdflib

_BATCH_ROWS = 16_384


class KnowledgeBase:
    """This reads the build that was published when it was opened."""

    def __init__(
        self, folder: str, reporter: Reporter | None = None, manifest: Manifest | None = None
    ) -> None:
        self.manifest = manifest or read_manifest(folder)
        self.folder = storage.absolute(folder)
        build = os.path.realpath(self.folder) if storage.is_local(folder) else self.folder
        if build.rstrip("/").endswith(inner := f"/{layout.in_build(self.manifest.fingerprint)}"):
            self.folder = build.rstrip("/").removesuffix(inner)  # as where `current` leads
        self._reporter = reporter or Reporter()
        lease(self, Path(self.folder, layout.in_build(self.manifest.fingerprint)))

    def __repr__(self) -> str:
        return (
            f"<KnowledgeBase {storage.shown(self.folder)}: {self.manifest.counts['facts']:,} facts>"
        )

    def table(self, name: str, columns: list[str] | None = None) -> pa.Table:
        """Read a whole table into memory by its name, with all its columns or only some."""
        import pyarrow as pa

        from kb.schemas import TABLES
        from kb.shuffle.parquet import parquet_reader

        if name not in self.manifest.tables:  # an older format's
            return TABLES[name].empty_table().select(columns or TABLES[name].names)
        parts = []
        for path in self.manifest.tables[name]:
            with parquet_reader(storage.join(self.folder, path)) as parquet:
                parts.append(parquet.read(columns, use_threads=False))
        return pa.concat_tables(parts)

    def batches(self, name: str, columns: list[str] | None = None) -> Iterator[pa.RecordBatch]:
        """Stream a table with today's columns. One that an older format lacks is null."""
        from kb.schemas import TABLES
        from kb.shuffle.parquet import parquet_reader, with_columns

        for path in self.manifest.tables.get(name, ()):
            with parquet_reader(storage.join(self.folder, path)) as parquet:
                for batch in parquet.iter_batches(_BATCH_ROWS, columns=columns, use_threads=False):
                    yield with_columns(batch, TABLES[name], columns)

    def facts(self) -> pa.Table:
        """Return a row for each fact, with its confidence and the origin of its best sentence."""
        return self.table("facts")

    def entities(self) -> pa.Table:
        """Return a row for each entity of the facts, with its names and types."""
        return self.table("entities")

    def evidence(self) -> pa.Table:
        """Return a row for each relation found in a sentence, even if it became no fact."""
        return self.table("evidence")

    def documents(self) -> pa.Table:
        """Return the untagged texts, with their titles, URLs and dates."""
        return self.table("documents")

    def rejects(self) -> pa.Table:
        """Return the input rows that could not be used, each with the reason."""
        return self.table("rejects")

    def judgements(self) -> pa.Table:
        """Return the verdicts of --judgements, each with any reason why it changed nothing."""
        return self.table("judgements")

    def _empty_graph(self) -> rdflib.Graph:
        from kb.query.local_graph import LocalGraph

        graph = LocalGraph()
        for name, iri in prefixes(self.manifest.base_iri).items():
            graph.bind(name, iri, replace=True)
        return graph

    def graph(self, *, statements: bool = True) -> rdflib.Graph:
        """Load all triples into memory, or without `statements` only the plain graph."""
        graph = self._empty_graph()
        for path in self.manifest.rdf:
            if statements or not layout.holds_statements(path):
                with storage.unpacking(storage.join(self.folder, path), ".gz") as file:
                    graph.parse(data=file.read(), format="turtle")
        return graph

    @cached_property
    def _stores(self) -> StoreCache:
        return StoreCache(self.folder, self.manifest, self._reporter)

    @property
    def store(self) -> ox.Store:
        """Return the whole read-only Oxigraph store, which is indexed on first use and cached."""
        return self._stores.holding(None)

    def solve(self, sparql: str) -> Any:
        """Run a query and return Oxigraph's result, which streams and keeps every term exact."""
        check_query(sparql, self.manifest.base_iri)
        return self._stores.for_query(sparql).query(
            sparql, prefixes=prefixes(self.manifest.base_iri)
        )

    def query(self, sparql: str) -> pa.Table | bool | rdflib.Graph:
        """Return a table of plain values for SELECT, a bool for ASK, and otherwise a graph."""
        import pyarrow as pa

        result = self.solve(sparql)
        if isinstance(result, ox.QueryBoolean):
            return bool(result)
        if isinstance(result, ox.QueryTriples):
            return self._empty_graph().parse(
                data=result.serialize(format=ox.RdfFormat.TURTLE), format="turtle"
            )
        names, rows = [variable.value for variable in result.variables], list(result)
        columns = {}
        for at, name in enumerate(names):
            values = [plain_value(row[at]) for row in rows]
            try:
                columns[name] = pa.array(values)
            except pa.ArrowException, OverflowError:  # numbers and text in one column
                columns[name] = pa.array(
                    [None if value is None else str(value) for value in values]
                )
        return pa.table(columns)
