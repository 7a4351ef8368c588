import json

import pytest
from support import Pair, read

from relext_core import RelextError

TOKENS = ["😀", "Oslo", "is", "in", "southern", "Norway"]
TEXT = " ".join(TOKENS)
SPANS = [{"start": 2, "end": 6, "label": "LOC"}, {"start": 13, "end": 28, "label": "LOC"}]
OPENNRE = {
    "token": TOKENS,
    "h": {"name": "oslo", "pos": [1, 2]},
    "t": {"pos": [4, 6]},
    "relation": "in",
}
DOCCANO = {
    "text": TEXT,
    "entities": [
        {"id": at, "start_offset": s["start"], "end_offset": s["end"], "label": "LOC"}
        for at, s in enumerate(SPANS)
    ],
    "relations": [{"from_id": 0, "to_id": 1, "type": "in"}],
}
REGIONS = [
    {"type": "labels", "id": str(at), "value": span | {"labels": ["LOC"]}}
    for at, span in enumerate(SPANS)
]
ARROW = {"type": "relation", "from_id": "1", "to_id": "0", "direction": "left", "labels": ["in"]}
RECORDS = [
    ("opennre", OPENNRE),
    ("opennre", {"text": TEXT, "h": {"pos": [2, 6]}, "t": {"pos": [13, 28]}, "relation": "in"}),
    (
        "tacred",
        {
            "token": TOKENS,
            "subj_start": 1,
            "subj_end": 1,
            "obj_start": 4,
            "obj_end": 5,
            "relation": "in",
        },
    ),
    (
        "spert",
        {
            "tokens": TOKENS,
            "entities": [{"start": 1, "end": 2}, {"start": 4, "end": 6}],
            "relations": [{"type": "in", "head": 0, "tail": 1}],
        },
    ),
    (
        "docred",
        {
            "sents": [TOKENS],
            "vertexSet": [[{"sent_id": 0, "pos": [1, 2]}], [{"sent_id": 0, "pos": [4, 6]}]],
            "labels": [{"h": 0, "t": 1, "r": "in"}],
        },
    ),
    ("doccano", DOCCANO),
    (
        "prodigy",
        {
            "text": TEXT,
            "spans": SPANS,
            "relations": [{"head_span": SPANS[0], "child_span": SPANS[1], "label": "in"}],
        },
    ),
    ("label-studio", {"data": {"text": TEXT}, "annotations": [{"result": [*REGIONS, ARROW]}]}),
]
PAIR = Pair(TEXT, "Oslo", "southern Norway", [("in", False)])
LAYOUTS = [
    lambda records: "\n".join(map(json.dumps, records)),
    lambda records: "\ufeff" + json.dumps(records, ensure_ascii=False),
    lambda records: json.dumps(records, indent=2),
    lambda records: "\r\n".join(json.dumps(record, indent=2) for record in records),
]


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize(("name", "record"), RECORDS)
def test_each_format_gives_the_same_pair(write, name, record, layout):
    found = read(write(layout([record, {"token": 1}, record])))
    assert (found.format, found.pairs, list(found.reasons)) == (name, [PAIR, PAIR], [2])


def test_fewrel(write):
    record = {
        "tokens": TOKENS,
        "h": ["oslo", "Q585", [[1]]],
        "t": ["southern norway", "Q1", [[4, 5]]],
    }
    found = read(write(json.dumps({"in": [record]})))
    assert (found.format, found.pairs, found.column("e1_id")) == ("fewrel", [PAIR], ["Q585"])


@pytest.mark.parametrize(
    ("head", "reason"),
    [
        ({"pos": [13, 28]}, "Are they character offsets"),
        ({"name": "Oslo", "pos": [2, 3]}, 'the head "Oslo" point at "is"'),
        ({"name": "Oslo"}, "'pos' is missing"),
    ],
)
def test_wrong_offsets_are_named(write, head, reason):
    assert reason in read(write(json.dumps(OPENNRE | {"h": head}))).reasons[1]


def test_documents_give_negatives_and_count_relations_across_sentences(write):
    text = "Dr. Ada met Bob in Rome. Eve left."
    entities = [
        {"id": at, "start_offset": text.index(name), "end_offset": text.index(name) + len(name)}
        for at, name in enumerate(["Dr. Ada", "Bob", "Rome", "Eve"])
    ]
    relations = [
        {"from_id": h, "to_id": t, "type": r}
        for h, t, r in [(1, 0, "met"), (0, 1, "saw"), (0, 3, "met")]
    ]
    found = read(
        write(json.dumps({"id": 9, "text": text, "entities": entities, "relations": relations}))
    )
    assert [pair[1:] for pair in found.pairs] == [
        ("Dr. Ada", "Bob", [("met", True), ("saw", False)]),
        ("Dr. Ada", "Rome", []),
        ("Bob", "Rome", []),
    ]
    assert found.tally.relations_across_sentences == 1
    assert set(found.column("e1_id", "e2_id", "document")) == {(None, None, "9")}


@pytest.mark.parametrize(
    ("content", "message"),
    [('[{"token": 1},', "not valid JSON"), ('[{"a":' + "[" * 100_000, "nests deeper")],
    ids=["cut short", "deep"],
)
def test_a_broken_document_is_an_error(write, content, message):
    with pytest.raises(RelextError, match=message):
        read(write(content))


def test_a_taggers_tokens_and_sentences_do_not_make_it_a_data_set(write):
    record = {"text": TEXT, "tokens": TOKENS, "sents": [{"start": 0}], "entities": SPANS}
    found = read(write(json.dumps(record)))
    assert (found.format, found.pairs) == ("jsonl", [PAIR._replace(labels=None)])


def test_offsets_shifted_by_an_emoji_are_rejected(write):
    entities = [
        entity | {"start_offset": entity["start_offset"] + 1} for entity in DOCCANO["entities"]
    ]
    assert "out of a word" in read(write(json.dumps(DOCCANO | {"entities": entities}))).reasons[1]
