import re
from html import unescape
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

from relext_core.evaluation.evaluator import evaluate
from relext_core.evaluation.report import Inputs, write_report
from relext_core.mentions.dataset import read_dataset
from relext_core.models.decisions import Decisions
from relext_core.settings import ModelOptions, ReadOptions

NAMES = [f"r{at:02}" for at in range(40)]
# A label, the relation that is predicted, whether that is turned round, and its confidence.
ANSWERS = [
    *[(name, name, False, 0.9) for name in NAMES[:39] for _ in range(3)],
    *[(name, None, False, 0.99) for name in NAMES[:39]],
    *[(name, None, False, 0.98) for name in NAMES[:30]],
    *[("r39", "r00", False, 0.6)] * 2,
    ("r39", "r39", True, 0.5),
    ("r37", "r38", False, 0.4),
    ("none", "r01", False, 0.3),
]


def report(answers, write, tmp_path):
    rows = [f"<e1>A{at}</e1> and <e2>B</e2>\t{one[0]}" for at, one in enumerate(answers)]
    options = ReadOptions(none_label="nil")
    data = read_dataset(write("\n".join(["text\tlabel", *rows, "<e1>open\tr00"]), "test.tsv"), options)  # fmt: skip
    _, guesses, turned, confidences = zip(*answers, strict=True)
    numbers = np.array([NAMES.index(one) if one else -1 for one in guesses])
    decisions = Decisions(np.arange(len(answers)), numbers, np.array(turned), np.array(confidences))
    card = SimpleNamespace(classes=SimpleNamespace(multi_label=False))
    model = SimpleNamespace(relations=NAMES, card=card, classify=lambda _: decisions)
    inputs = Inputs("my-model", data, [options, ModelOptions()])
    path = write_report(evaluate(model, data), model, "A test", str(tmp_path / "report"), inputs)
    return Path(path).read_text("utf-8")


@pytest.fixture
def page(write, tmp_path):
    return report(ANSWERS, write, tmp_path)


def rows_of(page, table):
    rows = re.search(rf"(?s)<table {table}>(.*?)</table>", page)[1].split("<tr>")[2:]
    cells = (re.split(r"<t[hd][^>]*>", row)[1:] for row in rows)
    return [[" ".join(unescape(re.sub("<.*?>", "", one)).split()) for one in row] for row in cells]


def test_the_worst_relations_come_first_with_their_confusions(page):
    worst, second, *_ = rows_of(page, 'id="relations"')
    assert worst == ["r39", "0.0", "0.0", "0.0", "3", "r00 2, (wrong direction) 1", ""]
    assert (second[0], second[-1]) == ("r00", "r39 2")


def test_the_matrix_has_the_worst_and_paints_no_mistake_as_right(page):
    rows = rows_of(page, 'class="matrix"')
    assert [rows[0][0], rows[-2][0], len(rows)] == ["r39", "(others)", 32]
    others = re.search(r"(?s)<tr><th>\(others\)(.*?)<tr>", page)[1]
    assert "214 69 45" in others
    assert "31 102 193" not in others


def test_a_table_gives_the_threshold_for_a_precision(page):
    targets = {row[0]: row[1:] for row in rows_of(page, 'id="targets"')}
    assert targets["95.0"][:3] == ["0.3000", "61.6", "122"]
    assert targets["99.0"] == ["0.9000", "61.6", "117", "0.9000", "61.6"]
    assert ["0.50", "97.5", "61.6", "120"] in rows_of(page, 'id="thresholds"')


def test_each_kind_of_mistake_is_shown_and_false_facts_lead(page):
    assert re.findall(r"<h3>(.*?) <small>(.*?)<", page) == [
        ("False facts", "1"), ("Wrong relations", "3"), ("Wrong directions", "1"), ("Missed facts", "15 of 69"),
    ]  # fmt: skip


def test_the_head_names_the_inputs_and_what_was_left_out(page):
    head = re.search(r"(?s)<dl>(.*?)</dl>", page)[1]
    for text in ("my-model", "test.tsv (read as", "<dd>--none-label nil<", "Skipped 1 of 192 rows"):
        assert text in head


def test_a_model_that_predicts_nothing_gets_a_report(write, tmp_path):
    assert "No threshold gives" in report([("r00", None, False, 0.9)], write, tmp_path)
