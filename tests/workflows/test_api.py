"""Building and training from Python, and the Luigi tasks round the same functions."""

import inspect
import re
import subprocess
import sys
from types import SimpleNamespace

import luigi
import pytest
from support import BIN, BORN, EXAMPLE, LUIGI, contents

import kb
import relext_core
import workflows
from relext_core import RelextError
from relext_core.request import flag_of

CORPUS = EXAMPLE / "corpus.txt"


@pytest.fixture
def labelled(write):
    return write("\n".join((EXAMPLE / "train.tsv").read_text("utf-8").split("\n")[:40]), "few.tsv")


def test_python_and_both_commands_build_the_same(model_folder, tmp_path, capsys):
    base = workflows.build(corpus=CORPUS, model=model_folder, out=tmp_path / "a", min_confidence=0)
    assert "Built" in capsys.readouterr().err
    for name, command in (("b", [BIN / "relext", "build"]), ("c", [*LUIGI, "BuildKB"])):
        options = ["--corpus", CORPUS, "--model", model_folder, "--min-confidence", "0", "--quiet"]
        assert subprocess.check_output([*command, *options, "--out", tmp_path / name], stderr=subprocess.STDOUT) == b""  # fmt: skip
        assert contents(kb.open(tmp_path / name)) == contents(base)
    again = workflows.build(
        corpus=CORPUS, model=model_folder, out=tmp_path / "b", min_confidence=0.0
    )
    assert (again.manifest, "up to date" in capsys.readouterr().err) == (base.manifest, True)


def test_training_returns_the_model_and_is_done_once(labelled, word2vec, hasty, tmp_path, capsys):
    models = [relext_core.train(labelled, out=tmp_path / "m", vectors=word2vec) for _ in range(2)]
    assert capsys.readouterr().err.count("Trained") == 1
    assert models[0].card == models[1].card == relext_core.load_model(tmp_path / "m").card
    base = workflows.build(train=labelled, corpus=CORPUS, out=tmp_path, vectors=word2vec, assume_related=True)  # fmt: skip
    assert set(base.manifest.relations) == set(models[0].relations)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"corpus": "absent/*"}, "No file matches"),
        ({"min_confidence": "high"}, "min_confidence takes a value of type float, not str"),
        ({"corpus": ["a", "b"]}, "corpus takes a value of type str, not list"),
        ({"runner": "spark"}, "Choose from"),
        ({"train": "x.csv"}, "not both"),
    ],
)
def test_a_fault_is_a_relext_error(model_folder, tmp_path, options, message):
    with pytest.raises(RelextError, match=message):
        workflows.build(model=model_folder, out=tmp_path, **options)


@pytest.mark.parametrize(
    ("function", "task", "command"),
    [(workflows.build, "BuildKB", "build"), (relext_core.train, "TrainModel", "train")],
)
def test_every_interface_has_the_same_options_once(function, task, command):
    flags = sorted(map(flag_of, inspect.signature(function).parameters))
    assert sorted(map(flag_of, getattr(workflows, task).get_param_names(True))) == flags
    for words, absent in (([*LUIGI, task], []), ([BIN / "relext", command], ["--train"] if command == "train" else [])):  # fmt: skip
        listed = re.findall(
            r"(?m)^  (--[\w-]+)", subprocess.check_output([*words, "--help"], text=True)
        )
        assert sorted(listed + absent) == flags


def test_a_notebook_sees_progress(model_folder, tmp_path, monkeypatch):
    shown = []
    handle = SimpleNamespace(update=lambda content, raw: shown.append(content["text/plain"]))
    monkeypatch.setitem(sys.modules, "ipykernel", SimpleNamespace())
    monkeypatch.setitem(
        sys.modules, "IPython.display", SimpleNamespace(display=lambda *_, **__: handle)
    )
    workflows.build(corpus=CORPUS, model=model_folder, out=tmp_path)
    assert {"Classifying: done", "Fusing facts: done"} <= set(shown)
    assert any("%" in line for line in shown)


def test_the_tasks_show_their_graph(encoder, tmp_path):
    task, chain = workflows.BuildKB(out=str(tmp_path), vectors=encoder), []
    while task:
        chain.append((task.task_family, task.output().exists()))
        task = next(iter(task.requires()), None)
    assert chain == [
        (name, False) for name in ("BuildKB", "TrainModel", "LabelPairs", "TrainTeacher")
    ]
    assert workflows.BuildKB(out=str(tmp_path), vectors=encoder, corpus="absent").requires() == []


def test_a_user_s_task_can_depend_on_a_build(model_folder, write, tmp_path):
    class Count(luigi.Task):
        found = None

        def requires(self):
            return workflows.BuildKB(corpus=corpus, model=model_folder, out=str(tmp_path / "kb"))

        def complete(self):
            return False

        def run(self):
            Count.found = len(kb.open(self.input().path).facts())

    for names in (["Ada"], ["Ada", "Bob"]):
        corpus = write("\n".join(BORN.format(name, "Oslo") for name in names))
        assert luigi.build([Count()], local_scheduler=True)
        assert Count.found == len(names)


def test_a_build_under_ipython_needs_no_interactive_beam(model_folder, tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "IPython", SimpleNamespace(get_ipython=object))
    monkeypatch.setitem(sys.modules, "apache_beam.runners.interactive", None)
    assert workflows.build(corpus=CORPUS, model=model_folder, out=tmp_path / "kb").evidence()
