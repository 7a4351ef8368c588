"""DyGIE, lists of triples and KLUE."""

import json
import unicodedata

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import read

from relext_core.mentions.dataset import read_dataset
from relext_core.settings import ReadOptions

WORDS = st.lists(st.sampled_from(["é", "😀", "語", "word"]), max_size=4)
TEXT = "Ada left Oslo ."


@given(st.lists(WORDS, max_size=3), WORDS)
def test_dygie_counts_tokens_over_the_document(write, earlier, before):
    at, empty = sum(map(len, earlier)) + len(before), [[]] * len(earlier)
    record = {
        "sentences": [*earlier, [*before, "Ada", "left", "New", "York"]],
        "ner": [*empty, [[at, at, "PER"]]],
        "relations": [*empty, [[at + 2, at + 3, at, at, "lost"]]],
    }
    (pair,) = read(write(json.dumps(record))).pairs
    assert pair[1:] == ("Ada", "New York", [("lost", True)])


def test_dygie_clusters_are_entities(write):
    record = {
        "sentences": [["Ada", "sang"], ["She", "left", "Oslo"]],
        "ner": [[[0, 0, "PER"]], [[2, 2, "PER"], [4, 4, "LOC"]]],
        "relations": [[], [[2, 2, 4, 4, "left"]]],
        "clusters": [[[0, 0], [2, 2], [1, 1]]],
    }
    (text,) = read_dataset(write(json.dumps(record)), ReadOptions()).annotated([])
    assert ([one.entity for one in text.mentions], text.facts) == ([0, 0, 1], {(0, "left", 1)})
    record["ner"][1] = [[0, 0, "PER"]]
    assert "document's start" in read(write(json.dumps(record))).reasons[1]


@pytest.mark.parametrize(
    "record",
    [
        {"triple_list": [["Ada", "left", "Oslo"]]},
        {"triple_list": [["ada", "left", "Ósló"]]},
        {"spo_list": [{"subject": "Ada", "predicate": "left", "object": "Oslo"}]},
        {"spo_list": [{"subject": "Ada", "predicate": "left", "object": {"@value": "Oslo"}}]},
        {
            "relation_list": [
                {"subject": "Ada", "predicate": "left", "object": "Oslo", "obj_char_span": [9, 13]}
            ],
            "entity_list": [{"text": "Ada", "type": "DEFAULT", "char_span": [0, 3]}],
        },
        {
            "sentText": TEXT,
            "relationMentions": [
                {"em1Text": "Ada", "em2Text": "Oslo", "label": "left"},
                {"em1Text": "Oslo", "em2Text": "Ada", "label": "None"},
            ],
            "entityMentions": [{"start": 0, "label": "PERSON", "text": "Ada"}],
        },
    ],
)
def test_lists_of_triples(write, record):
    path = write(json.dumps(record if "sentText" in record else record | {"text": TEXT}))
    assert read(path).pairs == [(TEXT, "Ada", "Oslo", [("left", False)])]
    assert read(path, labelled=False).pairs == [(TEXT, "Ada", "Oslo", None)]


@pytest.mark.parametrize(
    ("text", "triples", "starts"),
    [
        ("Adam and Ada left Oslo", [("Ada", "Oslo")], [(9, 18)]),
        ("Ada sang and Ada left Oslo", [("Ada", "Oslo")], [(13, 22)]),
        ("York is far from New York", [("York", "New York")], [(0, 17)]),
        ("Kent is in Kent", [("Kent", "Kent")], [(0, 11)]),
        ("魯迅生於紹興", [("魯迅", "紹興")], [(0, 12)]),
    ],
)
def test_where_a_name_is_found(write, text, triples, starts):
    record = {"text": text, "triple_list": [[head, "r", tail] for head, tail in triples]}
    assert read(write(json.dumps(record))).column("e1_start", "e2_start") == starts


def test_a_name_that_is_not_there_rejects_its_row(write):
    lists = [[["Ada", "left", "Rome"]], [], [["Ada", "left", "Oslo"]]]
    found = read(write(json.dumps([{"text": TEXT, "triple_list": one} for one in lists])))
    assert (len(found.pairs), list(found.reasons)) == (1, [1])


@pytest.mark.parametrize("kind", ["json", "csv", "parquet", "decomposed"])
def test_klue_and_its_copies(write, kind):
    row = {
        "sentence": "부산의 민수와 민수",
        "subject_entity": {"word": "민수", "start_idx": 8, "end_idx": 9, "type": "PER"},
        "object_entity": {"word": "부산", "start_idx": 0, "end_idx": 1, "type": "LOC"},
        "label": "lives_in",
    }
    cells = ",".join(f'"{cell}"' for cell in row.values())
    path = write(
        json.dumps([row]) if kind == "json" else f"{','.join(row)}\n{cells}\n", f"k.{kind}"
    )
    if kind == "decomposed":
        path = write(unicodedata.normalize("NFD", json.dumps(row, ensure_ascii=False)))
    if kind == "parquet":
        pq.write_table(pa.Table.from_pylist([row]), path)
    found = read(path)
    assert [pair[1:] for pair in found.pairs] == [("민수", "부산", [("lives_in", False)])]
    assert found.column("e1_start", "e1_type", "directed") == [(20, "PER", True)]
