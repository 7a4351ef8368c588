import gzip
import json
import os
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import BORN, EXAMPLE, build, contents

import kb
from kb.build import classifying, shards
from kb.build.plan import Inputs, plan_build
from kb.build.settings import BuildOptions
from kb.shuffle import partitions
from relext_core import RelextError, storage
from relext_core.mentions.stages import read_pairs
from relext_core.settings import ModelOptions, ReadOptions

CORPUS = (EXAMPLE / "corpus.txt").read_text(encoding="utf-8")


def test_counts_add_up_and_rejects_are_kept(write, model_folder, tmp_path):
    corpus = write(CORPUS.encode() + b"\n\xff\n<e1>open\n")
    base = build(corpus, model_folder, tmp_path / "kb")
    counts, lines = base.manifest.counts, len(CORPUS.splitlines())
    assert (counts["rows_read"], counts["rows_classified"], counts["rows_rejected"]) == (
        lines + 2,
        lines,
        2,
    )
    assert base.rejects()["line"].to_pylist() == [lines + 2, lines + 3]
    assert (counts["facts"], counts["entities"]) == (len(base.facts()), len(base.entities()))
    assert min(base.facts()["confidence"].to_pylist()) >= 0.5
    for row in base.evidence().to_pylist():
        assert row["sentence"][row["object_start"] : row["object_end"]] == row["object"]
        assert f">{row['subject']}</e" in CORPUS.splitlines()[row["line"] - 1]


@pytest.mark.parametrize("kind", ["tagged", "jsonl", "parquet"])
def test_shards_buckets_and_retries_change_nothing(
    write, model_folder, tmp_path, monkeypatch, kind
):
    rows = [{"text": line} for line in (CORPUS + "no tags\n" + CORPUS).splitlines()]
    corpus = write("\r\n".join(json.dumps(row) if kind == "jsonl" else row["text"] for row in rows))
    if kind == "parquet":
        pq.write_table(pa.Table.from_pylist(rows), corpus, row_group_size=50)
    whole = build(corpus, model_folder, tmp_path / "whole")
    monkeypatch.setattr(partitions, "BUCKET_BYTES", 9000)
    monkeypatch.setattr(classifying, "_LEAST_RANGE_BYTES", 9000 if kind == "jsonl" else 1)
    monkeypatch.setattr(partitions, "_HELD_BYTES", 1)
    repeat = "--direct_runner_bundle_repeat=1"
    cut = build(corpus, model_folder, tmp_path / "cut", shard_bytes=9000, beam_args=repeat)
    assert min(len(cut.manifest.tables[name]) for name in ("facts", "evidence", "entities")) > 1
    assert contents(cut) == contents(whole)
    assert set(cut.graph(statements=False)) - set(whole.graph()) <= {
        t for t in cut.graph() if "dataset" in t[0]
    }


@given(
    st.lists(st.sampled_from(["\n", "\r\n", "\r", "\n\n"]), min_size=1, max_size=12),
    st.sampled_from(["<e1>é</e1> <e2>b</e2>", '7\t"<e1>a</e1> <e2>b</e2>"\nOther\nComment: 1 x']),
    st.integers(5, 120),
)
def test_any_cut_keeps_every_row_and_its_line(write, ends, record, size):
    files = storage.find(write("\ufeff" + "".join(record + end for end in ends)))
    inputs = Inputs(
        corpus="", out="nowhere", reading=ReadOptions(), options=BuildOptions(),
        using=ModelOptions(), sample_reading=ReadOptions(),
    )  # fmt: skip
    plan = plan_build(inputs, files, "general")

    def lines(size):
        cut = shards.cut(files, replace(plan, shard_bytes=size))
        planned = shards.number_lines(filter(None, (shards.measure(one, plan) for one in cut)))
        sources = [source for shard in planned for source in shards.sources_of(shard, plan)]
        batches = [batch for source in sources for batch in read_pairs(source)]
        assert not any(len(batch.rejects) for batch in batches)
        return [line for batch in batches for line in batch.pairs["line"].to_pylist()]

    assert lines(size) == lines(10**6)
    assert len(lines(size)) == len(ends)


def test_only_changed_files_are_classified_again(write, model_folder, tmp_path):
    out, folder = tmp_path / "corpus/kb", tmp_path / "corpus"
    write(CORPUS, "corpus/a.txt")
    write(b"\0\1", "corpus/.DS_Store")
    first = build(folder, model_folder, out)
    kept = out / first.manifest.tables["evidence"][0]
    stamp = kept.stat().st_mtime_ns
    write(gzip.compress(BORN.format("Zed", "Oslo").encode()), "corpus/more/b.gz")
    second = build(folder, model_folder, out, min_confidence=0.3)
    assert kept.stat().st_mtime_ns == stamp
    assert "Zed" in second.facts()["subject"].to_pylist()
    assert contents(second) == contents(
        build(f"{folder}/[am]*", model_folder, tmp_path / "fresh", min_confidence=0.3)
    )
    assert len(first.facts()) == first.manifest.counts["facts"]


def test_superseded_builds_go_and_other_files_stay(write, model_folder, tmp_path):
    theirs = [
        write("x", name) for name in ("kb/notes.txt", "kb/builds/a/b", f"kb/shards/{'0' * 20}/mine")
    ]
    for name in ("One", "Two", "Three"):
        base = build(write(BORN.format(name, "Oslo"), f"{name}.txt"), model_folder, tmp_path / "kb")
    assert base.facts()["subject"].to_pylist() == ["Three"]
    assert [len(os.listdir(tmp_path / "kb" / kind)) for kind in ("builds", "shards")] == [3, 3]
    assert all(map(os.path.exists, theirs))


def test_a_lost_file_is_made_again(write, model_folder, tmp_path):
    corpus, out = write(CORPUS), tmp_path / "kb"
    before = contents(base := build(corpus, model_folder, out))
    (out / base.manifest.tables["evidence"][0]).unlink()
    assert contents(build(corpus, model_folder, out)) == before


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (
            "<e1>a\n<e1>b",
            r"Every row of .*bad\.txt was rejected.*line 1: <e1> is missing its </e1>\.$",
        ),
        ("", "corpus is empty"),
        (None, "No file matches"),
        (gzip.compress(CORPUS.encode() * 20)[:-50], "cut short"),
    ],
    ids=["rejected", "empty", "missing", "damaged"],
)
def test_a_failed_build_leaves_the_last_good_one(write, model_folder, tmp_path, content, message):
    before = contents(build(write(CORPUS), model_folder, tmp_path / "kb"))
    corpus = tmp_path / "*.none" if content is None else write(content, "bad.txt")
    with pytest.raises(RelextError, match=message):
        build(corpus, model_folder, tmp_path / "kb")
    assert contents(kb.open(tmp_path / "kb")) == before


def test_no_relation_found_is_an_empty_valid_base(write, model_folder, tmp_path):
    corpus = write('<e1 type="LOC">Oslo</e1> and <e2 type="LOC">Rome</e2> are cities.')
    base = build(corpus, model_folder, tmp_path / "kb")
    assert (len(base.facts()), len(base.entities()), base.manifest.counts["rows_classified"]) == (
        0,
        0,
        1,
    )
    assert base.query("ASK { ?fact a rdf:Statement }") is False


def test_someone_elses_manifest_is_never_replaced(write, model_folder, tmp_path):
    theirs = write('{"name": "my app"}', "site/manifest.json")
    with pytest.raises(RelextError, match="Choose another --out"):
        build(write(CORPUS), model_folder, tmp_path / "site")
    assert Path(theirs).read_text() == '{"name": "my app"}'


def test_untagged_text_builds(write, model_folder, tmp_path):
    names = write("name,type,aliases\nAda Lovelace,PER,Ada\nOslo,LOC,\n", "names.csv")
    corpus = write("It rained. Ada was born in Oslo. Ada Lovelace was born in Oslo.")
    facts = build(
        corpus, model_folder, tmp_path / "kb", reading=ReadOptions(entities=names)
    ).facts()
    assert facts.select(["subject_id", "relation", "support"]).to_pylist() == [
        {"subject_id": "PER:ada lovelace", "relation": "born_in", "support": 2}
    ]


def test_a_bad_file_of_one_row_is_a_reject_and_a_longer_one_an_error(write, model_folder, tmp_path):
    write(CORPUS, "c/models/a.txt")
    write("<e1>open", "c/b.txt")
    assert len(build(tmp_path / "c", model_folder, tmp_path / "c").rejects()) == 1
    write("<e1>open\n<e1>too", "c/b.txt")
    with pytest.raises(RelextError, match=r"Every row of .*b\.txt"):
        build(tmp_path / "c", model_folder, tmp_path / "c")


@pytest.mark.parametrize("rows", [10, 400_000])
def test_a_full_disk_is_one_error_and_leaves_no_file(rows, tmp_path):
    script = (
        "import resource, signal, numpy, pyarrow; from kb.shuffle.parquet import write_table\n"
        "signal.signal(signal.SIGXFSZ, signal.SIG_IGN); resource.setrlimit(resource.RLIMIT_FSIZE, (50, 50))\n"
        f"try: write_table('t.parquet', pyarrow.record_batch({{'a': numpy.random.rand({rows})}}))\n"
        "except ValueError as error: print(error)"
    )
    done = subprocess.run(
        [sys.executable, "-Bc", script], cwd=tmp_path, capture_output=True, text=True
    )
    assert (done.stdout, done.stderr) == ("Cannot write t.parquet: File too large.\n", "")
    assert not list(tmp_path.iterdir())
