"""Names and ids that differ only in how they are written."""

import json
import unicodedata

import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import read

from kb.server.lookup.index import Index
from relext_core.text.spelling import normal_names, plain, plain_text

VARIANTS = [
    ("New York", "New\u00a0York"),
    ("New York", "New  York"),
    ("New York", "New\r\nYork"),
    ("O'Neil", "O’Neil"),
    ("Zoë", unicodedata.normalize("NFD", "Zoë")),
    ("Copenhagen", "Copen\u00adha\u200bgen"),
    ("Sheffield", "Shef\ufb01eld"),
    ("Rolls-Royce", "Rolls\u2011Royce"),
    ("US", "U\u2060S"),
]
VARIANTS += [(written, name) for name, written in VARIANTS]


@pytest.mark.parametrize(("name", "written"), VARIANTS)
def test_a_name_is_found_in_a_table_and_from_a_list(write, name, written):
    text = f"😀 Ada  left {written} in May."
    row = {"text": text, "subject": "Ada", "object": name}
    assert read(write(json.dumps(row))).names == [("Ada", written)]
    names = write(f'name,id\nAda,1\nYork,2\nNeil,3\nZoe,4\n"{name}",5\n', "names.csv")
    found = read(write(json.dumps({"text": text})), entities=names)
    assert (found.names, found.column("e2_id")) == ([("Ada", written)], ["5"])
    assert len(set(normal_names(pa.array([name, written])).to_pylist())) == 1


def test_a_part_of_a_word_or_of_a_character_is_no_name(write):
    names = write("Ada\nYork\nAcme\n하\n", "names.txt")
    text = write("Ada left York\u00adshire and 한국 for Acme™.")
    assert read(text, entities=names).names == [("Ada", "Acme")]


@given(st.lists(st.text() | st.text(" \n\u00a0\u200b\u00adé’a한"), max_size=4))
def test_the_kernel_writes_what_python_does(texts):
    found = plain(pa.array(texts, pa.string())).texts.to_pylist()
    assert [text.strip(" ") for text in found] == list(map(plain_text, texts))


def test_search_finds_a_name_however_it_is_written(built):
    base = built(['<e1 type="PER">Zoë O’Neil</e1> was born in <e2 type="LOC">Oslo</e2>.'])
    for text in ("o'neil", "ZOE\u00a0O‘Ne\u00adil"):
        index = Index(base)
        assert [row["id"] for row in index.entities_at(index.search(text))] == ["PER:zoë o'neil"]


def test_placeholders_are_no_ids_and_an_id_of_strangers_is_reported(built):
    born = '<e1 type="PER" id="{}">{}</e1> was born in <e2 type="LOC">Oslo</e2>.'
    placeholders = ["nil", "None", "n/a", "UNKNOWN", "--NME--", "Null"]
    lines = [
        born.format(one, f"{name}{at}") for at, one in enumerate(placeholders) for name in "AB"
    ]
    lines += [
        born.format("tbd", name) for name in ("Ann Lee", "Bob Day", "Cy Orr", "Di Fox", "Ed Poe")
    ]
    lines += [
        born.format("Q1", name) for name in ("Ann Lee", "Lee", "Ann", "A. Lee", "Mrs Lee", "AL")
    ]
    base = built(lines, assume_related=True, min_confidence=0)
    assert len(base.entities()) == 12 + 3
    assert [remark for remark in base.manifest.remarks if 'unlike names: "tbd". ' in remark]
