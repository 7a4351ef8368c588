import gc
import os
import re
import signal
import sys
from pathlib import Path

import numpy as np
import pytest
from guard.sitecustomize import require_loopback
from hasty.sitecustomize import HASTY_PRESETS
from hypothesis import HealthCheck, settings
from support import EXAMPLE, build, small_teaching, train

from relext_core import load_model
from relext_core.settings import PRESETS

settings.register_profile(
    "quick", max_examples=40, deadline=None, derandomize=True, database=None,
    suppress_health_check=list(HealthCheck),
)  # fmt: skip
settings.load_profile("quick")

os.environ.update(
    AWS_ACCESS_KEY_ID="testing",
    AWS_SECRET_ACCESS_KEY="testing",
    AWS_DEFAULT_REGION="us-east-1",
    AWS_EC2_METADATA_DISABLED="true",
    NO_GCE_CHECK="true",
)
WORDS = sorted(set(re.findall(r"\w+|\S", (EXAMPLE / "train.tsv").read_text("utf-8").lower())))
pytest_plugins = ["buckets"]
gc.set_threshold(200_000)  # as our commands do: the libraries' objects are many, and no garbage
# A shell's background job ignores Ctrl-C, and so would the processes that tests interrupt.
signal.signal(signal.SIGINT, signal.default_int_handler)


def pytest_configure(config):
    config.addinivalue_line("markers", "downloads: may fetch a model from huggingface.co")


_guarding = []
sys.addaudithook(lambda *event: _guarding and require_loopback(*event))


@pytest.fixture(autouse=True)
def loopback_only(request, monkeypatch):
    """Here, and in the processes that a test starts."""
    if not request.node.get_closest_marker("downloads"):
        monkeypatch.setenv("PYTHONPATH", str(Path(__file__).with_name("guard")), os.pathsep)
        _guarding.append(True)
    yield
    _guarding.clear()


@pytest.fixture
def hasty(loopback_only, monkeypatch):
    """For a test that trains a model, here or in another process, and needs no good one."""
    monkeypatch.setenv("PYTHONPATH", str(Path(__file__).with_name("hasty")), os.pathsep)
    for name, recipe in HASTY_PRESETS.items():
        monkeypatch.setitem(PRESETS, name, recipe)


@pytest.fixture(scope="session")
def data():
    if not os.environ.get("RELEXT_DATA"):
        pytest.skip("RELEXT_DATA does not name the folder of public data sets")
    return Path(os.environ["RELEXT_DATA"])


@pytest.fixture(scope="session")
def model_folder(tmp_path_factory):
    """Trained on the bundled example, with vectors from its own text, so with no download."""
    folder = tmp_path_factory.mktemp("model")
    train(EXAMPLE / "train.tsv", folder)
    return str(folder)


@pytest.fixture(scope="session")
def model(model_folder):
    return load_model(model_folder)


@pytest.fixture(scope="session")
def word2vec(tmp_path_factory):
    """A file of random vectors for the bundled example's words."""
    path, random = tmp_path_factory.mktemp("vectors") / "vectors.txt", np.random.default_rng(0)
    rows = (" ".join([word, *map(str, random.standard_normal(32).round(3))]) for word in WORDS)
    path.write_text("\n".join(rows), encoding="utf-8")
    return str(path)


@pytest.fixture(scope="session")
def encoder(tmp_path_factory):
    """A tiny untrained BERT that knows the bundled example's words."""
    import torch
    from transformers import BertConfig, BertModel, BertTokenizer

    folder = tmp_path_factory.mktemp("encoder")
    pieces = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", "@", "#", *WORDS]
    BertTokenizer(vocab={piece: at for at, piece in enumerate(pieces)}).save_pretrained(folder)
    torch.manual_seed(0)
    sizes = {"num_hidden_layers": 1, "num_attention_heads": 2, "intermediate_size": 64}
    BertModel(BertConfig(vocab_size=len(pieces), hidden_size=48, **sizes)).save_pretrained(folder)
    return str(folder)


@pytest.fixture(scope="session")
def taught_folder(tmp_path_factory, encoder):
    folder = tmp_path_factory.mktemp("taught")
    with small_teaching():
        train(EXAMPLE / "train.tsv", folder, vectors=encoder)
    return str(folder)


@pytest.fixture
def write(tmp_path):
    def write(content, name="input.txt"):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return str(path)

    return write


@pytest.fixture
def built(write, model_folder, tmp_path):
    return lambda lines, **options: build(
        write("\n".join(lines)), model_folder, tmp_path / "kb", **options
    )
