import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from relext_core.text import strings
from relext_core.text.citations import without_marks
from relext_core.text.final_abbreviations import prose_sentences
from relext_core.text.language import are_foreign


def sentences(*texts):
    texts = pa.array(["Zoë.", *texts], pa.string())[1:]
    return strings.slices(texts, *prose_sentences(texts)).to_pylist()


@pytest.mark.parametrize(
    "text",
    [
        "Reed was born in Washington, D.C.| Oliver Grant lives in Paris.",
        "Maria moved to the U.S.| Daniel Foster was born in Madrid.",
        "Paul served in World War I.| Nora Blake married Tom.",
        "It was sold to Acme Inc.| The deal failed.| Ada left the U.K.| She wept.",
        "A member of the U.S. Army was killed.",
        "He said that men of the U.S. Navy were there.",
        "In 1990, the U.S. Senate passed the bill.",
        "He was an officer in the U.S. Army stationed in Germany.",
        "It was written by J.K. Rowling and John F. Kennedy.",
        "Ada was born in Dublin.|[1][2] Bob[3] died in Oslo.|[citation needed]",
    ],
)
def test_sentences_end_at_the_bars(text):
    parts = [one.split(" ", 1)[-1] if at else one for at, one in enumerate(text.split("|"))]
    assert sentences(text.replace("|", "")) == [one for one in parts if one != "needed]"]


@given(
    st.lists(
        st.lists(st.sampled_from(["U.S. ", "The ", "é", "[1]", "[", "1]", ". ", "was "])).map(
            "".join
        ),
        min_size=1,
    )
)
def test_a_text_is_cut_alike_in_any_batch(texts):
    assert sentences(*texts) == [one for text in texts for one in sentences(text)]
    assert [len(one) for one in without_marks(pa.array(texts)).to_pylist()] == list(map(len, texts))


FOREIGN = [
    "Helene Marsch wurde am 4. März 1939 in Hamburg geboren.",
    "Claire Benoit a épousé Olivier Grand en juin.",
    "Pedro Lindo murió en Madrid en 1990.",
    "Heleen Mars werd geboren in Utrecht op 4 maart 1939.",
    "Helena Marttila syntyi Helsingissä 4. maaliskuuta 1939.",
    "Елена Марш родилась в Москве в 1939 году.",
    "Thomas Berger ist Chef der Siemens AG in München.",
    "海伦·马什1939年出生于北京。",
]
ENGLISH = [
    "Helen Marsh married Jean de la Fontaine.",
    "Ludwig van Beethoven was born in Bonn.",
    "Norvik buys Halden",
    "Narendra Modi (Hindi: नरेन्द्र मोदी) is an Indian politician.",
    "Escherichia coli produces beta lactamase.",
    "Juan Perez is a de facto ambassador in Lima.",
    "Ludwig van der Waals met Charles de la Rue.",
    "Tolstoy (Лев Толстой) was a writer of novels.",
    "Aspirin induced severe gastric bleeding.",
]


def test_other_languages_are_told_from_english():
    texts = pa.array(FOREIGN + ENGLISH)
    assert are_foreign(texts, np.arange(len(texts))).tolist() == [True] * len(FOREIGN) + [
        False
    ] * len(ENGLISH)


def test_a_short_line_has_its_document_s_language():
    texts = pa.array(
        [
            FOREIGN[0],
            "Otto Grund, Bremen",
            "He was the mayor.",
            ENGLISH[0],
            "Otto Grund, Bremen",
        ]
    )
    assert are_foreign(texts, np.array([0, 0, 0, 1, 1])).tolist() == [
        True,
        True,
        False,
        False,
        False,
    ]
