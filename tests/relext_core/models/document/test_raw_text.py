import itertools
import json
import subprocess
import sys
from unittest import mock

import numpy as np
import psutil
import pyarrow as pa
import pytest
from servers import wait_for
from support import BIN, BORN, build, contents, train

import workflows
from relext_core import RelextError, load_model
from relext_core.mentions.stages import for_the_model
from relext_core.models import replicas
from relext_core.models.raw_text import RawText
from relext_core.reading.documents import documents_of
from relext_core.reading.source import Lines
from relext_core.schemas import MENTIONS, batch_of

CURIE = "Marie Curie was a physicist. Curie was born in Warsaw on 7 November 1867."
GATES = "Zoë’s note: Bill Gates founded Microsoft. Microsoft is based in Redmond, Washington."


def triples(table):
    return {(row["subject"], row["relation"], row["object"]) for row in table.to_pylist()}


@pytest.fixture(scope="module")
def wikidata():
    return load_model("wikidata")


@pytest.mark.downloads
def test_facts_have_full_names_and_spans_in_their_text(wikidata):
    texts = [CURIE, "", "nothing here", GATES]
    found = wikidata.extract(texts)
    assert ("Marie Curie", "place of birth", "Warsaw") in triples(found)
    assert ("Microsoft", "founded by", "Bill Gates") in triples(found)
    for row in found.to_pylist():
        first = row["sentence"].partition(" … ")[0]
        assert texts[row["index"]][row["sentence_start"] :].startswith(first)
        for side in ("subject", "object"):
            mention = row["sentence"][row[f"{side}_start"] : row[f"{side}_end"]]
            assert mention.split()[-1] == row[side].split()[-1]


@pytest.mark.downloads
def test_a_text_gives_the_same_in_any_batch_and_from_the_command(wikidata, write):
    alone = wikidata.extract([CURIE], min_confidence=0).drop_columns("index").to_pylist()
    among = wikidata.extract([GATES] * 200 + [CURIE, GATES], min_confidence=0).to_pylist()
    assert [row for row in among if row.pop("index") == 200] == alone
    said = subprocess.check_output([BIN / "relext", "predict", "wikidata", write(CURIE)])
    assert [
        {name: row[name] for name in alone[0]} for row in map(json.loads, said.splitlines())
    ] == alone


@pytest.mark.downloads
def test_another_process_reads_much_text_alike(wikidata, monkeypatch):
    texts = pa.array([CURIE, GATES])
    batch = for_the_model(documents_of(Lines(np.arange(2), texts, {})), batch_of(MENTIONS), "")
    expected = wikidata.extractions(batch)[1]
    monkeypatch.setattr(replicas, "_BYTES_A_PROCESS", 1)
    before = set(psutil.Process().children())
    watch = mock.patch.object(RawText, "__call__", autospec=True, side_effect=RawText.__call__)
    with watch as here, wikidata.replicated(2) as model:

        def is_read_elsewhere():
            here.reset_mock()
            assert model.extractions(batch)[1] == expected
            return not here.called

        wait_for(is_read_elsewhere)
        assert len(set(psutil.Process().children()) - before) == 1
    assert set(psutil.Process().children()) <= before


@pytest.mark.downloads
def test_extracting_needs_no_torch():
    code = f"import relext_core, sys; relext_core.load_model('wikidata').extract([{CURIE!r}]); assert 'torch' not in sys.modules"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0


@pytest.mark.downloads
def test_a_pronoun_stays_as_written_and_gives_its_entity(write, tmp_path):
    text = "Ada Lovelace was an English mathematician. The sky was grey. She was born in London."
    write("", "c/a.txt")
    write(text, "c/b.txt")
    base = workflows.build(corpus=tmp_path / "c", out=tmp_path / "kb", quiet=True)
    (row,) = (one for one in base.evidence().to_pylist() if one["relation"] == "place of birth")
    assert (row["subject"], row["subject_name"]) == ("She", "Ada Lovelace")
    assert text[row["sentence_start"] :] == row["sentence"] == "She was born in London."
    assert base.query("ASK { ent:name:ada_lovelace wdt:P19 ent:name:london }")


@pytest.mark.downloads
def test_a_fact_across_sentences_has_both_as_evidence(wikidata):
    text = "Low Tide is a 1999 drama film. The sky was grey. The cast includes Anna Holt."
    rows = wikidata.extract([text], min_confidence=0).to_pylist()
    (row,) = (one for one in rows if one["relation"] == "cast member")
    first, second = row["sentence"].split(" … ")
    assert text[row["sentence_start"] :].startswith(first)
    assert text[row["later_sentence_start"] :] == second == "The cast includes Anna Holt."


@pytest.mark.downloads
def test_a_long_document_keeps_its_entities(wikidata):
    text = (
        "Marie Curie was a physicist. "
        + "It rained all day. " * 3000
        + "Curie died on 4 July 1934."
    )
    assert ("Marie Curie", "date of death", "4 July 1934") in triples(wikidata.extract([text]))


@pytest.mark.downloads
def test_shards_and_mixed_files_change_nothing(write, tmp_path):
    write("\n".join(json.dumps({"text": one}) for one in [CURIE, GATES] * 20), "c/a.jsonl")
    write(BORN.format("Ada Lovelace", "London"), "c/b.txt")
    whole, cut = (
        build(tmp_path / "c", "wikidata", tmp_path / f"kb{size}", shard_bytes=size)
        for size in (None, 500)
    )
    assert contents(whole) == contents(cut)
    assert {"Marie Curie", "Ada Lovelace"} <= set(whole.facts()["subject"].to_pylist())


@pytest.mark.downloads
def test_a_model_of_pairs_borrows_the_tagger(model):
    found = model.extract(["Marie Curie was a physicist. Curie was born in Warsaw."])
    assert ("Marie Curie", "born_in", "Warsaw") in triples(found)


@pytest.mark.downloads
@pytest.mark.parametrize(
    ("name", "options", "message"),
    [("general", {}, "not trained on names"), ("wikidata", {"precision": 0.8}, "no --precision")],
)
def test_raw_text_is_refused_where_it_would_be_misread(name, options, message):
    with pytest.raises(RelextError, match=message):
        load_model(name, **options).extract([CURIE])


def test_a_worker_without_the_ready_model_says_so(model_folder, monkeypatch, tmp_path):
    monkeypatch.setattr("relext_core.models.raw_text.READY", tmp_path / "ready")
    with pytest.raises(RelextError, match="workers lack the ready model"):
        load_model(model_folder).extract([CURIE])


def test_check_takes_raw_text(write):
    assert b"read as raw text" in subprocess.check_output([BIN / "relext", "check", write(CURIE)])


def report(drug, effect, verb):
    entities = [
        {"type": kind, "start": at, "end": at + 1} for kind, at in (("Drug", 1), ("Effect", 3))
    ]
    links = [{"type": "causes", "head": 0, "tail": 1}] if verb == "caused" else []
    return {"tokens": ["The", drug, verb, effect, "."], "entities": entities, "relations": links}


def test_annotated_text_teaches_entities_and_relations(write, tmp_path):
    drugs = ["aspirin", "codeine", "insulin", "heparin", "lithium", "quinine"]
    effects = ["rash", "fever", "nausea", "pain", "cough"]
    records = list(
        itertools.starmap(report, itertools.product(drugs, effects, ["caused", "cured"]))
    )
    file = write(json.dumps(records), "reports.json")
    assert "From raw text" in train(file, tmp_path / "m")
    raw = write("The codeine caused fever. The insulin cured rash.")
    facts = build(raw, str(tmp_path / "m"), tmp_path / "kb").facts()
    assert ("codeine", "causes", "fever") in triples(facts)
    assert ("insulin", "causes", "rash") not in triples(facts)
    assert set(facts["subject_type"].to_pylist()) == {"DRUG"}
    said = subprocess.check_output([BIN / "relext", "evaluate", tmp_path / "m", file, "--json"])
    assert all(score["f1"] > 90 for score in json.loads(said)["raw_text"].values())
