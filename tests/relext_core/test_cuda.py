"""All that can run on a GPU does so here, and what it stores then works on a CPU."""

import json
import shutil
from contextlib import nullcontext

import pytest
import torch
from support import BORN, EXAMPLE, small_teaching, train
from transformers import AutoConfig, AutoModel, AutoModelForSequenceClassification

import relext_core
from relext_core import load_model
from relext_core.evaluation.evaluator import evaluate
from relext_core.mentions.dataset import read_dataset
from relext_core.progress import Reporter
from relext_core.settings import ReadOptions, TrainOptions
from relext_core.training import checkpoint
from relext_core.training.job import Training
from relext_core.training.labelling.entailment import Entailment
from relext_core.training.labelling.questions import Claim
from relext_core.training.stages import run_stages

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="there is no GPU")
DATA = EXAMPLE / "train.tsv"
SENTENCES = (EXAMPLE / "corpus.txt").read_text("utf-8").splitlines()
PEOPLE = ["Helen Marsh", "Tom Reed", "Nora Blake", "Paul Rivers", "Clara Benton", "Oliver Grant"]


@pytest.fixture(autouse=True)
def uses_the_gpu():
    def allocations():
        return torch.cuda.memory_stats().get("allocation.all.allocated", 0)

    before = allocations()
    yield
    assert allocations() > before + 100


def f1_on_a_cpu(folder):
    data = read_dataset(str(DATA), ReadOptions())
    return evaluate(load_model(folder, device="cpu"), data).scores.macro_f1


def like(encoder, folder, kind, model=AutoModel, **more):
    """An untrained model of another architecture, with the tiny encoder's tokeniser and sizes."""
    sizes = AutoConfig.from_pretrained(encoder).to_dict()
    names = "vocab_size", "hidden_size", "num_attention_heads", "intermediate_size"
    marks = {f"{name}_token_id": 0 for name in ("pad", "bos", "eos", "cls", "sep")}
    config = AutoConfig.for_model(kind, **{n: sizes[n] for n in names}, num_hidden_layers=2, **marks, **more)  # fmt: skip
    torch.manual_seed(0)
    model.from_config(config).save_pretrained(shutil.copytree(encoder, folder))
    return str(folder)


@pytest.mark.parametrize(
    "options",
    [{"preset": "quick"}, {"preset": "paper", "variant": "epochs=40,least_steps=1"}],
    ids=["quick", "paper"],
)
def test_a_network_learns_from_labels(encoder, tmp_path, options):
    train(DATA, tmp_path, vectors=encoder, device="cuda", **options)
    assert f1_on_a_cpu(tmp_path) > 70


@pytest.mark.parametrize(
    ("teacher", "student"), [("bert", "mixcnn"), ("roberta", "deep"), ("modernbert", "mixcnn")]
)
def test_a_teacher_teaches_and_answers_as_on_a_cpu(encoder, tmp_path, teacher, student):
    teacher, out = like(encoder, tmp_path / "encoder", teacher), tmp_path / "model"
    with small_teaching():
        train(DATA, out, vectors=encoder, teacher=teacher, student=student, device="cuda")
    assert min(f1_on_a_cpu(out), f1_on_a_cpu(out / "teacher")) > 50
    gpu, cpu = (load_model(out, escalate=0.5, device=device) for device in ("cuda", "cpu"))
    ours, theirs = (one.predict(SENTENCES)["relation"].to_pylist() for one in (gpu, cpu))
    assert sum(a == b for a, b in zip(ours, theirs, strict=True)) > 0.9 * len(ours)
    part = gpu.predict(SENTENCES[:40])
    assert gpu.predict(SENTENCES)[: len(part)] == part


def test_interrupted_training_goes_on(encoder, tmp_path, monkeypatch):
    monkeypatch.setattr(checkpoint, "SECONDS", 0)
    steps = []

    class Interrupting(Reporter):
        def task(self, name, total=None):
            def advance(done, note):
                if name == "Training the teacher":
                    steps.append(done)
                    if len(steps) == total // 2:
                        raise KeyboardInterrupt

            return nullcontext(advance)

    options = TrainOptions(vectors=encoder, device="cuda")
    with small_teaching():
        job = Training(data=str(DATA), reading=ReadOptions(), options=options)
        with pytest.raises(KeyboardInterrupt):
            run_stages(job, str(tmp_path), Interrupting())
        run_stages(job, str(tmp_path), Interrupting())
    assert steps.count(1) == 1
    assert f1_on_a_cpu(tmp_path / "teacher") > 50


def test_the_document_model_learns(encoder, write, tmp_path):
    entities = [{"type": "PER", "start": 0, "end": 1}, {"type": "LOC", "start": 4, "end": 5}]
    records = [
        {
            "tokens": [person, "was", verb, "in", town, "."],
            "entities": entities,
            "relations": [{"type": "born_in", "head": 0, "tail": 1}] if verb == "born" else [],
        }
        for person in ("Ada", "Curie", "Einstein")
        for town in ("London", "Paris")
        for verb in ("born", "seen")
    ]
    data = write(json.dumps(records), "a.json")
    train(data, tmp_path / "m", preset="quick", vectors=encoder, device="cuda")
    found = load_model(tmp_path / "m").extract(["Ada was born in Paris."], min_confidence=0)
    assert found["object"].to_pylist() == ["Paris"]


@pytest.mark.downloads
def test_a_ready_model_learns_from_verdicts(write, tmp_path):
    rows = [f"{name},P19,Leeds,wrong" for name in PEOPLE]
    texts = [f"{name} is a native of Leeds." for name in PEOPLE]
    options = {"start_from": "wikidata", "judgements": write("\n".join(rows), "v.csv")}
    text = write("\n".join(["text", *texts]), "texts.csv")
    taught = relext_core.train(text, out=tmp_path / "m", device="cuda", **options)
    probe = ["Sam Hill is a native of York."]
    assert [len(one.extract(probe)) for one in (load_model("wikidata"), taught)] == [1, 0]


@pytest.mark.downloads
def test_a_fast_model_learns_from_descriptions(write, tmp_path, monkeypatch):
    def answers(self, claims):
        yield {at: 9.0 if "born" in claim.text else -9.0 for at, claim in enumerate(claims)}

    monkeypatch.setattr(Entailment, "answers", answers)
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    lines = [
        f"{a.split()[0]} {b.split()[1]} {verb} {town}."
        for a in PEOPLE
        for b in PEOPLE
        for verb, town in zip(("was born in", "flew to") * 2, ("Oslo", "Rome", "Leeds", "Oslo"), strict=True)
    ]  # fmt: skip
    options = {"describe": write("native,{subject} comes from {object},PER,LOC", "r.csv")}
    text = write("\n".join(["text", *lines]), "texts.csv")
    model = relext_core.train(text, out=tmp_path / "m", questions=60, device="cuda", **options)
    assert model.card.kind == "mixcnn"
    found = model.extract(["Sam Hill was born in York.", "Sam Hill flew to York."])
    assert found["index"].to_pylist() == [0]
    assert model.predict([BORN.format("Sam Hill", "York")])["relation"].to_pylist() == ["native"]


def test_the_entailment_model_answers_as_on_a_cpu(encoder, tmp_path):
    folder = like(
        encoder,
        tmp_path / "nli",
        "deberta-v2",
        AutoModelForSequenceClassification,
        id2label={0: "contradiction", 1: "entailment", 2: "neutral"},
        relative_attention=True,
        position_buckets=256,
        pos_att_type=["p2c", "c2p"],
        initializer_range=0.2,
    )
    claims = [Claim(text, "He was born in Paris.") for text in SENTENCES[:50]]
    gpu, cpu = (
        {at: one for some in Entailment(folder, device).answers(claims) for at, one in some.items()}
        for device in ("cuda", "cpu")
    )
    assert gpu == pytest.approx(cpu, abs=0.2)
    assert max(cpu.values()) - min(cpu.values()) > 0.5
