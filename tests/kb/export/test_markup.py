import re
from collections import Counter

import networkx as nx
import pytest
from hypothesis import given
from hypothesis import strategies as st

READERS = {"graphml": nx.read_graphml, "gexf": nx.read_gexf}
FORBIDDEN = re.compile("[\0-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")
TEXT = st.text(st.sampled_from("a <>&\"';\\\t\r\n\0\x1b\x85\ufffd\uffffé🗼"), min_size=1)
pytestmark = pytest.mark.parametrize("to", READERS)


def as_text(text):
    return FORBIDDEN.sub("\ufffd", text)


def as_id(text):
    return re.sub(f"\ufffd|{FORBIDDEN.pattern}", lambda found: f"\ufffd{ord(found[0]):04X}", text)


def test_networkx_reads_every_fact_and_no_other_node(base, to, tmp_path):
    done, facts = base.export(to, tmp_path / "g"), base.facts().to_pylist()
    graph = READERS[to](tmp_path / "g")
    assert Counter(
        (s, o, d["relation"], d["confidence"], d["support"], d["source_file"])
        for s, o, d in graph.edges(data=True)
    ) == Counter(
        (as_id(f["subject_id"]), as_id(f["object_id"]), as_text(f["relation"]), f["confidence"], f["support"], as_text(f["source"]))
        for f in facts
    )  # fmt: skip
    assert (done.facts, done.nodes) == (len(facts), len(graph))
    assert (tmp_path / "g").read_bytes().count(b"<node ") == len(graph)
    assert all(data["label"] and graph.degree(node) for node, data in graph.nodes(data=True))


def test_literals_are_nodes_and_citations_are_typed(awkward, to, tmp_path):
    awkward.export(to, tmp_path / "g")
    graph = READERS[to](tmp_path / "g")
    assert {"label": "1815-12-10", "type": "DATE", "year": 1815}.items() <= graph.nodes["date:1815-12-10"].items()  # fmt: skip
    assert graph.nodes["number:-2.5"]["number"] == -2.5
    (edge,) = graph["a,b"]["a;b"].values()
    assert {"page": 3, "past": True, "sentence_end": 9, "weight": 0.9}.items() <= edge.items()


@given(ids=st.lists(TEXT, min_size=2, max_size=2, unique=True), name=TEXT, relation=TEXT)
def test_any_text_comes_back(handmade, tmp_path, to, ids, name, relation):
    facts = [(ids[0], relation, ids[1], {"subject": name, "title": name})]
    handmade(facts).export(to, tmp_path / "g")
    graph = READERS[to](tmp_path / "g")
    ((subject, object, edge),) = graph.edges(data=True)
    assert [subject, object] == list(map(as_id, ids))
    assert graph.nodes[subject]["label"] == edge["title"] == as_text(name)
    assert edge["relation"] == as_text(relation)
