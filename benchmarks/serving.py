"""Time `relext serve` on a knowledge base that has not been queried yet.

python benchmarks/serving.py KB
"""

import random
import re
import statistics
import subprocess
import sys
import time
from pathlib import Path

import psutil
import requests
from speed import BIN

import kb
from kb.server.lookup.index import ORDERS


def time_pages(url, pages):
    for path, arguments in pages.items():
        times = []
        for values in arguments:
            start = time.perf_counter()
            requests.get(url + path, values).raise_for_status()
            times.append(1000 * (time.perf_counter() - start))
        print(
            f"  {path:12} median {statistics.median(times):4.0f} ms, slowest {max(times):4.0f} ms"
        )


def pages_of(base):
    """Random ones, and the hardest: the most mentioned entities, and a fruitless search."""
    chance, entities, facts = random.Random(0), base.entities(), base.facts()
    some = entities.take(chance.choices(range(len(entities)), k=25)).to_pylist()
    some += entities.sort_by([("mentions", "descending")])[:5].to_pylist()
    words = [
        *(one["name"] for one in some),
        *(one["name"][1:4] for one in some),
        "e",
        "no such name",
    ]
    documents = base.table("documents", ["source", "line"])
    texts = documents.take(chance.choices(range(len(documents)), k=10)) if documents else documents
    relation = max(base.manifest.relations, key=base.manifest.relations.get)
    pages = {
        "/search": [{"q": word} for word in words],
        "/entity": [{"id": one["id"]} for one in some],
        "/neighbours": [{"id": one["id"]} for one in some],
        "/relation": [{"name": relation, "order": order} for order in ORDERS],
        "/document": texts.to_pylist(),
        "/fact": [
            {"subject": one["subject_id"], "relation": one["relation"], "object": one["object_id"]}
            for one in facts.take(chance.choices(range(len(facts)), k=10)).to_pylist()
        ],
    }
    return {path: arguments for path, arguments in pages.items() if arguments}


def main(folder):
    base = kb.open(folder)
    pages, start = pages_of(base), time.perf_counter()
    command = [BIN / "relext", "serve", folder, "--port", "0"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as server:
        try:
            url, process = (
                re.search("http://[^/]+", server.stderr.readline())[0],
                psutil.Process(server.pid),
            )
            print(f"{base.manifest.counts['facts']:,} facts, {time.perf_counter() - start:.1f} s")
            time_pages(url, pages)
            peak = 0
            while "store is loading" in requests.get(url).text:
                peak = max(peak, sum(child.memory_info().rss for child in process.children()))
                time.sleep(0.5)
            size = sum(file.stat().st_size for file in Path(folder).glob("current/store/*/*"))
            print(f"Store loaded at {time.perf_counter() - start:.0f} s, in {peak / 1e9:.1f} GB")
            print(f"Disk {size / 1e9:.1f} GB; explorer {process.memory_info().rss / 1e9:.1f} GB")
            query = "SELECT ?s ?c { ?f rdf:subject ?s ; kb:confidence ?c } LIMIT 100"
            time_pages(url, pages | {"/sparql": [{"query": query}] * 10})
        finally:
            server.terminate()


if __name__ == "__main__":
    main(*sys.argv[1:])
