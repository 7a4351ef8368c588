"""Relations are learnt from descriptions, with a labeller that knows a few wordings."""

import json
import re
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from itertools import product

import pytest
from support import contents

import relext_core
import workflows
from relext_core import RelextError
from relext_core.training.labelling import chat
from relext_core.training.labelling.descriptions import read_descriptions

pytestmark = pytest.mark.downloads
ACQUIRED = "acquired,{subject} bought {object},ORG,ORG\n"
FIRMS = [
    f"{a} {b}"
    for a, b in product(
        ["Norvik", "Halden", "Brixton", "Alder", "Corvin", "Delmar"],
        ["Systems", "Holdings", "Motors"],
    )
]
VERBS = ["took over", "sued", "purchased", "competes with"]
LINES = [
    f"{a} {VERBS[(i * 7 + j) % 4]} {b}."
    for (i, a), (j, b) in product(enumerate(FIRMS), repeat=2)
    if a != b
]


class Server(ThreadingHTTPServer):
    """It says yes to "A bought B" if the text has "A took over B" or "A purchased B"."""

    faults, seen = (), ()

    class Handler(BaseHTTPRequestHandler):
        def reply(self, status, content, **headers):
            self.send_response(status)
            for name, value in headers.items():
                self.send_header(name.replace("_", "-"), value)
            self.end_headers()
            self.wfile.write(json.dumps(content).encode())

        def do_GET(self):
            self.reply(200, {"data": [{"id": "only"}]})

        def do_POST(self):
            body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            self.server.seen += ((self.path, self.headers["Authorization"], body),)
            fault, self.server.faults = self.server.faults[:1], self.server.faults[1:]
            items = json.loads(body["messages"][1]["content"]).items()
            said = {
                n: re.sub("took over|purchased", "bought", one["text"]) == one["statement"]
                for n, one in items
            }
            if fault and isinstance(fault[0], int):
                return self.reply(
                    fault[0],
                    {"error": self.headers["Authorization"]},
                    Retry_After="0",
                    Location="/elsewhere",
                )
            return self.reply(
                200,
                {"choices": [{"message": {"content": fault[0] if fault else json.dumps(said)}}]},
            )

        def log_message(self, *_):
            pass


@pytest.fixture
def server(monkeypatch, tmp_path):
    monkeypatch.setattr(
        "relext_core.training.labelling.answers.user_cache_dir", lambda _: str(tmp_path / "cache")
    )
    monkeypatch.setattr(chat, "_FIRST_WAIT", 0.001)
    monkeypatch.setenv(chat.KEY, "sk-secret")
    with Server(("127.0.0.1", 0), Server.Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield server
        server.shutdown()


@pytest.fixture
def build(write, server, tmp_path):
    def build(lines, out="kb", describe=ACQUIRED, **options):
        rows = "\n".join(json.dumps({"text": line}) for line in lines)
        if (
            not (tmp_path / "corpus.jsonl").exists()
            or (tmp_path / "corpus.jsonl").read_text() != rows
        ):
            write(rows, "corpus.jsonl")
        options = {"labeller": f"http://127.0.0.1:{server.server_port}"} | options
        return workflows.build(
            corpus=tmp_path / "corpus.jsonl",
            describe=write(describe, "relations.csv"),
            out=tmp_path / out,
            **options,
        )

    return build


def pairs(base):
    return {(row["subject"], row["object"]) for row in base.facts().to_pylist()}


def acquisitions(lines):
    return {
        found.groups()
        for line in lines
        if (found := re.fullmatch(r"(.*) (?:took over|purchased) (.*)\.", line))
    }


def test_a_small_corpus_is_read_by_the_labeller_and_nothing_is_paid_for_twice(
    build, server, tmp_path, capsys
):
    server.faults = 429, None, "I think so", '{"1": true}'
    base = build(LINES[:12])
    assert pairs(base) == acquisitions(LINES[:12])
    path, key, body = server.seen[0]
    assert (path, key, body["model"], body["response_format"]["type"]) == (
        "/v1/chat/completions",
        "Bearer sk-secret",
        "only",
        "json_schema",
    )
    server.seen = ()
    assert contents(build(LINES[:12], "again")) == contents(base)
    assert pairs(build(LINES[:14])) == acquisitions(LINES[:14])
    assert [len(json.loads(body["messages"][1]["content"])) for *_, body in server.seen] == [4]
    stored = b"".join(path.read_bytes() for path in tmp_path.rglob("*") if path.is_file())
    assert b"sk-secret" not in stored + capsys.readouterr().err.encode()
    assert b"Norvik" not in (tmp_path / "cache/answers.sqlite").read_bytes()


@pytest.mark.parametrize(
    ("fault", "message"),
    [
        (401, "RELEXT_LABELLER_KEY"),
        (400, r"answered 400.*Bearer \*\*\*"),
        (307, "answered 307"),
        (500, "failed 6 times"),
        ("no", "JSON"),
    ],
)
def test_a_server_s_fault_is_explained(build, server, fault, message):
    server.faults = (fault,) * 9
    with pytest.raises(RelextError, match=message):
        build(LINES[:2])
    assert {path for path, *_ in server.seen} == {"/v1/chat/completions"}


def test_the_budget_holds_and_a_rerun_goes_on(build, server):
    with pytest.raises(RelextError, match="all 2 requests"):
        build(LINES[:20], max_requests=2)
    assert pairs(build(LINES[:20], max_requests=2)) == acquisitions(LINES[:20])
    assert len(server.seen) == 4


def test_a_fast_model_learns_from_a_sample_and_from_verdicts(build, server, write, tmp_path):
    base, wanted = build(LINES, questions=150), acquisitions(LINES)
    assert len(server.seen) <= 18
    assert len(pairs(base) & wanted) > 0.9 * len(pairs(base) | wanted)
    model = relext_core.load_model(tmp_path / "kb/models" / base.manifest.model_folder)
    new = model.extract(["Acme Steel took over Bolt Energy.", "Acme Steel sued Bolt Energy."])
    assert new.select(["subject", "index"]).to_pylist() == [{"subject": "Acme Steel", "index": 0}]
    assert model.predict(["<e1>Acme</e1> purchased <e2>Bolt</e2>."])["relation"].to_pylist() == [
        "acquired"
    ]
    # Verdicts apply at once, and teach only on request.
    purchases = sorted(acquisitions(line for line in LINES if "purchased" in line))
    takeovers = sorted(wanted - set(purchases))
    rows = [
        f"{a},acquired,{b},{verdict}"
        for verdict, some in (("wrong", purchases), ("right", takeovers))
        for a, b in some[:25]
    ]
    options = {"questions": 150, "judgements": write("\n".join(rows), "verdicts.csv")}
    judged = build(LINES, **options)
    assert (judged.manifest.model, pairs(judged)) == (
        base.manifest.model,
        pairs(base) - set(purchases[:25]),
    )
    taught = pairs(build(LINES, **options, retrain=True))
    assert len(taught & set(purchases)) < 5 < 0.9 * len(takeovers) < len(taught)


def test_examples_and_seeds_add_to_descriptions(build, write):
    lines = ["Norvik Systems swallowed Halden Motors.", *LINES[:8]]
    examples = "".join(
        f"<e1 type=ORG>{a}</e1> swallowed <e2 type=ORG>Bolt</e2>.,acquired\n" for a in FIRMS
    )
    seeds = write("Norvik Systems,acquired,Halden Motors", "seeds.csv")
    assert pairs(build(lines, seed_facts=seeds)) == acquisitions(lines)
    both = build(lines, seed_facts=seeds, train=write("text,label\n" + examples, "examples.csv"))
    assert pairs(both) >= acquisitions(lines) | {("Norvik Systems", "Halden Motors")}


def test_the_default_labeller_runs_here(build):
    lines = [
        "Norvik Marine took over Halden Turbines in 1999.",
        "Fjordline Systems sued Norvik Marine.",
    ]
    assert pairs(build(lines, labeller=relext_core.settings.ENTAILMENT)) == {
        ("Norvik Marine", "Halden Turbines")
    }


def test_dropping_far_distances_changes_no_answer():
    import torch
    from transformers import DebertaV2Config, DebertaV2ForSequenceClassification

    from relext_core.training.labelling.entailment import shorten_distances

    sizes = {
        "hidden_size": 16,
        "num_hidden_layers": 1,
        "num_attention_heads": 2,
        "intermediate_size": 16,
        "vocab_size": 99,
    }
    relative = {
        "relative_attention": True,
        "position_buckets": 256,
        "pos_att_type": ["p2c", "c2p"],
        "initializer_range": 1.0,
    }
    network, tokens = (
        DebertaV2ForSequenceClassification(DebertaV2Config(**sizes, **relative)).eval(),
        torch.arange(1, 61)[None],
    )
    before = network(tokens).logits
    shorten_distances(network)
    assert len(network.deberta.encoder.rel_embeddings.weight) == 128
    assert torch.allclose(network(tokens).logits, before, atol=1e-4)


def test_descriptions(write):
    table = "Relation;Pattern;Symmetric\r\nwed;{Subject} married { object }|{subject} is {object}'s wife;yes\r\nWed;{subject} wed {object}\r\n"
    found = read_descriptions(write(table))
    assert (list(found.relations), found.relations.symmetric, len(found.patterns[0])) == (
        ["wed"],
        ["wed"],
        3,
    )
    assert found.patterns[0][0] == "{subject} married {object}"
    with pytest.raises(RelextError, match="and some words"):
        read_descriptions(write("acquired,{subject} bought it,ORG,ORG"))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (
            {"describe": "treats,{subject} treats {object},DRUG,DISEASE"},
            "It has: ORG. Other types need --entities",
        ),
        ({"labeller": "https://ada:secret@example.org"}, "takes no password"),
        ({"start_from": "wikidata"}, "too little in this text"),
        ({"preset": "best"}, "take no --preset"),
        ({"model": "wikidata"}, "--start-from"),
    ],
)
def test_what_cannot_be_described_is_explained(build, options, message):
    with pytest.raises(RelextError, match=message):
        build(LINES[:3], **options)
