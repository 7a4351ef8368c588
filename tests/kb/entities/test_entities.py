import json
import re

import pyarrow as pa
import pyoxigraph as ox
import pytest
import rdflib
from hypothesis import given, settings
from hypothesis import strategies as st
from support import BORN, build, rows_of, train

from kb.build import classifying
from kb.rdf.prefixes import prefixes
from kb.rdf.terms import entity_terms, id_of
from kb.shuffle import partitions
from relext_core import RelextError
from relext_core.mentions.identity import TYPE_BITS, TYPE_PREFIX, entity_keys
from relext_core.mentions.literals import value_id

EVERYTHING = {"assume_related": True, "min_confidence": 0}
BASE = "http://kb.example/"


def stated(base, *columns):
    return sorted(zip(*base.facts().select(columns).to_pydict().values(), strict=True))


def classified(base, tmp_path):
    records = (tmp_path / "kb" / shard / "shard.json" for shard in base.manifest.shards)
    return {record.stat().st_mtime_ns for record in records}


starts = st.sampled_from(["", "Q", "http://", "https://a.b/", "http://a:", "urn:", "date:", "LOC:"])
ends = st.text(
    st.sampled_from([*'a1 _%20-:.é/?#@[>"\\\n', "\ue000", "\ufffe", "\u200f"]),
    min_size=1,
    max_size=6,
)


@settings(max_examples=150)
@given(st.sets(st.builds(str.__add__, starts, ends), min_size=1))
def test_distinct_ids_have_distinct_iris_that_both_parsers_take(ids):
    ids = list(ids)
    turtle = "".join(f"@prefix {name}: <{iri}> .\n" for name, iri in prefixes(BASE).items())
    turtle += "".join(
        f"{term} a {at} .\n" for at, term in enumerate(entity_terms(pa.array(ids)).to_pylist())
    )
    iris = [quad.subject.value for quad in ox.parse(turtle, ox.RdfFormat.TURTLE)]
    assert [id_of(iri, BASE) for iri in iris] == ids
    assert set(map(str, rdflib.Graph().parse(data=turtle, format="turtle").subjects())) == set(iris)


def test_wikidata_ids_and_iris_keep_their_iris(built):
    ids = ["Q42", "wd:Q42", "https://www.wikidata.org/wiki/Q42", "https://id.example/p#1", "q42"]
    base = built(
        [f'<e1 id="{one}">Ada</e1> was born in <e2 id="Q585">Oslo</e2>' for one in ids],
        **EVERYTHING,
    )
    assert sorted(base.query("SELECT ?s { ?s rel:born_in wd:Q585 }")["s"].to_pylist()) == [
        "http://example.org/kb/entity/q42",
        "http://www.wikidata.org/entity/Q42",
        "https://id.example/p#1",
    ]


@pytest.mark.parametrize(
    ("named", "value"),
    [
        *[
            (f"DATE:{text}", "date:1976-07-04")
            for text in (
                "july 4, 1976",
                "july 4 , 1976",
                "4th of july 1976",
                "jul. 4 1976",
                "1976-07-04",
            )
        ],
        ("TIME:1976", "date:1976"),
        ("DATE:may 1976", "date:1976-05"),
        ("DATE:25/12/1976", "date:1976-12-25"),
        ("DATE:12/25/1976", "date:1976-12-25"),
        ("NUM:1,234,567.50", "number:1234567.5"),
        ("NUM:−3", "number:-3"),
        ("NUM:0.125", "number:0.125"),
        *[
            (f"DATE:{text}", None)
            for text in ("04/07/1976", "february 30, 1976", "the 1970s", "76", "0/0/1976", "١٩٧٦")
        ],
        *[(f"NUM:{text}", None) for text in ("1,000", "1.000", "1,5", "007", "three", "9" * 30)],
    ],
)
def test_only_unambiguous_text_is_a_value(named, value):
    assert value_id(named) == (value or named)


def test_dates_and_numbers_are_typed_literals(built):
    objects = [
        ("DATE", "July 4, 1976"),
        ("DATE", "4 July 1976"),
        ("DATE", "1815"),
        ("NUM", "2.50"),
        ("DATE", "spring"),
        ("ORG", "1815"),
    ]
    rows = [
        {"text": f"Ada of {text}", "subject": "Ada", "object": text, "object_type": kind}
        for kind, text in objects
    ]
    base = built(map(json.dumps, rows), **EVERYTHING)
    found = base.query(
        "SELECT DISTINCT ?o (STRAFTER(STR(DATATYPE(?o)), '#') AS ?t) { [] rdf:object ?o FILTER isLiteral(?o) } ORDER BY STR(?o)"
    )
    assert found["t"].to_pylist() == ["gYear", "date", "decimal"]
    assert base.query('ASK { ?s ?p ?o FILTER(?o > "1976-07-03"^^xsd:date) }')
    assert sorted(base.entities()["name"].to_pylist()) == ["1815", "Ada", "spring"]
    assert (
        None,
        None,
        rdflib.Literal("1815", datatype=rdflib.XSD.gYear, normalize=False),
    ) in base.graph()


@pytest.mark.parametrize(
    ("aliases", "expected"),
    [
        ("alias,name\nada,Ada Lovelace\nLady L,Ada\n", [("PER:ada lovelace", 3)]),
        (
            "\ufeffCanonical;Alias\r\n\r\nAda Lovelace;Lady L\r\n",
            [("PER:ada", 1), ("PER:ada lovelace", 2)],
        ),
        ("name,aliases\nAda,Lady L | Ada Lovelace\n", [("PER:ada", 3)]),
        ("Lady L\tAda\n", [("PER:ada", 2), ("PER:ada lovelace", 1)]),
        (
            "alias,name,type\nAda,X,LOC\n",
            [("PER:ada", 1), ("PER:ada lovelace", 1), ("PER:lady l", 1)],
        ),
        ("alias,name,type,id\nLady L,Ada,,\nAda,Ada Lovelace,Person,Q7259\n", [("Q7259", 3)]),
    ],
)
def test_aliases_merge_names_without_classifying_again(
    built, write, model_folder, tmp_path, aliases, expected
):
    lines = [BORN.format(name, "Oslo") for name in ("Ada", "Ada Lovelace", "Lady L")]
    before = built(lines)
    stamps = classified(before, tmp_path)
    aliases = write(aliases, "aliases.csv")
    base = build(tmp_path / "input.txt", model_folder, tmp_path / "kb", aliases=aliases)
    assert stated(base, "subject_id", "support") == expected
    assert set(base.evidence()["subject_id"].to_pylist()) == {one for one, _ in expected}
    assert classified(base, tmp_path) == stamps


def test_aliases_of_dates_and_of_types_with_a_colon(built, write):
    line = '<e1 type="schema:Person">Zed</e1> was born in <e2 type="DATE">Independence Day</e2>'
    aliases = write("alias,name,type\nZed,Zelda,\nIndependence Day,4 July 1976,DATE\n", "a.csv")
    ids = stated(built([line], aliases=aliases, **EVERYTHING), "subject_id", "object_id")
    assert set(*ids) == {"SCHEMA:PERSON:zelda", "date:1976-07-04"}


@given(st.lists(st.text("aB1:", max_size=6).flatmap(lambda t: st.sampled_from([t, f"name:{t}"]))))
def test_keys_and_the_pattern_agree_on_an_id_s_type(ids):
    for one, key in zip(ids, entity_keys(pa.array(ids, pa.string())), strict=True):
        found = re.match(TYPE_PREFIX, one)
        assert key & TYPE_BITS == (
            entity_keys(pa.array([found[1] + "x"]))[0] & TYPE_BITS if found else 0
        )


def test_an_alias_brings_its_silent_sentences_and_spares_given_ids(built, write, monkeypatch):
    lines = [
        BORN.format("Ada", "Oslo"),
        '<e1 type="PER" id="lady">Lady</e1> was born in <e2 type="LOC">Rome</e2>.',
    ]
    lines += [
        f'<e1 type="PER">Lady</e1> visited <e2 type="LOC">Oslo</e2> in {n}.' for n in range(2000)
    ]
    assert stated(built(lines), "subject_id") == [("PER:ada",), ("lady",)]
    monkeypatch.setattr(partitions, "BUCKET_BYTES", 9000)
    monkeypatch.setattr(classifying, "_LEAST_RANGE_BYTES", 1)
    merged = built(lines, aliases=write("Lady,Ada\n", "aliases.csv"), shard_bytes=50_000)
    assert stated(merged, "subject_id") == [("lady",)]


@pytest.mark.parametrize(
    ("option", "content", "message"),
    [
        ("aliases", "a,b\nb,c\nc,a\n", "lead back to it"),
        ("aliases", "alias,name\na,\n", "line 2: the name is empty"),
        ("relations", '"born_in(e2,e1)",P19\n', "cannot be turned round"),
        ("relations", "relation,wiki prop\nborn_in,P19\n", "says nothing of its relations"),
        ("relations", "born_in,birth place\n", "is not a property"),
        ("relations", "relation,property\nflies,P1\n", "names none of the model's relations"),
        ("relations", "relation,symmetric\nborn_in,maybe\n", "must be yes or no"),
        ("relations", "born_in,P19\nBorn In,P20\n", "two rows that differ"),
    ],
)
def test_a_faulty_table_is_explained(built, write, option, content, message):
    with pytest.raises(RelextError, match=message):
        built([BORN.format("Ada", "Oslo")], **{option: write(content, "table.csv")})


def test_relations_get_properties_types_and_symmetry(built, write, model_folder, tmp_path):
    def directed(subject, verb, target, kinds=("PER", "ORG")):
        return json.dumps(
            {
                "text": f"{subject} {verb} {target}.",
                "subject": subject,
                "object": target,
                "subject_type": kinds[0],
                "object_type": kinds[1],
            }
        )

    lines = [
        directed("Ada", "was born in", "Oslo", ("PERSON", "GPE")),
        directed("Bob", "was born in", "Rome", ("", "")),
        directed("Cyd", "was born in", "Acme", ("PER", "DRUG")),
        directed("Ada", "works for", "Acme"),
        directed("Ada", "founded", "Acme"),
    ]
    plain = built(lines, **EVERYTHING)
    stamps = classified(plain, tmp_path)
    table = "Relation,Property,Subject type,Object type,Symmetric\nBorn in,P19,PER,LOC|ORG,\nworks_for,schema:affiliation,,,yes\nfounded,<http://schema.org/affiliation>,,,x\n"
    base = build(
        tmp_path / "input.txt",
        model_folder,
        tmp_path / "kb",
        relations=write(table, "r.csv"),
        **EVERYTHING,
    )
    assert stated(base, "subject", "relation", "object", "support") == [
        ("Acme", "works_for", "Ada", 2),
        ("Ada", "born_in", "Oslo", 1),
        ("Bob", "born_in", "Rome", 1),
    ]
    assert base.manifest.counts["facts_of_wrong_types"] == 1
    assert base.query(
        "ASK { ent:PER:ada wdt:P19 ?o ; schema:affiliation ?c . ?c schema:affiliation ent:PER:ada . schema:affiliation a owl:SymmetricProperty }"
    )
    assert classified(base, tmp_path) == stamps
    assert rows_of(base.evidence(), ["counted", "reason"]) == rows_of(
        plain.evidence(), ["counted", "reason"]
    )


def test_wiki80_answers_two_hops_in_wikidata_s_terms(data, hasty, tmp_path, write):
    folder = data / "wiki80"
    train(
        write("".join((folder / "train.jsonl").read_text("utf-8").splitlines(True)[::16])),
        tmp_path / "model",
    )
    base = build(
        folder / "dev.txt",
        str(tmp_path / "model"),
        tmp_path / "kb",
        relations=str(folder / "label_to_pid.tsv"),
        **EVERYTHING,
    )
    assert len(base.manifest.properties) == len(base.manifest.relations)
    hop = "FILTER(STRSTARTS(STR(?p), STR(wdt:)) && STRSTARTS(STR(?q), STR(wdt:)))"
    path = base.query(f"SELECT * {{ ?a ?p ?b . ?b ?q ?c {hop} }} LIMIT 1").to_pylist()[0]
    a, p, q = (path[name].rpartition("/")[2] for name in "apq")
    assert path["c"] in base.query(f"SELECT ?c {{ wd:{a} wdt:{p}/wdt:{q} ?c }}")["c"].to_pylist()
