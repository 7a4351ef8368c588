"""A folder of documents, as people have them, becomes one graph."""

import gzip
import shutil
from collections import defaultdict
from unittest import mock

import pytest
from support import ROOT, contents

import workflows
from kb.build import shards
from relext_core import RelextError
from relext_core.reading.parsing import pool

pytestmark = pytest.mark.downloads
SAMPLES = ROOT / "tests/documents"
PAGE = "<!doctype html><title>Page {0}</title><p>Helen Marsh{0} was born in Dublin.</p>"


def build(corpus, out, **options):
    return workflows.build(corpus=corpus, out=out, quiet=True, **options)


@pytest.fixture(scope="module")
def base(tmp_path_factory):
    folder = shutil.copytree(SAMPLES, tmp_path_factory.mktemp("documents") / "corpus")
    (folder / "README.md").unlink()
    (folder / "cut.pdf").write_bytes((SAMPLES / "office.pdf").read_bytes()[:3000])
    (folder / "logo.PNG").write_bytes(b"\x89PNG\r\n")
    (folder / "index.csv").write_text("file,owner\na.pdf,Ada\n")
    (folder / "notes.txt").write_text("Ada Lovelace was born in London.", "utf-16")
    (folder / "german.txt").write_text("Helene Marsch wurde am 4. März 1939 in Hamburg geboren.")
    return build(folder, folder.with_name("kb"))


def test_every_format_gives_the_same_facts(base):
    facts = defaultdict(set)
    for row in base.evidence().to_pylist():
        if row["counted"] and row["confidence"] >= 0.5:
            facts[row["source"]].add((row["subject_name"], row["relation"], row["object_name"]))
    first, *others = facts.values()
    assert ("Thomas Reed", "place of birth", "New York City") in first
    assert len(first) > 25
    assert others == [first] * 8


def test_bad_files_are_rejected_and_others_counted(base):
    reasons = {
        row["source"].rpartition("/")[2]: row["reason"] for row in base.rejects().to_pylist()
    }
    wanted = {
        "cut.pdf": "damaged",
        "locked.pdf": "password",
        "notes.txt": "UTF-8",
        "index.csv": "text column",
    }
    assert {name: wanted[name] in reason for name, reason in reasons.items()} == dict.fromkeys(
        wanted, True
    )
    counts = base.manifest.counts
    assert [
        counts[name]
        for name in ("documents", "files_rejected", "files_skipped", "foreign_sentences")
    ] == [10, 4, 2, 1]
    assert "Skipped 2 files of types that are not read: .png, .py." in base.manifest.remarks


def test_a_fact_leads_back_to_its_page_and_characters(base, tmp_path):
    documents = {row["source"]: row for row in base.documents().to_pylist()}
    for row in base.evidence().to_pylist():
        document = documents[row["source"]]
        text = document["text"][row["sentence_start"] : row["sentence_end"]]
        assert all(part in text for part in row["sentence"].split(" … "))
        starts = document["page_starts"]
        assert row["page"] == (starts and sum(start <= row["sentence_start"] for start in starts))
    pdf = build(SAMPLES / "office-columns.pdf", tmp_path / "pdf")
    assert pdf.query(
        "SELECT DISTINCT ?page { ?f rdf:subject ent:name:karin_dahl ; kb:page ?page }"
    )[0].to_pylist() == [2]
    page = build(SAMPLES / "article.html", tmp_path / "html")
    cited = page.query(
        "SELECT ?t ?u ?d { ?f kb:start ?a ; kb:end ?b ; prov:wasDerivedFrom [ dcterms:title ?t ; dcterms:source ?u ; dcterms:date ?d ] }"
    )
    about = "Norvik Marine", "https://example.org/norvik", "2026-03-04"
    assert [tuple(row.values()) for row in cited.to_pylist()] == [about] * len(page.facts())
    assert {(row["title"], row["url"], row["date"]) for row in page.facts().to_pylist()} == {about}


def test_tagged_rows_keep_their_titles_too(write, model_folder, tmp_path):
    row = 'text,title,url\n<e1 type=PER>Ada</e1> was born in <e2 type=LOC>Oslo</e2>.,"A ""life""",not a <url>\n'
    base = build(write(row, "rows.csv"), tmp_path / "kb", model=model_folder)
    found = base.query(
        "SELECT ?t ?u { ?f prov:wasDerivedFrom [ dcterms:title ?t ; dcterms:source ?u ] }"
    )
    assert found.to_pylist() == [{"t": 'A "life"', "u": "not a <url>"}]


def test_a_build_fails_only_if_no_document_can_be_read(write, tmp_path):
    write(b"%PDF-1.7 and no more", "corpus/a.pdf")
    write(b"GIF89a", "corpus/b.gif")
    with pytest.raises(
        RelextError, match=r"(?s)No document .* could be read.*a\.pdf: the PDF is damaged.*\.gif"
    ):
        build(tmp_path / "corpus", tmp_path / "kb")


@pytest.mark.parametrize("packed", [False, True])
def test_a_version_of_a_file_is_parsed_once(write, model_folder, tmp_path, monkeypatch, packed):
    monkeypatch.setattr(shards, "MANY_FILES", 2 if packed else 1000)
    for number in "abcde":
        write(PAGE.format(number), f"corpus/{number}.html")
    with mock.patch.object(pool, "parse", wraps=pool.parse) as parse:
        build(tmp_path / "corpus", tmp_path / "kb")
        write(gzip.compress(PAGE.format("f").encode()), "corpus/f.html.gz")
        write(PAGE.format("changed"), "corpus/a.html")
        build(tmp_path / "corpus", tmp_path / "kb")
        base = build(tmp_path / "corpus", tmp_path / "kb", model=model_folder)
        assert parse.call_count == 7
    assert contents(base) == contents(
        build(tmp_path / "corpus", tmp_path / "fresh", model=model_folder)
    )
    origins = {
        (row["source"][-6:], row["line"], row["title"]) for row in base.evidence().to_pylist()
    }
    assert {("b.html", 1, "Page b"), ("a.html", 1, "Page changed")} < origins


def test_documents_on_an_object_store(s3_bucket, base, tmp_path):
    from relext_core import storage

    for name in ("article.docx", "office-columns.pdf"):
        storage.copy(str(SAMPLES / name), f"{s3_bucket.url}/corpus/{name}")
    remote = build(f"{s3_bucket.url}/corpus", f"{s3_bucket.url}/kb")
    assert set(remote.facts()["object_id"].to_pylist()) >= set(
        base.facts()["object_id"].to_pylist()
    )


def test_a_broken_table_among_documents_is_a_reject(write, tmp_path):
    write("**Marie Curie**  \nMarie Curie was born in Warsaw.", "corpus/a.md")
    write('{"text":"a\n{"text":"b\n', "corpus/b.jsonl")
    write(b"PAR1\x15\x04 and no more", "corpus/c.parquet")
    write("text,id\na,b,c\nd,e,f\n", "corpus/d.csv")
    base = build(tmp_path / "corpus", tmp_path / "kb")
    assert base.facts()["object"].to_pylist() == ["Warsaw"]
    assert {name[-5:] for name in base.rejects()["source"].to_pylist()} == {
        "jsonl",
        "rquet",
        "d.csv",
    }
