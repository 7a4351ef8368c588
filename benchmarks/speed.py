"""Time relext on a corpus of tagged sentences, in sentences a second. Linux only.

python benchmarks/speed.py MODEL CORPUS_FOLDER [--only predict,build]
"""

import argparse
import csv
import gzip
import itertools
import os
import shutil
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path

import orjson
import pyarrow as pa
import pyarrow.parquet as pq

from relext_core import load_model

BIN = Path(sys.executable).parent
BASELINE_SENTENCES = 100_000


def lines_of(file):
    return file.read_text(encoding="utf-8").removesuffix("\n").split("\n")


@contextmanager
def one_core():
    cores = os.sched_getaffinity(0)
    os.sched_setaffinity(0, {min(cores)})
    yield
    os.sched_setaffinity(0, cores)


def report(name, sentences, seconds, note=""):
    print(f"{name:44}{sentences / seconds:>10,.0f}/s {seconds:7.1f} s  {note}", flush=True)


def run(name, sentences, command, out=os.devnull):
    """A command's wall clock and peak memory. GNU time starts it, as a fork would count ours."""
    with open(out, "wb") as file:
        start = time.perf_counter()
        done = subprocess.run(
            ["time", "-f", "%M", *command], stdout=file, stderr=subprocess.PIPE, text=True
        )
    if done.returncode:
        sys.exit(done.stderr)
    report(
        name, sentences, time.perf_counter() - start, f"{int(done.stderr.split()[-1]) / 1e6:.2f} GB"
    )


def time_predict(model, files):
    chunks = pa.chunked_array([pa.array(lines_of(file)) for file in files])
    for name, sentences in (("an Arrow array", chunks), ("a list", chunks[:1_000_000].to_pylist())):
        loaded = load_model(model)
        with one_core():
            loaded.predict(sentences[:1])  # loads the compiled kernels
            start = time.perf_counter()
            loaded.predict(sentences)
            report(f"predict, {name}, one core", len(sentences), time.perf_counter() - start)


def time_build(name, sentences, model, corpus, scratch):
    options = [
        "--model",
        model,
        "--corpus",
        corpus,
        "--out",
        scratch / "kb",
        "--min-confidence",
        "0",
    ]
    command = [BIN / "luigi", "--module", "workflows", "BuildKB", *options, "--assume-related"]
    run(f"BuildKB, {name}", sentences, command)
    shutil.rmtree(scratch / "kb")


def convert(file, kind, target):
    if kind == "gzip":
        target.write_bytes(gzip.compress(file.read_bytes(), 6))
    elif kind == "parquet":
        pq.write_table(pa.table({"text": lines_of(file)}), target)
    elif kind == "jsonl":
        target.write_bytes(b"\n".join(orjson.dumps({"text": line}) for line in lines_of(file)))
    else:
        with target.open("w", encoding="utf-8", newline="") as out:
            csv.writer(out).writerows([("id", "text"), *enumerate(lines_of(file))])


def main():
    kinds = ("gzip", "parquet", "jsonl", "csv")
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("model")
    parser.add_argument("corpus", type=Path)
    parser.add_argument(
        "--only", default=",".join(["predict", "command", "build", *kinds, "baseline"])
    )
    args = parser.parse_args()
    files, only = sorted(args.corpus.iterdir()), args.only.split(",")
    sentences = sum(len(lines_of(file)) for file in files)
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        if "predict" in only:
            time_predict(args.model, files)
        if "command" in only:
            with one_core():
                command = [BIN / "relext", "predict", args.model, args.corpus]
                run("relext predict to a file, one core", sentences, command, scratch / "out.jsonl")
        if "build" in only:
            time_build("tagged text", sentences, args.model, args.corpus, scratch)
        for kind in filter(only.__contains__, kinds):
            (scratch / kind).mkdir()
            for file in files:
                convert(file, kind, scratch / kind / f"{file.stem}.{kind}")
            time_build(kind, sentences, args.model, scratch / kind, scratch)
            shutil.rmtree(scratch / kind)
        if "baseline" in only:
            sample = list(itertools.islice(lines_of(files[0]), BASELINE_SENTENCES))
            (scratch / "sample.txt").write_text("\n".join(sample), encoding="utf-8")
            script = Path(__file__).with_name("baseline.py")
            command = [
                sys.executable,
                script,
                args.model,
                scratch / "sample.txt",
                scratch / "out.nt",
            ]
            run("per-row Beam, PyTorch and rdflib", len(sample), command)


if __name__ == "__main__":
    main()
