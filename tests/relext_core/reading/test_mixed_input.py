"""Files that could be read in two ways."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import read

from relext_core import RelextError
from relext_core.reading import json_files
from relext_core.reading.source import Source

TAGGED, PLAIN = "<e1>Bob</e1> left <e2>Rome</e2>.", "Ada left Oslo, and never came back."


@pytest.fixture
def names(write):
    return write("Ada\nOslo\n", "names.txt")


@pytest.mark.parametrize("header", ["subject, body", "Subject, text", "text, document"])
@pytest.mark.parametrize("above", [0, 2])
def test_prose_with_a_line_like_a_header_is_prose(write, names, header, above):
    found = read(write("\n".join([PLAIN] * above + [header] + [PLAIN] * 3)), entities=names)
    assert (found.format, len(found.pairs)) == ("text", above + 3)


def test_prose_above_a_likelier_header_is_asked_about(write, names):
    with pytest.raises(RelextError, match=r"line 2: .*--format csv or --format text"):
        read(write("\n".join([PLAIN, "text, label", PLAIN, PLAIN])), False, entities=names)


@pytest.mark.parametrize(("tagged", "plain"), [(1, 9), (9, 1), (1, 9000)])
@pytest.mark.parametrize("kind", ["lines", "texts", "columns", "lists"])
def test_each_row_is_read_by_its_tags_if_it_has_any(write, names, tagged, plain, kind):
    cells = {
        "columns": [{"subject": "Ada", "object": "Oslo"}, {"subject": "Bob", "object": "Rome"}],
        "lists": [{"entities": [[0, 3], [9, 13]]}, {"entities": []}],
    }.get(kind, [{}, {}])
    rows = [{"text": PLAIN} | cells[0]] * plain + [{"text": TAGGED} | cells[1]] * tagged
    lines = [row["text"] if kind == "lines" else json.dumps(row) for row in rows]
    found = read(write("\n".join(lines)), labelled=False, entities=names)
    assert sorted(found.names) == [("Ada", "Oslo")] * plain + [("Bob", "Rome")] * tagged
    assert not found.rejects


@pytest.mark.parametrize("space", [" ", "     ", "\u00a0\t "])
def test_distance_counts_words(write, names, space):
    text = write(space.join(["Ada", "once", "left", "Oslo"]).join(["", "\n"]), "one.txt")
    found = [read(text, entities=names, max_distance=most, format="text").pairs for most in (1, 2)]
    assert list(map(len, found)) == [0, 1]


@pytest.mark.parametrize(
    ("text", "spans", "expected"),
    [
        ("🎉 Пушкин родился в Москве", [(3, 9), (20, 26)], ("Пушкин", "Москве")),
        ("🎉 Пушкин родился в Москве.", [(3, 9), (20, 26)], ("Пушкин", "Москве")),
        ("🎉 Пушкин родился в Москве.", [(2, 8), (19, 25)], ("Пушкин", "Москве")),
        ("🎉魯迅生於紹興縣", [(2, 4), (6, 8)], ("魯迅", "紹興")),
    ],
)
def test_doccano_counts_an_emoji_as_two(write, text, spans, expected):
    entities = [{"id": at, "start_offset": a, "end_offset": b} for at, (a, b) in enumerate(spans)]
    record = {"text": text, "entities": entities, "relations": []}
    assert read(write(json.dumps(record))).names == [expected]


@pytest.mark.parametrize("named", [True, False])
def test_label_studio_finds_its_text_and_its_line_breaks(write, named):
    values = [{"start": 0, "end": 3, "text": "Ada"}, {"start": 9, "end": 17, "text": "New\\nYork"}]
    values = values if named else [value | {"text": None} for value in values]
    regions = [{"type": "labels", "id": at, "to_name": "t", "value": one} for at, one in enumerate(values)]  # fmt: skip
    data = {"url": "https://example.org/" + "a" * 99, "story": "Ada left New\nYork."}
    task = {"data": data, "annotations": [{"result": regions}]}
    assert read(write(json.dumps([task]))).names == [("Ada", "New\nYork")]


VALUES = st.recursive(st.integers() | st.floats(-9, 9) | st.text() | st.none(), lambda inner: st.dictionaries(st.text(max_size=2), inner), max_leaves=4)  # fmt: skip


@given(st.lists(VALUES, max_size=6), st.integers(1, 40), st.sampled_from([None, 1]))
def test_an_array_reads_the_same_in_blocks_of_any_size(write, monkeypatch, values, size, indent):
    monkeypatch.setattr(json_files, "BLOCK_BYTES", size)
    path = write("\ufeff" + json.dumps(values, indent=indent, ensure_ascii=False))
    assert list(json_files.json_values(Source(path=path))) == values


def test_a_large_array_is_parsed_once(write, monkeypatch):
    parsed, value = [], json_files._Scanner.value
    monkeypatch.setattr(json_files._Scanner, "value", lambda self: parsed.append(1) or value(self))
    assert len(read(write(json.dumps([{"text": TAGGED}] * 20_000))).pairs) == 20_000
    assert len(parsed) < 21_000


@pytest.mark.parametrize("end", ["", ",", ", {", ' {"text": "a"}]'])
def test_a_broken_array_is_an_error(write, end):
    with pytest.raises(RelextError, match="not valid JSON at record 2"):
        read(write(json.dumps([{"text": TAGGED}], indent=1)[:-1] + end))
