"""What large and skewed corpora need, on small ones with the limits lowered."""

import gzip
import random
from contextlib import contextmanager
from unittest import mock

import pytest
from support import BORN, EXAMPLE, build, contents

from kb.build import shards
from kb.facts import aggregate
from kb.shuffle import exchange, partitions
from pipelines import runners
from relext_core.progress import Reporter

LINES = (EXAMPLE / "corpus.txt").read_text(encoding="utf-8").splitlines()
APART = '<e1 type="PER">{}</e1> visited <e2 type="LOC">{}</e2>.'


def test_a_fact_too_large_for_memory_fuses_the_same(write, model_folder, tmp_path, monkeypatch):
    chance = random.Random(0)
    frequent = [
        f"{chance.choice([BORN, BORN, APART]).format(chance.choice(['Ada', 'ADA']), 'Oslo')} {chance.randrange(900)}"
        for _ in range(2000)
    ]
    corpus = write("\n".join(frequent + LINES))
    whole = build(corpus, model_folder, tmp_path / "whole", min_confidence=0)
    monkeypatch.setattr(partitions, "BUCKET_BYTES", 40_000)
    with mock.patch.object(
        aggregate, "_aggregate_in_parts", wraps=aggregate._aggregate_in_parts
    ) as spy:
        parts = build(corpus, model_folder, tmp_path / "parts", min_confidence=0, shard_bytes=9000)
    assert spy.called
    assert max(parts.facts()["support"].to_pylist()) > 200
    assert contents(parts) == contents(whole)


def test_buckets_beyond_the_shuffles_are_cut_again(model_folder, tmp_path, monkeypatch):
    whole = build(EXAMPLE / "corpus.txt", model_folder, tmp_path / "whole")
    monkeypatch.setattr(partitions, "BUCKET_BYTES", 3000)
    monkeypatch.setattr(partitions, "MOST_RANGE_BITS", 2)
    parts = build(EXAMPLE / "corpus.txt", model_folder, tmp_path / "parts")
    assert len(parts.manifest.tables["facts"]) > 16
    assert len(parts.manifest.tables["entities"]) > 4
    assert contents(parts) == contents(whole)
    assert set(parts.graph()) == set(whole.graph())
    assert not list(tmp_path.glob("parts/builds/*/scratch/*"))


@pytest.mark.parametrize("repeats", ["", "--direct_runner_bundle_repeat=1"])
def test_the_tasks_that_fuse_grow_with_the_corpus(model_folder, tmp_path, monkeypatch, repeats):
    whole = build(EXAMPLE / "corpus.txt", model_folder, tmp_path / "whole")
    monkeypatch.setattr(partitions, "BUCKET_BYTES", 3000)
    monkeypatch.setattr(partitions, "MOST_RANGE_BITS", 2)
    monkeypatch.setattr(exchange, "_SLICE_BUCKETS", 2)
    monkeypatch.setattr(runners, "cores", lambda: 1)  # as each worker of a cluster has
    with (
        mock.patch.object(exchange, "scatter", wraps=exchange.scatter) as splits,
        mock.patch.object(exchange, "subdivide", wraps=exchange.subdivide) as tasks,
    ):
        parts = build(
            EXAMPLE / "corpus.txt",
            model_folder,
            tmp_path / "parts",
            shard_bytes=3000,
            beam_args=repeats,
        )
    assert sum(call.args[2] == 2 for call in splits.call_args_list) > 8  # several a first bucket
    assert all(done == final for *_, done, final in (call.args for call in tasks.call_args_list))
    assert tasks.call_count >= len(parts.manifest.tables["facts"]) > 16
    assert contents(parts) == contents(whole)
    assert set(parts.graph()) == set(whole.graph())
    assert not list(tmp_path.glob("parts/builds/*/scratch/*"))


@pytest.mark.parametrize("cores", [1, 2])
def test_many_small_shards_are_each_opened_once(model_folder, tmp_path, monkeypatch, cores):
    whole = build(EXAMPLE / "corpus.txt", model_folder, tmp_path / "whole")
    monkeypatch.setattr(partitions, "BUCKET_BYTES", 20_000)
    monkeypatch.setattr(exchange, "_SLICE_FILES", 2)
    monkeypatch.setattr(runners, "cores", lambda: cores)
    with mock.patch.object(partitions, "read_groups", wraps=partitions.read_groups) as reads:
        parts = build(EXAMPLE / "corpus.txt", model_folder, tmp_path / "parts", shard_bytes=3000)
    opened = [call.args[0] for call in reads.call_args_list if "/evidence-" in call.args[0]]
    assert len(opened) == len(set(opened)) > 8
    assert len(parts.manifest.tables["facts"]) > 2
    again = build(EXAMPLE / "corpus.txt", model_folder, tmp_path / "again", shard_bytes=3000)
    assert again.facts() == parts.facts()
    assert contents(parts) == contents(whole)
    assert not list(tmp_path.glob("parts/builds/*/scratch/*"))


def test_only_small_shards_of_a_large_corpus_are_rewritten():
    sizes = [(3e7, 1000), (3e9, 1000), (3e9, 20), (3e12, 20_000)]
    found = [exchange.is_worth_rewriting(int(size), files) for size, files in sizes]
    assert found == [False, True, False, False]


def test_a_shard_that_cannot_be_cut_is_written_in_parts(write, model_folder, tmp_path, monkeypatch):
    corpus = write(gzip.compress("\n".join(LINES * 150).encode()), "a.gz")
    whole = build(corpus, model_folder, tmp_path / "whole")
    monkeypatch.setattr(partitions, "_HELD_BYTES", 1)
    monkeypatch.setattr(partitions, "_MOST_GROUPS", 1)
    parts = build(corpus, model_folder, tmp_path / "parts")
    assert len(parts.manifest.shards) == 1 < len(parts.manifest.tables["evidence"])
    assert parts.facts() == whole.facts()
    assert parts.manifest.counts == whole.manifest.counts


def test_tiny_files_share_shards_and_a_new_one_disturbs_few(
    write, model_folder, tmp_path, monkeypatch
):
    for number, line in enumerate(random.Random(0).choices(LINES[:20], k=80)):
        write(f"\n{line}", f"c/{number}.txt")
    apart = build(tmp_path / "c", model_folder, tmp_path / "apart")
    monkeypatch.setattr(shards, "MANY_FILES", 20)
    monkeypatch.setattr(shards, "_FILES_A_SHARD", 8)
    packed = build(tmp_path / "c", model_folder, tmp_path / "kb")
    assert len(packed.manifest.shards) < 30
    assert contents(packed) == contents(apart)
    write(LINES[90], "c/40a.txt")
    again = build(tmp_path / "c", model_folder, tmp_path / "kb")
    assert len(set(again.manifest.shards) - set(packed.manifest.shards)) <= 3
    assert again.manifest.counts["sentences"] == 81


def test_each_stage_of_a_build_reports_its_way_to_the_end(model_folder, tmp_path):
    shares = {}

    class Watcher(Reporter):
        @contextmanager
        def task(self, name, total=None):
            yield lambda done, note: shares.setdefault(name, []).append(done / total)

    build(EXAMPLE / "corpus.txt", model_folder, tmp_path, shard_bytes=9000, reporter=Watcher())
    assert list(shares) == ["Classifying", "Fusing facts", "Writing entities"]
    assert len(set(shares["Classifying"])) > 3
    for some in shares.values():
        assert some == sorted(some)
        assert some[-1] == pytest.approx(1, abs=0.01)
