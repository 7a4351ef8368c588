import numpy as np
import pyarrow as pa
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from support import BORN, EXAMPLE, build, pairs_of, train
from torch.nn import functional

from relext_core import RelextError, load_model
from relext_core.evaluation.evaluator import evaluate
from relext_core.mentions.dataset import read_dataset
from relext_core.models.kinds import Compute
from relext_core.models.stored import load
from relext_core.papers.mixcnn import PublishedMixCNN
from relext_core.papers.mixcnn_model import PaperScorer
from relext_core.papers.settings import Paper
from relext_core.papers.whole_words import word_vectors, word_windows
from relext_core.settings import ReadOptions, TrainOptions
from relext_core.text.pieces import FIRST_PIECE, Vocabulary
from relext_core.text.vectors import Vectors
from relext_core.text.words import character_table
from relext_core.training.job import Training
from relext_core.training.variants import method_of

SMALL = "pattern_filters=32,entity_filters=16,entity_scales=3,epochs=40,least_steps=1"
WORDS = st.lists(st.sampled_from(["a", "b", "c", "d", "e", "f"]), max_size=7)


def by_the_formulas(network, vectors, before, first, between, second, after):
    """Equations 1 to 4 of the paper, for one sentence."""
    method, words = network.method, before + first + between + second + after

    def rows(some):
        return [vectors[word] for word in some]

    def cnn(inputs, filters, bias):
        return (functional.conv1d(torch.stack(inputs).T, filters) + bias[:, None]).relu().amax(1)

    parts, empty = [], [vectors[""]]
    for side, start, mention in (
        (0, len(before), first),
        (1, len(before + first + between), second),
    ):
        centre = torch.stack(rows(mention)).mean(0)
        left, right = (
            empty * 9 + rows(words[:start]),
            rows(words[start + len(mention) :]) + empty * 9,
        )
        scales = [
            cnn(
                [*left[-j:], centre, *right[:j]],
                weights[side].view(min(2 * j + 1, 5), len(centre), -1).permute(2, 1, 0),
                network.entity_bias[j - 1, side, 0],
            )
            for j, weights in enumerate(network.entity, 1)
        ]
        if method.entities != "none":
            parts.append(torch.stack(scales).amax(0) if scales else centre)
    if method.pattern != "none":
        read = words if method.pattern == "sentence" else first + between + second
        padding = empty * (method.pattern_width // 2)
        filters = network.pattern.permute(1, 2, 0)
        parts.insert(1, cnn(padding + rows(read) + padding, filters, network.pattern_bias))
    return network.output(torch.cat(parts))


@given(
    st.lists(
        st.tuples(WORDS, WORDS.filter(len), WORDS, WORDS.filter(len), WORDS), min_size=1, max_size=4
    ),
    st.sampled_from(["between", "sentence", "none"]),
    st.sampled_from(["context", "vector", "none"]),
    st.integers(1, 5),
    st.integers(1, 5),
)
def test_every_variant_computes_the_papers_formulas(sentences, pattern, entities, width, scales):
    entities = "context" if pattern == entities == "none" else entities
    method = Paper(
        pattern=pattern, entities=entities, pattern_width=width, entity_scales=scales,
        pattern_filters=6, entity_filters=5,
    )  # fmt: skip
    tagged = ["{} <e1>{}</e1> {} <e2>{}</e2> {}".format(*map(" ".join, one)) for one in sentences]
    windows, words = word_windows(pairs_of(tagged), character_table(), method.margin)
    torch.manual_seed(0)
    table = torch.randn(len(words), 4) * (torch.arange(len(words)) > 0)[:, None]
    network = PublishedMixCNN(method, table.numpy(), 3).eval().requires_grad_(False)
    network.pattern_bias.normal_()
    network.entity_bias.normal_()
    vectors = dict(zip(words, table, strict=True))
    expected = torch.stack([by_the_formulas(network, vectors, *one) for one in sentences])
    np.testing.assert_allclose(network.scores(windows), expected, atol=1e-4)


def test_a_word_is_the_mean_of_its_pieces_or_else_random():
    rows = np.random.default_rng(0).standard_normal((FIRST_PIECE + 2, 8))
    rows = (5 * rows / np.linalg.norm(rows, axis=1, keepdims=True)).astype(np.float16)
    vectors = Vectors(Vocabulary(["play", "##ing"], character_table()), rows, "")
    empty, play, playing, *unknown = word_vectors(["", "play", "playing", "playx", "zq"], vectors)
    mean = rows[-2:].astype(float).sum(0)
    assert not empty.any()
    np.testing.assert_allclose(
        [play, playing], [rows[-2], 5 * mean / np.linalg.norm(mean)], atol=0.01
    )
    assert all(np.abs(rows[1:FIRST_PIECE] - one).max(axis=1).min() < 0.01 for one in unknown)
    assert not np.allclose(*unknown)


@pytest.fixture(scope="module", params=["sgd", "adamw"])
def folder(request, tmp_path_factory, word2vec):
    folder = tmp_path_factory.mktemp("paper")
    variant = f"{SMALL},optimiser={request.param}"
    train(EXAMPLE / "train.tsv", folder, preset="paper", variant=variant, vectors=word2vec)
    return str(folder)


def test_it_learns_tunes_its_vectors_and_builds(folder, write, tmp_path):
    model, stored = load_model(folder), load(folder)
    data = read_dataset(str(EXAMPLE / "train.tsv"), ReadOptions())
    assert evaluate(model, data).scores.accuracy > 70
    assert stored.arrays["tuning"][1:].any()
    assert not stored.arrays["tuning"][0].any()
    base = build(write(BORN.format("Zyx Qwv", "Oslo")), folder, tmp_path / "kb", min_confidence=0)
    assert base.facts()["relation"].to_pylist() == ["born_in"]
    assert len(model.predict(pa.array([], pa.string()))) == 0


def test_a_pairs_scores_do_not_depend_on_its_batch(folder):
    pairs, scorer = (
        read_dataset(str(EXAMPLE / "train.tsv"), ReadOptions()).pairs,
        PaperScorer(load(folder), Compute("cpu")),
    )
    np.testing.assert_allclose(scorer(pairs)[300:305], scorer(pairs[300:305]), atol=1e-7)
    odd = pairs_of(
        [
            "<e1>a <e2>b</e2></e1>",
            "<e2>\u200b</e2><e1>-</e1>",
            f"<e1>a</e1>{' b' * 9000} <e2>c</e2>",
        ]
    )
    assert np.isfinite(scorer(odd)).all()


@pytest.mark.parametrize(
    ("preset", "variant", "message"),
    [
        ("paper", "colour=red", "choose from: pattern, entities"),
        ("paper", "optimiser=adam", 'one of sgd, adamw, not "adam"'),
        ("paper", "epochs=2.5", "a whole number from 1"),
        ("paper", "dropout=nan", "a number from 0 to 0.9"),
        ("paper", "pattern=none,entities=none", "both"),
        ("features", "forest", 'no setting "forest"'),
        ("quick", "epochs=1", "needs --preset paper or features"),
    ],
)
def test_a_wrong_variant_is_explained(preset, variant, message):
    with pytest.raises(RelextError, match=message):
        _ = Training(
            data="", reading=ReadOptions(), options=TrainOptions(preset=preset, variant=variant)
        ).method


def test_a_variant_may_be_written_loosely():
    assert method_of("paper", " Optimiser = AdamW, entity-filters=7,") == Paper(
        optimiser="adamw", entity_filters=7
    )
