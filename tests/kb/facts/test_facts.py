import gzip
import json

import pyoxigraph as ox
import pytest
import rdflib
from hypothesis import given, settings
from hypothesis import strategies as st
from support import BORN, EXAMPLE, build

from relext_core.mentions.literals import value_id

EVERYTHING = {"assume_related": True, "min_confidence": 0}
STATEMENTS = """SELECT ?subject ?relation ?object ?confidence ?support ?sentence ?source ?line {
  ?f rdf:subject ?s ; rdf:predicate ?p ; rdf:object ?o ; kb:confidence ?confidence ;
     kb:support ?support ; kb:sentence ?sentence ; kb:source ?source ; kb:line ?line .
  ?s ?p ?o ; rdfs:label ?subject . ?p rdfs:label ?relation . ?o rdfs:label ?object }"""


def assert_rdf_agrees(base, folder):
    for path in base.manifest.rdf:
        text = gzip.decompress((folder / path).read_bytes())
        by_oxigraph = {
            (q.subject.value, q.predicate.value, q.object.value)
            for q in ox.parse(text, ox.RdfFormat.TURTLE)
        }
        assert {
            tuple(map(str, t)) for t in rdflib.Graph().parse(data=text, format="turtle")
        } == by_oxigraph
    answered = base.query(STATEMENTS)
    keys = ["subject_id", "relation", "object_id", "source", "line"]
    sentences = base.evidence().group_by([*keys, "sentence"]).aggregate([])
    facts = base.facts().join(sentences, keys).select(answered.column_names)
    assert sorted(answered.to_pylist(), key=repr) == sorted(facts.to_pylist(), key=repr)


def test_rdf_agrees_with_parquet_and_describes_itself(model_folder, tmp_path):
    base = build(EXAMPLE / "corpus.txt", model_folder, tmp_path, base_iri="https://data.example/x")
    assert len(base.facts()) > 40
    assert_rdf_agrees(base, tmp_path)
    people = base.query("SELECT ?who { ?who a type:PER ; rel:born_in ?where }")["who"].to_pylist()
    assert people[0].startswith("https://data.example/x/entity/PER:")
    described = "SELECT ?n { ?d a void:Dataset ; void:propertyPartition [ void:property rel:born_in ; void:triples ?n ] }"
    assert base.query(described)["n"].to_pylist() == [base.manifest.relations["born_in"]]


any_name = st.text(st.characters(codec="utf-8"), max_size=8).map(lambda text: f"x{text}x")


@settings(max_examples=10)
@given(st.lists(any_name, max_size=30))
def test_any_text_survives_rdf(write, model_folder, tmp_path, drawn):
    hard = [
        "C++",
        "U.S.",
        "Zoë",
        "AC/DC",
        "50%",
        "a>b",
        "東京",
        'a\\r"\t\n\r\u2028\0\\u0041b',
        "-",
        "_",
        ".",
    ]
    names = list(dict.fromkeys(hard + drawn))
    rows = [
        {
            "text": f"{name} {at}",
            "subject": name,
            "subject_start": 0,
            "subject_id": f"{name}",
            "object": str(at),
            "object_start": len(name) + 1,
        }
        for at, name in enumerate(names)
    ]
    base = build(
        write("\n".join(map(json.dumps, rows))), model_folder, tmp_path / "kb", **EVERYTHING
    )
    assert sorted(base.facts()["subject"].to_pylist()) == sorted(names)
    assert_rdf_agrees(base, tmp_path / "kb")


@pytest.mark.parametrize(
    ("mentions", "entities"),
    [
        ([">New  York", ">new york", ">NEW YORK"], 1),
        ([">Zoë", ">Zoe\u0308", ">ZOË"], 1),
        ([">US", ">us"], 2),
        ([' type="PER">Paris', ' type="HERO">Paris'], 2),
        ([' type="Person">Paris', ' type="PER">Paris'], 1),
        ([' id="Q1">Paris', ' id="Q2">Paris', ">Q1"], 3),
    ],
)
def test_which_mentions_are_one_entity(built, mentions, entities):
    base = built(
        [f"<e1{mention}</e1> was born in <e2>Oslo</e2>" for mention in mentions], **EVERYTHING
    )
    assert len(base.entities()) == entities + 1


def test_two_names_with_one_id_are_one_entity_with_two_labels(built):
    lines = [
        f'<e1 id="Q7" type="PER">{name}</e1> was born in <e2>Oslo</e2>'
        for name in ("Ada", "Lovelace", "Lovelace")
    ]
    found = built(lines, **EVERYTHING).query(
        "SELECT ?a ?b { wd:Q7 rdfs:label ?a ; skos:altLabel ?b ; a type:PER }"
    )
    assert found.to_pylist() == [{"a": "Lovelace", "b": "Ada"}]


def test_an_annotations_own_number_is_no_identity(built):
    def document(name):
        spans = [(0, 3), (7, 11)]
        entities = [
            {"id": at, "start_offset": a, "end_offset": b} for at, (a, b) in enumerate(spans)
        ]
        return json.dumps({"text": f"{name} of Oslo", "entities": entities, "relations": []})

    assert sorted(
        built(map(document, ["Ada", "Bob"]), **EVERYTHING).entities()["name"].to_pylist()
    ) == ["Ada", "Bob", "Oslo"]


def test_copies_of_a_sentence_count_once(built, model):
    sentence = BORN.format("Ada", "Oslo")
    facts = built([sentence] * 1000).facts()
    assert facts["support"].to_pylist() == [1]
    assert facts["confidence"] == model.predict([sentence])["confidence"]


def test_two_hits_among_ten_thousand_sentences_are_no_fact(built):
    hits = [BORN.format("Ada", "Oslo") + end for end in ("", " Yes.")]
    assert built(hits).facts()["support"].to_pylist() == [2]
    silent = [
        f'<e1 type="PER">Ada</e1> visited <e2 type="LOC">Oslo</e2> in {n}.' for n in range(9998)
    ]
    base = built(hits + silent)
    assert len(base.facts()) == 0
    assert base.evidence()["line"].to_pylist()[:2] == [1, 2]


def test_evidence_keeps_the_whole_of_a_long_sentence(built):
    base = built([f"<e1>Ada</e1> {'word ' * 700}<e2>Oslo</e2>"], **EVERYTHING)
    assert base.evidence()["sentence"].to_pylist() == [f"Ada {'word ' * 700}Oslo"]


@pytest.mark.downloads
def test_one_clear_statement_stands_among_twenty_other_sentences(write, tmp_path):
    silent = [
        f'<e1 type="PER">Ada</e1> visited <e2 type="LOC">Oslo</e2> in {n}.' for n in range(20)
    ]
    corpus = write("\n".join([BORN.format("Ada", "Oslo"), *silent]))
    facts = build(corpus, "wikidata", tmp_path / "kb").facts()
    assert facts["relation"].to_pylist() == ["place of birth"]


@pytest.mark.parametrize(
    ("before", "between", "end", "reason"),
    [
        ("", "was not born in", ".", "negated"),
        ("So ", "was born in", "?", "asked"),
        ("If ", "was born in", ", we win.", "supposed"),
        ("It is false that ", "was born in", ".", "denied"),
    ],
)
def test_what_is_not_asserted_makes_no_fact(built, before, between, end, reason):
    line = f'{before}<e1 type="PER">Ada</e1> {between} <e2 type="LOC">Oslo</e2>{end}'
    base = built([line], **EVERYTHING)
    assert base.evidence().select(["counted", "reason"]).to_pylist() == [
        {"counted": False, "reason": reason}
    ]
    assert (len(base.facts()), base.manifest.counts["facts_ruled_out"]) == (0, 1)


def test_types_that_training_never_saw_for_a_relation_are_refused(built):
    base = built(['<e1 type="LOC">Ada</e1> was born in <e2 type="LOC">Oslo</e2>.'], **EVERYTHING)
    assert base.evidence()["reason"].to_pylist() == ["wrong types"]
    assert (len(base.facts()), base.manifest.counts["facts_of_wrong_types"]) == (0, 1)


def test_a_relation_with_one_value_keeps_the_best_supported(built, write):
    lines = [
        BORN.format("Ada", place) + end
        for place, end in (("Oslo", ""), ("Rome", ""), ("Rome", " Yes."))
    ]
    base = built(lines, relations=write("relation,single\nborn_in,yes", "relations.csv"))
    assert base.facts()["object"].to_pylist() == ["Rome"]
    assert [
        row["object"] for row in base.evidence().to_pylist() if row["reason"] == "outvoted"
    ] == ["Oslo"]


def test_dates_of_any_precision_compare_as_text(built):
    dates = "1899", "May 1899", "4 May 1899", "1900", "4 May 1901"
    base = built(
        [
            f'<e1>P{at}</e1> was born in <e2 id="{value_id("DATE:" + one.lower())}">then</e2>'
            for at, one in enumerate(dates)
        ],
        **EVERYTHING,
    )
    query = 'SELECT ?d { ?f rdf:object ?d FILTER(isLiteral(?d) && STR(?d) < "1900") }'
    assert len(base.query(query)) == 3
