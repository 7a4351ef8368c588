import json
import random
from html.parser import HTMLParser
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import EXAMPLE, ROOT, build, train

from relext_core import RelextError, load_model
from relext_core.evaluation.evaluator import evaluate
from relext_core.evaluation.report import write_report
from relext_core.mentions.dataset import read_dataset
from relext_core.models.card import Classes
from relext_core.models.decisions import decide
from relext_core.models.outcomes import Outcomes, curve_of, cut_off_for, threshold_for
from relext_core.models.relations import Relations
from relext_core.settings import ReadOptions
from relext_core.training.augment import Parts, pairs_of

SENTENCES = (EXAMPLE / "corpus.txt").read_text("utf-8").splitlines()


def honest(seed, count):
    chance = np.random.default_rng(seed)
    confidences = chance.beta(3, 1, count).round(4)
    right = chance.random(count) < confidences
    return Outcomes(np.arange(count), np.ones(count, bool), confidences, right, np.ones(count, int))


@given(seed=st.integers(0, 10_000), wanted=st.sampled_from([0.8, 0.9, 0.95]))
def test_a_threshold_delivers_its_precision_on_new_pairs(seed, wanted):
    threshold, _ = threshold_for(wanted, honest(seed, 3000))
    fresh = honest(seed + 1, 20_000)
    assert wanted - 0.025 < fresh.right[fresh.confidences >= threshold].mean() < wanted + 0.045


def test_a_few_lucky_answers_promise_nothing():
    lucky = honest(0, 30)._replace(right=np.ones(30, bool))
    with pytest.raises(
        RelextError, match=r"cannot support --precision 0\.99\. Ask for at most 0\.96"
    ):
        threshold_for(0.99, lucky)
    assert threshold_for(0.96, lucky)[1] == 1


def test_the_curve_and_the_cut_off():
    outcomes = Outcomes(
        np.array([0, 0, 1, 2, 3]),
        np.array([1, 1, 0, 1, 1], bool),
        np.array([0.9, 0.6, 0.7, 0.6, 0.4]),
        np.array([1, 0, 0, 1, 1], bool),
        np.array([1, 0, 1, 1, 1]),
    )
    assert np.stack(curve_of(outcomes)).T.tolist() == [
        [0.9, 1, 1, 0.25],
        [0.6, 3, 2 / 3, 0.5],
        [0.4, 4, 0.75, 0.75],
    ]
    assert cut_off_for(0.5, outcomes) == 0.7


def test_precision_drops_only_the_unsure_relations(model, model_folder, tmp_path):
    curve = json.loads((Path(model_folder) / "model.json").read_text())["precision_recall"]
    assert curve[0]["recall"] > curve[-1]["recall"]
    strict = load_model(model_folder, precision=0.9)
    floor, found = strict.tuning.floor, model.predict(SENTENCES).drop_null().to_pylist()
    kept = strict.predict(SENTENCES)
    assert len(kept) == len(model.predict(SENTENCES))
    assert (
        kept.drop_null().to_pylist()
        == [row for row in found if row["confidence"] >= floor]
        != found
    )
    base = build(EXAMPLE / "corpus.txt", model_folder, tmp_path, using={"precision": 0.9})
    assert base.manifest.min_confidence == max(floor, 0.5)
    assert len(base.evidence()) == len(found)


@given(
    st.lists(st.floats(-4, 4), min_size=7, max_size=7),
    st.booleans(),
    st.booleans(),
    st.integers(0, 10_000).map(lambda n: n / 10_000),
)
def test_a_floor_only_takes_relations_away(scores, has_none, multi_label, floor):
    classes = Classes(
        relations=Relations.of(("a", "b", "c")), has_none=has_none, multi_label=multi_label
    )
    pair, scores = pairs_of([Parts("", "a", " ", "b", "", None, None)]), np.array([scores], "f")
    plain, strict = (
        {row for row in zip(*decide(scores, pair, classes, floor=one), strict=True) if row[1] >= 0}
        for one in (0, floor)
    )
    assert strict == {row for row in plain if row[3] >= floor}


@pytest.fixture
def sparse_sample(write):
    """Text like the training data's, in which two of three stated relations are labelled none."""
    header, *rows = (EXAMPLE / "train.tsv").read_text("utf-8").splitlines()
    chance = random.Random(0)
    rows = [row if chance.random() < 1 / 3 else row.split("\t")[0] + "\tnone" for row in rows]
    return [write("\n".join([header, *rows[at::2]]), f"{at}.tsv") for at in (0, 1)]


def test_a_sample_of_the_corpus_mends_the_confidence(model, model_folder, sparse_sample, tmp_path):
    sample, rest = sparse_sample
    data = read_dataset(rest, ReadOptions())
    train(EXAMPLE / "train.tsv", tmp_path, calibrate_on=sample)
    assert evaluate(model, data).calibration_error > 0.3
    for mended in (load_model(model_folder, calibrate_on=sample), load_model(tmp_path)):
        assert evaluate(mended, data).calibration_error < 0.1


def test_a_model_with_no_held_out_results_says_how_to_get_them():
    with pytest.raises(RelextError, match="--calibrate-on FILE"):
        load_model(ROOT / "tests/stored/1/model", precision=0.9)
    with pytest.raises(RelextError, match="share below 1"):
        load_model("any", precision=95)


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.text = [], ""
        self.feed(Path(path).read_text("utf-8"))

    def handle_starttag(self, tag, attributes):
        self.tags += [tag, *dict(attributes)]

    def handle_data(self, data):
        self.text += data


def test_the_report_stands_alone_and_keeps_text_as_text(model, write, tmp_path):
    born = '<script>x</script> <e1 type="PER">Ada</e1> was born in <e2 type="LOC">Oslo</e2>.'
    rows = [f"{born}\t<img src=x>", f"{born} 2\tborn_in(e2,e1)", f"{born} 3\tborn_in"]
    result = evaluate(model, read_dataset(write("\n".join(["text\tlabel", *rows])), ReadOptions()))
    page = Page(write_report(result, model, "<b>", str(tmp_path / "report")))
    assert not {"script", "img", "link", "src", "href"} & set(page.tags)
    assert page.tags.count("svg") == 2
    for text in ("<script>x</script> Ada was", "Ada → <img src=x> → Oslo", "Oslo → born_in → Ada"):
        assert text in page.text
    write("mine", "site/index.html")
    with pytest.raises(RelextError, match="not a report of ours"):
        write_report(result, model, "", str(tmp_path / "site"))
