"""Where PyTorch computes, and in which precision."""

import torch

from relext_core.errors import RelextError


def device_named(name: str = "auto") -> torch.device:
    device = torch.device(
        name if name != "auto" else "cuda" if torch.cuda.is_available() else "cpu"
    )
    if device.type == "cuda" and (device.index or 0) >= (count := torch.cuda.device_count()):
        found = f"only {count}" if count else "no CUDA GPU"
        raise RelextError(
            f"Cannot use --device {name}: PyTorch finds {found} on this machine. "
            "Pass --device auto, or train on another machine with BuildKB --train-on."
        )
    return device


def fast_type(device: torch.device) -> torch.dtype:
    """bfloat16 only where the hardware has it: emulated, it is slower than float32."""
    if device.type == "cuda":
        has_it = torch.cuda.is_bf16_supported(including_emulation=False)
    else:
        has_it = torch.cpu._is_avx512_bf16_supported()
    return torch.bfloat16 if has_it else torch.float32
