import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from relext_core import RelextError
from relext_core.text.pieces import FIRST_PIECE, Vocabulary
from relext_core.text.vectors import load_vectors
from relext_core.text.words import character_table, split_words

PIECES = ["play", "playing", "##s", "##ing", "zoe", "un", "##play", ".", "東", "1993"]
VOCABULARY = Vocabulary(PIECES, character_table())


def spelled(text, vocabulary=VOCABULARY):
    ids = vocabulary.tokenise(pa.array([text])).pieces
    return [vocabulary.pieces[at - FIRST_PIECE] if at >= FIRST_PIECE else "?" for at in ids]


def test_takes_the_longest_pieces_whatever_the_case_or_accents():
    assert spelled("PLAYING unplays") == ["playing", "un", "##play", "##s"]
    assert spelled("Zoë Zoe\u0308 東京 1993.\n") == ["zoe", "zoe", "東", "?", "1993", "."]


@settings(max_examples=300)
@given(
    st.text(st.characters(codec="utf-8"), max_size=80)
    | st.lists(
        st.sampled_from(["play", "Play", "UN", "un", "ing", "s", *" ,@[`{:é1\0\u200b"]),
        min_size=8,
        max_size=20,
    ).map("".join)
)
def test_pieces_match_a_plain_implementation(text):
    expected = []
    for word in split_words(pa.array([text]))[0]:
        mark = ""
        while word:
            size = next((n for n in range(len(word), 0, -1) if mark + word[:n] in PIECES), 0)
            expected.append(mark + word[:size] if size else "?")
            word, mark = word[size or len(word) :], "##"
    assert spelled(text) == expected


@pytest.mark.parametrize("layout", ["glove", "text", "binary"])
def test_reads_vector_files(write, layout):
    rows = {
        "Cat": [1, 0, 0],
        "cat": [9, 9, 9],
        "dog": [0, 1, 0],
        "New_York": [0, 0, 1],
        "é": [1, 1, 0],
    }
    content = b"" if layout == "glove" else b"5 3\n"
    for word, row in rows.items():
        values = (
            np.array(row, "<f4").tobytes()
            if layout == "binary"
            else " ".join(map(str, row)).encode()
        )
        content += word.encode() + b" " + values + b"\n"
    vectors = load_vectors(write(content), [], 0)
    assert vectors.vocabulary.pieces == ["cat", "dog", "e"]
    assert vectors.rows[FIRST_PIECE].argmax() == 0
    assert np.allclose(np.linalg.norm(vectors.rows[1:].astype(float), axis=1), 5, atol=0.01)


def test_bad_vectors_are_named(write):
    with pytest.raises(RelextError, match="not a word2vec or GloVe file"):
        load_vectors(write("these are words\nand so are these\n"), [], 0)
    with pytest.raises(RelextError, match="No vectors at"):
        load_vectors("missing/glove.txt", [], 0)


@pytest.mark.downloads
def test_default_vectors_give_berts_pieces():
    vocabulary = load_vectors("sentence-transformers/all-MiniLM-L6-v2", [], 0).vocabulary
    assert spelled("Embeddings, café's", vocabulary) == [
        "em",
        "##bed",
        "##ding",
        "##s",
        ",",
        "cafe",
        "'",
        "s",
    ]
