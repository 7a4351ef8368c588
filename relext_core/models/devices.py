"""Choose where PyTorch computes, and in which precision."""

import warnings
from functools import cache

import torch

from relext_core.errors import RelextError


@cache
def _is_usable(index: int) -> bool:
    """Run a kernel on a GPU to test it: PyTorch also lists cards that it has no kernels for."""
    try:
        with warnings.catch_warnings(action="ignore"):
            return bool(torch.ones(1, device=f"cuda:{index}").add(1).item())
    except RuntimeError:
        return False


def device_named(name: str = "auto") -> torch.device:
    """Return the device that --device means. For `auto` and `cuda`, that is the first usable."""
    if name == "cpu":
        return torch.device("cpu")
    count = torch.cuda.device_count()
    wanted = [int(name[5:])] if name.startswith("cuda:") else range(count)
    for index in wanted:
        if index < count and _is_usable(index):
            return torch.device("cuda", index)
    if name == "auto":
        return torch.device("cpu")
    found = f"only {count}" if count else "no CUDA GPU"
    if count > min(wanted, default=0):
        found = "no such GPU that it can run on"
    raise RelextError(
        f"Cannot use --device {name}: PyTorch finds {found} on this machine. "
        "Pass --device auto, or train on another machine with --train-on."
    )


def fast_type(device: torch.device) -> torch.dtype:
    """Return bfloat16 only where the hardware has it: emulated, it is slower than float32."""
    if device.type == "cuda":
        has_it = torch.cuda.get_device_capability(device) >= (8, 0)
    else:
        has_it = torch.cpu.get_capabilities().get("avx512_bf16", False)
    return torch.bfloat16 if has_it else torch.float32


def has_fast_int8(device: torch.device) -> bool:
    """Return whether a device multiplies 8-bit integers faster than floats."""
    return device.type == "cpu" and torch.cpu.get_capabilities().get("avx2", False)


def fast_arithmetic(name: str) -> str:
    """Return what a teacher predicts fastest in on a device: int8, bfloat16 or float32."""
    device = device_named(name)
    return "int8" if has_fast_int8(device) else str(fast_type(device)).removeprefix("torch.")
