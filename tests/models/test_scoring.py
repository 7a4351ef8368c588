import pytest

from relext_core.labels import parse_label
from relext_core.scoring import score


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
