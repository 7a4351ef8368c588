"""Untagged text: its documents, the place of its evidence, and the stages that a rerun reuses."""

import json
from dataclasses import replace

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import BORN, Remarks, build, contents, read

from kb.build import cleanup
from relext_core.mentions.name_list import NameList
from relext_core.settings import ReadOptions
from relext_core.storage import fingerprints

SENTENCE = "Zoë was born in Oslo."
WIKI = '<doc id="{0}" url="https://example.org/?a={0}&amp;b" title="&quot;Zoë&quot; {0}">\nZoë\n\nIt rained 😀. {1}\n</doc>\n'


@pytest.fixture
def reading(write):
    return ReadOptions(entities=write("name,type\nZoë,PER\nOslo,LOC\n", "names.csv"))


@pytest.fixture
def documents(write, reading, model_folder, tmp_path):
    def documents(content, name="input.txt", **options):
        base = build(write(content, name), model_folder, tmp_path / "kb", reading=replace(reading, **options))  # fmt: skip
        rows = {row["line"]: row for row in base.documents().to_pylist()}
        assert (len(rows), len(base.evidence()) > 0) == (base.manifest.counts["documents"], True)
        for row in base.evidence().to_pylist():
            if row["document_line"]:
                assert rows[row["document_line"]]["text"].startswith(row["sentence"], row["sentence_start"])  # fmt: skip
        return list(rows.values())

    return documents


def test_an_article_has_its_id_title_and_url(documents):
    _, second = documents(WIKI.format(7, SENTENCE) + WIKI.format(8, SENTENCE))
    assert second | {"source": ""} == {
        "source": "", "line": 6, "document": "8", "title": '"Zoë" 8',
        "url": "https://example.org/?a=8&b", "date": None, "text": f"Zoë\nIt rained 😀. {SENTENCE}",
        "page_starts": None,
    }  # fmt: skip


@pytest.mark.parametrize("kind", ["jsonl", "parquet"])
def test_a_row_is_a_document(documents, kind):
    row = {"id": "a", "Headline": "News", "link": "u", "published": "2020-01-02", "body": f"Hé.\n\n{SENTENCE}"}  # fmt: skip
    pq.write_table(pa.Table.from_pylist([row]), stored := pa.BufferOutputStream())
    (found,) = documents(json.dumps(row) if kind == "jsonl" else stored.getvalue().to_pybytes())
    assert list(found.values())[2:] == [*row.values(), None]


@pytest.mark.parametrize(
    ("lines", "unit", "expected"),
    [
        ([SENTENCE] * 3, "auto", 1),
        ([SENTENCE, ""] * 300, "auto", 1),
        ([SENTENCE] * 300, "auto", 300),
        ([SENTENCE] * 300, "file", 1),
        ([SENTENCE, ""] * 3, "line", 3),
        ([SENTENCE, BORN.format("Ada", "Rome")] * 2, "auto", 2),
    ],
)
def test_a_text_file_is_an_article_or_a_list_of_lines(documents, lines, unit, expected):
    assert len(documents("\r\n".join(lines), document_unit=unit)) == expected


def test_tagged_sentences_have_no_documents(built):
    base = built([BORN.format("Ada", "Oslo")])
    assert (len(base.documents()), base.evidence()["sentence_start"].to_pylist()) == (0, [None])


@given(st.lists(st.lists(st.sampled_from([SENTENCE, "É😀! ", " ", "No. "]), min_size=1).map("".join), min_size=1))  # fmt: skip
def test_a_sentence_s_place_counts_code_points(write, reading, lines):
    found = read(write("\n".join(["Title", *lines])), entities=reading.entities)
    text = "\n".join(["Title", *filter(str.strip, lines)])
    assert all(text.startswith(*place) for place in found.column("text", "sentence_start"))


@pytest.mark.parametrize("text", ["".join(WIKI.format(at, SENTENCE) for at in range(40)), f"{SENTENCE}\n" * 300, f"{SENTENCE}\n\n" * 300], ids=["wiki", "lines", "book"])  # fmt: skip
def test_a_shard_s_size_changes_nothing(write, reading, model_folder, tmp_path, text):
    whole, cut = (
        build(write(text), model_folder, tmp_path / str(size), reading=reading, shard_bytes=size)
        for size in (None, 1000)
    )
    assert contents(cut) == contents(whole)


def test_only_the_stages_after_a_change_run_again(write, reading, model_folder, taught_folder, tmp_path, monkeypatch):  # fmt: skip
    corpus, calls, find = write(WIKI.format(1, SENTENCE)), [], NameList.find
    monkeypatch.setattr(NameList, "find", lambda *given: calls.append(1) or find(*given))

    def tags(model, **options):
        calls.clear()
        base = build(corpus, model, tmp_path / "kb", reading=replace(reading, **options))
        tagged = bool(calls)
        fresh = build(corpus, model, tmp_path / base.manifest.fingerprint, reading=replace(reading, **options))  # fmt: skip
        assert contents(base) == contents(fresh)
        cleanup.clean(str(tmp_path / "kb"), Remarks())
        return tagged

    assert [tags(model_folder), tags(taught_folder), tags(model_folder, max_pairs=7)] == [True, False, False]  # fmt: skip
    for stage, expected in (("classifying", False), ("resolving", False), ("tagging", True)):
        monkeypatch.setitem(fingerprints.REVISIONS, stage, -1)
        assert tags(model_folder) == expected
    write("Zoë\nOslo\nIt\n", "names.csv")
    assert tags(model_folder)
    for stored in tmp_path.glob("kb/shards/*/mentions.arrow"):
        stored.write_bytes(stored.read_bytes()[:-200])
    assert tags(taught_folder)
