from dataclasses import astuple

import numpy as np
import pytest

from relext_core.evaluation.evaluator import evaluate
from relext_core.evaluation.scoring import score
from relext_core.mentions.dataset import read_dataset
from relext_core.models.card import Card, Classes
from relext_core.models.model import Model
from relext_core.models.relations import Relations
from relext_core.reading.labels import parse_label
from relext_core.settings import ReadOptions


def answers(path):
    labels = {
        key: parse_label(label)
        for key, label in map(str.split, path.read_text().strip().splitlines())
    }
    return {
        key: {(one.relation, one.tags == (2, 1))} if one.relation else set()
        for key, one in labels.items()
    }


@pytest.mark.parametrize(("number", "official"), [(1, 64.09), (2, 6.35), (3, 11.11), (5, 44.44)])
def test_gives_the_official_scorers_results(data, number, official):
    folder = data / "semeval2010/scorer-vectors"
    key, proposed = (
        answers(folder / f"{name}{number}.txt") for name in ("answer_key", "proposed_answer")
    )
    assert (
        round(score((truth, proposed.get(name)) for name, truth in key.items()).macro_f1, 2)
        == official
    )


def test_the_wrong_direction_is_wrong_and_none_is_not_scored():
    a, reverse, b = {("a", False)}, {("a", True)}, {("b", False)}
    scores = score([(a, a), (a, reverse), (b, set()), (set(), set())])
    assert (scores.macro_f1, scores.accuracy, scores.micro.f1) == (25, 50, 40)


def test_slices_show_none_and_adjacent_entities(write):
    rows = {
        "<e1>a</e1>-<e2>b</e2>,r": 1,
        "<e2>a</e2> <e1>b</e1>,r": 1,  # the wrong way round
        "<e1>a</e1> 的 <e2>b</e2>,none": 0,
        "<e1>a</e1> 7 <e2>b</e2>,none": 2,
        "<e1>a</e1> c <e2>b</e2>,r": 0,
    }
    data = read_dataset(write("\n".join(["text,label", *rows])), ReadOptions())
    classes = Classes(relations=Relations.of(("r",)), has_none=True, multi_label=False)
    card = Card(classes=classes, origin=None)
    result = evaluate(Model(card, lambda _: 9 * np.eye(3, dtype="f")[list(rows.values())]), data)
    assert {name: astuple(one) for name, one in result.slices.items()} == {
        "none": (2, 50, 50),
        "related": pytest.approx((3, 100 / 3, 100 / 3)),
        "adjacent": (2, 50, 0),
        "apart": pytest.approx((3, 100 / 3, 200 / 3)),
    }
