"""The examples of docs/architecture.md: a format and a model, each one file and one registration."""

import importlib
import re

import pytest
from support import BORN, EXAMPLE, ROOT

import relext_core
import relext_core.training
import workflows
from relext_core.models import kinds
from relext_core.reading import formats

BLOCKS = re.findall(
    r"(?ms)^```python\n(.*?)^```", (ROOT / "docs/architecture.md").read_text("utf-8")
)


@pytest.fixture
def extend(write, tmp_path, monkeypatch):
    def extend(registry, entries, package):
        """Add the page's file for this package, and the entry that follows it."""
        at, name = next((at, found[1]) for at, block in enumerate(BLOCKS) if (found := re.match(rf"# .*/{package.__name__.split('.')[-1]}/(\w+)\.py", block)))  # fmt: skip
        write(BLOCKS[at], f"added/{name}.py")
        monkeypatch.setattr(package, "__path__", [*package.__path__, str(tmp_path / "added")])
        module = importlib.import_module(f"{package.__name__}.{name}")
        for key, value in eval(
            "{" + BLOCKS[at + 1] + "\n}", vars(registry) | {name: module}
        ).items():
            monkeypatch.setitem(entries, key, value)

    return extend


def test_a_format(extend, write, model_folder, tmp_path):
    extend(formats, formats.FORMATS, relext_core.reading)
    corpus, names = (
        write("Birth :: Ada was born in Oslo.\n", "a.notes"),
        write("Ada\nOslo", "names"),
    )
    base = workflows.build(corpus=corpus, entities=names, model=model_folder, out=tmp_path / "kb")
    assert (base.documents()["title"].to_pylist(), len(base.facts())) == (["Birth"], 1)


def test_a_model(extend, word2vec, write, tmp_path):
    extend(kinds, kinds.KINDS, relext_core.training)
    model = relext_core.train(
        EXAMPLE / "train.tsv", out=tmp_path / "m", preset="prior", vectors=word2vec
    )
    base = workflows.build(corpus=write(BORN), model=tmp_path / "m", out=tmp_path / "kb")
    assert (model.card.kind, base.manifest.counts["pairs"]) == ("prior", 1)
