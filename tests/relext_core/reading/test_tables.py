import csv
import io
import json

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support import Pair, read

from relext_core import RelextError
from relext_core.reading import delimited, json_files, source

CLEAN = 'text,subject,object,relation\n"Oslo, the capital, is in Norway",Oslo,Norway,in\nA or B,A,B,NA\n'
EXPECTED = [
    Pair("Oslo, the capital, is in Norway", "Oslo", "Norway", [("in", False)]),
    Pair("A or B", "A", "B", []),
]


def as_csv(rows, delimiter=","):
    out = io.StringIO()
    writer = csv.DictWriter(out, rows[0], delimiter=delimiter)
    writer.writeheader()
    writer.writerows(rows)
    return out.getvalue()


def as_parquet(rows):
    out = io.BytesIO()
    pq.write_table(pa.Table.from_pylist(rows), out)
    return out.getvalue()


WRITERS = {
    "csv": as_csv,
    "tsv": lambda rows: as_csv(rows, "\t"),
    "jsonl": lambda rows: "".join(json.dumps(row) + "\n" for row in rows),
    "parquet": as_parquet,
}
any_text = st.text(st.characters(codec="utf-8", exclude_characters="<\ufeff"), max_size=12)
any_name = st.text(
    st.characters(categories=["L", "N", "P", "S"], exclude_characters="<"), min_size=1, max_size=6
)


@pytest.mark.parametrize("kind", WRITERS)
@pytest.mark.parametrize("tagged", [False, True])
@given(
    st.lists(
        st.tuples(any_text, any_name, any_text, any_name, any_text, st.booleans()),
        min_size=1,
        max_size=4,
    )
)
def test_random_pairs_read_back_equal(write, kind, tagged, drawn):
    rows, expected = [], []
    for before, one, middle, other, after, related in drawn:
        text = before + one + middle + other + after
        row = {"Sentence": f"{before}<e1>{one}</e1>{middle}<e2>{other}</e2>{after}"}
        if not tagged:
            row = {"Sentence": text, "head": one, "head_offset": len(before), "tail": other}
            row["tail_offset"] = len(before + one + middle)
        rows.append(row | {"label": "r" if related else "None", "doc_id": "7"})
        expected.append(Pair(text, one, other, [("r", False)] * related))
    found = read(write(WRITERS[kind](rows), "table"))
    assert (found.format, found.pairs, set(found.column("document"))) == (kind, expected, {"7"})


@pytest.mark.parametrize(
    "content",
    [
        "\ufeff" + CLEAN,
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace("text,subject,object,relation", "TEXT, Subject, Object ,Relation"),
        CLEAN.replace("\n", "\n\n,,,\n"),
        "Dataset text, March\n\n" + CLEAN,
        "Text,,,\n" + CLEAN,
        "sep=;\ntext;subject;object;relation\nOslo, the capital, is in Norway;Oslo;Norway;in \nA or B;A;B;NA",
        CLEAN.replace("\n", ",\n"),
    ],
)
def test_files_as_people_save_them(write, content):
    assert read(write(content, "a.csv")).pairs == EXPECTED


@pytest.mark.parametrize("label", ["NA", "None", "no_relation", "Other", "No-rel", "n/a"])
def test_every_spelling_of_none(write, label):
    assert read(write(f"text,subject,object,label\nA B,A,B,{label}")).column("labels") == [[]]


@pytest.mark.parametrize(
    ("text", "subject", "target", "starts"),
    [
        ("Lund University is in Lund", "Lund University", "Lund", (0, 22)),
        ("Anna met Ann", "Ann", "Anna", (9, 0)),
        ("I like C++ and the U.S.", "C++", "U.S.", (7, 19)),
        ("AC/DC sold 50%", "AC/DC", "50%", (0, 11)),
        ("a>b said Zoë", "ZOË", "a>b", (9, 0)),
        ("東京は日本の首都", "東京", "日本", (0, 9)),
        ("Paris loves Paris", "Paris", "Paris", (0, 12)),
        ("Bergen Port Authority", "Bergen Port Authority", "Port", (0, 7)),
    ],
)
def test_names_are_found_literally(write, text, subject, target, starts):
    found = read(write(as_csv([{"text": text, "subject": subject, "object": target}])))
    assert found.column("e1_start", "e2_start") == [starts]


@pytest.mark.parametrize(
    ("row", "reason"),
    [
        ("A and B,A,Oslo,,,r", 'object "Oslo" is not in the sentence'),
        ("A and B,A,B,3,6,r", 'offsets of subject "A" point at "n"'),
        ("A and B,A,B,0,60,r", "outside the sentence"),
        ("A and B,A,B,x,6,r", "whole numbers"),
        ("A and B,A,B,0,6,", "label is missing"),
        ("A, and B,A,B,0,7,r", "6 columns"),
        ('"A and B,A,B', "6 columns"),
    ],
)
def test_a_bad_row_is_rejected_alone(write, row, reason):
    good = "😀 A B,A,B,2.0,4,r"
    found = read(
        write(f"text,subject,object,subject_start,object_start,label\n{good}\n{row}\n{good}")
    )
    assert (found.column("line"), found.names) == ([2, 4], [("A", "B")] * 2)
    assert reason in found.reasons[3]


def test_stray_quotes_in_tsv_are_text(write):
    rows = ['"A" met B', '"A met B', "A met B", 'A met B"']
    found = read(write("text\tsubject\tobject\n" + "".join(f"{row}\tA\tB\n" for row in rows)))
    assert found.column("text") == rows


def test_line_numbers_survive_cells_of_several_lines_across_blocks(write, monkeypatch):
    monkeypatch.setattr(source, "BLOCK_BYTES", 16)
    found = read(write("title\ntext,subject,object\n" + '"A\n\nand, so\nB",A,B\n' * 3))
    assert found.column("line", "text") == [(line, "A\n\nand, so\nB") for line in (3, 7, 11)]


def test_bad_json_lines_are_rejected_alone(write):
    good = '{"text": "A B", "subject": "A", "object": "B"}'
    deep = '{"text":' + "[" * 5000 + "]" * 5000 + "}"
    found = read(write("\n".join(["{broken", good, "[1]", '{"text": ["A"]}', deep, good])))
    assert (found.column("line"), list(found.reasons)) == ([2, 6], [1, 3, 4, 5])


def test_columns_option(write):
    named = write("Satz;Kopf;Ziel;text\nA B;B;A;other", "a.csv")
    assert read(named, columns="text=satz,subject=Kopf,object=Ziel").names == [("B", "A")]
    bare = write("Q1\tx\tA\tB\tr\tA B\n", "b.tsv")
    found = read(bare, columns="subject_id,_,subject,object,label,text")
    assert (found.pairs, found.column("e1_id")) == ([Pair("A B", "A", "B", [("r", False)])], ["Q1"])


@pytest.mark.parametrize(
    ("content", "options", "message"),
    [
        ("Satz,Kopf,Ziel\nA B,A,B", {}, "--columns text=NAME"),
        ("text,head,Ziel\nA B,A,B", {}, "no object column"),
        ("text,sentence,subject,object\nA B,A B,A,B", {}, "text and sentence could each be"),
        (CLEAN, {"columns": "subject=Kopf"}, 'no column "Kopf"'),
        (CLEAN, {"columns": "txt=text"}, 'unknown role "txt"'),
        ("text\nOslo is in Norway", {}, "--entities"),
        ("<e1>A</e1> <e2>B</e2>,r\n" * 3, {}, "no header"),
    ],
)
def test_what_cannot_be_told_is_said(write, content, options, message):
    with pytest.raises(RelextError, match=message):
        read(write(content, "a.csv"), **options)


def test_columns_beside_tags_give_direction_and_types(write):
    found = read(
        write("text,subject,object,object_type,label\n<e1>A</e1> of <e2>B</e2>,B,A,city,r")
    )
    assert (found.names, found.column("directed", "e2_type")) == ([("B", "A")], [(True, "CITY")])


@pytest.mark.parametrize("kind", WRITERS)
def test_a_list_of_entities(write, kind):
    def row(*ids):
        listed = [
            {"start": 2 * at + 2, "end": 2 * at + 3, "label": "PERSON", "id": i}
            for at, i in enumerate(ids)
        ]
        return {
            "id": "d",
            "text": "😀 A B C",
            "entities": json.dumps(listed) if "sv" in kind else listed,
        }

    found = read(write(WRITERS[kind]([row("Q1", "Q2", "Q3"), row("0", "1"), row("Q1")])))
    assert found.names == [("A", "B"), ("A", "C"), ("B", "C"), ("A", "B")]
    assert found.column("e1_id") == ["Q1", "Q1", "Q2", None]
    assert set(found.column("e2_type", "document", "directed")) == {("PER", "d", False)}


def test_a_subject_column_and_a_label_agree_on_direction(write):
    rows = [
        f'<e2>Rain</e2> caused a <e1>flood</e1>,Rain,flood,"{label}"' for label in ("c(e2,e1)", "c")
    ]
    found = read(write("\n".join(["text,subject,object,label", *rows])))
    assert [pair[1:] for pair in found.pairs] == [
        ("flood", "Rain", [("c", True)]),
        ("Rain", "flood", [("c", False)]),
    ]


def test_token_offsets_without_names_are_rejected(write):
    found = read(
        write("sentence,subj_start,subj_end,obj_start,obj_end\nAda Lovelace was born,0,2,3,4")
    )
    assert 'cut "Ad" out of a word' in found.reasons[2]


def test_what_data_frames_write(write):
    row = {
        "text": "A B",
        "subject": "A",
        "object": "B",
        "subject_id": "NIL",
        "object_id": float("nan"),
    }
    found = read(
        write(WRITERS["jsonl"]([row | {"label": "['a' 'b']"}, row | {"label": float("nan")}]))
    )
    assert (found.column("e1_id", "e2_id"), list(found.reasons)) == ([(None, None)], [2])
    assert found.pairs[0].labels == [("a", False), ("b", False)]
    assert read(write('text, subject, object, label\n"A, B", A, B, "none"')).column("labels") == [
        []
    ]


def test_hugging_face_class_labels(tmp_path):
    features = {"relation": {"_type": "ClassLabel", "names": ["Other", "r(e2,e1)"]}}
    table = pa.table({"sentence": ["<e1>A</e1> <e2>B</e2>"] * 3, "relation": [1, 0, -1]})
    pq.write_table(
        table.replace_schema_metadata(
            {"huggingface": json.dumps({"info": {"features": features}})}
        ),
        tmp_path / "a",
    )
    found = read(tmp_path / "a")
    assert ([pair.labels for pair in found.pairs], list(found.reasons)) == (
        [[("r", True)], []],
        [3],
    )


@settings(max_examples=200)
@given(
    st.lists(
        st.lists(
            st.sampled_from(
                ["a", "é ", "", '"a,"', '"a""b"', 'a"b', '"a"b', '"', '"a\nb"', "text"]
            ),
            min_size=2,
            max_size=2,
        ),
        min_size=1,
        max_size=4,
    )
)
def test_the_fast_and_the_careful_csv_paths_agree(write, monkeypatch, cells):
    path = write("text,note\n" + "\n".join(map(",".join, cells)))
    dialect = source.Dialect(delimiter=",", names=("text", "note"), header_line=1)
    monkeypatch.setattr(delimited, "_LEAST_FOR_ARROW", 0)

    def rows(widest, block_bytes):
        monkeypatch.setattr(delimited, "_WIDEST_FOR_ARROW", widest)
        monkeypatch.setattr(source, "BLOCK_BYTES", block_bytes)
        return [
            (line, text, some.problems.get(at))
            for some in delimited.delimited_rows(source.Source(path=path, dialect=dialect))
            for at, (line, text) in enumerate(
                zip(some.lines, some.texts(["text"]).to_pylist(), strict=True)
            )
        ]

    assert rows(0, 1000) == rows(9, 1000) == rows(9, 4)


@pytest.mark.parametrize(
    "odd",
    [
        "",
        '{"text": "1993-01-01 B", "subject": "1993-01-01", "object": "B", "subject_id": "Q1"}',
        "{broken}",
        '{"text": 1}',
        '{"text": "a"} {"text": "b"}',
        '{"text": "\\ud800"}',
    ],
)
def test_the_fast_and_the_careful_json_paths_agree(write, monkeypatch, odd):
    usual = [
        '{"text": "1993-01-01 B", "subject": "1993-01-01", "object": "B", "object_id": 12345678901.0}'
    ] * 250
    path = write("\n".join([*usual, odd, *usual]))
    fast = read(path)
    monkeypatch.setattr(json_files, "_SAMPLE", 10**6)
    assert read(path) == fast
    assert len(fast.rows) >= 500


def test_prose_is_never_a_header(write):
    line = "<e1>A</e1> <e2>B</e2>\n"
    found = read(write(line * 3 + "It has legs, head, body, tail\n" + line))
    assert (found.format, found.tally.rows_read) == ("tagged", 5)
    found = read(
        write("Content, said A, is like B.\nB, however, saw A."), entities=write("A\nB", "names")
    )
    assert found.names == [("A", "B"), ("B", "A")]


def test_stray_quotes_in_csv_do_not_join_whole_rows(write):
    found = read(write('text,subject,object\n"A B,A,B\nC D,C,D\nE F",E,F'))
    assert found.names == [("A", "B"), ("C", "D"), ("E", "F")]


@pytest.mark.parametrize("join", ["\n".join, lambda lines: f"[{','.join(lines)}]"])
def test_json_strings_are_sentences(write, join):
    found = read(write(join([json.dumps('<e1 type="PER">Zoë</e1> <e2>B</e2>')] * 2)))
    assert (found.names, found.column("e1_type")) == ([("Zoë", "B")] * 2, ["PER"] * 2)


def test_any_one_optional_column_counts(write):
    assert read(write("text,subject_id,t,\n<e1>A</e1> <e2>B</e2>,Q1,3", "a.csv")).column(
        "e1_id"
    ) == ["Q1"]
    assert read(write("text,subject,object,subject_end\nA saw A in B,A,B,1")).column(
        "e1_start"
    ) == [0]


def test_a_tweets_entities_are_not_mentions(write):
    path = write(json.dumps({"text": "A saw B", "mentions": ["bob"]}))
    assert read(path, entities=write("A\nB", "names")).names == [("A", "B")]
