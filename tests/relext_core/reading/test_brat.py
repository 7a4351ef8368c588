"""brat's text and annotation files."""

import gzip
import os

import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import read

from relext_core.mentions.dataset import read_dataset
from relext_core.mentions.stages import corpus_pairs
from relext_core.reading.corpus import corpus_sources
from relext_core.settings import ReadOptions
from relext_core.storage.fingerprints import by_content, by_version
from relext_core.storage.inputs import input_files

TEXT = "Ada Byron left Oslo. Lovelace stayed away.\n"
ANN = "T1\tPerson 0 9\tAda Byron\nT2\tPlace 15 19\tOslo\nR1\tleft Arg1:T1 Arg2:T2\t\n"
PAIR = ("Ada Byron", "Oslo", [("left", False)])


@pytest.fixture
def folder(write):
    def folder(annotations=ANN, text=TEXT, name="a"):
        write(text, f"brat/{name}.txt")
        return os.path.dirname(write(annotations, f"brat/{name}.ann"))

    return folder


@pytest.mark.parametrize("named", ["", "/a.ann", "/a.txt", "/*.txt", "/*.ann", "/*"])
def test_either_half_names_a_document_and_both_are_in_its_version(folder, write, named):
    pattern = folder() + named
    write("[entities]\nPerson\n", "brat/annotation.conf")
    assert [pair[1:] for pair in read(pattern).pairs] == [PAIR]
    assert sum(len(batch.pairs) for batch in corpus_pairs(pattern, ReadOptions())) == 1
    content, versions = by_content(pattern), {by_version(*input_files(pattern))}
    for changed, name in ((ANN.replace("left", "fled from"), "a.ann"), (TEXT + "More.", "a.txt")):
        write(changed, f"brat/{name}")
        versions.add(by_version(*input_files(pattern)))
    assert len(versions) == 3
    assert by_content(pattern) != content


def test_other_annotations_do_no_harm(folder):
    more = (
        "T3\tMove 10 14\tleft\nE1\tMove:T3 Agent:T1\nA1\tNegated E1\nM1\tGuess E1\n"
        "#1\tAnnotatorNotes T1\tsee R1\nN1\tReference T2 Wikidata:Q585\tOslo\n"
        "T4\tPerson 21 29\tLovelace\n*\tEquiv T1 T4\nR2\tleft Arg2:T2 Arg1:T4\nT5\tCity 15 19\tOslo"
    )
    found = read(path := folder(ANN + more))
    assert [pair[1:] for pair in found.pairs] == [PAIR]
    assert (found.column("e2_id"), found.tally.relations_across_sentences) == (["Q585"], 1)
    (text,) = read_dataset(path, ReadOptions()).annotated([])
    assert ([one.entity for one in text.mentions], text.facts) == ([0, 1, 0], {(0, "left", 1)})


def test_a_discontinuous_mention_and_a_symmetric_relation(folder):
    ann = "T1\tPart 0 4;15 19\tleft lung\nT2\tPart 9 19\tright lung\n*\tbeside T1 T2\n"
    (pair,) = read(folder(ann, "left and right lung")).pairs
    assert pair[1:] == ("left and right lung", "right lung", [("beside", False), ("beside", True)])


@given(
    st.lists(st.sampled_from(["é", "😀", "語", "word", "\n", "\n\n"]), max_size=12),
    *[st.sampled_from(["\n", "\r\n"])] * 2,
    st.sampled_from(["", "\ufeff"]),
    st.booleans(),
)
def test_offsets_are_counted_as_the_tool_did(folder, words, counted, stored, mark, utf16):
    before = " ".join([*words, ""])
    seen = mark + before.replace("\n", counted)
    at = len(seen.encode("utf-16-le")) // 2 if utf16 else len(seen)
    ann = f"T1\tX {at} {at + 3}\tAda{stored}T2\tX {at + 9} {at + 13}\tOslo{stored}"
    text = mark + (before + "Ada left Oslo.").replace("\n", stored)
    assert read(folder(ann, text)).names == [("Ada", "Oslo")]


@pytest.mark.parametrize(
    ("annotations", "reason"),
    [
        (ANN.replace("15 19", "14 18"), 'offsets of T2 "Oslo"'),
        (ANN.replace("Arg2:T2", "Arg2:T9"), "not listed"),
        (ANN.replace("Arg2:T2", ""), "line 3 is malformed"),
        (ANN + ANN, "T1 is defined twice"),
        (ANN.encode() + b"#1\tNote T1\t\xff", "UTF-8"),
    ],
)
def test_a_bad_document_costs_no_other(folder, annotations, reason):
    folder(annotations, name="b")
    found = read(folder())
    assert (len(found.pairs), reason in found.reasons[1]) == (1, True)


def test_accents_may_have_been_taken_apart(folder):
    ann = "T1\tX 0 3\tZoé\nT2\tX 9 13\tOslo"
    assert read(folder(ann, "Zoe\u0301 left Oslo.")).names == [("Zoé", "Oslo")]


def test_annotations_need_their_text(write):
    assert "text is missing" in read(write(ANN, "a.ann")).reasons[1]


def test_compressed_halves(write):
    write(gzip.compress(TEXT.encode()), "a.txt.gz")
    assert len(read(write(gzip.compress(ANN.encode()), "a.ann.gz")).pairs) == 1


def test_texts_that_nobody_annotated_teach_nothing(folder, write):
    folder("", name="untouched")
    write("About this corpus.", "brat/README")
    data = read_dataset(folder(), ReadOptions())
    assert (len(data.pairs), len(data.annotated([]))) == (1, 1)
    assert "README" in data.remarks()[0]


def test_the_texts_can_be_a_raw_corpus(folder):
    (source,) = corpus_sources(folder(), ReadOptions(format="text"), by_model=True)
    assert (source.format, source.path[-5:]) == ("text", "a.txt")
