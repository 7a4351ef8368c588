import json
from collections import defaultdict

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import build

from kb.entities.linking import links_of
from kb.entities.profiles import acronym_profiles, profiles_of
from kb.entities.relinking import Links
from kb.schemas import EVIDENCE, PROFILES
from relext_core.mentions.naming import derived
from relext_core.models.relations import Relation, Relations
from relext_core.schemas import ACRONYMS, batch_of, concat
from relext_core.settings import ReadOptions
from relext_core.text import strings
from relext_core.text.namespaces import USUAL

RELATIONS = Relations(
    (
        Relation("born", "born", single=True),
        Relation("country", "country", USUAL["wdt"] + "P17", single=True),
        Relation("in", "in", USUAL["wdt"] + "P131"),
    )
)


def evidence_of(rows):
    """A row is a document, a line, a subject, a relation, an object and a confidence."""
    documents, lines, subjects, relations, objects, confidences = map(list, zip(*rows, strict=True))
    columns = {}
    for side, names, kind in (("subject", subjects, "PER"), ("object", objects, "TIME")):
        types, names = (
            pa.array([kind if one == "born" else "LOC" for one in relations]),
            pa.array(names),
        )
        ids, full = derived(names, types, np.zeros(len(rows), np.uint64))
        columns |= {side: names, f"{side}_id": ids, f"{side}_name": full, f"{side}_type": types}
    return batch_of(
        EVIDENCE, **columns, relation=relations, confidence=confidences, source=["a"] * len(rows),
        line=lines, document_line=documents, sentence_hash=strings.hashes(pa.array(map(repr, rows), pa.string())),
    )  # fmt: skip


def linked(*shards):
    """Returns each row's final subject, or the reason why it does not count."""
    evidence = list(map(evidence_of, shards))
    links = links_of(
        concat(PROFILES, [profiles_of(one, RELATIONS, at) for at, one in enumerate(evidence)])
    )
    own = (Links(links.filter(links["shard"].to_numpy() == at)) for at in range(len(shards)))
    rows = (
        row
        for one, some in zip(own, evidence, strict=True)
        for row in one.applied(some).to_pylist()
    )
    return [row["reason"] or row["subject_id"].removeprefix("name:") for row in rows]


def apart(*facts):
    return linked([(at, at, *fact.split("/"), 0.9) for at, fact in enumerate(facts)])


def test_a_town_is_not_its_better_known_namesake():
    assert apart("London/in/Ontario") == ["london ontario"]
    assert apart("London/in/England", "London/country/UK", "London/in/Ontario", "London/country/Canada") == [
        "london", "london", "london ontario", "london ontario",
    ]  # fmt: skip


def test_places_split_by_region_and_the_usual_one_keeps_its_id():
    facts = ["Salem/in/Oregon"] * 2 + ["Salem/in/Ohio", "Salem/country/United States"]
    assert apart(*facts) == ["salem", "salem", "salem ohio", "salem"]


def test_what_lies_in_several_countries_stays_whole():
    assert set(apart("Danube/country/Austria", "Danube/country/Hungary")) == {"danube"}


def test_people_born_in_other_years_are_two_even_in_one_file():
    rows = [(1, 1, "John Carter", "born", "1802", 0.9), (1, 2, "John Carter", "born", "1985", 0.9)]
    assert linked(rows) == ["john carter 1802", "john carter 1985"]


def test_one_person_has_one_date_of_birth():
    dates = "1950", "3 May 1950", "4 May 1950", "3 May 1950"
    assert apart(*(f"Ada Holt/born/{one}" for one in dates)) == [
        "outvoted",
        "ada holt",
        "outvoted",
        "ada holt",
    ]


def test_a_doubtful_fact_loses_and_splits_nothing():
    rows = [
        (1, 1, "Arendal", "country", "Norway", 0.9),
        (2, 2, "Arendal", "country", "Sweden", 0.6),
    ]
    assert linked(rows) == ["arendal", "outvoted"]


FACTS = st.one_of(
    st.tuples(st.sampled_from(["Paris", "Salem"]), st.sampled_from(["in", "country"]), st.sampled_from(["France", "Texas", "Ohio", "US", "Gaul"])),
    st.tuples(st.just("Ada Holt"), st.just("born"), st.sampled_from(["1950", "1951", "May 1950", "1800"])),
)  # fmt: skip
ROWS = st.tuples(st.integers(1, 4), st.integers(1, 3), FACTS, st.sampled_from([0.6, 0.9]))


@given(st.lists(ROWS, min_size=1, max_size=14), st.randoms())
def test_no_order_and_no_shard_changes_a_link(drawn, random):
    rows, shards = (
        [(document, line, *fact, sure) for document, line, fact, sure in drawn],
        defaultdict(list),
    )
    for row in random.sample(rows, len(rows)):
        shards[row[0] % 3].append(row)
    cut = [row for shard in shards.values() for row in shard]
    assert dict(zip(cut, linked(*shards.values()), strict=True)) == dict(
        zip(rows, linked(rows), strict=True)
    )


@pytest.mark.parametrize(
    ("meanings", "merged"),
    [("a..", "a"), ("aab.", "a"), ("ab.", None), ("a" + "." * 9, None), ("..", None)],
)
def test_an_acronym_takes_the_meaning_that_documents_agree_on(meanings, merged):
    ids = ["WHO" if one == "." else one for one in meanings]
    uses = pa.table(batch_of(ACRONYMS, acronym=["WHO"] * len(ids), id=ids, name=ids))
    assert links_of(acronym_profiles(uses, 0))["new_id"].to_pylist() == ([merged] if merged else [])


TEXTS = (
    "Mercury, the singer, was born in Oslo.",
    "Mercury was born in Rome. He was a god.",
    "Mercury was born in Lima.",
)


@pytest.mark.parametrize("table", ["entities", "aliases"])
def test_a_shared_name_goes_to_the_row_that_its_document_supports(
    write, model_folder, tmp_path, table
):
    names = "name,id,type,description\nOslo,,LOC,\nRome,,LOC,\nLima,,LOC,\n"
    names += (
        "Mercury,Q1,PER,singer\nMercury,Q2,PER,Roman god"
        if table == "entities"
        else "Mercury,,PER,"
    )
    aliases = (
        "alias,name,id,description\nMercury,Freddie Mercury,Q1,singer\nMercury,Hermes,Q2,Roman god"
    )
    corpus = write("\n".join(json.dumps({"text": one}) for one in TEXTS), "c.jsonl")
    options = {"aliases": write(aliases, "aliases.csv")} if table == "aliases" else {}
    reading = ReadOptions(entities=write(names, "names.csv"))
    base = build(
        corpus, model_folder, tmp_path / "kb", reading=reading, assume_related=True, **options
    )
    found = {row["object"]: row["subject_id"] for row in base.evidence().to_pylist()}
    assert (found["Oslo"], found["Rome"]) == ("Q1", "Q2")
    assert "mercury" in found["Lima"]


def test_a_doubtful_day_does_not_oust_a_sure_year():
    rows = [(1, 1, "Ada Holt", "born", "1950", 0.9), (2, 2, "Ada Holt", "born", "3 May 1950", 0.51)]
    assert linked(rows) == ["ada holt", "outvoted"]


def test_shards_without_evidence_keep_their_own_documents(write, model_folder, tmp_path):
    for name in "ab":
        write(f"It rains in {name}.", f"c/{name}.txt")
    base = build(
        tmp_path / "c",
        model_folder,
        tmp_path / "kb",
        reading=ReadOptions(entities=write("Oslo", "names.txt")),
        relations=write("relation,subject_type\nborn_in,PER", "relations.csv"),
    )
    assert sorted(base.documents()["text"].to_pylist()) == ["It rains in a.", "It rains in b."]


def ids_in(write, tmp_path, rows, **options):
    corpus = write("\n".join(map(json.dumps, rows)), "c.jsonl")
    facts = build(corpus, "wikidata", tmp_path / "kb", **options).facts()
    return {*facts["subject_id"].to_pylist(), *facts["object_id"].to_pylist()}


@pytest.mark.downloads
def test_a_headline_names_no_entity(write, tmp_path):
    rows = [
        {"title": "Police Arrest Smith", "text": "John Smith was born in Leeds."},
        {"title": "Norvik, Acme agree merger", "text": "Norvik was founded by Carl Dunn."},
        {"title": "Bill Holt", "text": "William Holt (born 4 May 1950) is a singer."},
        {"text": "Little changed after 1960. Ada Quill was born in 1960."},
    ]
    wanted = {"name:john smith", "name:norvik", "name:bill holt", "date:1960"}
    assert wanted <= ids_in(write, tmp_path, rows)


@pytest.mark.downloads
def test_aliases_meet_linked_names(write, tmp_path):
    texts = [
        "Ada Quill was born in Leningrad.",
        "Bob Marsh was born in St. Petersburg.",
        "Norvik Inc. is headquartered in Oslo.",
        "The Baltic Trade Council (BTC) is headquartered in Riga.",
        "BTC is an organisation that was founded in 1948.",
    ]
    aliases = "alias,name,id\nLeningrad,Saint Petersburg,\nNorvik Group,Norvik,N1\nThe Council,Baltic Trade Council,N2"
    ids = ids_in(write, tmp_path, [{"text": one} for one in texts], aliases=write(aliases, "a.csv"))
    assert {one for one in ids if not one.startswith("date:")} == {
        "N1", "N2", *(f"name:{one}" for one in ("ada quill", "bob marsh", "st petersburg", "oslo", "riga")),
    }  # fmt: skip


@pytest.mark.downloads
def test_a_plain_list_of_names_is_linked(write, tmp_path):
    texts = ["Pelé died in France.", "Pelé was born in Tamil Nadu."]
    reading = ReadOptions(entities=write("Pelé\nFrance\nTamil Nadu", "names.txt"))
    ids = ids_in(write, tmp_path, [{"text": one} for one in texts], reading=reading)
    assert ids == {"name:pele", "Q142", "name:tamil nadu"}


@pytest.mark.downloads
def test_a_table_adds_to_the_model_s_own_and_a_former_value_loses(write, tmp_path):
    lines = [
        "Peter Lang is the former chief executive of Norvik Inc.",
        "Maria Gomez is the chief executive of Norvik Inc.",
    ]
    corpus = write("\n".join(json.dumps({"text": one}) for one in lines), "c.jsonl")
    table = write("relation,single\nchief executive officer,yes", "relations.csv")
    base = build(corpus, "wikidata", tmp_path / "kb", relations=table)
    found = base.query("SELECT ?who { ?firm wdt:P169/rdfs:label ?who }")
    assert found["who"].to_pylist() == ["Maria Gomez"]
    assert "spouse" in base.manifest.symmetric


@pytest.mark.downloads
def test_a_town_is_not_the_country_of_its_name(write, tmp_path):
    texts = "Ada Quill was born in Lebanon, Ohio.", "Bob Marsh lived in Mexico, Texas and Utah."
    ids = ids_in(write, tmp_path, [{"text": one} for one in texts], min_confidence=0)
    assert ids & {"name:lebanon", "Q822", "name:mexico", "Q96"} == {"name:lebanon", "Q96"}
