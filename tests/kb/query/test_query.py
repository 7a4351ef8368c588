import io
import json
import os
import socket
import subprocess
from pathlib import Path

import pytest
from rdflib.plugins.sparql import prepareQuery
from support import BIN, BORN, build

from kb.query.results import FORMATS, write_result
from relext_core import RelextError


@pytest.fixture(scope="module")
def base(model_folder, tmp_path_factory):
    folder = tmp_path_factory.mktemp("query")
    (folder / "corpus.txt").write_text(BORN.format("=Secret Service", "Oslo"))
    return build(
        folder / "corpus.txt", model_folder, folder / "kb", assume_related=True, min_confidence=0
    )


def test_each_kind_of_query(base):
    assert base.query('ASK { ?service rdfs:label "=Secret Service" } # SERVICE') is True
    assert len(base.query("CONSTRUCT WHERE { ?s rel:born_in ?o }")) == 1
    assert base.query("SELECT ?v ?none { VALUES ?v { 1 'a' } }").to_pydict() == {
        "v": ["1", "a"],
        "none": [None, None],
    }
    assert len(base.graph().query("SELECT * { ?s rel:born_in ?o }")) == 1


@pytest.mark.parametrize(
    "query",
    [
        "SELECT * { SERVICE <URL> { ?s ?p ?o } }",
        "SELECT*{?s ?p ?o.sErViCe SILENT<URL>{?a ?b ?c}}",
        "PREFIX : <URL> PREFIX service: <URL> SELECT * { service:x { ?s ?p ?o } }",
        "SELECT * { \\u0053ERVICE <URL> { ?s ?p ?o } }",
        "SELECT * FROM <URL> { ?s ?p ?o }",
        "SELECT*fRoM NAMED<URL>{GRAPH ?g{?s ?p ?o}}",
        "LOAD <URL>",
        "DELETE WHERE { ?s ?p ?o }",
        "SELEC",
    ],
)
def test_queries_only_read_the_base(base, query):
    with socket.create_server(("127.0.0.1", 0)) as server:
        server.setblocking(False)
        with pytest.raises(RelextError, match="The query"):
            base.query(query.replace("URL", f"http://127.0.0.1:{server.getsockname()[1]}/"))
        with pytest.raises(BlockingIOError):
            server.accept()


def test_the_rdflib_graph_reads_only_itself(base, write):
    graph, address = base.graph(), Path(write("<a:s> <a:p> 1 .", "secret.ttl")).as_uri()
    for run, query in [
        (graph.query, "SELECT * FROM <URL> { ?s ?p ?o }"),
        (graph.query, "ASK { FILTER EXISTS { SERVICE <URL> { ?s ?p ?o } } }"),
        (lambda text: graph.query(prepareQuery(text)), "ASK { SERVICE <URL> { ?s ?p ?o } }"),
        (graph.update, "LOAD <URL>"),
    ]:
        with pytest.raises(RelextError, match="The query uses"):
            run(query.replace("URL", address))
    assert graph.query('ASK { ?from rdfs:label "=Secret Service" }').askAnswer
    assert base.query('ASK { ?from rdfs:label ?n FILTER(?n != "from") }') is True


def test_csv_keeps_formulas_as_text_and_the_others_are_exact(base):
    def printed(kind):
        out = io.BytesIO()
        write_result(
            base.solve("SELECT ?n (-1 AS ?v) { ?s rel:born_in [] ; rdfs:label ?n }"), kind, out
        )
        return out.getvalue().decode()

    assert printed("csv") == "n,v\r\n'=Secret Service,-1\r\n"
    assert printed("tsv") == '?n\t?v\n"=Secret Service"\t-1\n'
    assert json.loads(printed("json"))["results"]["bindings"][0]["n"]["value"] == "=Secret Service"


@pytest.mark.parametrize(
    ("query", "message"),
    [
        ("SELECT ?s { ?s rel:customer_service ?o", "not a valid SELECT"),
        ("SELECT ?s { ?s foo:bar ent:PER:ada }", "prefix foo:"),
        ("SELECT ?s { ?s ?p ?o FILTER(rel:f(?o)) }", "not supported"),
    ],
)
def test_a_bad_query_is_explained(base, query, message):
    with pytest.raises(RelextError, match=message):
        base.query(query)


@pytest.mark.parametrize(
    ("text", "cell"),
    [("Jo;=1+1", "Jo;'=1+1"), ('a;\\"@b', '"a;\'""@b"'), ("a\\t+b", "a\t'+b"), ("a; b - c", "a; b - c")],
)  # fmt: skip
def test_no_separator_starts_a_formula(base, text, cell):
    write_result(base.solve(f'SELECT ("{text}" AS ?v) {{}}'), "csv", out := io.BytesIO())
    assert out.getvalue().decode() == f"v\r\n{cell}\r\n"


@pytest.mark.parametrize("kind", FORMATS)
def test_a_terminal_gets_no_control_codes(base, kind):
    ours, theirs = os.openpty()
    query = 'SELECT ("a\\u001B[2J\\u009Bé" AS ?v) {}'
    subprocess.run([BIN / "relext", "query", base.folder, query, "--format", kind], stdout=theirs, check=True)  # fmt: skip
    shown = os.read(ours, 9999).decode()
    os.close(ours), os.close(theirs)
    assert ("é" in shown, {"\x1b", "\x9b"} & set(shown)) == (True, set())
