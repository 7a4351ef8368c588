import bz2
import gzip
from compression import zstd

import pytest
import smart_open
from hypothesis import given
from hypothesis import strategies as st
from support import Pair, read

from relext_core import RelextError
from relext_core.reading import formats, source
from relext_core.reading.merging import read_merged
from relext_core.reading.source import Source

GOOD = "<e1>Oslo</e1> is in <e2>Norway</e2>"
RECORDS = (
    '1\t"<e2>Rain</e2> caused the <e1>flood</e1>."\nCause-Effect(e2,e1)\nComment: none\n\n'
    '2\t"A "<e1>cat</e1>" on a <e2>mat</e2>"\nOther\nComment:\n\n'
)


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("<e2>Rain</e2> caused the <e1>flood</e1>.", ("Rain caused the flood.", "flood", "Rain")),
        ("<e1> Oslo </e1> is in <E2>Norway</E2>", (" Oslo  is in Norway", "Oslo", "Norway")),
        (
            "<e1>Bergen <e2>Port</e2> Authority</e1>",
            ("Bergen Port Authority", "Bergen Port Authority", "Port"),
        ),
        (
            "If a < b and c > d, <e1>heat</e1> melts <e2>ice</e2>",
            ("If a < b and c > d, heat melts ice", "heat", "ice"),
        ),
        ("<em><e1>a>b</e1></em> <e2>東京</e2> <e", ("<em>a>b</em> 東京 <e", "a>b", "東京")),
        ('<e1>a\\r"\t\u2028\0b</e1> <e2>c</e2>', ('a\\r"\t\u2028\0b c', 'a\\r"\t\u2028\0b', "c")),
    ],
)
def test_reads_one_pair(write, line, expected):
    assert read(write(line)).pairs == [Pair(*expected, None)]


@pytest.mark.parametrize(
    ("line", "reason"),
    [
        ("<e1></e1> is in <e2>Norway</e2>", "<e1></e1> is empty"),
        ("<e1>Oslo</e1> is in <e2>Norway", "missing its </e2>"),
        ("Oslo</e1> is in <e2>Norway</e2>", "</e1> has no <e1>"),
        ("<e1>a</e1> <e1>b</e1>", "<e1> appears twice"),
        ("<e1>Oslo</e1> alone", "no <e2>"),
        ("no tags", "no <e1>"),
        ('<e1 type="PER>a</e1> <e2>b</e2>', "<e1> is malformed"),
        ("<e1><e2>a</e2></e1>", "the same words"),
        ("".join(f"<e{n}>a</e{n}> " for n in range(1, 102)), "limit of 100"),
        (GOOD + " x" * 40_000, "limit of 64 KB"),
    ],
    ids=lambda value: value[:30],
)
def test_a_bad_line_is_rejected_alone(write, line, reason):
    found = read(write(f"{GOOD}\n{line}\n{GOOD}\n"))
    assert found.column("line") == [1, 3]
    assert reason in found.reasons[2]
    assert found.rejects[0]["source"].endswith("input.txt")


def test_an_undecodable_line_is_rejected_alone(write):
    found = read(write(GOOD.encode() + b"\n \n<e1>caf\xe9</e1> <e2>b</e2>\n" + GOOD.encode()))
    assert found.column("line") == [1, 4]
    assert "UTF-8" in found.reasons[3]


def test_types_ids_and_further_mentions(write):
    found = read(
        write('<e1 type="Person" id=\'Q42\'>A</e1>, <e3 TYPE=Peop>C</e3>, <e2 id="a>b">B</e2>')
    )
    assert found.names == [("A", "B"), ("A", "C"), ("B", "C")]
    assert found.column("e1_type", "e1_id", "e2_type", "e2_id") == [
        ("PER", "Q42", None, "a>b"),
        ("PER", "Q42", "PER", None),
        (None, "a>b", "PER", None),
    ]


@pytest.mark.parametrize("end", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize("start", ["", "\ufeff"])
def test_semeval_records(write, start, end):
    found = read(write(start + RECORDS.replace("\n", end)))
    assert found.format == "semeval"
    assert found.column("line") == [1, 5]
    assert found.pairs == [
        Pair("Rain caused the flood.", "flood", "Rain", [("Cause-Effect", True)]),
        Pair('A "cat" on a mat', "cat", "mat", []),
    ]


def test_a_record_without_its_label_takes_no_other(write):
    found = read(write(RECORDS + f'3\t"{GOOD}"\n\n' + RECORDS))
    assert "label is missing" in found.reasons[9]
    assert [pair.labels for pair in found.pairs] == [[("Cause-Effect", True)], []] * 2


def test_labels_in_a_corpus_are_not_rows(write):
    found = read(write(RECORDS), labelled=False)
    assert (found.tally.rows_read, found.column("labels")) == (2, [None, None])


@pytest.mark.parametrize("suffix", [".gz", ".bz2", ".zst"])
def test_compression_is_told_from_content(tmp_path, suffix):
    with smart_open.open(tmp_path / f"a{suffix}", "w") as file:
        file.write(GOOD)
    assert read((tmp_path / f"a{suffix}").rename(tmp_path / "a")).names == [("Oslo", "Norway")]


@pytest.mark.parametrize("compress", [gzip.compress, bz2.compress, zstd.compress])
def test_a_truncated_file_is_an_error(write, compress):
    with pytest.raises(RelextError, match="cut short"):
        read(write(compress(f"{GOOD}\n".encode() * 100)[:-12]))


def test_utf16_is_named(write):
    with pytest.raises(RelextError, match="UTF-16"):
        read(write(GOOD.encode("utf-16")))


def test_an_endless_line_is_refused(write, monkeypatch):
    monkeypatch.setattr(source, "LONGEST_RECORD", 1 << 20)
    with pytest.raises(RelextError, match="line 2: a record is longer"):
        read(write(GOOD + "\n" + "x" * (3 << 20)))


@given(
    st.lists(
        st.sampled_from([*"<>/e12 \"='é", "<e1>", "</e1>", "<e2 ", "</e2>", "<e2>", "type="]),
        max_size=14,
    )
)
def test_any_line_is_read_or_rejected(write, parts):
    found = read(write(f"{GOOD}\nx{''.join(parts)}\n{GOOD}"), format="tagged")
    assert found.tally.rows_read == 3
    assert found.names[0] == found.names[-1] == ("Oslo", "Norway")


@given(
    st.lists(
        st.lists(
            st.sampled_from(["<e1>a</e1> <e2>b</e2>", "<e1>bad", "\n", "\r", "\r\n", "\ufeff", " "])
        ).map("".join),
        min_size=2,
        max_size=5,
    )
)
def test_small_files_that_are_read_as_one_keep_their_rows_and_lines(texts):
    sources = [
        Source(path=f"{at}.txt", format="tagged", is_small=True, content=text.encode())
        for at, text in enumerate(texts)
    ]

    def rows(named):
        return [
            (*place, row)
            for file, batches in named
            for batch in batches
            for *place, row in zip(
                *(one.to_pylist() for one in file.locate(batch["line"])),
                batch.drop_columns("line").to_pylist(),
                strict=True,
            )
        ]

    apart = [(file, formats.read(file)) for file in sources]
    assert rows(read_merged(sources, formats.read)) == rows(apart)
