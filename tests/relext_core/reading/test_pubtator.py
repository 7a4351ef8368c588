"""PubTator's documents, whose relations join ids."""

import pytest
from support import read

from relext_core.mentions.dataset import read_dataset
from relext_core.reading import source
from relext_core.settings import ReadOptions

TITLE, ABSTRACT = "Zorín and rashes", "Zorín hurt liver and kidneys. V6M was rare in mice."
MENTIONS = [
    (0, "Zorín", "Chemical", "MESH:C1"),
    (10, "rashes", "Disease", "-1"),
    (17, "Zorín", "Chemical", "MESH:C1"),
    (28, "liver and kidneys", "Disease", "D1|D2\tliver|kidneys"),
    (47, "V6M", "SequenceVariant", "p|SUB|V|6|M"),
]


def document(*relations, number=7):
    lines = [f"{number}|t|{TITLE}", f"{number}|a|{ABSTRACT}"]
    lines += [f"{number}\t{at}\t{at + len(n)}\t{n}\t{kind}\t{i}" for at, n, kind, i in MENTIONS]
    return "\n".join(lines + [f"{number}\t{one}" for one in relations]) + "\n"


@pytest.mark.parametrize("end", ["\n", "\r\n"])
def test_relations_hold_between_ids(write, end):
    text = document("CID\tC1\tD2", "Association\tp|SUB|V|6|M\tD1\tNovel")
    found = read(path := write(text.replace("\n", end)))
    assert [pair[1:] for pair in found.pairs] == [
        ("Zorín", "rashes", []),
        ("Zorín", "liver and kidneys", [("CID", False)]),
    ]
    assert found.column("e1_id", "e2_id") == [("MESH:C1", None)] * 2
    assert (found.format, found.tally.relations_across_sentences) == ("pubtator", 1)
    (whole,) = read_dataset(path, ReadOptions()).annotated([])
    assert whole.facts == {(0, "CID", 2), (3, "Association", 2)}
    assert read(path, labelled=False).column("labels") == [None, None]


@pytest.mark.parametrize(
    ("bad", "reason"),
    [
        (document("CID\tC1\tD9"), 'the id "D9"'),
        (document("CID C1 D1"), "put tabs"),
        (document().replace("\t10\t16", "\t11\t17"), 'offsets of the mention "rashes"'),
    ],
)
def test_a_bad_document_costs_no_other(write, monkeypatch, bad, reason):
    monkeypatch.setattr(source, "BLOCK_BYTES", 100)
    found = read(write(document(number=1) + bad + "\n" + document(number=2)))
    assert found.column("document") == ["1", "1", "2", "2"]
    assert reason in found.reasons[8]
