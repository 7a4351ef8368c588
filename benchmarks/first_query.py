"""Time the first `relext query` on a knowledge base, for several queries. Linux only.

python benchmarks/first_query.py KB

It deletes the knowledge base's cached store before each.
"""

import shutil
import sys
from pathlib import Path

from speed import BIN, run

import kb

QUERIES = {
    "one relation, with names": "SELECT * { ?s rel:RELATION ?o . ?s rdfs:label ?name } LIMIT 10",
    "the surest facts": """SELECT * {
        { SELECT * { ?f kb:confidence ?c } ORDER BY DESC(?c) LIMIT 10 }
        ?f rdf:subject ?s ; rdf:predicate ?p ; rdf:object ?o
    }""",
    "any predicate": "SELECT * { ?s ?p ?o } LIMIT 10",
}


def main(folder):
    manifest = kb.open(folder).manifest
    relation = max(manifest.relations, key=manifest.relations.get).replace(" ", "_")
    print(f"{manifest.counts['facts']:,} facts")
    for name, query in QUERIES.items():
        shutil.rmtree(Path(folder, "current/store"), ignore_errors=True)
        command = [BIN / "relext", "query", folder, query.replace("RELATION", relation)]
        (first, memory), (again, _) = run(command), run(command)
        print(f"{name:28}{first:6.1f} s in {memory}, then {again:.1f} s", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
