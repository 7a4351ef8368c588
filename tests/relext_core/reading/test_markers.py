"""Markers that stand for tags, and text that only looks marked."""

import json

import pytest
from support import read

from relext_core.reading.detect import identify
from relext_core.settings import ReadOptions

MARKED = [
    "[E1]Ada[/E1] left [E2]Oslo[/E2].",
    "[E11]Ada[E12] left [E21]Oslo[E22].",
    "<< Ada >> left [[ Oslo ]].",
]


@pytest.mark.parametrize("text", MARKED)
@pytest.mark.parametrize(
    ("layout", "labelled"),
    [
        ("{}\n", False),
        ("text,label\n{},left\n", True),
        ('{{"text": "{}", "label": "left"}}', True),
        ('1\t"{}"\nleft(e1,e2)\n', True),
    ],
)
def test_markers_are_tags(write, text, layout, labelled):
    labels = [("left", False)] if labelled else None
    assert read(write(layout.format(text))).pairs == [("Ada left Oslo.", "Ada", "Oslo", labels)]


def test_a_labelled_row_with_no_markers_is_a_bad_row(write):
    found = read(write(f"text,label\n{MARKED[2]},left\nAda left Oslo.,left\n"))
    assert (len(found.pairs), list(found.reasons)) == (1, [3])


@pytest.mark.parametrize(("metadata", "subject"), [([], "Ada"), ([2, 2, 0, 0], "[3H]Oslo")])
def test_scierc_puts_its_subject_in_square_brackets(write, metadata, subject):
    row = {"text": "<< Ada >> left [[ [3H]Oslo ]]", "label": "r", "metadata": metadata}
    assert read(write(json.dumps(row))).pairs[0].e1 == subject


@pytest.mark.parametrize(
    "texts",
    [
        ["[[Ada]] left [[Oslo]]."] * 3,
        ["Elle dit << non >> à Oslo."] * 3,
        ["Elle dit <<non>> à [[Oslo]]."] * 3,
        ["<< Non >> dit [[ Ada ]] à [[ Oslo ]]."] * 3,
        ["<< Non >> dit [[ Ada ]].", "Ada left.", "Oslo stayed."],
        ["See [E1] and [E2]."],
    ],
)
@pytest.mark.parametrize("form", [str, lambda text: json.dumps({"text": text})])
def test_links_and_quotes_are_no_markers(write, texts, form):
    source = identify(write("\n".join(map(form, texts))), ReadOptions(), labelled=False)
    assert (source.mentions, source.markers) == ("none", "")
