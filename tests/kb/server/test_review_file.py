"""The file of judgements stays its owner's, however they laid it out."""

import gzip
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from kb.server.review.claims import Claim
from kb.server.review.file import JudgementFile
from kb.server.review.precision import Precision
from kb.server.settings import ServeOptions
from relext_core import RelextError
from relext_core.reading.judgements import Judgement, read_judgements

NEW = Judgement("=Zoë; -1", "r", 'a "b", c', "wrong", "x:1", "-2", "", '<e1 type="PER">Z</e1>, <e2>a</e2>', "random")  # fmt: skip


@pytest.mark.parametrize(
    "content",
    [
        "subject,relation,object,verdict\nA,r,B,right\n",
        "\ufeffCorrect;Tail;Notes;Head;Predicate\r\nyes;B;é;A;r",
        'subject,relation,object,verdict,notes\r\nA,r,B,right,"two\nlines"\r\n',
        "My verdicts\n\nsubject\trelation\tobject\tverdict\t\nA\tr\tB\tright\t\n",
        "subject, relation, object, verdict\rA, r, B, right\r",
        "\ufeffA;r;B;right",
        "A|r|B|1\n",
    ],
)
def test_any_layout_keeps_its_content(write, content):
    file = JudgementFile(path := write(content, "v.csv"), "kb")
    file.append([NEW], "build/model")
    assert read_judgements(path) == [Judgement("A", "r", "B", "right"), NEW]
    assert file.read().draws == {"build/model": {NEW.key}}
    widened = Path(path).read_bytes()
    assert widened.startswith(b"\xef\xbb\xbf") == content.startswith("\ufeff")
    assert all(line.encode() in widened for line in content.lstrip("\ufeff").splitlines())
    assert b"'=Zo" in widened
    file.append([NEW._replace(verdict="withdrawn")])
    assert Path(path).read_bytes().startswith(widened)
    assert len(read_judgements(path)) == 1


def test_writers_at_once_lose_nothing(write, tmp_path):
    (link := tmp_path / "link.csv").symlink_to(path := write("A,r,B,right", "v.csv"))

    def judge(writer):
        file = JudgementFile(str(link), "kb")
        for at in range(5):
            file.append([NEW._replace(subject_id=f"{writer} {at}")])

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(judge, range(4)))
    assert len(read_judgements(path)) == 21
    assert link.is_symlink()


@pytest.mark.parametrize(
    "damage", [b"A,r,B,maybe\n", "A,r,B,right".encode("utf-16"), gzip.compress(b"A,r,B,1", mtime=0)]
)
def test_a_damaged_file_is_left_alone(tmp_path, damage):
    file = JudgementFile(str(path := tmp_path / "v.csv"), "kb")
    assert path.read_text().startswith("subject,relation,object,verdict,")
    path.write_bytes(damage)
    with pytest.raises(RelextError, match=r"v\.csv"):
        file.append([NEW])
    assert path.read_bytes() == damage


def test_a_write_that_fails_leaves_no_half_row(tmp_path, monkeypatch):
    def full(_):
        raise OSError(28, "No space left on device")

    file = JudgementFile(str(path := tmp_path / "v.csv"), "kb")
    before = path.read_bytes()
    monkeypatch.setattr("os.fsync", full)
    with pytest.raises(RelextError, match="No space"):
        file.append([NEW])
    assert path.read_bytes() == before


def test_where_the_file_may_not_be(tmp_path):
    for path, message in [
        ("s3://bucket/v.csv", "local file"),
        (tmp_path / "builds/a/v.csv", "own files"),
        (tmp_path / "shards/v.csv", "own files"),
        (tmp_path, "not a file"),
        (tmp_path / "no/v.csv", "Cannot write"),
    ]:
        with pytest.raises(RelextError, match=message):
            JudgementFile(str(path), str(tmp_path))
    for options in ({"host": "0.0.0.0"}, {"allow_hosts": "kb.example"}):
        with pytest.raises(RelextError, match="no password"):
            ServeOptions(review="v.csv", **options)


@pytest.mark.parametrize(
    ("changes", "tagged"),
    [
        ({}, '😀 <e2>Oslo</e2> bore <e1 type="PER">Ada</e1>.'),
        ({"subject_id": "o"}, '😀 <e1>Oslo</e1> bore <e2 type="PER">Ada</e2>.'),
        ({"later_sentence_start": 7}, ""),
        ({"object_end": 13}, ""),
        ({"sentence": "😀 Oslo\nbore Ada. <e3>"}, ""),
        ({"reason": "negated"}, ""),
    ],
)
def test_the_sentence_is_tagged_if_it_can_teach(changes, tagged):
    evidence = {
        "sentence": "😀 Oslo\nbore Ada.", "subject_id": "a", "later_sentence_start": None, "reason": None,
        "subject_start": 12, "subject_end": 15, "subject_type": "PER",
        "object_start": 2, "object_end": 6, "object_type": None,
    }  # fmt: skip
    assert (
        Claim("Ada", "r", "Oslo", "a", "o", evidence | changes).judged("right").sentence == tagged
    )


def test_wilson_s_interval():
    assert Precision(8, 10, "").interval == pytest.approx((0.4902, 0.9433), abs=1e-4)
    assert Precision(0, 5, "").interval == pytest.approx((0, 0.4345), abs=1e-4)
