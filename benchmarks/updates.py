"""Time reruns of a build, or kill builds at random. Linux only.

python benchmarks/updates.py reruns MODEL CORPUS_FOLDER [--related]
python benchmarks/updates.py kills MODEL CORPUS_FOLDER [--count 30]
"""

import argparse
import gzip
import hashlib
import multiprocessing
import os
import random
import shutil
import tempfile
import time
from pathlib import Path

import luigi
from speed import BIN, run

import kb
import workflows


def reruns(model, files, scratch, related):
    corpus, out = scratch / "corpus", scratch / "kb"
    corpus.mkdir()
    for file in files[:-1]:
        (corpus / file.name).symlink_to(file.resolve())
    command = [BIN / "luigi", "--module", "workflows", "BuildKB", "--model", model]
    if related:
        command += ["--assume-related", "--min-confidence", "0"]
    shards, times = set(), []
    for name in ("from nothing", "no change", "one new file"):
        if name == "one new file":
            (corpus / files[-1].name).symlink_to(files[-1].resolve())
        os.sync()
        seconds, memory = run([*command, "--corpus", corpus, "--out", out])
        manifest, times = kb.open(out).manifest, [*times, seconds]
        print(
            f"{name:14}{seconds:6.1f} s {seconds / times[0]:5.0%} {memory}, "
            f"{len(set(manifest.shards) - shards)} shards classified, "
            f"{manifest.counts['facts']:,} facts"
        )
        shards = set(manifest.shards)


def build(model, corpus, out):
    os.dup2(os.open(os.devnull, os.O_WRONLY), 2)
    luigi.build([workflows.BuildKB(model=model, corpus=corpus, out=str(out))], local_scheduler=True)


def digest(out):
    """Of every table and triple, by the manifest, and of the facts by the `current` link."""
    base, found = kb.open(out), hashlib.sha256()
    for table in (base.facts(), base.entities(), base.evidence(), base.rejects()):
        found.update(table.to_pandas().to_csv().encode())
    for path in base.manifest.rdf:
        found.update(gzip.decompress((out / path).read_bytes()))
    assert list(out.glob("current/facts/*.parquet"))
    return found.hexdigest()


def kills(model, files, scratch, count):
    """Builds start with their imports done, so that the kills land in the work."""
    context, chance = multiprocessing.get_context("forkserver"), random.Random(0)
    context.set_forkserver_preload(["__main__", "workflows.tasks", "pipelines.graph"])
    corpus = str(files[0].parent)

    def built(corpus, out, seconds=None):
        process = context.Process(target=build, args=(model, corpus, out))
        process.start()
        start = time.perf_counter()
        process.join(seconds)
        process.kill()
        process.join()
        return time.perf_counter() - start, process.exitcode != 0

    built(str(files[0]), scratch / "old")
    whole, _ = built(corpus, scratch / "new")
    names = {digest(scratch / name): name for name in ("old", "new")}
    while count:
        shutil.rmtree(scratch / "kb", ignore_errors=True)
        out = shutil.copytree(scratch / "old", scratch / "kb", symlinks=True)
        seconds, killed = built(corpus, out, chance.uniform(0, whole))
        if killed:
            shards, left = len(list(out.glob("shards/*/shard.json"))), names[digest(out)]
            built(corpus, out)
            assert names[digest(out)] == "new"
            print(f"killed at {seconds:.2f} s, {shards} shards done: the {left} build is whole")
            count -= 1


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("what", choices=["reruns", "kills"])
    parser.add_argument("model")
    parser.add_argument("corpus", type=Path)
    parser.add_argument("--count", type=int, default=30)
    parser.add_argument("--related", action="store_true", help="keep a fact for every pair")
    args = parser.parse_args()
    files = sorted(args.corpus.iterdir())
    with tempfile.TemporaryDirectory() as scratch:
        if args.what == "reruns":
            reruns(args.model, files, Path(scratch), args.related)
        else:
            kills(args.model, files, Path(scratch), args.count)


if __name__ == "__main__":
    main()
