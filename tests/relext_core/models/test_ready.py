import json
import shutil
import subprocess

import pytest
from support import BIN, BORN, build

from relext_core import RelextError, load_model
from relext_core.evaluation.evaluator import evaluate
from relext_core.mentions.dataset import read_dataset
from relext_core.models import external_vectors
from relext_core.models.card import READY, locate
from relext_core.settings import ReadOptions

pytestmark = pytest.mark.downloads


def test_general_finds_a_cause_and_its_direction():
    found = load_model("general", precision=0.9).predict(
        ["The <e1>flood</e1> was caused by heavy <e2>rain</e2>."]
    )
    assert found.to_pylist()[0].items() >= {"subject": "rain", "relation": "Cause-Effect"}.items()


def test_wikidata_builds_with_wikidata_s_properties(write, tmp_path):
    lines = [
        BORN.format("Ada Lovelace", "London"),
        '<e1 type="PER">Ada</e1> (born <e2 type="DATE">10 December 1815</e2>) was a writer.',
    ]
    base = build(write("\n".join(lines)), "wikidata", tmp_path / "kb")
    assert base.query(
        "ASK { ent:PER:ada_lovelace wdt:P19 ent:LOC:london . wdt:P19 rdfs:label 'place of birth' }"
    )
    assert base.query("ASK { ent:PER:ada wdt:P569 '1815-12-10'^^xsd:date }")


def test_general_scores_as_its_card_says(data):
    test = read_dataset(str(data / "semeval2010/TEST_FILE_FULL.TXT"), ReadOptions())
    score = evaluate(load_model("general"), test).scores.macro_f1
    assert f"{score:.1f}" in (READY / "general/README.md").read_text(encoding="utf-8")


def test_they_are_small_and_other_vectors_are_refused(tmp_path, monkeypatch):
    for folder in READY.iterdir():
        assert sum(file.stat().st_size for file in folder.iterdir()) < 6_000_000
    copy = shutil.copytree(READY / "general", tmp_path / "general")
    card = json.loads((copy / "model.json").read_text()) | {"borrowed_vectors": "0" * 64}
    (copy / "model.json").write_text(json.dumps(card))
    monkeypatch.chdir(tmp_path)
    assert locate("general") == "general"
    with pytest.raises(RelextError, match="not the ones that this model was trained with"):
        load_model("general")


def test_a_damaged_cache_of_vectors_is_made_again(tmp_path, monkeypatch):
    monkeypatch.setattr(external_vectors, "user_cache_dir", lambda _: str(tmp_path))
    sentences = [BORN.format("Ada", "Oslo")]
    first = load_model("wikidata").predict(sentences)
    (cached,) = (tmp_path / "vectors").iterdir()
    whole = cached.read_bytes()
    assert load_model("wikidata").predict(sentences) == first
    cached.write_bytes(whole[:-999] + bytes(999))
    assert load_model("wikidata").predict(sentences) == first
    assert cached.read_bytes() == whole


def test_wikidata_scores_as_its_card_says_on_labels_that_are_properties(data):
    file = data / "redocred/test_revised.json.gz"
    said = subprocess.check_output([BIN / "relext", "evaluate", "wikidata", file, "--json"])
    assert f"{json.loads(said)['micro_f1']:.2f}" in (READY / "wikidata/README.md").read_text(
        "utf-8"
    )
    assert load_model("wikidata", calibrate_on=file).tuning.classes.scale > 0.5


@pytest.mark.parametrize(
    ("text", "wanted"),
    [
        ("Ida Berg died in Lima.", {"name:ida berg/place of death/name:lima"}),
        ("Ida Berg was not born in Lima.", set()),
        ("Did Ida Berg study at Yale University?", set()),
        ("Ida Berg visited Peru. Ida Berg praised Peru. Ida Berg criticised Peru.", set()),
        ("Ida Berg was born in the USA.", {"name:ida berg/place of birth/Q30"}),
        ("Ida Berg is an Austrian painter.", {"name:ida berg/country of citizenship/Q40"}),
        (
            "Was Ida Berg born in Lima? Ida Berg was indeed born in Lima.",
            {"name:ida berg/place of birth/name:lima"},
        ),
        ("Ida Berg died on Tuesday.", set()),
        (
            "Norvik Inc. makes boats. The company was founded by Ida Berg.",
            {"name:norvik/founded by/name:ida berg"},
        ),
    ],
)
def test_wikidata_keeps_what_a_text_states(write, tmp_path, text, wanted):
    facts = build(write(text), "wikidata", tmp_path / "kb").facts().to_pylist()
    assert {f"{f['subject_id']}/{f['relation']}/{f['object_id']}" for f in facts} == wanted
