import pytest
from support import read

GIDS = "subject_id,object_id,subject,object,label,text"


@pytest.mark.parametrize(
    ("name", "kind", "rows", "pairs"),
    [
        ("semeval2010/TRAIN_FILE.TXT", "semeval", 8000, 8000),
        ("semeval2010/TEST_FILE.txt", "semeval", 2717, 2717),
        ("wiki80/train.jsonl", "opennre", 8102, 8102),
        ("fewrel/val_wiki.json.gz", "fewrel", 11200, 11200),
        ("conll04/dev_triples.json", "spert", 231, 1630),
        ("gids/dev.tsv.gz", "tsv", 1864, 1864),
        ("annotation-tools/doccano_export.jsonl", "doccano", 1, 6),
        ("annotation-tools/prodigy.jsonl", "prodigy", 149, 612),
    ],
)
def test_reads_whole(data, name, kind, rows, pairs):
    found = read(data / name, columns=GIDS if "gids" in name else "")
    assert (found.format, found.tally.rows_classified, len(found.rows), found.rejects) == (
        kind,
        rows,
        pairs,
        [],
    )


def test_label_studio_has_one_region_of_only_a_space(data):
    found = read(data / "annotation-tools/label_studio.json")
    assert (found.tally.rows_classified, list(found.reasons.values())) == (
        99,
        ["a mention is empty"],
    )


def test_docred_reports_relations_across_sentences(data):
    found = read(data / "redocred/dev_revised.json.gz")
    assert (found.tally.rows_classified, found.rejects) == (500, [])
    assert 9000 < found.tally.relations_across_sentences < 10_000


def test_opennre_and_tacred_layouts_agree(data):
    columns = "text", "e1_start", "e1_end", "e2_start", "e2_end", "directed", "labels"
    one, other = read(data / "wiki80/dev.txt"), read(data / "tacred-layout/wiki80_dev.json.gz")
    assert len(one.rows) == 5600
    assert one.column(*columns) == other.column(*columns)
