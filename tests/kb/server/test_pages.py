"""What the explorer's pages say, without a browser or a SPARQL store."""

import json
import re
import shutil
from html import unescape
from urllib.parse import urlsplit

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from support import BORN, ROOT, build

from kb.server.app import create_app
from kb.server.lookup import marks
from kb.server.settings import ServeOptions
from kb.server.snapshots import Snapshots
from relext_core.progress import Reporter
from relext_core.settings import ReadOptions

WITH_ID = '<e1 type="PER" id="{}">{}</e1> was born in <e2 type="LOC">{}</e2>.'
ADA = {"subject": "PER:ada", "relation": "born_in", "object": "LOC:oslo"}


class Explorer:
    def __init__(self, folder):
        options = ServeOptions(query_seconds=0.01)
        app = create_app(Snapshots(str(folder), options, Reporter()), "kb", options)
        self.client = app.test_client()

    def html(self, path, status=200, **arguments):
        answer = self.client.get(path, query_string=arguments or None, follow_redirects=True)
        assert answer.status_code == status, path
        return answer.text

    def text(self, path, status=200, **arguments):
        main = self.html(path, status, **arguments).partition("<main>")[2]
        return " ".join(unescape(re.sub("<[^>]*>", "", main)).split())


def links(page, path):
    found = map(unescape, re.findall(r'href="(/[^"]*)"', page))
    return [one for one in dict.fromkeys(found) if urlsplit(one).path == path]


@pytest.fixture(scope="module")
def tagged(model_folder, tmp_path_factory):
    folder = tmp_path_factory.mktemp("tagged")
    names = ["Łódź", "Brøndby", "Straße", "O’Sullivan", "John Fitzgerald Kennedy", "Jean-Luc Ray"]
    lines = [
        *(BORN.format(name, "Bergen") for name in names),
        *(WITH_ID.format(f"smith{at}", "Jo Smith", f"Town {at}") for at in range(60)),
        *(f"{BORN.format('Ada', 'Oslo')} [{at}]" for at in range(120)),
        *[BORN.format("Bob", "Oslo")] * 55,
        WITH_ID.format("Q42", "Douglas", "Bergen"),
        WITH_ID.format("date:1976-07-04", "That day", "Bergen"),
        WITH_ID.format("x1", "Cyd", "Rome"),
        WITH_ID.format("x1", "Cyd Ray", "Rome").replace("PER", "GHOST"),
        WITH_ID.format("dee", "Dee Ray", "Rome").replace("PER", "GHOST"),
        BORN.format("Big Eve", "Rome"),
        *["<e1>An open tag"] * 7,
    ]
    (folder / "a.txt").write_text("\n".join(lines), "utf-8")
    (folder / "aliases.csv").write_text("alias,name\nBig Eve,Eve Long\n")
    (folder / "relations.csv").write_text("relation,subject_type\nborn_in,PER\n")
    tables = {name: str(folder / f"{name}.csv") for name in ("aliases", "relations")}
    build(folder / "a.txt", model_folder, folder / "kb", min_confidence=0.1, **tables)
    return Explorer(folder / "kb")


@pytest.mark.parametrize(
    ("text", "entity"),
    [
        ("Lodz", "PER:łódź"), ("brondby", "PER:brøndby"), ("Strasse", "PER:strasse"),
        ("O'Sullivan", "PER:o'sullivan"), ("osullivan", "PER:o'sullivan"), ("jean luc", "PER:jean-luc ray"),
        ("John Kennedy", "PER:john fitzgerald kennedy"), ("Kennedy, John F.", "PER:john fitzgerald kennedy"),
        ("Jean Marie Ray", "PER:jean-luc ray"), ("ent:PER:jean-luc_ray", "PER:jean-luc ray"),
        ("<http://example.org/kb/entity/PER:br%C3%B8ndby>", "PER:brøndby"), ("wd:Q42", "Q42"),
        ("https://www.wikidata.org/wiki/Q42", "Q42"), ("July 4, 1976", "date:1976-07-04"),
        ('"1976-07-04"^^xsd:date', "date:1976-07-04"),
    ],
)  # fmt: skip
def test_search_finds_any_spelling_id_or_date(tagged, text, entity):
    first = re.search("<code>(.*?)</code>", tagged.html("/search", q=text))
    assert unescape(first[1]) == entity


def test_namesakes_are_all_listed_and_told_apart(tagged):
    text = "".join(tagged.text("/search", q="jo smith", page=page) for page in (1, 2))
    assert "60 entities" in text
    assert all(f"smith{at} born_in: Town {at} " in text for at in range(60))


def test_every_sentence_and_every_place_can_be_reached(tagged):
    text = "".join(tagged.text("/fact", **ADA, page=page) for page in (1, 2, 3))
    assert sorted(map(int, re.findall(r"\[(\d+)\]", text))) == list(range(120))
    page = tagged.html("/fact", **ADA | {"subject": "PER:bob"})
    (all_places,) = (one for one in links(page, "/fact") if "sentence=" in one)
    text = tagged.text(all_places) + tagged.text(f"{all_places}&page=2")
    assert len(set(re.findall(r"line \d+", text))) == 55


def test_what_did_not_count_is_marked(tagged):
    text = tagged.text("/fact", subject="x1", relation="born_in", object="LOC:rome")
    assert "from 1 sentence. 1 more did not count" in text
    assert text.count("Not counted: wrong types") == 1
    assert "because the two are mentioned together in other sentences" in text
    text = tagged.text("/fact", subject="dee", relation="born_in", object="LOC:rome")
    assert "left out. None of its sentences counts: wrong types" in text
    assert "Dee Ray born_in Rome wrong types" in tagged.text("/entity", id="dee")


def test_what_an_older_format_did_not_count_is_inferred(built, write, tmp_path):
    lines = [WITH_ID.format("x1", name, "Rome") for name in ("Cyd", "Cyd Ray")]
    relations = write("relation,subject_type\nborn_in,PER\n", "relations.csv")
    base = built([lines[0], lines[1].replace("PER", "GHOST")], relations=relations, min_confidence=0.1)  # fmt: skip
    path = tmp_path / "kb" / base.manifest.tables["evidence"][0]
    pq.write_table(pq.read_table(path).drop_columns(["counted", "reason"]), path)
    text = Explorer(tmp_path / "kb").text("/fact", subject="x1", relation="born_in", object="LOC:rome")  # fmt: skip
    assert "Cyd Ray was born in Rome. Not counted: wrong types" in text


def test_a_fact_below_the_threshold_shows_its_evidence(built, tmp_path):
    built([BORN.format("Ada", "Oslo")], min_confidence=1)
    explorer = Explorer(tmp_path / "kb")
    text = explorer.text("/fact", **ADA)
    assert "keeps facts from 1 (--min-confidence). Ada was born in Oslo." in text
    assert "Facts below the threshold (--min-confidence)1" in explorer.text("/")
    for path in ("/search?q=ada", "/documents", "/documents?title=a", "/rejects", "/query"):
        explorer.html(path)


def test_an_old_id_leads_to_what_became_of_it(tagged):
    assert "PER:big eve has changed" in (text := tagged.text("/entity", id="PER:big eve"))
    assert "ent:PER:eve_long" in text
    assert "ent:PER:ada" in tagged.text("/entity", id="ORG:ada")
    assert tagged.text("/entity", id="PER:jo smith").count("born_in: Town") == 60
    assert "It may have become this" in tagged.text("/entity", id="PER:ada 1815")
    assert "may have left the corpus" in tagged.text("/entity", 404, id="PER:nobody")
    text = tagged.text("/fact", subject="PER:jo smith", relation="born_in", object="LOC:town 57")
    assert "has changed" in text
    assert "Jo Smith was born in Town 57" in text
    assert "may have changed" in tagged.text("/fact", **ADA | {"subject": "PER:ada 1815"})
    text = tagged.text("/fact", 404, subject="LOC:oslo", relation="born_in", object="PER:ada")
    assert "Other facts between the two" in text


def test_facts_are_ordered_filtered_and_paged(tagged):
    def subjects(path="/relation", **arguments):
        page = tagged.html(path, **{"name": "born_in"} | arguments)
        return re.findall(r'<tr><td><a href="[^"]*" dir="auto">(.*?)<', page)

    ordered = subjects(order="subject") + subjects(order="subject", page=2)
    assert (len(ordered), ordered) == (72, sorted(ordered, key=str.lower))
    assert subjects(order="support")[0] == "Ada"
    assert subjects(**{"with": "lodz"}) == ["Łódź"]
    assert subjects("/entity", id="LOC:oslo", side="subject") == subjects(min=1) == []
    assert subjects("/entity", id="LOC:oslo", side="object", order="subject") == ["Ada", "Bob"]
    assert 'page=2#facts">Last' in tagged.html("/relation", name="born_in", order="object")


@pytest.mark.parametrize(
    ("path", "status", "message"),
    [
        ("/relation?name=born_in&page=999", 404, "no page 999. They go from 1 to 2. Go to page 2"),
        ("/relation?name=born_in&page=x", 400, "must be a whole number"),
        ("/relation?name=born_in&min=nan", 400, "from 0 to 1"),
        ("/relation?name=born_in&order=x", 400, "must be one of"),
        ("/relation?name=x", 404, "no relation “x”"),
        ("/search?q=+", 200, "Type a name"),
        ("/search?q=%00%0A.", 200, "No entity matches"),
        ("/entity", 400, "which entity"),
        ("/entity?id=name:", 404, "No fact or sentence"),
        ("/fact?subject=a", 400, "which fact"),
        ("/document?source=a&line=99999999999999999999", 404, "no such document"),
        ("/nowhere", 404, "no page at this address"),
    ],
)
def test_a_wrong_address_gets_a_plain_message(tagged, path, status, message):
    assert message in tagged.text(path, status)


def test_the_overview_says_what_was_left_out(tagged):
    text = tagged.text("/")
    for part in ("First rejected row", "Rows that could not be read7", "All 7 rejects"):
        assert part in text
    assert tagged.text("/rejects").count("<e1>An open tag") == 7


def test_a_rejected_file_is_told_from_a_row(built, tmp_path):
    manifest = built([BORN.format("Ada", "Oslo")]).manifest
    reject = {"source": "scan.pdf", "line": 0, "reason": "it has no text", "text": None}
    pq.write_table(pa.Table.from_pylist([reject]), tmp_path / "kb" / manifest.tables["rejects"][0])
    stored = json.loads((path := tmp_path / "kb/manifest.json").read_text())
    stored["counts"] |= {"files_rejected": 1, "files_skipped": 2, "foreign_sentences": 3}
    path.write_text(json.dumps(stored))
    text = Explorer(tmp_path / "kb").text("/")
    for part in ("scan.pdf, the whole file", "be read1", "skipped2", "the model's3"):
        assert part in text


def test_documents_are_found_cited_and_marked(write, model_folder, tmp_path):
    said, filler = "Zoë was born in Oslo.", "It rained 😀 all day long.\n" * 1000
    rows = [
        {"title": "Łódź <b>", "url": "https://example.org/a", "date": "2020-01-02", "text": filler + said},
        {"title": "Other", "url": "javascript:alert(1)", "text": f"Yes. {said}"},
    ]  # fmt: skip
    reading = ReadOptions(entities=write("name,type\nZoë,PER\nOslo,LOC\n", "names.csv"))
    corpus = write("\n".join(map(json.dumps, rows)), "a.jsonl")
    base = build(corpus, model_folder, tmp_path / "kb", reading=reading, min_confidence=0.1)
    table = pq.read_table(path := tmp_path / "kb" / base.manifest.tables["documents"][0])
    starts = pa.array([[0, 13_000, len(filler)], None], table["page_starts"].type)
    pq.write_table(table.drop_columns("page_starts").append_column("page_starts", starts), path)
    explorer = Explorer(tmp_path / "kb")
    assert "1 document for “lodz”" in explorer.text("/documents", title="lodz")

    page = explorer.html(links(explorer.html("/relation", name="born_in"), "/fact")[0])
    assert '<a class="outside" href="https://example.org/a" rel="noreferrer noopener">' in page
    assert 'href="javascript' not in page
    for part in ("Łódź &lt;b&gt;", "2020-01-02", "characters 26,000–26,021", "javascript:alert(1)"):
        assert part in page
    page = explorer.html(next(one for one in links(page, "/document") if "start=26000" in one))
    assert re.findall(r'class="page-break"[^>]*>(.*?)<', page) == ["Page 2", "Page 3"]
    assert re.findall(r'<a class="mention kept"[^>]*>(.*?)<', page) == ["Zoë", "Oslo"]
    assert re.sub("<.*?>", "", "".join(re.findall('<mark class="cited".*?</mark>', page))) == said
    assert len(links(page, "/fact")) == 1
    assert 'class="mention kept" href' not in explorer.html(links(page, "/document")[0])


@pytest.mark.parametrize("text", ["", "a" * 50_000, "ab cd. " * 9000, "\n" * 30_000 + "a"])
def test_the_parts_of_a_text_hold_all_of_it(text):
    starts = marks.part_starts(text, [])
    parts = list(zip(starts, [*starts[1:], len(text)], strict=True))
    assert all(end - start <= marks.PART_LENGTH for start, end in parts)
    shown = (text[a:b] for part in parts for a, b in marks.paragraph_spans(text, part, []))
    assert "".join("".join(shown).split()) == "".join(text.split())


@pytest.mark.parametrize("end", [None, 29])
def test_mentions_in_two_sentences_are_placed(end):
    text = "Hm … Ada sang. No. Oslo … yes"
    row = {
        "sentence": "Hm … Ada sang. … Oslo … yes", "sentence_start": 0, "later_sentence_start": 19, "sentence_end": end,
        "subject_start": 5, "subject_end": 8, "object_start": 17, "object_end": 21,
    } | {f"{side}_{part}": "x" for side in ("subject", "object") for part in ("id", "name")}  # fmt: skip
    assert [text[one.start : one.end] for one in marks.mentions_of(row, True)] == ["Ada", "Oslo"]


@pytest.mark.parametrize("stored", sorted((ROOT / "tests/stored").iterdir()), ids=lambda p: p.name)
def test_every_page_of_every_format_works_before_the_store_has_loaded(stored, tmp_path):
    explorer = Explorer(shutil.copytree(stored / "knowledge-base", tmp_path / "kb"))
    assert "store is loading: 0%" in explorer.text("/")
    assert "loading: 0%" in explorer.client.get("/sparql?query=ASK{}").text
    pages, waiting = {}, ["/", "/documents", "/rejects", "/query"]
    while waiting:
        if (path := waiting.pop()) not in pages:
            pages[path] = page = explorer.html(path)
            kinds = ("/relation", "/entity", "/fact", "/document", "/search")
            waiting += [link for kind in kinds for link in links(page, kind)]
    facts = [page for path, page in pages.items() if path.startswith("/fact")]
    assert facts
    assert all(re.search(r'class="sentence".*<mark class="subject', page) for page in facts)
    is_marked = any(
        'id="cited"' in page and 'mention kept" href' in page for page in pages.values()
    )
    assert is_marked == (int(stored.name) > 2)
    explorer.html("/entity", 404, id="name:nobody")
