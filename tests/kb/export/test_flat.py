import codecs
import csv
import re

import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from kb.export import ordering
from kb.query.spreadsheets import safe_cell, safe_cells

TEXT = st.text(st.sampled_from('a1 ,;"\\\t\r\n\xa0\x1c\u3000=+-@＝é🗼'), min_size=1)


def exported(base, path):
    base.export("csv", path)
    assert path.read_bytes().startswith(codecs.BOM_UTF8)
    with open(path, encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


@pytest.mark.parametrize("bits", [2, ordering.RANGE_BITS])
def test_each_fact_has_the_sentence_that_it_cites(base, tmp_path, monkeypatch, bits):
    monkeypatch.setattr(ordering, "RANGE_BITS", bits)
    rows, facts = exported(base, tmp_path / "f.csv"), base.facts().to_pylist()
    said = {(one["line"], safe_cell(one["sentence"])) for one in base.evidence().to_pylist()}
    for row, fact in zip(rows, facts, strict=True):
        assert all(row[name] == safe_cell(fact[name]) for name in ("subject", "relation", "object"))
        assert float(row["confidence"]) == fact["confidence"]
        assert (fact["line"], row["sentence"]) in said


def test_the_sentence_is_the_cited_one_though_another_is_surer(handmade, tmp_path):
    others = [
        ("a", "r", "b", {"confidence": 1.0}),
        ("a", "r", "b", {"confidence": 1.0, "line": 1, "sentence_start": 50}),
        ("a", "r", "b", {"confidence": 1.0, "line": 1, "counted": False}),
        ("a", "r", "b", {"confidence": 0.6, "line": 1}),
    ]
    (row,) = exported(handmade([("a", "r", "b")], evidence=others), tmp_path / "f.csv")
    assert row["sentence"] == "Sentence 0."


@given(TEXT)
def test_any_text_comes_back_and_is_no_formula(handmade, tmp_path, text):
    more = dict.fromkeys(["subject", "sentence", "title"], text)
    (row,) = exported(handmade([("a", text, "b", more)]), tmp_path / "f.csv")
    for name in [*more, "relation"]:
        assert row[name].replace("'", "") == text
        assert not re.search(r'(^|[;\t\r\n])[\s"]*[-=+@＝]', row[name])


@given(st.lists(TEXT, min_size=1))
def test_columns_follow_the_same_rule_as_query_results(texts):
    assert safe_cells(pa.array([*texts, None])).to_pylist() == [*map(safe_cell, texts), None]
