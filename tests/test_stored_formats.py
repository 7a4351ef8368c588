"""What a release stored must open, whole, in every later one. Never rewrite `stored/`; add to it."""

import json
import shutil

import pytest
from support import ROOT

import kb
from relext_core import load_model

VERSIONS = sorted((ROOT / "tests/stored").iterdir())


@pytest.mark.parametrize(
    "name",
    [
        "1/model",
        "2/model",
        "2/paper",
        "2/bayes",
        "2/forest",
        "3/model",
        "4/model",
        "5/model",
        "5/answers",
        "5/deep",
    ],
)
def test_a_stored_model_predicts_as_it_did(name):
    model = ROOT / "tests/stored" / name
    if (model / "features.json").exists():
        pytest.importorskip("en_core_web_sm", minversion="3.8")
    sentences = model.with_name("corpus.txt").read_text(encoding="utf-8").splitlines()
    answers = model.with_name(f"{model.name}-predictions.json".removeprefix("model-"))
    expected = json.loads(answers.read_text(encoding="utf-8"))
    found = load_model(model).predict(sentences, skip_bad=True).to_pylist()
    assert found == [
        row | {"confidence": pytest.approx(row["confidence"], abs=0.005)} for row in expected
    ]


@pytest.mark.parametrize("folder", VERSIONS, ids=lambda folder: folder.name)
def test_a_stored_knowledge_base_opens_whole(folder, tmp_path):
    base = kb.open(shutil.copytree(folder / "knowledge-base", tmp_path / "copy"))
    counts = base.manifest.counts
    tables = base.facts(), base.entities(), base.evidence(), base.rejects()
    assert list(map(len, tables)) == [
        counts[name] for name in ("facts", "entities", "evidence", "rows_rejected")
    ]
    assert all(tables)
    assert len(base.documents()) == counts.get("documents", 0)
    assert base.judgements()["problem"].null_count == counts.get("judgements_applied", 0)
    assert len(base.query("SELECT * { ?f kb:sentence ?s }")) == counts["facts"]
    assert len(base.graph()) == len(base.query("SELECT * { ?s ?p ?o }"))


@pytest.mark.parametrize("version", ["3", "4", "5"])
def test_a_stored_document_part_extracts_as_it_did(version):
    folder = ROOT / "tests/stored" / version
    texts = (folder / "articles.txt").read_text(encoding="utf-8").splitlines()
    expected = json.loads((folder / "extractions.json").read_text(encoding="utf-8"))
    assert expected
    assert load_model(folder / "model").extract(texts).select(list(expected[0])).to_pylist() == [
        row | {"confidence": pytest.approx(row["confidence"], abs=0.005)} for row in expected
    ]


def test_a_stored_teacher_predicts_as_it_did():
    """Its arithmetic depends on the processor, so only clear answers are compared."""
    folder = ROOT / "tests/stored/2"
    sentences = (folder / "corpus.txt").read_text(encoding="utf-8").splitlines()
    expected = json.loads((folder / "teacher-predictions.json").read_text(encoding="utf-8"))
    found = load_model(folder / "model", escalate=1).predict(sentences, skip_bad=True).to_pylist()
    clear = [(a, b) for a, b in zip(found, expected, strict=True) if b["confidence"] > 0.55]
    assert clear
    for row, stored in clear:
        assert row == stored | {"confidence": pytest.approx(stored["confidence"], abs=0.05)}
