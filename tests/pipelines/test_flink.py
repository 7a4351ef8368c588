"""Builds on a real Flink cluster. `make test-flink` fetches one and runs these."""

import os
import random
import shutil
import signal
import subprocess

import pytest
from flink_cluster import Cluster, install_worker
from servers import wait_for
from support import BORN, EXAMPLE, ROOT, build, rows_of, table_digests

import kb
import workflows
from pipelines import worker

HOME = os.environ.get("RELEXT_FLINK")
SENTENCES, FILES = int(os.environ.get("RELEXT_FLINK_SENTENCES", 1_000_000)), 8
pytestmark = pytest.mark.skipif(not HOME, reason="run by make test-flink")


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    folder = tmp_path_factory.mktemp("flink")
    needed = (ROOT / "pipelines/worker/requirements.txt").read_text().split()
    install_worker(HOME, worker.write_wheel(folder, needed))
    with Cluster(HOME, folder, os.environ | {"PYTHONPATH": str(ROOT / "tests/guard")}) as cluster:
        cluster.start()
        yield cluster


@pytest.fixture(scope="module")
def corpus(tmp_path_factory):
    """The example's sentences, about entities of which a few are frequent."""
    folder, chance = tmp_path_factory.mktemp("corpus"), random.Random(0)
    lines = (EXAMPLE / "corpus.txt").read_text(encoding="utf-8").splitlines()
    for number in range(FILES):
        rows = (
            f"{chance.choice(lines).replace('</e1>', f' {int(chance.paretovariate(0.2)) % 99991}</e1>')} {row % 1000}\n"
            for row in range(SENTENCES // FILES)
        )
        (folder / f"{number}.txt").write_text("".join(rows), encoding="utf-8")
    return folder


@pytest.fixture(scope="module")
def local(corpus, model_folder, tmp_path_factory):
    base = build(corpus, model_folder, tmp_path_factory.mktemp("local"))
    assert base.manifest.counts["sentences"] == SENTENCES
    assert base.manifest.counts["facts"] > SENTENCES / 100
    return table_digests(base)


def start(cluster, corpus, model, out, *more):
    command = cluster.command(f"file://{corpus}", model, f"file://{out}", *more)
    return subprocess.Popen(command, stderr=subprocess.PIPE, text=True, start_new_session=True)


def finished_shards(out):
    return len(list(out.glob("shards/*/shard.json")))


def test_repeated_bundles_give_the_local_build(corpus, model_folder, local, tmp_path):
    repeat = "--direct_runner_bundle_repeat=1"
    assert table_digests(build(corpus, model_folder, tmp_path, beam_args=repeat)) == local


def test_flink_gives_the_local_build(cluster, corpus, model_folder, local, tmp_path):
    said = start(cluster, corpus, model_folder, tmp_path).communicate()[1]
    assert ("Built" in said, "again" in said) == (True, False), said
    assert table_digests(kb.open(tmp_path)) == local
    listing = subprocess.check_output([f"{HOME}/worker/bin/pip", "list"], text=True)
    assert not {"torch", "luigi", "transformers", "gensim"} & set(listing.split())


def test_a_document_part_and_linking_give_the_local_build(cluster, write, tmp_path):
    model, corpus = ROOT / "tests/stored/4/model", tmp_path / "c"
    for at, town in enumerate(["Vienna", "Vienna", "Oslo"]):
        write(f"Lise was born in {town}.", f"c/{at}.txt")
    os.truncate(write("", "c/film.mp4"), 600 << 20)  # by this size, each shuffle gets two passes
    for at in range(50):  # and by this number, the first pass rewrites
        write(f"It rained on {at} days.", f"c/rain-{at}.txt")
    single = write("relation,single\nborn_in,yes", "relations.csv")
    aliases = write("Lise,Lise Meitner", "aliases.csv")
    options = "--relations", f"file://{single}", "--aliases", f"file://{aliases}"
    said = start(cluster, corpus, model, tmp_path / "kb", *options).communicate()[1]
    assert "Built" in said, said
    base = kb.open(tmp_path / "kb")
    local = build(corpus, str(model), tmp_path / "local", relations=single, aliases=aliases)
    assert "outvoted" in base.evidence()["reason"].to_pylist()
    assert rows_of(base.evidence(), ["source"]) == rows_of(local.evidence(), ["source"])
    assert rows_of(base.facts(), ["source"]) == rows_of(local.facts(), ["source"])


def test_a_killed_task_manager_changes_nothing(cluster, corpus, model_folder, local, tmp_path):
    process = start(cluster, corpus, model_folder, tmp_path)
    wait_for(lambda: finished_shards(tmp_path) or process.poll() is not None, 300)
    cluster.task_managers[0].kill()
    assert 0 < finished_shards(tmp_path) < FILES
    said = process.communicate()[1]
    assert "Built" in said, said
    assert cluster.ask("overview")["taskmanagers"] == 1
    assert table_digests(kb.open(tmp_path)) == local
    cluster.fill()


@pytest.mark.downloads
def test_documents_and_verdicts_survive_a_killed_task_manager(cluster, write, tmp_path):
    corpus, out = tmp_path / "c", tmp_path / "kb"
    for copy in range(3):
        shutil.copytree(ROOT / "tests/documents", corpus / str(copy))
    verdicts = write(
        "Helen Marsh,P19,Copenhagen,wrong\nKarin Dahl,same as,Clara Benton,right", "v.csv"
    )
    process = start(cluster, corpus, "wikidata", out, "--judgements", verdicts)
    wait_for(lambda: finished_shards(out) or process.poll() is not None, 300)
    cluster.task_managers[0].kill()
    said = process.communicate()[1]
    assert ("Submitting it again" in said, "Built" in said) == (True, True), said
    local = workflows.build(corpus=corpus, judgements=verdicts, out=tmp_path / "local", quiet=True)
    assert local.manifest.counts["judgements_applied"] > 0
    assert table_digests(kb.open(out)) == table_digests(local)
    cluster.fill()


def test_ctrl_c_cancels_the_job(cluster, corpus, model_folder, tmp_path):
    process = start(cluster, corpus, model_folder, tmp_path)
    wait_for(lambda: cluster.last_job()["state"] == "RUNNING", 300)
    os.killpg(process.pid, signal.SIGINT)
    said = process.communicate()[1]
    assert ("Cancelled" in said, "Traceback" in said) == (True, False), said
    wait_for(lambda: cluster.last_job()["state"] == "CANCELED")
    assert not (tmp_path / "manifest.json").exists()


def test_a_fault_in_the_corpus_is_said_plainly(cluster, write, model_folder, tmp_path):
    write(BORN.format("Ada", "Oslo"), "c/good.txt")
    write("<e1>a\n<e1>b", "c/bad.txt")
    command = cluster.command(f"file://{tmp_path}/c", model_folder, f"file://{tmp_path}/kb")
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 1
    assert done.stderr.splitlines()[-1].startswith("Error: Every row of"), done.stderr
    assert "java.lang" not in done.stderr
