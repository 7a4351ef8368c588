"""A large build's store holds only what queries have needed. Here every build counts as large."""

import gc
import gzip
import shutil

import pyoxigraph as ox
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import BORN, EXAMPLE, ROOT, build

import kb
from kb.query import store
from kb.query.predicates import predicates_of
from kb.rdf.filtering import filtered
from kb.rdf.prefixes import prefixes

KNOWN = prefixes("http://example.org/kb/")
NAMED = [
    "SELECT * { ?s rel:born_in ?o }",
    "SELECT * { ?s <http://example.org/kb/relation/born_in>/rdfs:label ?o }",
    "PREFIX : <http://example.org/kb/schema/> SELECT * { ?f :confidence ?c ; :sentence ?s, ?t }",
    "PREFIX rel: <http://example.org/kb/schema/> SELECT * { ?f rel:line ?n }",
    "SELECT ?n { [ a type:PER ; rdfs:label ?n ] ^rdf:subject [] }",
    "SELECT * { ?s (rel:founded|^rel:acquired)+ ?o MINUS { ?s rel:born_in [] } }",
    "SELECT ?s (EXISTS { ?s rel:studied_at [] } AS ?e) { ?s rel:born_in [] }",
    "SELECT * { { SELECT ?s { ?s rel:founded ?o } } OPTIONAL { ?s rel:born\\_in ?p } }",
    "SELECT * { ?s rel:founded ?o FILTER NOT EXISTS { ?s rel:born_in ?p } }",
    "SELECT * { ?f rdf:predicate ?p . ?p rdfs:label ?l . [] void:property ?p }",
    "CONSTRUCT WHERE { ?s rel:born_in ?o }",
]
OPEN_ENDED = [
    "SELECT * { ?s ?p ?o }",
    "SELECT * { ?s rel:founded [ ?p ?o ] }",
    "SELECT * { ?s rel:founded ?o ; ?p ?x }",
    "SELECT * { ?s rel:founded ?o FILTER EXISTS { ?o ?p 1 } }",
    "SELECT * { ?s !rel:founded ?o }",
    "SELECT * { ?s rel:founded* ?o }",
    "SELECT * { ?s (rel:founded/rel:acquired)? ?o }",
    "DESCRIBE ?s { ?s rel:founded ?o }",
    "BASE <http://example.org/kb/> SELECT * { ?s <relation/founded> ?o }",
    "SELECT * { ?s rel:founded ?o LATERAL { ?o ?p ?x } }",
    "CONSTRUCT WHERE { ?s ?p ?o }",
    "SELECT * { ?s rel:founded ?o # a comment\r . ?o rel:acquired ?x\n}",
]


@pytest.fixture(scope="module")
def whole(model_folder, tmp_path_factory):
    folder = tmp_path_factory.mktemp("store")
    odd = BORN.format('Ann "A;b <c> . d\\', "Oslo") + ' ";kb:line 7 . \\'
    (folder / "corpus.txt").write_text(f"{odd}\n{(EXAMPLE / 'corpus.txt').read_text('utf-8')}")
    base = build(folder / "corpus.txt", model_folder, folder / "kb", min_confidence=0)
    assert len(base.store)
    return base


@pytest.fixture
def fresh(whole, tmp_path, monkeypatch):
    monkeypatch.setattr(store, "FEW_FACTS", 0)
    without = shutil.ignore_patterns("store")
    return shutil.copytree(whole.folder, tmp_path / "kb", symlinks=True, ignore=without)


def answer(base, query):
    return sorted(str(list(row)) for row in base.solve(query))


def stores(folder):
    return sorted(path.name for path in folder.glob("current/store/oxigraph-*"))


@pytest.mark.parametrize("query", NAMED)
def test_a_query_loads_only_its_predicates_and_loses_nothing(whole, fresh, query):
    assert answer(kb.open(fresh), query) == answer(whole, query) != []
    (name,) = stores(fresh)
    assert len(ox.Store.read_only(str(fresh / "current/store" / name))) < len(whole.store) / 2


@pytest.mark.parametrize("query", OPEN_ENDED)
def test_a_query_that_can_match_any_predicate_needs_all(query):
    assert predicates_of(query, KNOWN) is None


def test_the_store_grows_to_the_whole_graph_and_spares_its_readers(whole, fresh):
    early = kb.open(fresh)
    rows = early.solve(NAMED[0])
    for query in [*NAMED, NAMED[0]]:
        assert answer(kb.open(fresh), query) == answer(whole, query)
        gc.collect()
    assert len(stores(fresh)) == 2  # the early reader's, and the fullest
    assert set(kb.open(fresh).store) == set(whole.store)
    assert len(list(rows)) == len(answer(whole, NAMED[0]))
    assert answer(early, OPEN_ENDED[0]) == answer(whole, OPEN_ENDED[0])


def rdf_files():
    return sorted((ROOT / "tests/stored").glob("*/knowledge-base/builds/*/*/*.ttl.gz"))


@given(st.data())
def test_filtering_keeps_what_a_parser_would(whole, data):
    own = [f"{whole.folder}/{path}" for path in whole.manifest.rdf]
    with gzip.open(data.draw(st.sampled_from([*own, *rdf_files()]))) as file:
        triples = set(ox.parse(turtle := file.read(), ox.RdfFormat.TURTLE))
    iris = sorted({one.predicate.value for one in triples} | {"urn:none"})
    some = data.draw(st.sets(st.sampled_from(iris)))
    for wanted in (True, False):
        kept = ox.parse(filtered(turtle, some, KNOWN, keep=wanted), ox.RdfFormat.TURTLE)
        assert set(kept) == {one for one in triples if (one.predicate.value in some) == wanted}


def test_older_stores_go_once_nobody_reads_them(fresh):
    (left := fresh / f"current/store/oxigraph-{ox.__version__}.old").mkdir(parents=True)
    (left / "CURRENT").touch()
    base = kb.open(fresh)
    for query in NAMED[:3]:
        base.query(query)
    del base
    gc.collect()
    kb.open(fresh).query(OPEN_ENDED[0])
    assert stores(fresh) == [f"oxigraph-{ox.__version__}"]
