"""No advice discards labels whose layout is not known."""

import json

import pytest

from relext_core import RelextError
from relext_core.mentions.dataset import read_dataset
from relext_core.reading.corpus import corpus_sources
from relext_core.settings import ReadOptions

PLAINLY_LABELLED = [
    json.dumps({"text": "Ada left Oslo.", "relations": [{"a": "Ada", "b": "Oslo"}]}),
    "text,who,where,relation\nAda left Oslo.,Ada,Oslo,left\n",
    "[SUBJ]Ada[/SUBJ] left [OBJ]Oslo[/OBJ].\n",
    '<sentence text="Ada left Oslo."><pair e1="a" e2="b" type="left"/></sentence>',
]
OTHERS = [
    json.dumps({"text": "Ada left Oslo.", "gold": "Ada left Oslo"}),
    json.dumps({"text": "Ada left Oslo.", "entities": [[0, 3], [9, 13]], "rels": [[0, 1, "r"]]}),
    json.dumps({"words": ["Ada"], "triples": []}),
    "0\tAda\tB-PER\tleft\n1\tleft\tO\tN\n2\tOslo\tB-LOC\tN\n",
    "Ada left Oslo. | Ada | left | Oslo\n",
]


def refusal(action):
    with pytest.raises(RelextError) as caught:
        action()
    message = str(caught.value)
    assert not any(advice in message for advice in ("--entities", "--format text", "or text"))
    return message


@pytest.mark.parametrize("content", PLAINLY_LABELLED + OTHERS)
@pytest.mark.parametrize("entities", ["", "names.txt"])
def test_training_refuses_them(write, content, entities):
    options = ReadOptions(entities=entities and write("Ada\nOslo\n", entities))
    assert "--columns" in refusal(lambda: read_dataset(write(content), options))


@pytest.mark.parametrize("content", PLAINLY_LABELLED)
@pytest.mark.parametrize("checking", [True, False])
def test_a_check_and_a_corpus_say_what_was_seen(write, content, checking):
    sources = corpus_sources(write(content), ReadOptions(), labelled=checking, by_model=checking)
    assert "seems to have" in refusal(lambda: list(sources))


def test_a_corpus_with_topics_is_still_told_of_entities(write):
    with pytest.raises(RelextError, match="--entities"):
        list(corpus_sources(write("text,label\nAda left Oslo.,travel\n"), ReadOptions()))
