import json
import re
import shutil
import socket
import subprocess
import time
from contextlib import contextmanager
from html import unescape

import psutil
import pytest
import rdflib
import requests
import SPARQLWrapper
from rdflib.plugins.stores.sparqlstore import SPARQLStore
from servers import wait_for
from support import BIN, BORN, EXAMPLE, ROOT, build

import kb
from kb.server.app import create_app
from kb.server.settings import ServeOptions
from kb.server.snapshots import Snapshots
from relext_core import RelextError
from relext_core.progress import Reporter

HOSTILE = '<img src=x onerror=alert(1)>"&amp;'
ZOE = "SELECT ?name { ent:PER:zo%C3%AB_ray rdfs:label ?name }"
ENDLESS = "{ ?a ?b ?c . ?d ?e ?f . ?g ?h ?i . ?j ?k ?l }"


@contextmanager
def serving(folder, *options):
    command = [BIN / "relext", "serve", folder, "--port", "0", *options]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        try:
            yield re.search(r"http://[^/]+", process.stderr.readline())[0], process
        finally:
            process.terminate()


@pytest.fixture(scope="module")
def folder(model_folder, tmp_path_factory):
    folder = tmp_path_factory.mktemp("served")
    lines = [
        BORN.format("Zoë Ray", "Oslo"),
        "😀 " + BORN.format("Zoë Ray", "Oslo"),
        BORN.format("Zoë Ray", f"={HOSTILE}"),
    ]
    (folder / "a.txt").write_text("\n".join(lines), "utf-8")
    shutil.copy(EXAMPLE / "corpus.txt", folder)
    build(folder / "*.txt", model_folder, folder / "kb", min_confidence=0.1)
    return folder / "kb"


@pytest.fixture(scope="module")
def url(folder):
    with serving(folder) as (address, _):
        yield address


def ask(url, query, accept="*/*"):
    return requests.post(f"{url}/sparql", {"query": query}, headers={"Accept": accept})


@pytest.mark.parametrize(
    ("method", "encoding"),
    [("GET", "urlencoded"), ("POST", "urlencoded"), ("POST", "postdirectly")],
)
def test_sparqlwrapper_in_each_form_of_request(url, method, encoding):
    client = SPARQLWrapper.SPARQLWrapper(f"{url}/sparql")
    client.setMethod(method)
    client.setRequestMethod(encoding)
    client.setQuery('SELECT ?name { ?s rdfs:label ?name FILTER(?name = "Zoë Ray") }')
    assert "Zoë Ray" in client.queryAndConvert().toxml()
    client.setReturnFormat("json")
    assert client.queryAndConvert()["results"]["bindings"][0]["name"]["value"] == "Zoë Ray"
    client.setQuery("CONSTRUCT WHERE { ent:PER:zo%C3%AB_ray rdfs:label ?name }")
    client.setReturnFormat("xml")
    assert len(client.queryAndConvert()) == 1


def test_rdflib_s_remote_store_sees_the_same_graph(url, folder):
    remote, born = (
        rdflib.Graph(SPARQLStore(f"{url}/sparql")),
        rdflib.URIRef("http://example.org/kb/relation/born_in"),
    )
    local = kb.open(folder).graph()
    assert len(remote) == len(local)
    assert set(remote.subject_objects(born)) == set(local.subject_objects(born)) != set()


@pytest.mark.parametrize(
    ("query", "accept", "media_type", "content"),
    [
        (ZOE, "*/*", "application/sparql-results+json", '"Zoë Ray"'),
        (
            ZOE,
            "text/csv;q=0.9, application/sparql-results+xml;q=0.1",
            "text/csv",
            "name\r\nZoë Ray\r\n",
        ),
        (
            ZOE,
            "text/tab-separated-values; charset=utf-8",
            "text/tab-separated-values",
            '?name\n"Zoë Ray"\n',
        ),
        ('SELECT ("=1" AS ?v) {}', "text/csv", "text/csv", "'=1"),
        (
            'SELECT ("a\\rb" AS ?v) {}',
            "application/sparql-results+xml",
            "application/sparql-results+xml",
            "a&#13;b",
        ),
        ("ASK {}", "text/csv, */*;q=0.1", "application/sparql-results+json", "true"),
        ("DESCRIBE ent:LOC:oslo", "*/*", "text/turtle", '"Oslo"'),
        ("DESCRIBE ent:LOC:oslo", "application/ld+json", "application/ld+json", '"@id"'),
    ],
)
def test_content_negotiation(url, query, accept, media_type, content):
    answer = ask(url, query, accept)
    assert answer.headers["Content-Type"].partition(";")[0] == media_type
    assert content in answer.content.decode()


def test_what_the_endpoint_refuses(url):
    endpoint = f"{url}/sparql"
    with socket.create_server(("127.0.0.1", 0)) as other:
        other.setblocking(False)
        address = f"<http://127.0.0.1:{other.getsockname()[1]}/>"
        for query in (
            f"ASK {{ SERVICE {address} {{}} }}",
            f"ASK FROM {address} {{}}",
            f"LOAD {address}",
            "SELEC",
        ):
            assert ask(url, query).status_code == 400
        with pytest.raises(BlockingIOError):
            other.accept()
    for status, answer in [
        (403, requests.post(endpoint, {"update": "CLEAR ALL"})),
        (
            403,
            requests.get(endpoint, {"query": "ASK {}"}, headers={"Sec-Fetch-Site": "cross-site"}),
        ),
        (400, requests.get(endpoint, {"query": "ASK {}"}, headers={"Host": "rebound.example"})),
        (400, requests.get(url, headers={"Host": "localhost.example"})),
        (400, requests.get(endpoint)),
        (400, requests.get(endpoint, {"query": "ASK {}", "default-graph-uri": "urn:x"})),
        (405, requests.put(endpoint)),
        (406, ask(url, ZOE, "image/png")),
        (406, ask(url, 'SELECT ("\\u0001" AS ?v) {}', "application/sparql-results+xml")),
        (415, requests.post(endpoint, json={"query": "ASK {}"})),
        (404, requests.get(f"{url}/entity?id=nobody")),
    ]:
        assert answer.status_code == status, answer.text


def test_runaway_queries_are_stopped_and_the_server_lives_on(folder):
    with serving(folder, "--query-seconds", "2", "--query-megabytes", "160") as (url, process):
        listening = {
            one.laddr.ip
            for one in psutil.Process(process.pid).net_connections()
            if one.status == "LISTEN"
        }
        assert listening == {"127.0.0.1"}
        while ask(url, "ASK {}").status_code == 503:
            pass
        doubling = " ".join(f"BIND(CONCAT(?v{n}, ?v{n}) AS ?v{n + 1})" for n in range(29))
        for query, reason in [
            (f"SELECT (COUNT(*) AS ?n) {ENDLESS}", "limit of 2 seconds"),
            (f'SELECT (STRLEN(?v29) AS ?n) {{ BIND("ab" AS ?v0) {doubling} }}', "limit of"),
            (f"ASK {{ FILTER({'(' * 100_000}1{')' * 100_000}) }}", "query"),
        ]:
            assert reason in ask(url, query).text
            assert ask(url, "ASK {}").json()["boolean"]
        children = psutil.Process(process.pid).children()
        process.kill()
    for _ in range(200):
        if not (
            alive := [one for one in children if one.is_running() and one.status() != "zombie"]
        ):
            break
        time.sleep(0.05)
    assert not alive


def test_the_server_moves_to_a_new_build_as_a_whole(built, tmp_path):
    built([BORN.format("Ada", "Oslo")])
    with serving(tmp_path / "kb") as (url, _):
        for old, new in (("Ada", "Bob"), ("Bob", "Cyd")):
            built([BORN.format(new, "Oslo")])
            while (
                names := ask(
                    url, "SELECT ?n { [] rel:born_in [] ; rdfs:label ?n }", "text/csv"
                ).text.split()
            ) != ["n", new]:
                assert names == ["n", old]
            page = requests.get(url).text
            assert new in page
            assert old not in page


@pytest.mark.parametrize("stored", sorted((ROOT / "tests/stored").iterdir()), ids=lambda p: p.name)
def test_pages_of_every_format_work_before_the_store_has_loaded(stored, tmp_path):
    folder = shutil.copytree(stored / "knowledge-base", tmp_path / "kb")
    options = ServeOptions(query_seconds=0.01)
    client = create_app(Snapshots(str(folder), options, Reporter()), "kb", options).test_client()
    page = client.get("/").text
    assert "store is loading: 0%" in page
    for kind in ("relation", "entity", "fact"):
        page = client.get(unescape(re.search(rf'href="(/{kind}\?[^"]*)"', page)[1])).text
    assert re.search(r'class="sentence".*<mark class="subject', page)
    assert "loading: 0%" in client.get("/sparql?query=ASK{}").text


def test_a_knowledge_base_past_the_limit_is_refused_at_once(folder, tmp_path):
    manifest = json.loads((folder / "manifest.json").read_text())
    manifest["counts"]["facts"] = 10**9
    (tmp_path / "manifest.json").write_text(json.dumps(manifest))
    with pytest.raises(RelextError, match="Virtuoso"):
        kb.open(tmp_path).query("ASK {}")


def test_the_explorer_in_chromium(url):
    if not (chromium := shutil.which("chromium")):
        pytest.skip("chromium is not installed")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as driver:
        flags = ["--disable-background-networking", "--disable-component-update", "--disable-quic"]
        page = driver.chromium.launch(executable_path=chromium, args=flags).new_page()
        requested, complaints = [], []
        page.on("request", lambda request: requested.append(request.url))
        page.on("console", lambda message: complaints.append(message.text))
        page.goto(url)
        page.get_by_role("searchbox").fill("ZOE r")
        page.keyboard.press("Enter")
        page.get_by_role("link", name="Zoë Ray").click()
        assert page.locator("td", has_text=HOSTILE).count() == 1
        assert page.locator("img").count() == 0
        assert page.locator("svg circle").count() == 3
        page.get_by_role("link", name="2 sentences").click()
        assert page.locator(".sentence mark").all_inner_texts() == ["Zoë Ray", "Oslo"] * 2
        page.get_by_role("link", name="Query").click()
        for example in range(4):
            page.locator(".examples a").nth(example).click()
            page.locator(".results tbody tr").first.wait_for()
        page.get_by_label("SPARQL").fill(
            "SELECT ?who { ?who rel:born_in ent:LOC:oslo ; rdfs:label 'Zoë Ray' }"
        )
        page.get_by_role("button", name="Run").click()
        page.locator(".results a").click()
        assert page.title().startswith("Zoë Ray")
    assert complaints == []
    assert all(one.startswith(url) for one in requested)


def test_a_build_that_failed_to_load_is_tried_again(built, tmp_path, monkeypatch):
    built([BORN.format("Ada", "Oslo")])
    served, remarks = Snapshots(str(tmp_path / "kb"), ServeOptions(), Reporter()), []
    new = built([BORN.format("Bob", "Oslo")]).manifest
    with monkeypatch.context() as patched:
        patched.setattr("kb.server.snapshots.Index", lambda _: remarks.append(1) or 1 / 0)
        assert (served.current().manifest != new, remarks) == (True, [1])
    assert wait_for(lambda: served.current().manifest == new)
