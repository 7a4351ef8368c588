"""A model goes on learning from verdicts and examples, and keeps what they do not touch."""

import pytest

import relext_core
import workflows
from relext_core import RelextError

pytestmark = pytest.mark.downloads
PEOPLE = [
    "Helen Marsh",
    "Tom Reed",
    "Nora Blake",
    "Paul Rivers",
    "Clara Benton",
    "Oliver Grant",
    "Maria Keller",
    "Dan Foster",
]
OTHER = "Ada King was educated at Harvard University. She died in Oslo in 1990."


def facts(model, text):
    return {
        (row["relation"], row["object"]): row["confidence"]
        for row in model.extract([text]).to_pylist()
    }


@pytest.mark.parametrize("with_sentences", [False, True])
def test_the_ready_model_learns_from_verdicts_and_forgets_nothing(write, tmp_path, with_sentences):
    texts, rows = [], ["subject,relation,object,verdict,sentence"]
    for name in PEOPLE:
        for verb, place, verdict in (
            ("is a native of", "Leeds", "wrong"),
            ("was born in", "Dublin", "right"),
        ):
            texts.append(f'"{name} {verb} {place}."')
            sentence = (
                f"<e1 type=PER>{name}</e1> {verb} <e2 type=LOC>{place}</e2>." * with_sentences
            )
            rows.append(f"{name},P19,{place},{verdict},{sentence}")
    text = write("text\n" + ("Nothing." if with_sentences else "\n".join(texts)), "texts.csv")
    model = relext_core.train(
        text,
        out=tmp_path / "model",
        start_from="wikidata",
        judgements=write("\n".join(rows), "v.csv"),
    )
    ready, native = relext_core.load_model("wikidata"), "Sam Hill is a native of York."
    assert (bool(facts(ready, native)), facts(model, native)) == (True, {})
    assert ("place of birth", "York") in facts(model, "Sam Hill was born in York.")
    assert facts(model, OTHER) == facts(ready, OTHER) != {}


def test_examples_add_a_relation_to_the_ready_model(write, tmp_path):
    wordings = (
        ("murdered", "killed"),
        ("shot dead", "killed"),
        ("thanked", "none"),
        ("met", "none"),
        ("wrote to", "none"),
    )
    rows = [
        f"<e1 type=PER>{a}</e1> {verb} <e2 type=PER>{b}</e2>.,{label}"
        for a in PEOPLE
        for b in PEOPLE
        if a != b
        for verb, label in wordings
    ]
    corpus = write(f"Sam Hill murdered Bob Stone. Eve Long thanked Bob Stone. {OTHER}")
    base = workflows.build(
        corpus=corpus,
        train=write("\n".join(["text,label", *rows]), "l.csv"),
        start_from="wikidata",
        out=tmp_path / "kb",
    )
    assert base.query("SELECT ?s { ?s rel:killed ?o }")["s"].to_pylist() == [
        f"{base.manifest.base_iri}entity/name:sam_hill"
    ]
    assert base.query("ASK { ent:name:ada_king wdt:P69 ?school }")


def test_a_model_of_one_label_a_pair_learns_too(write, model, model_folder, tmp_path):
    born = "<e1 type=PER>{}</e1> was born in <e2 type=LOC>Oslo</e2>."
    rows = [f"{name},born_in,Oslo,wrong" for name in PEOPLE]
    options = {"start_from": model_folder, "judgements": write("\n".join(rows), "v.csv")}
    taught = relext_core.train(
        write("\n".join(map(born.format, PEOPLE))), out=tmp_path / "model", **options
    )
    probes = [born.format("Sam Hill"), "<e1 type=PER>Sam Hill</e1> founded <e2 type=ORG>Acme</e2>."]
    before, after = (one.predict(probes).to_pylist() for one in (model, taught))
    assert before[0]["relation"] == "born_in" != after[0]["relation"]
    assert before[1]["relation"] == after[1]["relation"] == "founded"


def test_verdicts_need_a_model_to_teach(write, tmp_path):
    with pytest.raises(RelextError, match="needs --start-from"):
        relext_core.train(write("a"), out=tmp_path / "model", judgements=write("", "v.csv"))
    with pytest.raises(RelextError, match="--start-from needs"):
        relext_core.train(write("Some text."), out=tmp_path / "model", start_from="wikidata")


def test_seed_facts_do_not_suppress_the_others(write, tmp_path):
    towns, lines, stated = ["Oslo", "Rome", "Leeds", "Paris", "Dublin"], [], set()
    for at, name in enumerate(
        f"{a.split()[0]} {b.split()[1]}" for a in PEOPLE[:6] for b in PEOPLE[:6]
    ):
        relation, verb = [("born_in", "was born in"), ("died_in", "died in")][at % 2]
        stated.add((name, relation, towns[at % 5]))
        lines += [
            f"{name} {verb} {towns[at % 5]}.",
            f"{name} {['visited', 'wrote about', 'spoke in'][at % 3]} {towns[at % 5 - 1]}.",
        ]
    seeds = write("\n".join(map(",".join, sorted(stated)[::2])), "seeds.csv")
    base = workflows.build(
        corpus=write("\n".join(lines)), seed_facts=seeds, preset="quick", out=tmp_path / "kb"
    )
    found = {(row["subject"], row["relation"], row["object"]) for row in base.facts().to_pylist()}
    assert len(found & stated) >= 33 > 30 * len(found - stated)
