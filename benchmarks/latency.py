"""Seconds for each feature through each interface, warm, on 1 and on 1,000 sentences.

python benchmarks/latency.py MODEL TAGGED_FILE LABELLED_TSV
"""

import re
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

import requests
from speed import BIN, lines_of

import kb
from relext_core import load_model

QUERY = "SELECT ?s ?c { ?f rdf:subject ?s ; kb:confidence ?c } ORDER BY DESC(?c) LIMIT 10"


def show(name, work, before=lambda: None):
    """The median of three, after one to warm up."""
    times = []
    for _ in range(4):
        before()
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    print(f"  {name:32}{statistics.median(times[1:]):8.4f}", flush=True)


def command(program, *arguments):
    return partial(subprocess.run, [BIN / program, *arguments], capture_output=True, check=True)


def time_server(out):
    serve = [BIN / "relext", "serve", out, "--port", "0"]
    with subprocess.Popen(serve, stderr=subprocess.PIPE, text=True) as server:
        try:
            url = re.search("http://[^/]+", server.stderr.readline())[0]
            for path, values in (("/sparql", {"query": QUERY}), ("/search", {"q": "an"})):
                show(f"GET {path}", lambda: requests.get(url + path, values).raise_for_status())  # noqa: B023
        finally:
            server.terminate()


def time_all(model, sentences, labelled, scratch):
    corpus, table, out = scratch / "corpus.txt", scratch / "labelled.tsv", scratch / "kb"
    corpus.write_text("\n".join(sentences), "utf-8")
    table.write_text("\n".join(labelled), "utf-8")
    show("load_model, once imported", partial(load_model, model))
    show("predict", partial(load_model(model).predict, sentences))
    show("relext predict", command("relext", "predict", model, corpus))
    show("relext check", command("relext", "check", corpus))
    show("relext evaluate", command("relext", "evaluate", model, table))
    options = "--model", model, "--corpus", corpus, "--out", out
    everything = "--assume-related", "--min-confidence", "0"
    build = command("luigi", "--module", "workflows", "BuildKB", *options, *everything)
    show("BuildKB", build, partial(shutil.rmtree, out, ignore_errors=True))
    show("BuildKB, up to date", build)
    show("relext query", command("relext", "query", out, QUERY))
    show("kb.open and query", lambda: kb.open(out).query(QUERY))
    time_server(out)


def main(model, tagged, labelled):
    show("relext --help", command("relext", "--help"))
    header, *rows = lines_of(Path(labelled))
    for count in (1, 1000):
        print(count)
        with tempfile.TemporaryDirectory() as scratch:
            table = [header, *(rows * count)[:count]]
            time_all(model, lines_of(Path(tagged))[:count], table, Path(scratch))


if __name__ == "__main__":
    main(*sys.argv[1:])
