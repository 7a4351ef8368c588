import re
import subprocess

import forked
import numpy as np
import pytest
from support import EXAMPLE, LUIGI, read

from relext_core.papers.comparison import finding
from relext_core.papers.studies import cluster_accuracy


def as_semeval(rows):
    records = []
    for number, row in enumerate(rows, 1):
        text = row["text"].encode()
        mentions = sorted((row[f"{m}_start"], row[f"{m}_end"], m) for m in ("e1", "e2"))
        for tag, (start, end, _) in zip((b"e2", b"e1"), reversed(mentions), strict=True):
            text = b"%b<%b>%b</%b>%b" % (text[:start], tag, text[start:end], tag, text[end:])
        label = "Other"
        for one in row["labels"]:
            turned = one["e2_is_subject"] != (mentions[0][2] == "e2")
            label = f"{one['relation']}({'e2,e1' if turned else 'e1,e2'})"
        records.append(f'{number}\t"{text.decode()}"\r\n{label}\r\nComment:\r\n\r\n')
    return "".join(records)


def test_the_small_version_runs_and_resumes(word2vec, write, tmp_path):
    pytest.importorskip("en_core_web_sm")
    rows = read(EXAMPLE / "train.tsv").rows
    write(as_semeval(rows[::4]), "data/training/TRAIN_FILE.TXT")
    write(as_semeval(rows[1::10]), "data/keys/test_file_full.txt")
    command = [*LUIGI, "ReproducePapers", "--data", "data", "--small", "--vectors", word2vec]

    def run(*more):
        return forked.run([*command, *more], tmp_path)

    first = run()
    assert first.stderr.count("Trained") == 15, first.stderr
    assert "Warning" not in first.stderr
    page = (tmp_path / "papers/index.html").read_text()
    for figure in ("84.8", "+26", "0.0178", "ESE(e1) − ESE(e2)", "Labelled none", "Random forest"):
        assert figure in page
    assert page.count("data:image/png") == 2
    assert not re.search(r"\bnan\b", re.sub(r'src="[^"]*"', "", page))
    next((tmp_path / "papers/results").glob("clusters-*")).unlink()
    again = run()
    assert (again.returncode, again.stderr) == (0, "Wrote papers/index.html\n")
    assert (tmp_path / "papers/index.html").read_text() == page


def test_a_folder_without_the_data_is_one_message(write, tmp_path):
    write("", "data/other.txt")
    done = subprocess.run(
        [*LUIGI, "ReproducePapers", "--data", "data"], cwd=tmp_path, capture_output=True, text=True
    )
    assert (done.returncode, done.stderr.count("\n")) == (1, 1)
    assert "0 files named TRAIN_FILE.TXT" in done.stderr


def test_cluster_accuracy_matches_each_cluster_to_one_class():
    assert cluster_accuracy(np.array([0, 0, 0, 0, 1]), np.array([7, 7, 3, 3, 3])) == 0.6


def test_a_finding_holds_only_beyond_the_seeds_spread():
    verdicts = [
        finding("", 0, [80, 82], [70], other).verdict for other in ([78, 79], [79, 81], [81, 83])
    ]
    assert verdicts == ["Holds", "Unclear: the seeds overlap", "Does not hold"]
