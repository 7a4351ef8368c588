import gc
import os
import random
import shutil
import time
from pathlib import Path

import duckdb
import pandas as pd
import pytest
from support import BORN, EXAMPLE, build, contents, start_build

import kb

LINES = (EXAMPLE / "corpus.txt").read_text(encoding="utf-8").splitlines()


def files_in(folder):
    return {str(path.relative_to(folder)) for path in folder.rglob("*") if path.is_file()}


@pytest.fixture
def corpus(write, tmp_path):
    for number in range(30):
        write("\n".join(f"{line} {number}" for line in LINES[number:]), f"corpus/{number}.txt")
    return tmp_path / "corpus"


def test_adding_changing_and_removing_files_equals_a_fresh_build(
    corpus, write, model_folder, tmp_path
):
    aliases = write("Zed,Ada\n", "aliases.csv")
    first = build(corpus, model_folder, tmp_path / "kb", aliases=aliases)
    write(BORN.format("Zed", "Oslo"), "corpus/new.txt")
    write(BORN.format("Ada", "Oslo"), "corpus/3.txt")
    (corpus / "7.txt").unlink()
    second = build(corpus, model_folder, tmp_path / "kb", aliases=aliases)
    fresh = build(corpus, model_folder, tmp_path / "fresh", aliases=aliases)
    assert len(set(second.manifest.shards) - set(first.manifest.shards)) == 2
    assert contents(second) == contents(fresh)
    assert set(second.graph()) == set(fresh.graph())


def test_current_is_the_published_build_for_duckdb_and_pandas(built, tmp_path):
    for name in ("Ada", "Bob"):
        built([BORN.format(name, "Oslo"), "<e1>open"])
        current = tmp_path / "kb/current"
        joined = f"""SELECT f.subject, e.sentence, (SELECT count(*) FROM '{current}/rejects/*.parquet')
            FROM '{current}/facts/*.parquet' f JOIN '{current}/evidence/*.parquet' e USING (subject_id, relation, object_id)"""
        assert duckdb.sql(joined).fetchall() == [(name, f"{name} was born in Oslo.", 1)]
        assert sorted(pd.read_parquet(current / "entities")["name"]) == [name, "Oslo"]


def test_a_build_stays_while_it_is_open_and_then_only_our_files_go(built, write, tmp_path):
    oldest = built([BORN.format("One", "Oslo")])
    folder = f"builds/{oldest.manifest.fingerprint}"
    theirs = {f"{folder}/facts/mine.parquet", "notes.txt"}
    for name in theirs:
        write("x", f"kb/{name}")
    for name in ("Two", "Three"):
        built([BORN.format(name, "Oslo")])
    assert oldest.query("ASK { ent:PER:one rel:born_in ?o }")
    assert oldest.evidence()["subject"].to_pylist() == ["One"]
    del oldest
    gc.collect()
    built([BORN.format("Four", "Oslo")])
    assert {
        name for name in files_in(tmp_path / "kb") if folder in name or "notes" in name
    } == theirs
    assert len(os.listdir(tmp_path / "kb/shards")) == 2


def test_current_follows_shards_that_were_lost_and_made_again(write, model_folder, tmp_path):
    for name in ("Ada", "Bob"):
        write(BORN.format(name, "Oslo"), f"c/{name}.txt")
        build(tmp_path / "c", model_folder, tmp_path / "kb")
    shutil.rmtree(tmp_path / "kb/shards")
    build(tmp_path / "c", f"file://{model_folder}", f"file://{tmp_path}/kb")
    assert sorted(pd.read_parquet(tmp_path / "kb/current/evidence")["subject"]) == ["Ada", "Bob"]


def test_someone_else_s_current_is_left_alone(built, write):
    theirs = write("mine", "kb/current")
    assert len(built([BORN.format("Ada", "Oslo")]).facts()) == 1
    assert Path(theirs).read_text() == "mine"


def test_killed_builds_leave_a_whole_one_and_the_rerun_is_clean(corpus, model_folder, tmp_path):
    out, chance = tmp_path / "kb", random.Random(0)
    old = contents(build(corpus / "1.txt", model_folder, out))
    new = contents(build(corpus, model_folder, tmp_path / "fresh"))
    for shards in (5, 20, 30):
        process = start_build(corpus, model_folder, out)
        while process.poll() is None and len(list(out.glob("shards/*/shard.json"))) < shards:
            time.sleep(0.002)
        time.sleep(chance.random() / 50)
        process.kill()
        process.communicate()
        assert contents(kb.open(out)) in (old, new)
    stamps = {file: file.stat().st_mtime_ns for file in out.glob("shards/*/shard.json")}
    assert contents(build(corpus, model_folder, out)) == new
    assert stamps == {file: file.stat().st_mtime_ns for file in stamps}
    assert not [name for name in files_in(out) if name.endswith(".tmp")]


def test_a_write_that_fails_leaves_the_last_build(corpus, model_folder, tmp_path):
    resource, out = pytest.importorskip("resource"), tmp_path / "kb"
    old = contents(build(corpus / "1.txt", model_folder, out))
    process = start_build(
        corpus,
        model_folder,
        out,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (9000, 9000)),
    )
    said = process.communicate()[1]
    assert (process.returncode, "Cannot write" in said, "Traceback" in said) == (1, True, False), (
        said
    )
    assert contents(kb.open(out)) == old
    assert contents(build(corpus, model_folder, out)) == contents(
        build(corpus, model_folder, tmp_path / "fresh")
    )


def test_two_builds_at_once_leave_one_of_them_whole(corpus, model_folder, tmp_path):
    patterns = [f"{corpus}/1*", f"{corpus}/[12]*"]
    for process in [start_build(one, model_folder, tmp_path / "kb") for one in patterns]:
        assert "Built" in process.communicate()[1]
    base = kb.open(tmp_path / "kb")
    assert contents(base) == contents(build(base.manifest.corpus, model_folder, tmp_path / "fresh"))
    assert os.readlink(tmp_path / "kb/current").endswith(base.manifest.fingerprint)
