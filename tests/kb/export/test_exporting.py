import subprocess
from pathlib import Path

import networkx as nx
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from support import BIN

from kb.export.exporting import WRITERS
from kb.export.relations import chosen_labels
from kb.export.settings import FORMATS
from kb.query import reader
from relext_core import RelextError, storage

LANGUAGES = "languages spoken, written or signed"
every_format = pytest.mark.parametrize("to", FORMATS)


@pytest.fixture
def small(handmade):
    facts = [
        ("ada", "place of birth", "london"),
        ("ada", "date of birth", "date:1815", {"confidence": 0.6}),
        ("ada", LANGUAGES, "english", {"confidence": 0.7}),
        ("bo", "spouse", "cy"),
        ("bo", "Spouse", "di"),
    ]
    properties = {
        "place of birth": "http://www.wikidata.org/prop/direct/P19",
        "spouse": "http://xmlns.com/foaf/0.1/knows",
    }
    return handmade(facts, properties=properties, merged={"born": "place of birth"})


def files_in(folder):
    return {path: path.read_bytes() for path in Path(folder).rglob("*") if path.is_file()}


@pytest.mark.parametrize(
    ("names", "labels"),
    [
        *[([name], ["place of birth"]) for name in ("PLACE_OF_BIRTH", "p19", "wdt:P19", "born")],
        (["http://www.wikidata.org/prop/direct/P19"], ["place of birth"]),
        (["foaf:knows", "Spouse"], ["Spouse", "spouse"]),
        (["spouse"], ["spouse"]),
        (["SPOUSE"], ["Spouse", "spouse"]),
        ([f"P19, {LANGUAGES},spouse"], [LANGUAGES, "place of birth", "spouse"]),
    ],
)
def test_a_relation_has_many_names(small, names, labels):
    assert chosen_labels(names, small.manifest) == labels


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"relation": "birth"}, 'no relation "birth". The nearest are "place of birth", "date of'),
        ({"relation": ["spuose"]}, 'nearest are "Spouse", "spouse"'),
        ({"relation": ""}, 'It has "place of birth"'),
        ({"min_confidence": 80}, "from 0 to 1"),
        ({"to": "xlsx"}, "Choose from: neo4j"),
        ({"out": ""}, "--out must name"),
    ],
)
def test_a_wrong_option_is_explained(small, tmp_path, options, message):
    with pytest.raises(RelextError, match=message):
        small.export(**{"to": "csv", "out": tmp_path / "out"} | options)
    assert not files_in(tmp_path)


def test_filters_leave_no_orphans(small, tmp_path):
    small.export("graphml", tmp_path / "g", min_confidence=0.7, relation=["date of birth", LANGUAGES])  # fmt: skip
    assert set(nx.read_graphml(tmp_path / "g")) == {"ada", "english"}


@every_format
def test_an_export_replaces_an_earlier_one_and_can_be_empty(small, handmade, to, tmp_path):
    assert small.export(to, tmp_path / "out").facts == 5
    first = files_in(tmp_path)
    for done in (small.export(to, tmp_path / "out", min_confidence=1), handmade([]).export(to, tmp_path / "out")):  # fmt: skip
        assert (done.facts, done.nodes) == (0, 0)
    assert all(content != first[path] for path, content in files_in(tmp_path).items())
    small.export(to, tmp_path / "out")
    assert files_in(tmp_path) == first


@every_format
def test_filters_may_empty_whole_batches(awkward, to, tmp_path, monkeypatch):
    monkeypatch.setattr(reader, "_BATCH_ROWS", 1)
    done = awkward.export(to, tmp_path / "out", relation="on")
    assert (done.facts, done.nodes) == (5, 6)


@every_format
def test_other_files_are_never_replaced(small, to, tmp_path):
    path = Path(tmp_path, "out", *WRITERS[to].files[-1:])
    path.parent.mkdir(exist_ok=True)
    for write in (lambda: path.write_text("mine"), lambda: pq.write_table(pa.table({"id": ["a"]}), path)):  # fmt: skip
        write()
        before = files_in(tmp_path)
        with pytest.raises(RelextError, match="is not an earlier export"):
            small.export(to, tmp_path / "out")
        assert files_in(tmp_path) == before


def test_a_folder_keeps_its_other_files(small, write, tmp_path):
    mine = Path(write("mine", "out/documents.parquet"))
    small.export("graphrag", mine.parent)
    assert mine.read_text() == "mine"
    with pytest.raises(RelextError, match="is a file"):
        small.export("neo4j", mine)
    with pytest.raises(RelextError, match="is a folder"):
        small.export("csv", mine.parent)


@every_format
def test_the_knowledge_base_is_never_written_to(small, to, tmp_path):
    (tmp_path / "link").symlink_to(small.folder)
    before = files_in(small.folder)
    for inner in ("manifest.json", small.manifest.paths[0], "current", "shards/new", "x/../builds"):
        with pytest.raises(RelextError):
            small.export(to, tmp_path / "link" / inner)
    assert files_in(small.folder) == before
    small.export(to, Path(small.folder, "exported"))


@every_format
def test_a_failure_leaves_the_earlier_export(small, to, tmp_path):
    small.export(to, tmp_path / "out")
    before = files_in(tmp_path)
    for name in ("entities", "evidence"):
        Path(small.folder, small.manifest.tables[name][0]).write_text("damaged")
    with pytest.raises(RelextError, match="is damaged"):
        small.export(to, tmp_path / "out", relation="P19")
    assert files_in(tmp_path) == before


def test_an_object_store_gets_the_same_files(small, bucket, tmp_path):
    for to in FORMATS:
        small.export(to, f"{bucket.url}/{to}", min_confidence=0.8)
        remote, local = small.export(to, f"{bucket.url}/{to}"), small.export(to, tmp_path / to)
        assert list(map(storage.read_bytes, remote.paths)) == list(map(storage.read_bytes, local.paths))  # fmt: skip
    with pytest.raises(RelextError, match="is not an earlier export"):
        small.export("gexf", f"{bucket.url}/graphml")


def test_the_command_prints_how_to_import(small, tmp_path):
    filters = ["--relation", "P19", "--relation", "spouse", "--min-confidence", "0.2"]
    command = [BIN / "relext", "export", small.folder, "--to", "neo4j", "--out", tmp_path, *filters]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    assert done.stdout == small.export("neo4j", tmp_path).command + "\n"
    assert "Wrote 2 facts and their 4 nodes" in done.stderr
    assert "holds no facts below 0.5" in done.stderr
