import pytest
from support import BORN, contents, rows_of

import workflows
from kb.judgements.queue import queue_of
from relext_core import RelextError
from relext_core.reading.judgements import read_judgements

pytestmark = pytest.mark.downloads
HEADER = "subject,relation,object,verdict,subject_id,object_id,document\n"
TEXTS = {
    "a.txt": "Helen Marsh was born in Dublin. She died in Oslo in 1990.",
    "b.txt": "Nell Marsh was born in Dublin. Nell Marsh was not born in Leeds.",
    "c.txt": "Helen Marsh was educated at Harvard University.",
    "d.txt": "Tom Reed was born in 1950. Tom Reed was born in France.",
}


@pytest.fixture
def judged(write, tmp_path):
    for name, text in TEXTS.items():
        write(text, f"corpus/{name}")

    def judged(rows, out="kb", **options):
        options["judgements"] = write(HEADER + rows, "verdicts.csv")
        return workflows.build(
            corpus=tmp_path / "corpus", out=tmp_path / out, quiet=True, **options
        )

    return judged


def facts(base, *names):
    rows = base.facts().to_pylist()
    return {
        (row["subject"], row["relation"], row["object"]): [row[n] for n in names] for row in rows
    }


def test_verdicts_apply_without_classifying_and_show_everywhere(judged):
    before = judged("")
    base = judged(
        "helen marsh,P19,Dublin,wrong\nent:name:helen_marsh,Place_of_death,Oslo,RIGHT\n"
        "Tom Reed,date of birth,1950,no\nTom Reed,place of birth,Q142,wrong\n"
        "Nobody,P19,Oslo,right\nTom Reed,P20,Oslo,right\nTom Reed,likes,Oslo,right\n"
    )
    assert base.manifest.shards == before.manifest.shards
    assert facts(before).keys() - facts(base).keys() == {
        ("Helen Marsh", "place of birth", "Dublin"),
        ("Tom Reed", "date of birth", "1950"),
        ("Tom Reed", "place of birth", "France"),
    }
    assert facts(base, "confidence", "verdict")["Helen Marsh", "place of death", "Oslo"] == [
        1,
        "right",
    ]
    assert base.evidence()["reason"].to_pylist().count("judged wrong") == 3
    assert base.judgements()["problem"].to_pylist()[3:] == [
        None, 'no entity is "Nobody"', "the model found no such fact", "the model has no such relation",
    ]  # fmt: skip
    assert "Applied 4 of 7 judgements." in base.manifest.remarks
    assert base.query('ASK { ?f kb:verdict "right" ; rdf:predicate wdt:P20 }')
    assert base.query(
        'ASK { ?f owl:assertionProperty wdt:P569 ; owl:targetValue "1950"^^xsd:gYear }'
    )
    assert not base.query("ASK { ent:name:helen_marsh wdt:P19 ?place }")
    assert contents(judged("")) == contents(before)


def test_a_right_fact_is_kept_at_any_threshold_and_the_later_verdict_stands(judged):
    base = judged("Tom Reed,P19,France,wrong\nname:tom reed,P19,Q142,right\n", min_confidence=1)
    assert list(facts(base)) == [("Tom Reed", "place of birth", "France")]
    assert sorted(base.entities()["name"].to_pylist()) == ["France", "Tom Reed"]


def test_entities_merge_and_split(judged, tmp_path):
    rows = f"Nell Marsh,same as,Helen Marsh,right\nHelen Marsh,different from,Helen Marsh,right,,,{tmp_path}/corpus/c.txt\n"
    found = facts(base := judged(rows), "subject_id", "support")
    assert found["Helen Marsh", "place of birth", "Dublin"] == ["name:helen marsh", 2]
    assert found["Helen Marsh", "educated at", "Harvard University"][0].startswith(
        "name:helen marsh #"
    )
    assert base.query("ASK { ent:name:nell_marsh owl:sameAs ent:name:helen_marsh }")
    # A verdict under the id that was merged away still finds its fact.
    rows += "Nell Marsh,P19,Dublin,wrong,name:nell marsh\n"
    assert ("Helen Marsh", "place of birth", "Dublin") not in facts(again := judged(rows))
    assert contents(again) == contents(judged(rows, "fresh"))


def test_a_later_row_takes_back_an_earlier_one_in_any_spelling(judged):
    rows = (
        "Tom Reed,place of birth,France,wrong\ntom reed,P19,Q142,withdrawn\n"
        "Nell Marsh,same as,Helen Marsh,right\nHelen Marsh,different from,Nell Marsh,right,name:helen marsh,name:nell marsh\n"
        "Tom Reed,P569,1950,withdrawn\n"
    )
    assert facts(base := judged(rows)) == facts(judged("", "plain"))
    assert base.judgements()["problem"].to_pylist() == [
        "a later verdict says otherwise",
        None,
        "no earlier verdict is of that",
    ]


def test_a_wrong_fact_spares_a_namesake_that_was_split_off(judged, write):
    write(TEXTS["a.txt"], "corpus/e.txt")
    base = judged(
        "Helen Marsh,different from,Helen Marsh,right,,,e.txt\nHelen Marsh,P19,Dublin,wrong,name:helen marsh\n"
    )
    assert facts(base, "source")["Helen Marsh", "place of birth", "Dublin"][0].endswith("e.txt")


def test_a_name_stands_for_its_entity_under_every_name(write, model_folder, tmp_path):
    lines = [BORN.replace(">", ' id="Q7">', 1).format(name, "Oslo") for name in ("Ada King", "Ada")]
    options = {"corpus": write("\n".join(lines)), "model": model_folder, "quiet": True}
    assert len(workflows.build(**options, out=tmp_path / "kb").facts()) == 1
    verdicts = write("Ada;born in;Oslo;wrong", "verdicts.csv")
    assert (
        rows_of(workflows.build(**options, out=tmp_path / "kb", judgements=verdicts).facts()) == []
    )


def test_the_queue_leaves_out_what_is_judged_or_does_not_count(judged):
    queue = queue_of(judged("Tom Reed,P19,France,right\n").batches("evidence")).to_pylist()
    asked = [(row["subject_name"], row["relation"], row["object_name"]) for row in queue]
    assert len(set(asked)) == len(asked) > 3
    assert not {
        ("Tom Reed", "place of birth", "France"),
        ("Nell Marsh", "place of birth", "Leeds"),
    } & set(asked)


def test_reading(write):
    rows = "A,r,B,right\nC,r,D,\n'=E,Same_As,F,yes\nA,R,B,withdrawn\n"
    assert [one[:4] for one in read_judgements(write(HEADER + rows))] == [
        ("=E", "same as", "F", "right")
    ]
    for rows in ("", HEADER + "A,r,B,", HEADER + "A,r,B,right,Q1,Q2\nA,r,B,withdrawn"):
        assert read_judgements(write(rows)) == []
    with pytest.raises(RelextError, match='right or wrong, not "maybe"'):
        read_judgements(write(HEADER + "A,r,B,maybe,,,"))
