import shutil
from contextlib import nullcontext
from dataclasses import replace
from pathlib import Path

import luigi
import numpy as np
import pyarrow as pa
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from support import EXAMPLE, build, rows_of, small_teaching, train
from transformers import AutoConfig, ModernBertConfig, ModernBertModel

import workflows
from relext_core import RelextError, load_model, storage
from relext_core.evaluation.evaluator import evaluate
from relext_core.mentions.dataset import read_dataset
from relext_core.models import devices
from relext_core.models.teacher.encoder import pretrained
from relext_core.models.teacher.int8 import Int8Linear
from relext_core.models.teacher.markers import LONGEST_WINDOW, Marker
from relext_core.progress import Reporter
from relext_core.settings import MINILM, ReadOptions, TrainOptions
from relext_core.training import checkpoint, soft_labels, stages
from relext_core.training.augment import Parts, pairs_of, parts_of
from relext_core.training.examples import examples_of
from relext_core.training.job import Training
from relext_core.training.stages import run_stages

DATA = EXAMPLE / "train.tsv"
SENTENCES = (EXAMPLE / "corpus.txt").read_text("utf-8").splitlines()


@pytest.fixture(scope="module")
def marker(encoder):
    return Marker(pretrained(encoder)[1])


def job(**options):
    return Training(data=str(DATA), reading=ReadOptions(), options=TrainOptions(**options))


def test_student_and_teacher_both_learn_and_load_as_models(taught_folder):
    data = read_dataset(str(DATA), ReadOptions())
    for folder in (taught_folder, f"{taught_folder}/teacher"):
        assert evaluate(load_model(folder), data).scores.macro_f1 > 50
    assert load_model(taught_folder).card.origin.soft_labels == 2000
    assert not list(Path(taught_folder).glob(".*"))


@pytest.mark.parametrize(("far", "given", "expected"), [(2, 0, 2), (7, 0, 6), (7, 3, 3)])
def test_the_context_widens_where_the_teacher_needs_it(write, tmp_path, far, given, expected):
    rows = (f"<e1>a{n}</e1> <e2>b</e2> {'x ' * (far - 1)}clue y y y,r{n % 2}" for n in range(2100))
    data = read_dataset(write("\n".join(["text,label", *rows]), "t.csv"), ReadOptions())
    examples, recipe = examples_of(data.pairs, 0.1, 0), job(context=given).recipe

    def teacher(pairs):
        return np.eye(2)[[int("clue" in text) for text in pairs["text"].to_pylist()]]

    soft_labels.choose_context(examples, recipe, teacher, str(tmp_path / "soft_labels"))
    assert (
        soft_labels.recipe_of_soft_labels(recipe, str(tmp_path / "soft_labels")).shape.context
        == expected
    )


def test_the_preset_and_the_teacher_follow_the_vectors(write):
    def chosen(**options):
        training = job(**options)
        return training.preset, training.recipe.teaching and training.recipe.teaching.encoder

    assert chosen() == ("standard", MINILM)
    assert chosen(vectors="corpus") == chosen(vectors=write("a 1 2")) == ("quick", None)
    assert chosen(vectors="org/multilingual") == ("standard", "org/multilingual")
    assert chosen(vectors="corpus", teacher="org/bert") == ("standard", "org/bert")
    with pytest.raises(RelextError, match="need --preset standard or best"):
        job(preset="quick", transfer="text")


@given(
    parts=st.lists(st.text("ab é😀.\n[SEP]", max_size=12), min_size=5, max_size=5),
    repeats=st.sampled_from([1, 60]),
)
def test_marked_windows_are_bounded_and_survive_being_cut_and_joined(marker, parts, repeats):
    pairs = pairs_of([Parts(*(f"x{part * repeats}x " for part in parts), "PER", None)])
    assert pairs_of(list(parts_of(pairs, 1000))).to_pylist() == pairs.to_pylist()
    windows = marker.windows_of(pairs, ["PER"])
    assert windows.lengths[0] < LONGEST_WINDOW
    assert windows.tags[windows.tags > 0].tolist() == [1, 2, 3, 4]
    assert np.count_nonzero(windows.pieces == windows.pieces[-1]) == 1


def test_markers_stand_round_the_mentions_whichever_is_e1(marker, write):
    rows = [
        "😀 <e1>was</e1> born <e2>in the</e2> .\tr",
        "😀 <e2>was</e2> born <e1>in the</e1> .\tr",
    ]
    pairs = read_dataset(write("\n".join(["text\tlabel", *rows])), ReadOptions()).pairs
    for row in marker.windows_of(pairs, []).pieces.reshape(2, -1):
        assert row[1:-1].tolist() == marker.ids("😀 @ was @ born # in the # .")


@given(seed=st.integers(0, 1000), rows=st.integers(1, 40))
def test_int8_is_close_to_float_and_the_same_in_any_batch(seed, rows):
    torch.manual_seed(seed)
    layer, inputs = torch.nn.Linear(64, 24).requires_grad_(False), torch.randn(rows, 64)
    inputs[:, 3] *= 20
    quick = Int8Linear(layer, inputs.abs().amax(dim=0).numpy())
    assert (quick(inputs) - layer(inputs)).abs().max() < 0.02 * layer(inputs).abs().max() + 0.02
    assert torch.equal(quick(inputs)[-1:], quick(inputs[-1:]))


@pytest.mark.parametrize("int8", [True, False])
def test_escalated_results_do_not_depend_on_batches(taught_folder, monkeypatch, int8):
    monkeypatch.setattr(devices, "has_fast_int8", lambda device: int8 and device.type == "cpu")
    model = load_model(taught_folder, escalate=0.5)
    whole = model.predict(SENTENCES)
    assert whole == pa.concat_tables(
        model.predict(SENTENCES[at : at + 40]) for at in range(0, len(SENTENCES), 40)
    )


def test_a_teacher_would_fetch_no_code_for_a_gpu(encoder):
    assert not pretrained(encoder)[0].use_kernels


def test_a_modernbert_teaches_and_answers(encoder, tmp_path):
    folder = shutil.copytree(encoder, tmp_path / "modern")
    sizes = AutoConfig.from_pretrained(encoder).to_diff_dict()
    names = "vocab_size", "hidden_size", "num_attention_heads", "intermediate_size"
    marks = {f"{name}_token_id": 0 for name in ("pad", "bos", "eos", "cls", "sep")}
    config = ModernBertConfig(**{name: sizes[name] for name in names}, num_hidden_layers=2, **marks)
    ModernBertModel(config).save_pretrained(folder)
    with small_teaching(5):
        train(DATA, tmp_path / "model", vectors=encoder, teacher=str(folder))
    teacher = load_model(tmp_path / "model/teacher")
    assert teacher.card.origin.held_out_f1 > 30
    assert teacher.predict(SENTENCES[:50])[:9] == teacher.predict(SENTENCES[:9])


def test_only_the_least_sure_pairs_go_to_the_teacher(taught_folder):
    model = load_model(taught_folder, escalate=0.3)
    own, taught, mixed, everything = (
        one.predict(SENTENCES).to_pylist()
        for one in (
            load_model(taught_folder),
            load_model(f"{taught_folder}/teacher"),
            model,
            load_model(taught_folder, escalate=1),
        )
    )
    unsure = [row["confidence"] < model.tuning.cut_off for row in own]
    assert 0.1 < np.mean(unsure) < 0.6
    assert mixed == [b if hard else a for a, b, hard in zip(own, taught, unsure, strict=True)]
    assert everything == taught
    assert len(model.predict([])) == 0


def test_beam_workers_escalate_as_predict_does(taught_folder, tmp_path):
    base = build(
        EXAMPLE / "corpus.txt", taught_folder, tmp_path, using={"escalate": 0.5}, shard_bytes=8000
    )
    expected = load_model(taught_folder, escalate=0.5).predict(SENTENCES).drop_null()
    assert rows_of(base.evidence().select(expected.column_names)) == rows_of(expected)


def test_escalating_needs_this_model_s_own_teacher(model_folder, taught_folder, tmp_path):
    with pytest.raises(RelextError, match="no teacher to escalate to"):
        load_model(model_folder, escalate=0.2)
    shutil.rmtree(shutil.copytree(taught_folder, tmp_path / "copy") / "teacher")
    assert len(load_model(tmp_path / "copy").predict(SENTENCES[:1]))
    with pytest.raises(RelextError, match="teacher is missing"):
        load_model(tmp_path / "copy", escalate=0.2)


class Interrupting(Reporter):
    """Stops the first time that each stage is past half way."""

    def __init__(self):
        self.stopped, self.starts = set(), {}

    def task(self, name, total=None):
        def advance(done, note):
            self.starts.setdefault((name, name in self.stopped), done)
            if done > total / 2 and name not in self.stopped:
                self.stopped.add(name)
                raise KeyboardInterrupt

        return nullcontext(advance)


def test_a_run_interrupted_in_every_stage_equals_a_whole_one(encoder, tmp_path, monkeypatch):
    monkeypatch.setattr(checkpoint, "SECONDS", 0)
    monkeypatch.setattr(soft_labels, "PART_PAIRS", 500)
    reporter = Interrupting()
    with small_teaching(teacher_epochs=3):
        train(DATA, tmp_path / "whole", vectors=encoder)
        for _ in range(4):
            with pytest.raises(KeyboardInterrupt):
                run_stages(job(vectors=encoder), str(tmp_path / "cut"), reporter)
        run_stages(job(vectors=encoder), str(tmp_path / "cut"), reporter)
    assert reporter.starts["Training the teacher", True] > 1 < reporter.starts["Training", True]
    for name in ("model.json", "teacher/model.json"):
        assert (tmp_path / "whole" / name).read_text() == (tmp_path / "cut" / name).read_text()


def test_luigi_keeps_the_teacher_when_transfer_text_is_added(taught_folder, encoder, tmp_path):
    out = shutil.copytree(taught_folder, tmp_path / "model")
    stamp = (out / "teacher/weights.safetensors").stat().st_mtime_ns
    with small_teaching():
        task = workflows.TrainModel(train=str(DATA), out=str(out), vectors=encoder)
        assert task.complete()
        task = task.clone(transfer=str(EXAMPLE / "corpus.txt"))
        assert task.clone(workflows.TrainTeacher).complete()
        assert not task.clone(workflows.LabelPairs).complete()
        assert luigi.build([task], local_scheduler=True)
        assert task.complete()
    assert load_model(out, escalate=0.1).card.origin.soft_labels > 2200
    assert (out / "teacher/weights.safetensors").stat().st_mtime_ns == stamp


def test_a_half_saved_model_is_finished_and_its_teacher_is_shared(
    taught_folder, encoder, tmp_path, monkeypatch
):
    shutil.copytree(taught_folder, tmp_path / ("0" * 20))
    folder, writing = tmp_path / ("1" * 20), storage.writing

    def failing(path):
        if path.endswith("teacher/model.json"):
            raise RelextError("The disk is full.")
        return writing(path)

    with small_teaching():
        assert job(vectors=encoder).has_teacher(str(folder))
        with monkeypatch.context() as patch:
            patch.setattr(storage, "writing", failing)
            with pytest.raises(RelextError, match="disk is full"):
                train(DATA, folder, vectors=encoder)
        train(DATA, folder, vectors=encoder)
    assert load_model(folder, escalate=0.5).card == load_model(taught_folder).card


def test_faults_in_the_inputs_show_before_any_training(encoder, write, tmp_path):
    for options, message in [
        ({"transfer": write("Plain text.", "plain.txt")}, "Pass --entities"),
        ({"transfer": "nothing/*.txt"}, "No file matches"),
        ({"calibrate_on": write("text,label\n<e1>a</e1> <e2>b</e2>,r", "few.csv")}, "at least 50"),
        (
            {"teacher": str(Path(write("{}", "empty/config.json")).parent)},
            "Cannot load the teacher",
        ),
    ]:
        with pytest.raises(RelextError, match=message):
            train(DATA, tmp_path / "model", vectors=encoder, **options)
    assert not (tmp_path / "model").exists()


def test_no_transfer_pair_is_a_held_out_sentence(encoder, tmp_path):
    training = job(vectors=encoder)
    examples, vectors, *_ = stages.inputs_of(training, str(tmp_path), Reporter())
    distiller = soft_labels.Distiller(examples, vectors, training.recipe, 0)
    held_out = examples.pairs.filter(examples.held_out)
    assert distiller.sample([held_out]) == []
    assert replace(distiller, seed=1).sample([examples.pairs])
