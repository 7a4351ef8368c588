"""`make test-neo4j` fetches Neo4j's jars, and runs the tests that need them too."""

import csv
import json
import os
import subprocess
from collections import Counter
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from kb.export.graph import DETAILS
from kb.export.neo4j import relationship_types

HOME = os.environ.get("RELEXT_NEO4J")
# The database runs inside the test's Java process, which neither listens nor calls out.
SETTINGS = """
dbms.usage_report.enabled=false
dbms.fleet_manager.enabled=false
server.fleet_discovery.enabled=false
server.bolt.enabled=false
server.http.enabled=false
server.memory.pagecache.size=32m
db.tx_log.preallocate=false
"""
TEXT = st.text(st.sampled_from('aA2 _-,;"\\\r\né🗼'), min_size=1, max_size=6)


def answers(base, folder, *queries):
    """Run the printed command with Neo4j's own importer, and then the queries."""
    command = base.export("neo4j", folder / "out").command
    (home := folder.parent / "home").joinpath("conf").mkdir(parents=True)
    (home / "conf/neo4j.conf").write_text(SETTINGS)
    admin = home / "neo4j-admin"
    admin.write_text('#!/bin/sh\nexec java org.neo4j.cli.AdminTool "$@"\n')
    admin.chmod(0o755)
    env = os.environ | {
        "PATH": f"{home}:{os.environ['PATH']}",
        "CLASSPATH": f"{Path(HOME).resolve()}/lib/*",
        "JDK_JAVA_OPTIONS": "--add-opens=java.base/java.nio=ALL-UNNAMED -Xmx1g -XX:TieredStopAtLevel=1 -Dstdout.encoding=UTF-8",
        "NEO4J_HOME": str(home),
        "NEO4J_CONF": str(home / "conf"),
    }
    for step in (["sh", "-c", command], ["java", Path(__file__).with_name("Query.java"), home, *queries]):  # fmt: skip
        done = subprocess.run(step, cwd=home, env=env, capture_output=True, timeout=300)
        assert done.returncode == 0, (done.stdout + done.stderr).decode()
    return [json.loads(line) for line in done.stdout.splitlines()[-len(queries) :]]


@pytest.mark.skipif(not HOME, reason="run by make test-neo4j")
@pytest.mark.parametrize(
    ("base", "folder"), [("2", "plain"), ("awkward", "it's, a (b)+")], indirect=["base"]
)
def test_neo4j_imports_what_is_in_parquet(base, tmp_path, folder):
    counts, edges, nodes = answers(
        base,
        tmp_path / folder,
        "MATCH ()-[r]->() RETURN type(r) AS type, count(*) AS facts",
        "MATCH (s)-[r]->(o) RETURN r {.*, subject_id: s.id, object_id: o.id} AS edge",
        "MATCH (n) RETURN properties(n) AS node, labels(n) AS labels",
    )
    facts, types = base.facts().to_pylist(), relationship_types(base.manifest.relations)
    assert {row["type"]: row["facts"] for row in counts} == Counter(types[f["relation"]] for f in facts)  # fmt: skip
    assert len(counts) == len({fact["relation"] for fact in facts})
    names = [name for name in ("subject_id", "object_id", *DETAILS.names) if name != "symmetric"]
    assert Counter(tuple(map(row["edge"].get, names)) for row in edges) == Counter(tuple(map(fact.get, names)) for fact in facts)  # fmt: skip
    found = {row["node"]["id"]: row for row in nodes}
    assert len(found) == len(nodes)
    assert set(found) == {fact[end] for fact in facts for end in ("subject_id", "object_id")}
    for entity in base.entities().to_pylist():
        row = found.pop(entity["id"])
        assert row["node"] == {key: value for key, value in entity.items() if value}
        assert set(row["labels"]) == {"Entity", *entity["types"]}
    assert all(row["labels"] == [id.partition(":")[0].title()] for id, row in found.items())


@given(st.sets(TEXT))
def test_no_two_relations_share_a_type(labels):
    types = relationship_types(labels | {"a", "A", "a 2"})
    assert len(set(types.values())) == len(types)
    assert all(types.values())


def test_a_type_does_not_depend_on_the_filters(awkward, tmp_path):
    awkward.export("neo4j", tmp_path, relation="born_in")
    assert '"BORN_IN_4","born_in"' in (tmp_path / "relationships.csv").read_text()


@given(TEXT)
def test_any_text_comes_back(handmade, tmp_path, text):
    known = [{"id": text, "other_names": [text, text]}]
    tables = []
    for path in handmade([(text, text, "other")], known).export("neo4j", tmp_path).paths:
        with open(path, encoding="utf-8", newline="") as file:
            tables.append(next(csv.DictReader(file)))
    node, edge = tables
    assert node["id:ID(relext)"] == edge[":START_ID(relext)"] == edge["relation:string"] == text
    assert node["other_names:string[]"].split("\x1f") == [text, text]
