import json
import shutil
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import BORN, EXAMPLE

from relext_core import RelextError, load_model
from relext_core.models.card import Classes
from relext_core.models.decisions import decide
from relext_core.models.relations import Relations
from relext_core.schemas import PAIRS, PREDICTIONS, batch_of

CORPUS = (EXAMPLE / "corpus.txt").read_text(encoding="utf-8").splitlines()


def test_finds_the_direction_and_counts_code_points(model):
    forward = "😀 " + BORN.format("Zoë Smith", "Oslo")
    backward = '<e2 type="LOC">Oslo</e2> is the birthplace of <e1 type="PER">Zoë Smith</e1>.'
    table = model.predict([forward, backward])
    assert table.schema == PREDICTIONS
    assert [tuple(row.values()) for row in table.drop_columns("confidence").to_pylist()] == [
        ("Zoë Smith", "born_in", "Oslo", 2, 11, 24, 28),
        ("Zoë Smith", "born_in", "Oslo", 26, 35, 0, 4),
    ]


def test_which_mention_is_e1_changes_nothing(model):
    swapped = [line.replace("e1", "e9") for line in CORPUS if "<e3" not in line]
    one, other = (
        model.predict([line.replace("e9", "e1") for line in swapped]),
        model.predict(swapped),
    )
    related = one["relation"].is_valid()
    assert one.filter(related) == other.filter(related)
    assert one["confidence"] == other["confidence"]


@given(st.lists(st.sampled_from(CORPUS), min_size=1, max_size=7))
def test_a_result_does_not_depend_on_its_batch(model, lines):
    assert model.predict(lines).to_pylist() == [
        row for line in lines for row in model.predict([line]).to_pylist()
    ]


def test_threads_can_share_a_fresh_model(model, model_folder):
    fresh = load_model(model_folder)
    with ThreadPoolExecutor(4) as pool:
        tables = list(pool.map(lambda at: fresh.predict(CORPUS[at::8]), range(8)))
    assert tables == [model.predict(CORPUS[at::8]) for at in range(8)]


@pytest.mark.parametrize("kind", [pa.string(), pa.large_string(), pa.string_view()])
def test_takes_any_arrow_strings(model, kind):
    chunked = pa.chunked_array(
        [pa.array(CORPUS, kind)[3:5], pa.array([], kind), pa.array(CORPUS[5:9], kind)]
    )
    assert model.predict(chunked) == model.predict(CORPUS[3:9])


def test_bad_sentences_raise_unless_skipped(model):
    sentences = [CORPUS[0], None, "<e1>a</e1> <e2>b</e2> <e3>c</e3>"]
    with pytest.raises(RelextError, match=r"sentences\[1\]"):
        model.predict(sentences)
    assert model.predict(sentences, skip_bad=True, index=True)["index"].to_pylist() == [0, 2, 2, 2]
    assert model.predict([]).schema == PREDICTIONS


def test_attached_punctuation_reads_as_if_tokenised(model):
    attached, spaced = (BORN.format("Ada", "Oslo")[:-1] + end for end in (", 1993.\n", " , 1993 ."))
    assert model.predict([attached]) == model.predict([spaced])


def test_a_long_gap_is_read_from_its_two_ends(model):
    def sentence(middle):
        return f"<e1>Ada</e1> {'so ' * 20}{middle * 660}{'so ' * 17}was born in <e2>Oslo</e2>"

    assert model.predict([sentence("red ")]) == model.predict([sentence("tan ")])


def test_mentions_that_make_no_token_are_classified(model):
    assert len(model.predict(["<e1>\u200b</e1><e2>\u200d</e2>"])) == 1


@pytest.mark.parametrize("multi_label", [False, True])
def test_only_the_given_direction_competes(multi_label):
    pairs = batch_of(
        PAIRS,
        e1_start=[0] * 2,
        e1_end=[1] * 2,
        e2_start=[2] * 2,
        e2_end=[3] * 2,
        directed=[False, True],
    )
    scores = np.array([[0, -9, 5, -2, -9]] * 2, np.float32)
    classes = Classes(relations=Relations.of(("a", "b")), has_none=True, multi_label=multi_label)
    found = decide(scores, pairs, classes)
    assert (found.relations.tolist(), found.e2_is_subject.tolist()) == ([0, -1], [True, False])
    assert decide(scores, pairs, classes, assume_related=True).relations.tolist() == [0, 1]


def test_a_folder_that_is_no_whole_model_is_explained(model_folder, tmp_path):
    with pytest.raises(RelextError, match="is not a model"):
        load_model(tmp_path)
    copy = shutil.copytree(model_folder, tmp_path / "copy")
    (copy / "vocabulary.json").write_text("[]")
    with pytest.raises(RelextError, match=r"vocabulary\.json is damaged"):
        load_model(copy)
    (copy / "model.json").write_text(json.dumps({"format_version": 99}))
    with pytest.raises(RelextError, match="Upgrade relext"):
        load_model(copy)


@pytest.mark.parametrize(
    "kind", [list, partial(pd.Series, dtype=object), partial(np.array, dtype=object)]
)
@pytest.mark.parametrize("bad", [float("nan"), "<e1>a\ud800</e1> <e2>b</e2>", 7, b"\xff"])
def test_what_is_no_text_is_a_bad_sentence(model, kind, bad):
    sentences = kind([bad, "<e1>a</e1> <e2>b</e2>"])
    assert model.predict(sentences, skip_bad=True, index=True)["index"].to_pylist() == [1]
    with pytest.raises(RelextError, match=r"sentences\[0\]"):
        model.predict(sentences)
