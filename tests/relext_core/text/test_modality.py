import json
import re

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import build, pairs_of, train

from relext_core.models.card import read_card
from relext_core.text.language import language_of
from relext_core.text.modality import MODALITIES, wording_of


def tagged(sentence):
    return re.sub(r"\[(.*?)](.*)\[(.*?)]", r"<e1>\1</e1>\2<e2>\3</e2>", sentence, flags=re.S)


def wording(sentence):
    found = wording_of(pairs_of([tagged(sentence)]), np.zeros(1, int))
    return (None, *MODALITIES)[found.modalities[0]], found.is_past[0]


CASES = {
    "negated": [
        "[Ada] was not born in [Oslo].",
        "[Ada] wasn’t born in [Oslo].",
        "[Ada] was not born in Oslo, [Norway].",
        "[Ada], a poet, never played for [Arsenal].",
        "[Ada] was not, as some say, born in [Oslo].",
        "No [liver damage] was seen with [methotrexate].",
        "Neither [Ada] nor Bob works for [Acme].",
        "It is not true that [Ada] founded [Acme].",
        "There is no evidence that [aspirin] causes [rash].",
        "[Ada] and [Bob] never married.",
        "[Harvard] says [Ada] never studied there.",
        "[Acme] failed to buy [Norvik].",
        "[Rash] after [aspirin] was not observed.",
    ],
    "asked": [
        "Was [Ada] born in [Oslo]?",
        "We asked whether [Ada] works for [Acme].",
        "They asked whether its head, [Ada], lives in [Oslo].",
        "“Is [Ada] at [Acme]?”",
    ],
    "supposed": [
        "If [Ada] had been born in [Oslo], she would know.",
        "[Acme] plans to buy [Norvik].",
        "[Ada] is rumoured to have married [Bob].",
        "[Ada] and [Bob] plan to marry.",
        "[Acme] is considering a move to [Oslo].",
        "Had [Ada] been born in [Oslo], she would know.",
        "[Ada] may join [Acme].",
        "There are rumours that [Ada] owns [Acme].",
    ],
    "denied": [
        "It is false that [Ada] founded [Acme].",
        "[Acme] denied that it had bought [Norvik].",
        "Police denied that [Ada], 45, lives in [Oslo].",
        "She rejected reports that [Acme] is based in [Oslo].",
        "The story that [Ada] was born in [Oslo] is a myth.",
    ],
    None: [
        "[Ada] is not only the founder of [Acme] but also its head.",
        "[Ada], who never left Oslo, was born in [Bergen].",
        "[Ada] was born not in Oslo but in [Bergen].",
        "[Ada] did not graduate and moved to [Paris].",
        "He did not attend [Harvard] in [Cambridge].",
        "[Ada] was born in [Oslo] but never lived there.",
        "[Ada] and [Bob] married and had no children.",
        "[Ada] was born to Benoît Roux in [Lyon].",
        "[Ada] would later play for [Arsenal].",
        "[Ada] was born on 3 May in [Oslo].",
        "[Will Smith] starred in [Never Say Never].",
        "[Ada] claimed the title for [Arsenal].",
        "Although it did not rain, [Ada] married [Bob].",
        "Police said that [Ada] lives in [Oslo].",
    ],
}


@pytest.mark.parametrize(
    ("modality", "sentence"), [(k, one) for k, some in CASES.items() for one in some]
)
def test_a_cue_counts_where_it_reaches_the_fact(modality, sentence):
    assert wording(sentence)[0] == modality


@pytest.mark.parametrize(
    ("sentence", "is_past"),
    [
        ("[Ada], the former chief executive of [Acme], spoke.", True),
        ("Former [Acme] chief [Ada] spoke.", True),
        ("[Ada] no longer works for [Acme].", True),
        ("[Ada] works for [Acme].", False),
    ],
)
def test_evidence_says_when_it_speaks_of_the_past(sentence, is_past):
    assert wording(sentence) == (None, is_past)


@given(st.text(st.characters(codec="utf-8", exclude_characters="<[]"), max_size=40))
def test_a_sentence_before_changes_nothing(text):
    assert wording(f"{text} . . . . . [Ada] was not born in [Oslo].")[0] == "negated"


@pytest.mark.parametrize(
    ("text", "language"),
    [
        ("Ada was born in Oslo and works for Acme.", "en"),
        ("Ada was in Oslo geboren en is de baas van Acme.", ""),
        ("Ada wurde in Oslo geboren und arbeitet an der Uni.", ""),
    ],
)
def test_english_is_known_by_its_function_words(text, language):
    assert language_of(pa.array([text])) == language


def test_a_wording_that_training_labels_as_the_relation_keeps_counting(write, tmp_path):
    wordings = {
        "causes": "may cause",
        "lacks": "does not have",
        "cures": "is the cure for",
        "none": "and the",
    }
    rows = [
        json.dumps({"text": tagged(f"The [a{n}] {words} [b{n}]."), "label": label})
        for n in range(12)
        for label, words in wordings.items()
    ]
    train(write("\n".join(rows), "train.jsonl"), folder := tmp_path / "m")
    assert read_card(str(folder))[0].language == "en"
    lines = [
        tagged(f"The [a1] {words} [b1].") for words in (*wordings.values(), "is not the cure for")
    ]
    evidence = build(write("\n".join(lines)), str(folder), tmp_path / "kb").evidence().to_pylist()
    assert {row["line"]: row["counted"] for row in evidence} == {
        1: True,
        2: True,
        3: True,
        5: False,
    }
