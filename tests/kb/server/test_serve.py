import json
import re
import shutil
import socket
import subprocess
import time
from contextlib import contextmanager
from html import unescape
from urllib.parse import urlencode, urlsplit

import psutil
import pytest
import rdflib
import requests
import SPARQLWrapper
from rdflib.plugins.stores.sparqlstore import SPARQLStore
from servers import wait_for
from support import BIN, BORN, EXAMPLE, build

import kb
from kb.server.app import create_app
from kb.server.settings import ServeOptions
from kb.server.snapshots import Snapshots
from relext_core import RelextError, storage
from relext_core.progress import Reporter
from relext_core.settings import ReadOptions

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
    (folder / "relations.csv").write_text("relation,property\nworks_for,P108\n")
    relations = str(folder / "relations.csv")
    build(folder / "*.txt", model_folder, folder / "kb", min_confidence=0.1, relations=relations)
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
        ("ASK {}", "text/csv, */*;q=0.1", "text/csv", "true\n"),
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


def test_a_base_in_s3_is_served_while_it_is_rebuilt(s3_bucket, write, model_folder, monkeypatch):
    def rebuild(name):
        return build(write(BORN.format(name, "Oslo"), name), model_folder, folder).manifest

    def fact(name):
        return client.get(f"/fact?subject=PER:{name.lower()}&relation=born_in&object=LOC:oslo")

    def names():
        query = {"query": "SELECT ?n { [] rel:born_in [] ; rdfs:label ?n }", "format": "csv"}
        return client.get("/sparql", query_string=query).text.split()

    folder, options, seen = f"{s3_bucket}/kb", ServeOptions(), []
    rebuild("Ada")
    served = Snapshots(folder, options, Reporter())
    served.start()
    client = create_app(served, "kb", options).test_client()
    assert names() == ["n", "Ada"]

    def browse(method, path, *_):
        if method == "PUT" and ".parquet" in path:
            seen.append(("Ada</mark> was born" in fact("Ada").text, names()))

    monkeypatch.setattr("kb.server.snapshots._REMOTE_SECONDS", 0)
    s3_bucket.proxy.meddle = browse
    rebuild("Bob")
    s3_bucket.proxy.meddle = None
    assert seen
    assert all(one == (True, ["n", "Ada"]) for one in seen)
    assert wait_for(lambda: names() == ["n", "Bob"])
    assert (fact("Ada").status_code, fact("Bob").status_code) == (404, 200)

    # Two more builds remove the files of the one that is served, before the server has looked.
    monkeypatch.setattr("kb.server.snapshots._REMOTE_SECONDS", 10**6)
    evidence = served.current().manifest.tables["evidence"][0]
    wait_for(lambda: not served._loading.is_alive())
    rebuild("Cyd"), rebuild("Dee")
    assert not storage.stat(f"{folder}/{evidence}")
    assert "A newer build has replaced this one" in fact("Bob").text
    assert wait_for(lambda: fact("Dee").status_code == 200)


def test_a_result_is_counted_and_downloaded_whole(url):
    numbers = " ".join(map(str, range(40)))
    query = (
        f"SELECT * {{ VALUES ?a {{ {numbers} }} VALUES ?b {{ {numbers} }} }} #{'long ' * 60_000}"
    )
    assert "The first 500 of 1,600 rows" in requests.post(f"{url}/query", {"query": query}).text
    file = requests.post(f"{url}/query", {"query": query, "format": "csv"})
    assert file.headers["Content-Disposition"] == "attachment; filename=result.csv"
    assert len(file.text.splitlines()) == 1601
    assert requests.get(f"{url}/sparql", {"query": ZOE, "format": "csv"}).text.split()[0] == "name"
    assert requests.get(f"{url}/query", {"query": ZOE, "format": "pdf"}).status_code == 400


def test_relations_and_facts_in_a_result_have_labels_and_links(url):
    query = "SELECT * { ?fact rdf:predicate wdt:P108, ?relation } LIMIT 1"
    page = requests.get(f"{url}/query", {"query": query}).text
    assert re.search('href="/relation.name=works_for"[^>]*>works_for<', page)
    link = re.search('href="(/fact[^"]*)"[^>]*>[^<]* → works_for → ', page)[1]
    assert requests.get(url + unescape(link)).ok


def test_two_steps_are_facts_as_stored(url, folder):
    link = re.search('href="([^"]*)">Two steps', requests.get(f"{url}/query").text)[1]
    rows = requests.get(f"{url}{unescape(link)}&format=json").json()["results"]["bindings"]
    assert rows
    for row in rows:
        terms = (f"<{row[name]['value']}>" for name in ("subject", "relation", "object"))
        stored = "ASK {{ [] rdf:subject {} ; rdf:predicate {} ; rdf:object {} }}".format(*terms)
        assert ask(url, stored).json()["boolean"]


def test_a_query_is_stopped_when_its_client_leaves(folder):
    with serving(folder, "--query-seconds", "3600") as (url, process):
        assert ask(url, "ASK {}").ok
        children = psutil.Process(process.pid).children()
        worker = next(one for one in children if "spawn_main" in " ".join(one.cmdline()))
        before, query = worker.cpu_times().user, f"SELECT (COUNT(*) AS ?n) {ENDLESS}"
        with socket.create_connection(("127.0.0.1", urlsplit(url).port)) as client:
            request = (
                f"GET /query?{urlencode({'query': query})} HTTP/1.1\r\nHost: localhost\r\n\r\n"
            )
            client.sendall(request.encode())
            wait_for(lambda: worker.cpu_times().user > before + 0.1)
        wait_for(lambda: not worker.is_running())
        assert ask(url, "ASK {}").ok


def test_a_knowledge_base_past_the_limit_is_refused_at_once(folder, tmp_path):
    manifest = json.loads((folder / "manifest.json").read_text())
    manifest["counts"]["facts"] = 10**9
    (tmp_path / "manifest.json").write_text(json.dumps(manifest))
    with pytest.raises(RelextError, match="Virtuoso"):
        kb.open(tmp_path).query("ASK {}")


@contextmanager
def browsing(browser, url, **settings):
    """Yields a page, which must load nothing from elsewhere and raise no complaint."""
    with browser.new_page(base_url=url, **settings) as page:
        requested, complaints = [], []
        page.on("request", lambda request: requested.append(request.url))
        page.on("console", lambda message: complaints.append(message.text))
        page.on("pageerror", complaints.append)
        yield page
    assert complaints == []
    assert all(one.startswith(url) for one in requested)


@pytest.mark.parametrize("has_script", [True, False])
def test_the_explorer_in_chromium(browser, url, has_script):
    with browsing(browser, url, java_script_enabled=has_script) as page:
        page.goto("/")
        page.get_by_role("searchbox").fill("ZOE r")
        page.keyboard.press("Enter")
        page.get_by_role("link", name="Zoë Ray").click()
        page.locator("td", has_text=HOSTILE).wait_for()
        if has_script:
            page.locator(".node", has_text=HOSTILE).wait_for()
        assert page.locator("#graph").is_visible() == has_script
        assert page.locator("img").count() == 0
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
        with page.expect_download() as file:
            page.get_by_role("button", name="CSV").click()
        assert file.value.path().read_text().split()[0] == "who"
        page.locator(".results a").click()
        assert page.title().startswith("Zoë Ray")


def test_the_graph_is_expanded_and_filtered_by_keyboard(browser, url):
    from playwright.sync_api import expect

    with browsing(browser, url) as page:
        page.goto("/entity?id=LOC:oslo")
        graph = page.locator("#graph")
        zoe = graph.get_by_role("button", name="Zoë Ray")
        hostile = graph.get_by_role("button", name=HOSTILE)
        zoe.press("ArrowUp")
        page.keyboard.press("ArrowDown")
        expect(hostile).to_have_count(0)
        page.keyboard.press("Enter")
        expect(hostile).to_be_visible()
        expect(zoe).to_be_focused()
        graph.get_by_label("Confidence from").press("End")
        expect(graph.locator("small")).to_have_text("No fact fits.")
        page.keyboard.press("Home")
        graph.get_by_label("Relation").select_option("born_in")
        expect(graph.locator(".label", has_not_text="born_in")).to_have_count(0)
        expect(hostile).to_be_visible()
        zoe.press("Space")
        expect(hostile).to_have_count(0)
        page.keyboard.press("Tab")
        page.keyboard.press("Enter")
        expect(page.locator("h1")).to_contain_text("Zoë Ray")


def test_a_phone_shows_every_page_whole(browser, write, model_folder, tmp_path):
    from playwright.sync_api import expect

    text = (
        "It rained all day long.\n" * 1200 + "Maximiliane was born in Kristiansand." + "\nSo." * 40
    )
    row = {"title": "A life", "url": f"https://example.org/{'long' * 40}", "text": text}
    reading = ReadOptions(entities=write("name,type\nMaximiliane,PER\nKristiansand,LOC\n", "n.csv"))
    corpus = write(json.dumps(row), "a.jsonl")
    build(corpus, model_folder, tmp_path / "kb", reading=reading, min_confidence=0.1)
    phone = {"viewport": {"width": 340, "height": 640}, "has_touch": True}
    with serving(tmp_path / "kb") as (url, _), browsing(browser, url, **phone) as page:

        def tap(selector):
            with page.expect_navigation():
                page.locator(selector).first.tap()
            assert page.evaluate("document.documentElement.scrollWidth") <= 340, page.url

        page.goto("/")
        tap(".entities a")
        page.locator(".node:not(.root) button").tap()
        expect(page.locator(".node [aria-expanded=true]")).to_have_count(2)
        assert page.locator(".viewport").evaluate("box => box.scrollWidth <= box.clientWidth")
        for name in page.locator(".facts td > a[dir]").all():
            assert name.evaluate("link => link.getClientRects().length") == 1
        tap(".facts .number a")
        tap(".evidence a.title")
        expect(page.locator("#cited")).to_be_in_viewport()
        page.locator("aside a").focus()
        expect(page.locator(".lit")).to_have_text(["Maximiliane", "Kristiansand"])
        for selector in ("text=Documents", "text=Query", ".examples a", ".home", "a.relation"):
            tap(selector)


def test_a_build_that_failed_to_load_is_tried_again(built, tmp_path, monkeypatch):
    built([BORN.format("Ada", "Oslo")])
    served, remarks = Snapshots(str(tmp_path / "kb"), ServeOptions(), Reporter()), []
    new = built([BORN.format("Bob", "Oslo")]).manifest
    with monkeypatch.context() as patched:
        patched.setattr("kb.server.snapshots.Index", lambda _: remarks.append(1) or 1 / 0)
        assert (served.current().manifest != new, remarks) == (True, [1])
    assert wait_for(lambda: served.current().manifest == new)
