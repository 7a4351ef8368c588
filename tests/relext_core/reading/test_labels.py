"""Labels that are spelled in several ways, mean no relation, or are codes."""

import json

import pytest

from relext_core import RelextError
from relext_core.evaluation.inspection import inspect
from relext_core.mentions.dataset import read_dataset, true_answers
from relext_core.settings import ReadOptions


@pytest.fixture
def labelled(write):
    def labelled(labels, known=None, **options):
        rows = [
            {"text": f"<e1>a</e1> {at} <e2>b</e2>", "label": one} for at, one in enumerate(labels)
        ]
        path = write("\n".join(map(json.dumps, rows)), "labels.jsonl")
        data = read_dataset(path, ReadOptions(**options), known)
        answers = ["".join(name + "<" * turned for name, turned in one) for one in true_answers(data.pairs, [])]  # fmt: skip
        return answers, " ".join(data.remarks())

    return labelled


def test_spellings_are_one_label_and_a_slip_is_reported(labelled):
    answers, said = labelled(["born_in"] * 3 + ["born-in", "BornIn", "bron_in", "CPR:3", "CPR:4"])
    assert answers == ["born_in"] * 5 + ["bron_in", "CPR:3", "CPR:4"]
    assert said == 'These labels may be slips, and are read as written: "bron_in" (1) for "born_in" (5).'  # fmt: skip


def test_codes_written_as_floats_are_codes(labelled):
    assert labelled(["0.0", "1.0"])[0] == ["", "related"]
    assert labelled(["0.0", "1.0", "2.0"], label_names="none,a,b")[0] == ["", "a", "b"]


def test_a_label_may_hold_a_joiner(labelled):
    assert labelled(["زاده\u200cشده", "none"]) == (["زاده\u200cشده", ""], "")


@pytest.mark.parametrize("none", [0, "0", "no", False, "FALSE", "negative", "O", "null", "CPR:false", "DDI-false", "unanswerable"])  # fmt: skip
def test_a_plain_denial_is_no_relation(labelled, none):
    answers, said = labelled(["treats", none])
    assert (answers, "Read as no relation" in said) == (["treats", ""], True)


def test_a_polarity_and_a_model_s_own_label_stay_relations(labelled):
    assert labelled(["positive", "negative", "none"])[0] == ["positive", "negative", ""]
    assert labelled(["positive", "negative"])[0] == ["positive", ""]
    assert labelled(["0", "2", "P19"], {"0": "0", "2": "2", "P19": "born"})[0] == ["0", "2", "born"]
    assert labelled(["a", "skip", "Void"], none_label="void, skip")[0] == ["a", "", ""]


@pytest.mark.parametrize("codes", [[0, 1, 2, 18], [1, 2], [-1, 1]])
def test_codes_need_an_option(labelled, codes):
    assert labelled([0, 1, 1.0])[0] == ["", "related", "related"]
    with pytest.raises(RelextError, match=r"--label-names.*--none-label"):
        labelled(codes)


@pytest.mark.parametrize(
    "names",
    [
        "Cause(e1,e2),Cause(e2,e1),Other",
        "2=none, 0=Cause, 1=Cause(e2,e1)",
        "\ufeffCause(e1,e2)\r\nCause(e2,e1)\r\nOther\r\n",
        "2\tOther\n0\tCause\n1\tCause(e2,e1)\n",
        '{"Other": 2, "Cause(e1,e2)": 0, "Cause(e2,e1)": 1}\n',
        '["Cause", "Cause(e2,e1)", "false"]\n',
    ],
)
def test_codes_take_their_names(labelled, write, tmp_path, names):
    names = write(names, "names") if "\n" in names else names
    assert labelled([0, 1, 2], label_names=names)[0] == ["Cause", "Cause<", ""]
    found = inspect(str(tmp_path / "labels.jsonl"), ReadOptions(label_names=names), "./absent")
    assert found.labels == {"Cause": 2, "none": 1}
    assert labelled([0, 1, 2], none_label="2")[0] == ["0", "1", ""]
    with pytest.raises(RelextError, match=r"codes \(3\)"):
        labelled([0, 3], label_names=names)
