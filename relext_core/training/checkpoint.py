"""An interrupted run goes on from the training loop's state between two epochs."""

import time
from collections.abc import Sequence

import safetensors.torch
import torch
from torch import Tensor

from relext_core import storage

SECONDS = 120  # of work that is worth writing the state for


class Checkpoint:
    """A checkpoint tracks the epoch and the best weights, and stores them now and then."""

    def __init__(
        self,
        path: str,
        weights: Sequence[Tensor],
        means: Sequence[Tensor],
        optimiser: torch.optim.Optimizer,
    ) -> None:
        """Restore the weights, their means and the optimiser from `path`, if that is there."""
        self._path, self._optimiser, self._saved = path, optimiser, time.monotonic()
        self._live = [*weights, *means]
        self.epoch, self.best_epoch, self.best_f1 = 0, 0, -1.0
        self.best: list[Tensor] = []
        if path and storage.is_filled(path):
            self._restore(safetensors.torch.load(storage.read_bytes(path)))

    def save_if_due(self) -> None:
        """Write the state if SECONDS have passed since it was last written."""
        if not self._path or time.monotonic() - self._saved < SECONDS:
            return
        tensors = {
            "numbers": torch.tensor(
                [self.epoch, self.best_epoch, self.best_f1], dtype=torch.double
            ),
            "random": torch.get_rng_state(),
            **{f"live.{at}": value.detach() for at, value in enumerate(self._live)},
            **{f"best.{at}": value for at, value in enumerate(self.best)},
        }
        for at, state in self._optimiser.state_dict()["state"].items():
            tensors |= {f"optimiser.{at}.{name}": value for name, value in state.items()}
        storage.write_bytes(self._path, safetensors.torch.save(tensors))
        self._saved = time.monotonic()

    def _restore(self, tensors: dict[str, Tensor]) -> None:
        epoch, best_epoch, self.best_f1 = tensors["numbers"].tolist()
        self.epoch, self.best_epoch = int(epoch), int(best_epoch)
        torch.set_rng_state(tensors["random"])
        for at, value in enumerate(self._live):
            value.data.copy_(tensors[f"live.{at}"])
            if f"best.{at}" in tensors:
                self.best.append(tensors[f"best.{at}"].to(value.device))
        state: dict[int, dict[str, Tensor]] = {}
        for key, value in tensors.items():
            if key.startswith("optimiser."):
                _, number, name = key.split(".")
                state.setdefault(int(number), {})[name] = value
        self._optimiser.load_state_dict(self._optimiser.state_dict() | {"state": state})
