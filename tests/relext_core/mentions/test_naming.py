import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from relext_core.mentions.dates import whole_dates
from relext_core.mentions.keys import name_keys
from relext_core.mentions.naming import derived
from relext_core.mentions.shared_names import Candidate, supported


def ids_of(*documents):
    """Each document lists `TYPE name`."""
    types, names = zip(*(one.split(" ", 1) for text in documents for one in text), strict=True)
    owners = np.repeat(
        np.arange(len(documents), dtype=np.uint64) << np.uint64(40), list(map(len, documents))
    )
    return derived(pa.array(names), pa.array(types), owners).ids.to_pylist()


@pytest.mark.parametrize(
    ("wanted", "mentions"),
    [
        (
            "Q30",
            ["LOC U.S.", "GPE USA", "LOC the United States", "NORP American", "ORG United States"],
        ),
        ("Q40", ["LOC Austria", "LOC Austrian"]),
        ("name:norvik", ["ORG Norvik Inc.", "ORG Norvik", "MISC NORVIK", "ORG Norvik Co., Ltd."]),
        ("name:zurich", ["LOC Zürich", "ORG Zurich"]),
        ("name:jk rowling", ["PER J. K. Rowling", "PER J.K. Rowling", "PER Ms. JK Rowling"]),
        ("name:st louis", ["LOC St. Louis", "LOC Saint Louis"]),
        ("name:world war ii", ["MISC the Second World War", "MISC WWII", "MISC World War II"]),
        ("date:1976-07-04", ["TIME 4 July 1976", "DATE July 4, 1976"]),
    ],
)
def test_spellings_and_guessed_types_share_an_id(wanted, mentions):
    assert set(ids_of(*[[one] for one in mentions])) == {wanted}


def test_different_things_keep_their_ids():
    ids = ids_of(
        ["PER Jordan", "LOC Jordan", "ORG French", "LOC French", "MISC C", "MISC C++"],
        ["PER Jordan"],
    )
    assert len(set(ids)) == len(ids)


def test_georgia_is_the_state_beside_its_country():
    assert ids_of(["LOC Georgia", "LOC Texas"], ["LOC Georgia", "LOC Russia"])[::2] == [
        "name:georgia",
        "Q230",
    ]


@given(st.lists(st.text(st.characters(codec="utf-8"), max_size=12), min_size=1))
def test_a_key_depends_on_its_name_alone(names):
    alone = [name_keys(pa.array([name]))[0].as_py() for name in names]
    assert name_keys(pa.array(names)).to_pylist() == alone


@pytest.mark.parametrize(
    ("text", "whole"),
    [
        ("Zoë, born 26 [August 1880], died", "26 August 1880"),
        ("on [August 26], 1880 in", "August 26, 1880"),
        ("on 26 August [1880].", "26 August 1880"),
        ("born in [1116] BC.", "1116 BC"),
        ("([1116]–1027 BC)", "1116–1027 BC"),
        ("Finch (1901–[87]) was", "1987"),
        ("Finch (1887–[02]) was", "1902"),
        ("(c. [1450] – 1500)", "c. 1450"),
        ("(3 May 1900 – [1980])", "1980"),
        ("in [1990], 2000 people", "1990"),
    ],
)
def test_a_date_is_read_whole(text, whole):
    start, end = (
        np.array([text.encode().index(mark) - at]) for at, mark in enumerate((b"[", b"]"))
    )
    plain = pa.array([text.replace("[", "").replace("]", "")])
    assert whole_dates(plain, np.zeros(1, int), start, end).to_pylist() == [whole]


@pytest.mark.parametrize(
    ("document", "chosen"),
    [
        ("Mercury orbits the Sun.", 0),
        ("Freddie Mercury sang. Mercury died.", 1),
        ("Mercury is here.", None),
    ],
)
def test_a_shared_name_goes_by_its_document(document, chosen):
    rows = (
        Candidate.of(["Mercury"], "a planet near the Sun"),
        Candidate.of(["Freddie Mercury", "Mercury"], "the singer"),
    )
    assert supported("Mercury", rows, document) == chosen


@pytest.mark.parametrize(
    ("beside", "wanted"),
    [([], "Q230"), (["LOC Atlanta"], "name:georgia"), (["LOC Tbilisi", "LOC American"], "Q230")],
)
def test_georgia_is_the_state_where_only_that_is_near(beside, wanted):
    assert ids_of(["LOC Georgia", *beside])[0] == wanted
