"""A published knowledge base, from Python."""

import os
from functools import cached_property
from typing import TYPE_CHECKING, Any

import pyoxigraph as ox

from kb.guard import check_query
from kb.manifest import Manifest, read_manifest
from kb.prefixes import prefixes
from kb.results import plain_value
from kb.store import open_store
from kb.tidying import lease
from relext_core import storage
from relext_core.progress import Reporter

if TYPE_CHECKING:
    import pyarrow as pa
    import rdflib


class KnowledgeBase:
    """The build that was published when it was opened."""

    def __init__(
        self, folder: str, reporter: Reporter | None = None, manifest: Manifest | None = None
    ) -> None:
        self.manifest = manifest or read_manifest(folder)
        self.folder = storage.absolute(folder)
        build = os.path.realpath(self.folder) if storage.is_local(folder) else self.folder
        if build.rstrip("/").endswith(inner := f"/builds/{self.manifest.fingerprint}"):
            self.folder = build.rstrip("/").removesuffix(inner)  # as where `current` leads
        self._reporter = reporter or Reporter()
        lease(self, self.folder, self.manifest.fingerprint)

    def table(self, name: str, columns: list[str] | None = None) -> pa.Table:
        import pyarrow as pa

        from kb.parquet import parquet_reader

        parts = []
        for path in self.manifest.tables[name]:
            with parquet_reader(storage.join(self.folder, path)) as parquet:
                parts.append(parquet.read(columns, use_threads=False))
        return pa.concat_tables(parts)

    def facts(self) -> pa.Table:
        return self.table("facts")

    def entities(self) -> pa.Table:
        return self.table("entities")

    def evidence(self) -> pa.Table:
        return self.table("evidence")

    def rejects(self) -> pa.Table:
        return self.table("rejects")

    def _empty_graph(self) -> rdflib.Graph:
        from kb.local_graph import LocalGraph

        graph = LocalGraph()
        for name, iri in prefixes(self.manifest.base_iri).items():
            graph.bind(name, iri, replace=True)
        return graph

    def graph(self, *, statements: bool = True) -> rdflib.Graph:
        """All triples, in memory. Without `statements`, only the plain graph."""
        graph = self._empty_graph()
        for path in self.manifest.rdf:
            if statements or "/statements/" not in path:
                with storage.unpacking(storage.join(self.folder, path), ".gz") as file:
                    graph.parse(data=file.read(), format="turtle")
        return graph

    @cached_property
    def store(self) -> ox.Store:
        return open_store(self.folder, self.manifest, self._reporter)

    def solve(self, sparql: str) -> Any:
        """Run a query and return Oxigraph's result, which streams and keeps every term exact."""
        check_query(sparql, self.manifest.base_iri)
        return self.store.query(sparql, prefixes=prefixes(self.manifest.base_iri))

    def query(self, sparql: str) -> pa.Table | bool | rdflib.Graph:
        """A table of plain values for SELECT, a bool for ASK, and otherwise a graph."""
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
