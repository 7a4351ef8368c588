import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import BORN, EXAMPLE, build, pairs_of, train

from relext_core import RelextError, load_model
from relext_core.evaluation.evaluator import evaluate
from relext_core.mentions.dataset import read_dataset
from relext_core.papers import published
from relext_core.papers.classifiers import (
    BAYES_SCALE,
    Codes,
    arrays_of,
    fitted_classifier,
    questions,
    scores_of,
)
from relext_core.papers.features import NAMES, Extractor
from relext_core.papers.selection import cfs_subset, relieff_scores
from relext_core.papers.settings import FeatureMethod
from relext_core.settings import ReadOptions
from relext_core.text.vectors import load_vectors

SIZES, ORDERED = np.array([5, 8, 3, 16]), np.array([False, True, False, True])


def test_the_features_are_the_papers():
    assert sorted(NAMES) == sorted(published.RELIEFF)
    assert len(NAMES) == 27


def test_each_feature_of_a_sentence(word2vec):
    pytest.importorskip("en_core_web_sm")
    sentences = [
        'Last year the <e2 type="STORM">heavy rain</e2> in Norway caused a <e1>flood</e1> today.',
        "<e1>Camera</e1> <e2>operators</e2>",
        "<e1>Zoë</e1> met <e2>Zoë</e2>",
    ]
    found = Extractor("en_core_web_sm", load_vectors(word2vec, [], 0))(pairs_of(sentences))
    long, adjacent, one = (
        dict(zip(NAMES, [*words, *numbers, *vectors], strict=True))
        for words, numbers, vectors in zip(*found, strict=True)
    )
    expected = {
        "HE1": "heavy", "HE2": "flood", "BNULL": "", "BO": "", "BF": "in", "BL": "a",
        "E1F": "the", "E1S": "year", "E2F": "today", "E2S": ".", "E1T": "STORM", "E2T": "",
        "DE1": "caused", "R1": "nsubj", "POS1": "NN", "POSD1": "VBD",
        "DE2": "caused", "R2": "dobj", "POS2": "NN", "POSD2": "VBD", "BW": 4, "BE": 1,
    }  # fmt: skip
    assert {name: long[name] for name in expected} == expected
    assert [adjacent[name] for name in ("BNULL", "BO", "E1F", "BW")] == ["1", "", "", 0]
    assert not adjacent["WE12"].any()
    assert [one[name] for name in ("BO", "BF", "D(E1,E2)", "S(E1,E2)")] == [
        "met",
        "",
        0,
        pytest.approx(1),
    ]


@given(st.integers(0, 1000), st.sampled_from(["bayes", "tree", "forest"]))
def test_the_arrays_give_scikit_learns_chances(seed, kind):
    random = np.random.default_rng(seed)
    values = random.integers(SIZES, size=(150, 4)).astype(np.int32)
    labels = np.array([0, 2, 3, 6])[
        (values[:, 0] + values[:, 1] // 3 + (random.random(150) < 0.2)) % 4
    ]
    known, new = Codes(values[:100], SIZES, ORDERED), Codes(values[100:], SIZES, ORDERED)
    classifier = fitted_classifier(
        FeatureMethod(classifier=kind, trees=3), known, labels[:100], seed
    )
    chances = np.exp(
        scores_of(arrays_of(classifier, known, 7), new.values, 7)
        / (BAYES_SCALE if kind == "bayes" else 1)
    )
    expected = np.zeros_like(chances)
    expected[:, classifier.classes_] = classifier.predict_proba(
        new.values if kind == "bayes" else questions(new)
    )
    np.testing.assert_allclose(chances / chances.sum(1, keepdims=True), expected, atol=0.015)


def test_selection_finds_what_tells_and_drops_its_copy():
    values = np.random.default_rng(0).integers(2, size=(300, 6))
    values[:, 4], values[:, 5] = values[:, 1], 0
    labels = 2 * values[:, 1] + values[:, 3]
    assert cfs_subset(values, labels) in ([1, 3], [3, 4])
    scores = relieff_scores(Codes(values, np.full(6, 2), np.arange(6) > 2), labels)
    assert sorted(np.argsort(-scores)[:3]) == [1, 3, 4]


@pytest.mark.parametrize("variant", ["", "classifier=forest,features=cfs,trees=10"])
def test_it_learns_saves_no_pickle_and_builds(variant, word2vec, write, tmp_path):
    pytest.importorskip("en_core_web_sm")
    folder = tmp_path / "model"
    train(EXAMPLE / "train.tsv", folder, preset="features", variant=variant, vectors=word2vec)
    assert {file.suffix for file in folder.iterdir()} == {".json", ".safetensors"}
    data = read_dataset(str(EXAMPLE / "train.tsv"), ReadOptions())
    assert evaluate(load_model(folder), data).scores.accuracy > 70
    corpus = write(BORN.format("Zyx Qwv", "Oslo") + "\n<e1>broken")
    assert build(corpus, str(folder), tmp_path / "kb").facts()["relation"].to_pylist() == [
        "born_in"
    ]


def test_a_missing_parser_is_explained(word2vec, tmp_path):
    with pytest.raises(RelextError, match="spacy download xx_none"):
        train(
            EXAMPLE / "train.tsv",
            tmp_path,
            preset="features",
            variant="parser=xx_none",
            vectors=word2vec,
        )


def test_a_pair_turned_round_or_with_two_labels_does_not_mislead_it(word2vec, write, tmp_path):
    pytest.importorskip("en_core_web_sm")
    rows = ["text,subject,object,label"]
    for n in range(30):
        for verb, labels in (("founded", ["founded"]), ("leads", ["leads", "works_for"])):
            rows += [f"Ann{n} {verb} Acme{n}.,Ann{n},Acme{n},{label}" for label in labels]
            rows.append(f"Ann{n} {verb} Acme{n}.,Acme{n},Ann{n},none")
    train(
        write("\n".join(rows)),
        tmp_path / "m",
        preset="paper",
        variant="epochs=1,least_steps=1",
        vectors=word2vec,
    )
    train(
        tmp_path / "input.txt",
        tmp_path / "m",
        preset="features",
        variant="classifier=tree",
        vectors=word2vec,
    )
    assert not (tmp_path / "m/paper.json").exists()
    found = load_model(tmp_path / "m").predict(
        ["<e1>Bo</e1> founded <e2>Zed</e2>.", "<e1>Bo</e1> leads <e2>Zed</e2>."]
    )
    assert found["relation"].to_pylist() in (["founded", "leads"], ["founded", "works_for"])
