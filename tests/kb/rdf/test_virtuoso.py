"""The steps that docs/querying.md gives for a separate server."""

import re
import shutil
import subprocess

import pytest
import requests
from servers import free_port
from support import BORN, EXAMPLE, ROOT

SETTINGS = """[Database]
DatabaseFile = {0}/virtuoso.db
TransactionFile = {0}/virtuoso.trx
[Parameters]
ServerPort = 127.0.0.1:{1}
DisableUnixSocket = 1
DirsAllowed = {0}
[HTTPServer]
ServerPort = 127.0.0.1:{2}
"""
QUERY = """SELECT ?s ?o ?sentence { ?f rdf:subject ?s ; rdf:predicate ?p ; rdf:object ?o ;
    <http://example.org/kb/schema/sentence> ?sentence . ?s ?p ?o }"""


@pytest.mark.skipif(not shutil.which("virtuoso-t"), reason="Virtuoso is not installed")
def test_virtuoso_loads_the_rdf_and_gives_the_same_answers(built, tmp_path):
    lines = [BORN.format(name, "Oslo") for name in ("Zoë O'Neil", "C++", "-50%", "東京", 'a\\b"')]
    lines += ['<e1 id="Q7259" type="PER">Ada</e1> was born in <e2 type="DATE">1815</e2>.']
    base = built(lines + (EXAMPLE / "corpus.txt").read_text("utf-8").splitlines(), min_confidence=0)
    sql, http = free_port(), free_port()
    (tmp_path / "virtuoso.ini").write_text(SETTINGS.format(tmp_path, sql, http))
    steps = re.search(
        r"```sql\n(ld_dir.*?)```", (ROOT / "docs/querying.md").read_text("utf-8"), re.S
    )[1]
    with subprocess.Popen(
        ["virtuoso-t", "+foreground"], cwd=tmp_path, stderr=subprocess.PIPE, text=True
    ) as server:
        try:
            assert any("Server online" in line and "HTTP" not in line for line in server.stderr)
            steps = steps.replace("/data/my-kb", str(tmp_path / "kb"))
            subprocess.run(
                ["isql-vt", f"127.0.0.1:{sql}", "dba", "dba"], input=steps, text=True, check=True
            )
            answer = requests.get(
                f"http://127.0.0.1:{http}/sparql", {"query": QUERY, "format": "json"}
            )
        finally:
            server.kill()
    rows = [
        {name: cell["value"] for name, cell in row.items()}
        for row in answer.json()["results"]["bindings"]
    ]
    assert len(rows) == base.manifest.counts["facts"]
    assert sorted(rows, key=repr) == sorted(base.query(QUERY).to_pylist(), key=repr)
