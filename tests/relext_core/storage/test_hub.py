"""Downloads from a stand-in for the model hub, and teachers that are not whole."""

import shutil
import sys

import huggingface_hub.constants
import pytest
import safetensors.torch
from servers import serving
from support import EXAMPLE, train

from relext_core import RelextError
from relext_core.models.teacher.encoder import pretrained
from relext_core.settings import MINILM
from relext_core.storage import hub


@pytest.fixture
def download(tmp_path, monkeypatch):
    def download(name, refusal):
        def answer(method, path, headers, body):
            content = b"pinned" if hub._REVISIONS[MINILM] in path else b"main"
            commit = hub._REVISIONS[MINILM] if content == b"pinned" else "0" * 40
            about = {
                "x-repo-commit": commit,
                "etag": content.decode(),
                "content-length": len(content),
            }
            return refusal(path) or (200, about, content * (method == "GET"))

        with serving(answer) as port:
            url, constants = f"http://127.0.0.1:{port}", huggingface_hub.constants
            monkeypatch.setattr(constants, "ENDPOINT", url)
            monkeypatch.setattr(constants, "HUGGINGFACE_CO_URL_TEMPLATE", url + "/{repo_id}/resolve/{revision}/{filename}")  # fmt: skip
            monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path))
            return (tmp_path / hub.model_folder(name, ["a.json"]) / "a.json").read_text()

    return download


def test_the_ready_models_vectors_are_pinned_where_the_hub_allows_it(download):
    assert download(MINILM, lambda path: "/main/" not in path and (404, {}, b"")) == "main"
    assert download(MINILM, lambda _: None) == "pinned"


def test_a_gated_model_is_said_to_be(download):
    with pytest.raises(RelextError, match="a/b is gated"):
        download("a/b", lambda _: (401, {"x-error-code": "GatedRepo"}, b""))


def test_one_503_is_outlasted(download):
    refusals = [(503, {}, b"")]
    assert download("a/b", lambda _: refusals and refusals.pop()) == "main"


def test_a_teacher_needs_its_tokeniser_and_its_weights(encoder, tmp_path):
    bare = shutil.copytree(
        encoder, tmp_path / "bare", ignore=shutil.ignore_patterns("tok*", "vocab*")
    )
    with pytest.raises(RelextError, match="tokeniser files are missing"):
        pretrained(str(bare))
    path = shutil.copytree(encoder, tmp_path / "part") / "model.safetensors"
    weights = {name: one.clone() for name, one in safetensors.torch.load_file(path).items() if "query" not in name}  # fmt: skip
    safetensors.torch.save_file(weights, path)
    with pytest.raises(RelextError, match="weights are incomplete"):
        pretrained(str(path.parent))


def test_without_gensim_its_command_is_named(word2vec, tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "gensim", None)
    for vectors in ("corpus", word2vec):
        with pytest.raises(RelextError, match="make word2vec"):
            train(EXAMPLE / "train.tsv", tmp_path, vectors=vectors, seed=13)
