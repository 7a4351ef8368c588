import json
from dataclasses import replace

import numpy as np
import pytest
from support import EXAMPLE, train

from relext_core import RelextError, load_model
from relext_core.evaluation.evaluator import evaluate
from relext_core.mentions.dataset import read_dataset
from relext_core.request import TrainRequest
from relext_core.settings import PRESETS, ReadOptions, Schedule, Shape, TrainOptions
from relext_core.training.examples import examples_of
from relext_core.training.job import Training
from relext_core.training.stages import run_training

ROWS = [
    f"<e1>p{n}</e1> {verb} <e2>q{n}</e2>\t{label}"
    for n in range(4)
    for verb, label in [("owns", "owns"), ("is owned by", "OWNS (e2,e1)"), ("and", "none")]
]


@pytest.fixture(autouse=True)
def small_model(monkeypatch):
    shape = Shape(pattern_filters=32, entity_filters=8, hidden=16)
    recipe = replace(PRESETS["quick"], shape=shape, schedule=Schedule(learning_rate=0.01, epochs=2))
    monkeypatch.setitem(PRESETS, "quick", recipe)


def table(write, rows, name="train.tsv"):
    return write("\n".join(["text\tlabel", *rows]), name)


def test_twelve_rows_overfit_save_and_load(write, tmp_path):
    path = table(write, [*ROWS[:11], "<e1>a</e1> eats <e2>b</e2>\teats", "<e1>broken\towns"])
    remarks = train(path, tmp_path / "model")
    assert "Could not calibrate" in remarks
    assert "train.tsv, line 14: <e1> is missing its </e1>" in remarks
    model = load_model(tmp_path / "model")
    assert [name.lower() for name in sorted(model.relations, key=str.lower)] == ["eats", "owns"]
    assert evaluate(model, read_dataset(path, ReadOptions())).scores.accuracy == 100
    assert sorted(file.name for file in (tmp_path / "model").iterdir()) == [
        "model.json",
        "vocabulary.json",
        "weights.safetensors",
    ]


def test_the_seed_decides_the_weights(hasty, write, tmp_path):
    weights = []
    for seed in (1, 1, 2):
        train(table(write, ROWS), tmp_path / "model", seed=seed)
        weights.append((tmp_path / "model/weights.safetensors").read_bytes())
    assert weights[0] == weights[1] != weights[2]


def test_an_unseen_label_is_a_named_miss(write, model):
    rows = [
        '<e1 type="PER">Ada</e1> was born in <e2 type="LOC">Oslo</e2>.\tBORN_IN ',
        "<e1>a</e1> <e2>b</e2>\tnew",
    ]
    result = evaluate(model, read_dataset(table(write, rows), ReadOptions()))
    assert (
        result.unseen_labels,
        result.scores.accuracy,
        result.scores.relations["new"].recall,
    ) == (["new"], 50, 0)


def test_several_relations_for_a_pair(write, tmp_path):
    rows = [
        f"<e1>p{n}</e1> founded and leads <e2>q{n}</e2>\t{label}"
        for n in range(4)
        for label in ("founded", "leads")
    ]
    train(table(write, rows + ROWS), tmp_path)
    found = load_model(tmp_path).predict(
        ["<e1>p1</e1> founded and leads <e2>q2</e2>", "<e1>p1</e1> and <e2>q2</e2>"], index=True
    )
    assert sorted(zip(*found.select(["index", "relation"]).to_pydict().values(), strict=True)) == [
        (0, "founded"),
        (0, "leads"),
        (1, None),
    ]


def test_a_model_of_directed_rows_finds_direction_in_tagged_text(write, tmp_path):
    rows = [
        f"{text},p{n},q{n},owns"
        for n in range(6)
        for text in (f"p{n} owns q{n}", f"q{n} is owned by p{n}")
    ]
    train(write("\n".join(["text,subject,object,label", *rows])), tmp_path / "model")
    found = load_model(tmp_path / "model").predict(
        ["<e1>q1</e1> is owned by <e2>p2</e2>", "<e2>p1</e2> owns <e1>q2</e1>"]
    )
    assert found["subject"].to_pylist() == ["p2", "p1"]


def test_chinese_trains_and_poor_coverage_is_reported(write, tmp_path):
    rows = [
        f"<e1>{a}</e1>{verb}<e2>{b}</e2>。\t{label}"
        for a, b in ["甲乙", "丙丁", "戊己"]
        for verb, label in [("出生于", "born"), ("访问了", "none")]
    ]
    remarks = train(
        table(write, rows), tmp_path / "model", vectors=write("cat 1 0 0 1\ndog 0 1 1 0\n")
    )
    assert "paraphrase-multilingual" in remarks
    found = load_model(tmp_path / "model").predict(
        ["<e1>甲</e1>出生于<e2>丁</e2>。", "<e1>甲</e1>访问了<e2>丁</e2>。"]
    )
    assert found["relation"].to_pylist() == ["born", None]


def test_the_held_out_split_keeps_documents_whole(write):
    rows = [
        {"text": f"<e1>a{n}</e1> <e2>b</e2>", "label": "rare" if n == 5 else "r", "doc": n % 100}
        for n in range(1000)
    ]
    pairs = read_dataset(write("\n".join(map(json.dumps, rows))), ReadOptions()).pairs
    for seed in range(20):
        mask = examples_of(pairs, 0.1, seed).held_out.reshape(10, 100)
        assert (mask == mask[0]).all()
        assert 240 <= mask.sum() <= 250
        assert not mask[0, 5]


def test_the_example_model_is_calibrated_and_uses_types(model):
    assert model.card.origin.calibrated
    assert model.card.types == ("LOC", "ORG", "PER")
    data = read_dataset(str(EXAMPLE / "train.tsv"), ReadOptions())
    assert evaluate(model, data).scores.macro_f1 > 85
    sentence = '<e1 type="{}">Ada</e1> of <e2 type="{}">Oslo</e2>'
    usual, spacy, unknown, untyped = (
        model.predict([sentence.format(*types)])
        for types in [("PER", "LOC"), ("PERSON", "GPE"), ("DRUG", "GENE"), ("", "")]
    )
    assert usual == spacy != unknown == untyped


@pytest.mark.parametrize(
    "facts",
    [
        "subject,relation,object\nAda,born_in,OSLO\nQ2,born_in,Rome\n",
        "Ada\tborn_in\tOslo\nBob\tborn_in\tRome\n",
        "@prefix : <http://x/> . @prefix rdfs: <http://www.w3.org/2000/01/rdf-schema#> .\n"
        ':Ada :born_in :Q9 ; a :Person . :Q9 rdfs:label "Oslo" . :Q2 :born_in "Rome" .',
    ],
)
def test_seed_facts_label_a_corpus(write, facts):
    lines = ["<e1>Ada</e1> is from <e2>Oslo</e2>", '<e1>Rome</e1> bore <e2 id="Q2">Bob</e2>']
    corpus = write("\n".join(lines + [f"<e1>Ada</e1> saw <e2>Rome</e2> {n}" for n in range(50)]))
    options = TrainOptions(seed_facts=write(facts, "facts"))
    pairs = Training(data=corpus, reading=ReadOptions(), options=options).dataset().pairs
    labels = [[tuple(label.values()) for label in row] for row in pairs["labels"].to_pylist()]
    assert labels == [[("born_in", False)], [("born_in", True)]] + [[]] * 10
    assert np.unique(pairs["line"]).size == 12


def test_what_cannot_train_is_explained(write, tmp_path):
    corpus = write("<e1>a</e1> <e2>b</e2>")
    with pytest.raises(RelextError, match="has no labels"):
        train(corpus, tmp_path / "model")
    with pytest.raises(RelextError, match="matches any of the 1 seed facts"):
        train(corpus, tmp_path / "model", seed_facts=write("x,r,y", "facts.csv"))
    write("{}", "theirs/model.json")
    with pytest.raises(RelextError, match="not ours"):
        train(table(write, ROWS), tmp_path / "theirs")


def test_vectors_learn_from_untagged_text_too(write, tmp_path):
    train(table(write, ROWS), tmp_path / "model", corpus=write("Plain words about zebras."))
    assert {"zebras", "owns"} <= set(load_model(tmp_path / "model").scores.vocabulary.pieces)


@pytest.mark.parametrize("several", [False, True])
@pytest.mark.parametrize("both_ways", [False, True])
def test_directed_rows_of_none_are_not_learned_as_a_relation_turned_round(
    write, tmp_path, word2vec, several, both_ways
):
    rows = ["text,subject,object,label"]
    for n in range(12):
        for verb, labels in (
            ("founded", ["a", "b"][: 1 + several]),
            ("was born in", ["c"]),
            ("visited", ["none"]),
        ):
            rows += [f"p{n} {verb} q{n},p{n},q{n},{label}" for label in labels]
            rows += [f"p{n} {verb} q{n},q{n},p{n},none"] * (both_ways and verb == "founded")
    train(write("\n".join(rows)), tmp_path / "model", vectors=word2vec)
    found = load_model(tmp_path / "model").predict(
        ["<e1>p1</e1> visited <e2>q2</e2>", "<e1>p1</e1> founded <e2>q2</e2>"]
    )
    assert found["relation"][0].as_py() is None
    assert sorted(found["relation"][1:].to_pylist()) == ["a", "b"][: 1 + several]
    assert set(found["subject"].to_pylist()) == {"p1"}


@pytest.mark.parametrize("seed", range(3))
def test_a_sentence_in_two_documents_is_on_one_side(write, seed):
    rows = [
        {"document": f"{copy}-{at // 2}", "text": f"A{copy * ' '} and B and C {at}", "subject": "A", "object": "BC"[copy], "label": "r"}
        for at in range(200) for copy in (0, 1)
    ]  # fmt: skip
    pairs = read_dataset(write("\n".join(map(json.dumps, rows))), ReadOptions()).pairs
    held_out = examples_of(pairs, 0.1, seed).held_out.reshape(-1, 4)
    assert (held_out.any(axis=1) == held_out.all(axis=1)).all()
    assert held_out.sum() == 100


def test_a_finished_model_is_not_sent_to_another_machine(write, tmp_path, capsys):
    request = TrainRequest(table(write, ROWS), out=tmp_path / "model", vectors="corpus")
    run_training(request)
    run_training(replace(request, train_on="false"), again=True)
    assert "already" in capsys.readouterr().err
    assert not (tmp_path / "model/.unfinished").exists()
