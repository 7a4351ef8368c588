"""Which device and which arithmetic a teacher gets."""

from unittest import mock

import pytest
import torch
from support import BORN, build

from relext_core import RelextError, load_model
from relext_core.models import devices


@pytest.fixture
def gpus(monkeypatch):
    """Two cards, of which PyTorch can run on those that are added to the set."""
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 2)
    monkeypatch.setattr(devices, "_is_usable", (usable := set()).__contains__)
    return usable


def test_an_unusable_gpu_is_passed_over(gpus):
    assert devices.device_named("auto").type == "cpu"
    with pytest.raises(RelextError, match="that it can run on"):
        devices.device_named("cuda")
    gpus.add(1)
    assert [str(devices.device_named(name)) for name in ("auto", "cuda", "cpu")] == ["cuda:1", "cuda:1", "cpu"]  # fmt: skip
    with pytest.raises(RelextError, match="--device cuda:0"):
        devices.device_named("cuda:0")


def test_cpu_holds_for_escalation(taught_folder, write, tmp_path, monkeypatch):
    monkeypatch.setattr(torch.cuda, "device_count", lambda: pytest.fail("it looked for a GPU"))
    assert len(load_model(taught_folder, escalate=1, device="cpu").predict([BORN])) == 1
    base = build(
        write(BORN), taught_folder, tmp_path / "kb", using={"escalate": 1, "device": "cpu"}
    )
    assert base.manifest.counts["pairs"] == 1


def test_workers_take_the_arithmetic_of_the_build(taught_folder, write, tmp_path, monkeypatch):
    corpus, shards = write(BORN.format("Ada", "Oslo")), set()
    for arithmetic in ("int8", "float32"):
        only_once = mock.Mock(side_effect=[arithmetic, AssertionError("a worker chose")])
        monkeypatch.setattr(devices, "fast_arithmetic", only_once)
        shards.update(build(corpus, taught_folder, tmp_path / "kb", using={"escalate": 1}).manifest.shards)  # fmt: skip
    assert len(shards) == 2
