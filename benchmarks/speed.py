"""Time relext on a corpus of tagged sentences, in sentences a second. Linux only.

python benchmarks/speed.py MODEL CORPUS_FOLDER [--only predict,build]
"""

import argparse
import csv
import gzip
import os
import re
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

import kb
from relext_core import load_model, storage

BIN = Path(sys.executable).parent
BASELINE_SENTENCES = 100_000
TAG = re.compile("</?e[12]>")
TABLES = [
    "gzip",
    *(f"{kind}-{layout}" for kind in ("parquet", "jsonl", "csv") for layout in ("tags", "columns")),
    "parquet-list",
    "jsonl-list",
]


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


def run(command, out=os.devnull):
    """A command's wall clock and peak memory. GNU time starts it, as a fork would count ours."""
    with open(out, "wb") as file:
        start = time.perf_counter()
        done = subprocess.run(
            ["time", "-f", "%M", *command], stdout=file, stderr=subprocess.PIPE, text=True
        )
    if done.returncode:
        sys.exit(done.stderr)
    return time.perf_counter() - start, f"{int(done.stderr.split()[-1]) * 1024 / 1e9:.2f} GB"


def time_predict(model, files):
    chunks = pa.chunked_array([pa.array(lines_of(file)) for file in files])
    for name, convert in (
        ("an Arrow array", pa.chunked_array),
        ("a list", pa.ChunkedArray.to_pylist),
    ):
        loaded, sentences = load_model(model), convert(chunks)
        with one_core():
            loaded.predict(sentences[:2], skip_bad=True)  # loads the compiled kernels
            for call in ("first", "second"):
                start = time.perf_counter()
                loaded.predict(sentences, skip_bad=True)
                seconds = time.perf_counter() - start
                report(f"predict, {name}, {call} call", len(sentences), seconds)


def time_command(model, corpus, scratch):
    with one_core():
        cost = run([BIN / "relext", "predict", model, corpus], scratch / "out.jsonl")
    sentences = sum(file.read_bytes().count(b"\n") for file in corpus.iterdir())
    report("relext predict to a file, one core", sentences, *cost)


def time_build(name, model, corpus, scratch, extra=("--assume-related", "--min-confidence", "0")):
    """By default every pair reaches the writers, which is the slowest case."""
    options = ["--model", model, "--corpus", corpus, "--out", scratch / "kb", *extra]
    os.sync()
    seconds, memory = run([BIN / "luigi", "--module", "workflows", "BuildKB", *options])
    counts, sizes = kb.open(scratch / "kb").manifest.counts, storage.sizes_under(f"{scratch}/kb")
    linked = re.compile("builds/.*/(evidence|rejects)/")
    stored = {path: size for path, size in sizes.items() if not linked.match(path)}
    made = f"{counts['pairs']:,} pairs, {counts['facts']:,} facts"
    disk = f"{sum(stored.values()) / 1e9:.2f} GB in {len(stored)} files"
    report(f"BuildKB, {name}", counts["sentences"], seconds, f"{memory}, {made}, {disk}")
    shutil.rmtree(scratch / "kb")


def as_rows(file, layout):
    """A file's sentences as a table: with tags, with subject and object, or with an entity list."""
    if layout == "tags":
        return [{"id": number, "text": line} for number, line in enumerate(lines_of(file))]
    rows = []
    for line in lines_of(file):
        before, one, between, other, after = TAG.split(line)
        row = {"text": before + one + between + other + after}
        spans = (len(before), one), (len(before + one + between), other)
        listed = [{"start": start, "end": start + len(name)} for start, name in spans]
        rows.append(
            row
            | ({"subject": one, "object": other} if layout == "columns" else {"entities": listed})
        )
    return rows


def convert(file, kind, layout, target):
    if kind == "gzip":
        target.write_bytes(gzip.compress(file.read_bytes(), 6))
        return
    rows = as_rows(file, layout)
    if kind == "parquet":
        pq.write_table(pa.Table.from_pylist(rows), target)
    elif kind == "jsonl":
        target.write_bytes(b"\n".join(map(orjson.dumps, rows)))
    else:
        with target.open("w", encoding="utf-8", newline="") as out:
            csv.writer(out).writerows([rows[0], *map(dict.values, rows)])


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("model")
    parser.add_argument("corpus", type=Path)
    everything = ["predict", "command", "build", *TABLES, "baseline"]
    parser.add_argument("--only", default=",".join(everything), help="default: %(default)s")
    about = "time only a build of untagged text, with defaults; with no value, the model tags it"
    parser.add_argument("--entities", nargs="?", const="", help=about)
    args = parser.parse_args()
    if args.entities is not None:
        with tempfile.TemporaryDirectory() as name:
            time_build(
                "untagged text", args.model, args.corpus, Path(name), ["--entities", args.entities]
            )
        return
    files, only = sorted(args.corpus.iterdir()), args.only.split(",")
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        if "predict" in only:
            time_predict(args.model, files)
        if "command" in only:
            time_command(args.model, args.corpus, scratch)
        if "build" in only:
            time_build("tagged text", args.model, args.corpus, scratch)
        for table in filter(only.__contains__, TABLES):
            kind, _, layout = table.partition("-")
            (scratch / table).mkdir()
            for file in files:
                convert(
                    file,
                    kind,
                    layout,
                    scratch / table / f"{file.stem}.{kind.replace('gzip', 'gz')}",
                )
            time_build(table, args.model, scratch / table, scratch)
            shutil.rmtree(scratch / table)
        if "baseline" in only:
            sample = lines_of(files[0])[:BASELINE_SENTENCES]
            (scratch / "sample.txt").write_text("\n".join(sample), encoding="utf-8")
            script = Path(__file__).with_name("baseline.py")
            cost = run(
                [sys.executable, script, args.model, scratch / "sample.txt", scratch / "out.nt"]
            )
            report("per-row Beam, PyTorch and rdflib", len(sample), *cost)


if __name__ == "__main__":
    main()
