"""Reviewing, in a browser and without one."""

import json
import re
import threading
from contextlib import contextmanager
from html import unescape
from pathlib import Path

import pytest
from flask import Flask
from servers import wait_for
from support import BORN, build
from werkzeug.serving import make_server

import workflows
from kb.server.app import create_app
from kb.server.settings import ServeOptions
from kb.server.snapshots import Snapshots
from relext_core.progress import Reporter
from relext_core.reading.judgements import read_judgements
from relext_core.settings import ReadOptions

ADA = {"subject": "PER:ada", "relation": "born_in", "object": "LOC:oslo"}
ADA_PAGE = "/fact?subject=PER:ada&relation=born_in&object=LOC:oslo"
HOSTILE = '=<img src=x onerror=alert(1)>"&amp;'


@pytest.fixture(scope="module")
def rebuild(model_folder, tmp_path_factory):
    corpus = tmp_path_factory.mktemp("corpus")
    with_id = BORN.replace(">", ' id="Q7">', 1)
    lines = [
        *(BORN.format(f"Jo{'h' * at}n", f"Town {at}") for at in range(20)),
        *(BORN.format(name, "Oslo") for name in ("Ada", "Addie", "Bob", HOSTILE)),
        with_id.format("Eve Ray", "Rome"),
        with_id.format("Eve Ray", "Rome") + " Yes.",
        with_id.format("Evelyn", "Paris"),
    ]
    (corpus / "a.txt").write_text("\n".join(lines), "utf-8")
    (corpus / "b.txt").write_text(BORN.format("Bob", "Bergen"))
    options = {"corpus": corpus, "model": model_folder, "min_confidence": 0.1, "quiet": True}
    return lambda out, **more: workflows.build(out=out, **options | more)


@pytest.fixture(scope="module")
def folder(rebuild, tmp_path_factory):
    return rebuild(tmp_path_factory.mktemp("reviewed") / "kb").folder


@pytest.fixture
def file(tmp_path):
    return str(tmp_path / "verdicts.csv")


def app_of(folder, file=""):
    options = ServeOptions(review=file)
    snapshots = Snapshots(str(folder), options, Reporter())
    if file:
        wait_for(lambda: snapshots.current().doubtful.wait(1))
    return create_app(snapshots, "kb", options)


@contextmanager
def listening(app, port=0):
    server = make_server("127.0.0.1", port, app, threaded=True)
    threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
    try:
        yield f"http://127.0.0.1:{server.port}"
    finally:
        server.shutdown()
        server.server_close()


def text_of(client, path):
    answer = client.get(path, follow_redirects=True)
    assert answer.status_code == 200
    return " ".join(unescape(re.sub("<[^>]*>", "", answer.text.partition("<main>")[2])).split())


def fields_of(client):
    return dict(re.findall(r'hidden" name="(\w+)" value="([^"]*)"', client.get("/review").text))


def press(page, key):
    with page.expect_navigation():
        page.keyboard.press(key)
    return page.locator("h1").inner_text()


def click(page, name, within=None):
    with page.expect_navigation():
        (within or page).get_by_role("button", name=name).first.click()


def test_the_queue_by_keyboard_for_two_reviewers_and_after_a_restart(browser, folder, file):
    with browser.new_page() as one, browser.new_page() as other:
        with listening(app_of(folder, file)) as url:
            one.goto(f"{url}/review"), other.goto(f"{url}/review")
            first, held = (page.locator("h1").inner_text() for page in (one, other))
            second = press(one, "r")
            assert "Saved as right" in one.get_by_role("status").inner_text()
            assert press(one, "u") == first
            assert read_judgements(file) == []
            shown = [second, press(one, "w"), press(one, "s"), press(one, "s"), press(one, "s")]
            assert held not in [first, *shown]
            assert len(set(shown[1:])) == 4
            press(other, "r")
            one.get_by_role("searchbox").press_sequentially("rw")
            judged = [f"{row.subject} born_in {row.object}" for row in read_judgements(file)]
            assert judged == [first, held]
        with listening(app_of(folder, file), int(url.rpartition(":")[2])):
            click(other, "Right")
            assert "older than this server" in other.content()
            assert len(read_judgements(file)) == 2
            one.goto(f"{url}/judgements")
            assert one.locator(".badge.waiting").count() == 2


def test_verdicts_from_the_pages_give_the_expected_facts(browser, folder, file, rebuild, tmp_path):
    with listening(app_of(folder, file)) as url, browser.new_page(base_url=url) as page:
        page.goto("/entity?id=LOC:oslo")
        click(page, "Wrong", row := page.locator(".facts tbody", has_text=HOSTILE))
        assert "Judged wrong, waiting" in row.inner_text()
        assert f"--judgements {file}" in page.locator(".pending").inner_text()
        page.goto(ADA_PAGE)
        for name in ("Wrong", "Undo", "Right"):
            click(page, name)
        for entity, name in (("PER:addie", None), ("Q7", "name"), ("PER:bob", "document")):
            page.goto(f"/entity?id={entity}")
            page.get_by_text("Merge or split").click()
            if not name:
                page.get_by_label("Is the same as").fill("ada")
                click(page, "Find")
            click(page, f"Split off the {name}" if name else "Merge into Ada")
            assert page.locator(".judgements .waiting").count() == 1
        page.goto("/judgements")
        assert page.locator("img").count() == 0
    assert read_judgements(file)[1].sentence == BORN.format("Ada", "Oslo")
    Path(file).write_text(Path(file).read_text() + "Nobody,born_in,Oslo,right\n")
    base = rebuild(tmp_path / "kb", judgements=file)
    facts = {(row["subject"], row["object"]): row for row in base.facts().to_pylist()}
    assert not {(HOSTILE, "Oslo"), ("Addie", "Oslo")} & facts.keys()
    assert [facts["Ada", "Oslo"][name] for name in ("support", "verdict")] == [2, "right"]
    assert facts["Evelyn", "Paris"]["subject_id"] != facts["Eve Ray", "Rome"]["subject_id"]
    assert facts["Bob", "Oslo"]["subject_id"] != facts["Bob", "Bergen"]["subject_id"]

    wrong = read_judgements(file)[0]
    for client in (app_of(base.folder, one).test_client() for one in ("", file)):
        assert 'Not applied: no entity is "Nobody"' in text_of(client, "/")
        assert "waiting" not in text_of(client, "/judgements")
        assert "Judged right" in text_of(client, ADA_PAGE)
        assert "Addie same as Ada" in text_of(client, "/entity?id=PER:ada")
        left_out = client.get("/fact", query_string=ADA | {"subject": wrong.subject_id})
        assert "A person judged the fact wrong" in left_out.text
    client.post("/review/fact", data=fields_of(client) | ADA | {"verdict": "withdrawn"})
    assert "Undone, waiting for the next build" in text_of(client, ADA_PAGE)


def test_a_phone_without_script(browser, folder, file):
    phone = {"viewport": {"width": 340, "height": 640}, "has_touch": True}
    with (
        listening(app_of(folder, file)) as url,
        browser.new_page(base_url=url, java_script_enabled=False, **phone) as page,
    ):
        page.goto("/review")
        with page.expect_navigation():
            page.get_by_role("button", name="Wrong").tap()
        assert len(read_judgements(file)) == 1
        for path in ("/review", "/", "/judgements", ADA_PAGE, "/entity?id=PER:bob&same=ada"):
            page.goto(path)
            assert page.evaluate("document.documentElement.scrollWidth") <= 340, path


def test_another_site_s_form_is_refused_even_with_the_token(browser, folder, file):
    app, site = app_of(folder, file), Flask("site")
    fields = fields_of(app.test_client()) | ADA | {"verdict": "wrong"}
    inputs = "".join(f'<input name="{name}" value="{value}">' for name, value in fields.items())
    site.get("/")(lambda: f'<form method=post action="{url}/review/fact">{inputs}<button>Go')
    with listening(app) as url, listening(site) as other, browser.new_page() as page:
        for address in (other, other.replace("127.0.0.1", "localhost")):
            page.goto(address)
            click(page, "Go")
            assert "Only this server's own pages" in page.locator("main").inner_text()
    assert read_judgements(file) == []


def test_what_may_not_write(folder, file):
    client, reader = app_of(folder, file).test_client(), app_of(folder).test_client()
    form = fields_of(client) | ADA | {"verdict": "wrong", "back": "//other.example/"}
    for status, changes in [
        (403, {"data": form | {"token": "é"}}),
        (403, {"headers": {"Origin": "null"}}),
        (403, {"headers": {"Sec-Fetch-Site": "same-site"}}),
        (403, {"environ_base": {"REMOTE_ADDR": "192.0.2.1"}}),
        (400, {"headers": {"Host": "other.example"}}),
        (400, {"data": form | {"verdict": "maybe"}}),
        (409, {"data": form | {"subject": "nobody"}}),
    ]:
        assert client.post("/review/fact", **{"data": form} | changes).status_code == status
    assert client.get("/review/fact", query_string=form).status_code == 405
    for path in ("", "/fact", "/merge", "/split", "/withdraw"):
        assert reader.post(f"/review{path}", data=form).status_code == 403
    assert 'method="post"' not in reader.get(ADA_PAGE).text
    assert read_judgements(file) == []
    assert client.post("/review/fact", data=form).location == "/"


def test_edits_by_hand_are_picked_up(folder, file):
    client = app_of(folder, file).test_client()
    form = fields_of(client) | ADA
    Path(file).write_text("ada;Born in;oslo;perhaps")
    assert 'not "perhaps"' in text_of(client, ADA_PAGE)
    assert "waits for the file" in text_of(client, "/review")
    assert client.post("/review/fact", data=form | {"verdict": "right"}).status_code == 409
    Path(file).write_text("ada;Born in;oslo;no\nAddie;same as;Bob;yes")
    assert "Judged wrong, waiting" in text_of(client, ADA_PAGE)
    assert "Addie same as Bob" in text_of(client, "/entity?id=PER:bob")
    client.post("/review/fact", data=form | {"verdict": "withdrawn"})
    (merge,) = read_judgements(file)
    client.post("/review/withdraw", data=form | {"key": json.dumps(merge.key)})
    assert read_judgements(file) == []


def test_precision_is_of_the_build_that_was_sampled(folder, file, rebuild, tmp_path):
    client = app_of(folder, file).test_client()
    for _ in range(15):
        assert "random" not in client.get("/review").text
        form = fields_of(client) | {"answer": "wrong"}
        assert {client.post("/review", data=form).location for _ in range(2)} == {"/review"}
    assert len(Path(file).read_text().splitlines()) == 16
    assert sum(one.sample == "random" for one in read_judgements(file)) == 3
    figure = "0% (95% interval 0% to 56%): 0 right of 3 facts drawn at random from those that"
    assert f"{figure} this build kept" in text_of(client, "/")
    later = rebuild(tmp_path / "kb", judgements=file).folder
    text = text_of(app_of(later, file).test_client(), "/")
    assert f"{figure} another build kept, with the same model" in text
    assert "This build has not been measured" in text
    assert f"{figure} earlier builds kept" in text_of(app_of(later).test_client(), "/")


def test_a_verdict_in_a_document_is_on_the_sentence_beside_it(browser, write, model_folder, file):
    text = "Ada was born in Oslo.\n\nAda was born in Oslo in the spring."
    corpus = write(json.dumps({"title": "A life", "text": text}), "a.jsonl")
    reading = ReadOptions(entities=write("name,type\nAda,PER\nOslo,LOC\n", "n.csv"))
    base = build(corpus, model_folder, f"{file}.kb", reading=reading, min_confidence=0.01)
    with listening(app_of(base.folder, file)) as url, browser.new_page(base_url=url) as page:
        page.goto("/documents")
        page.get_by_role("link", name="A life").click()
        for at, ending in enumerate([".", " in the spring."]):
            click(page, "Right", page.locator(".paragraph").nth(at))
            (row,) = read_judgements(file)
            assert row.sentence == BORN.format("Ada", "Oslo")[:-1] + ending
        assert page.locator("aside .waiting").count() == 2
