"""This runs in a query's own process, where a runaway can be killed."""

import io
import os
import re
import signal
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import islice
from multiprocessing import parent_process
from multiprocessing.connection import Connection
from typing import Any, NamedTuple

import pyoxigraph as ox

from kb.build.manifest import Manifest
from kb.query.reader import KnowledgeBase
from kb.query.results import write_csv
from kb.rdf.prefixes import prefixes
from relext_core.errors import RelextError
from relext_core.progress import Advance, Reporter

_JSON, _XML = ox.QueryResultsFormat.JSON, ox.QueryResultsFormat.XML
SOLUTION_TYPES: dict[str, Any] = {
    "application/sparql-results+json": _JSON,
    "application/sparql-results+xml": _XML,
    "application/json": _JSON,
    "application/xml": _XML,
    "text/tab-separated-values": ox.QueryResultsFormat.TSV,
    "text/csv": ox.QueryResultsFormat.CSV,
}
GRAPH_TYPES = {
    "text/turtle": ox.RdfFormat.TURTLE,
    "application/n-triples": ox.RdfFormat.N_TRIPLES,
    "application/rdf+xml": ox.RdfFormat.RDF_XML,
    "application/ld+json": ox.RdfFormat.JSON_LD,
}
PAGE_ROWS = 500
_LONGEST_CELL = 2000
_NOT_XML = re.compile(rb"[\x00-\x08\x0b\x0c\x0e-\x1f]|\xef\xbf[\xbe\xbf]")


class Question(NamedTuple):
    """This is a query as the server sends it to a worker."""

    sparql: str
    accepted: list[str] | None  # media types, best first; None asks for a Preview
    counting_seconds: float = 0.0  # for the rows that a Preview does not show


class Answer(NamedTuple):
    """This is a worker's reply, with the HTTP status that it calls for."""

    status: int
    body: Any  # bytes, a message, or a Preview
    media_type: str = "text/plain"


class Term(NamedTuple):
    """A term is a cell of a result, in a form that can pass between processes."""

    text: str
    is_iri: bool = False
    datatype: str = ""


class Preview(NamedTuple):
    """A preview holds the first rows of a result, for the query page."""

    header: list[str]
    rows: list[list[Term]]
    total: int
    is_counted: bool  # false if time ran out, and there are more than `total`
    is_graph: bool
    facts: dict[str, list[Term]]  # the subject, predicate and object of each fact's IRI in `rows`


def _term(term: Any) -> Term:
    if isinstance(term, ox.Literal):
        text = term.value if len(term.value) <= _LONGEST_CELL else term.value[:_LONGEST_CELL] + "…"
        return Term(text, datatype=term.datatype.value)
    if isinstance(term, ox.NamedNode):
        return Term(term.value, is_iri=True)
    return Term("" if term is None else str(term))


def _facts_in(rows: list[list[Term]], base: KnowledgeBase) -> dict[str, list[Term]]:
    known, facts = prefixes(base.manifest.base_iri), {}
    parts = [ox.NamedNode(known["rdf"] + name) for name in ("subject", "predicate", "object")]
    for iri in {term.text for row in rows for term in row if term.is_iri}:
        if iri.startswith(known["fact"]):
            quads = base.store.quads_for_pattern(ox.NamedNode(iri), None, None)
            stated = {quad.predicate: quad.object for quad in quads}
            facts[iri] = [_term(stated.get(part)) for part in parts]
    return facts


def _preview(result: Any, base: KnowledgeBase, deadline: float) -> Preview:
    if isinstance(result, ox.QueryBoolean):
        return Preview(["answer"], [[Term("true" if result else "false")]], 1, True, False, {})
    is_graph = isinstance(result, ox.QueryTriples)
    header = ["subject", "predicate", "object"] if is_graph else [v.value for v in result.variables]
    rows = [list(map(_term, row)) for row in islice(result, PAGE_ROWS)]
    total, is_counted = len(rows), True
    for _ in result:
        if time.monotonic() > deadline:
            is_counted = False
            break
        total += 1
    return Preview(header, rows, total, is_counted, is_graph, _facts_in(rows, base))


def _answer(base: KnowledgeBase, question: Question) -> Answer:
    deadline = time.monotonic() + question.counting_seconds
    result = base.solve(question.sparql)
    if question.accepted is None:
        return Answer(200, _preview(result, base, deadline))
    offered = GRAPH_TYPES if isinstance(result, ox.QueryTriples) else SOLUTION_TYPES
    media_type = next((name for name in question.accepted if name in offered), None)
    if media_type is None:
        return Answer(406, f"This query's result comes as one of: {', '.join(offered)}.")
    out = io.BytesIO()
    if isinstance(result, ox.QueryBoolean) and media_type.startswith("text/"):
        out.write(b"true\n" if result else b"false\n")
    elif media_type == "text/csv":
        write_csv(result, out)
    else:
        result.serialize(out, offered[media_type])
    body = out.getvalue()
    if media_type.endswith("xml"):
        if _NOT_XML.search(body):
            return Answer(
                406, "The result has control characters that XML cannot hold. Ask for JSON."
            )
        body = body.replace(b"\r", b"&#13;")  # or a parser would read a line feed
    return Answer(200, body, media_type)


class _Progress(Reporter):
    def __init__(self, connection: Connection) -> None:
        self._connection = connection

    @contextmanager
    def task(self, name: str, total: int | None = None) -> Iterator[Advance]:
        self._connection.send(0.0)
        yield lambda done, _: self._connection.send(done / (total or 1))


def _end_with_the_server() -> None:
    if parent := parent_process():
        parent.join()
        os._exit(1)


def answer_questions(connection: Connection, folder: str, manifest: Manifest) -> None:
    """Send the share of the store that is loaded, an answer once it all is, then one a question."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=_end_with_the_server, daemon=True).start()
    if hasattr(os, "nice"):
        os.nice(5)  # pages come first
    base = KnowledgeBase(folder, _Progress(connection), manifest)
    try:
        _ = base.store
    except RelextError as error:
        connection.send(Answer(500, str(error)))
        return
    connection.send(Answer(200, ""))
    while True:
        try:
            connection.send(_answer(base, connection.recv()))
        except RelextError as error:
            connection.send(Answer(400, str(error)))
        except EOFError, ConnectionError:
            return
        except (OSError, RuntimeError) as error:
            connection.send(Answer(500, f"The query failed: {error}"))
