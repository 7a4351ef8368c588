import json
from dataclasses import replace

import numpy as np
import orjson
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from support import EXAMPLE, build, pairs_of, small_teaching, train

from relext_core import RelextError, load_model
from relext_core.models.deep.network import DeepStudent
from relext_core.models.deep.scorer import DeepScorer
from relext_core.models.stored import load
from relext_core.settings import Recipe
from relext_core.text.pieces import Vocabulary
from relext_core.text.windows import windows_of

SENTENCES = (EXAMPLE / "corpus.txt").read_text("utf-8").splitlines()


@pytest.fixture(scope="module")
def folder(tmp_path_factory, encoder):
    with small_teaching():
        train(EXAMPLE / "train.tsv", made := tmp_path_factory.mktemp("deep"), vectors=encoder, student="deep")  # fmt: skip
    return str(made)


def test_it_learns_escalates_and_builds(folder, tmp_path):
    model = load_model(folder)
    assert model.card.kind == "deep"
    # The tiny teacher's own held-out F1 is about 60, and varies with the processor.
    teacher = load(f"{folder}/teacher").card.origin.held_out_f1
    assert model.card.origin.held_out_f1 > max(50, teacher - 10)
    assert len(model.predict([])) == 0
    assert load_model(folder, escalate=0.5).predict(SENTENCES) != model.predict(SENTENCES)
    assert build(EXAMPLE / "corpus.txt", folder, tmp_path).manifest.relations["born_in"] > 5


@settings(max_examples=10)
@given(st.lists(st.sampled_from(SENTENCES), min_size=1, max_size=6), st.integers(0, 99))
def test_it_scores_as_pytorch_does_and_the_same_in_any_batch(folder, sentences, seed):
    torch.manual_seed(seed)
    card, pairs = (stored := load(folder)).card, pairs_of(sentences)
    sizes = stored.arrays["vectors"], len(card.types), len(card.classes)
    network = DeepStudent(Recipe(shape=card.shape), *sizes).eval()
    vocabulary = Vocabulary(orjson.loads(stored.description), stored.arrays["characters"])
    windows = windows_of(pairs, vocabulary, card.shape, card.types)
    scorer = DeepScorer(replace(stored, arrays=stored.arrays | network.stored_arrays(windows)))
    expected = network.scores(windows)
    assert scorer(pairs) == pytest.approx(expected, abs=0.05 * float(np.abs(expected).max()))
    assert (scorer(pairs[-1:]) == scorer(pairs)[-1:]).all()


def test_annotated_text_gives_it_a_document_part(encoder, write, tmp_path):
    names = [(person, town) for person in ("Ada", "Curie", "Einstein") for town in ("London", "Paris")]  # fmt: skip
    entities = [{"type": "PER", "start": 0, "end": 1}, {"type": "LOC", "start": 4, "end": 5}]
    records = [
        {
            "tokens": [person, "was", verb, "in", town, "."],
            "entities": entities,
            "relations": [{"type": "born_in", "head": 0, "tail": 1}] if verb == "born" else [],
        }
        for person, town in names
        for verb in ("born", "seen")
    ]
    with small_teaching(1):
        train(write(json.dumps(records), "a.json"), tmp_path / "m", vectors=encoder, student="deep")
    model = load_model(tmp_path / "m")
    assert model.extract(["Ada was born in Paris."], min_confidence=0)["object"].to_pylist() == ["Paris"]  # fmt: skip
    assert len(model.predict(SENTENCES[:1])) == 1


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"student": "deep", "preset": "quick"}, "needs --preset standard or best"),
        ({"student": "deep", "preset": "paper"}, "needs --preset standard or best"),
        ({"student": "deep"}, "needs --preset standard or best"),
        ({"student": "wide"}, "Choose from: mixcnn, deep"),
    ],
)
def test_it_needs_a_teacher(tmp_path, options, message):
    with pytest.raises(RelextError, match=message):
        train(EXAMPLE / "train.tsv", tmp_path, **options)
