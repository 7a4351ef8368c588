"""Every network is trained by this loop."""

import copy
import math
from collections.abc import Callable

import numpy as np
import torch
from numpy import ndarray
from torch import Tensor, foreach

from relext_core.models.devices import fast_type
from relext_core.models.network import Network
from relext_core.progress import Advance
from relext_core.settings import Schedule
from relext_core.text.windows import Windows, take_windows
from relext_core.training.checkpoint import Checkpoint
from relext_core.training.heap import Heap

Loss = Callable[[Tensor, ndarray], Tensor]  # of a batch's scores and row numbers

_SORTED_BATCHES = 48


def steps_of(examples: int, schedule: Schedule) -> tuple[int, int]:
    """Return the number of epochs, and of batches in each."""
    batches = math.ceil(min(examples, schedule.most_examples) / schedule.batch_size)
    epochs = min(schedule.epochs, round(schedule.most_examples / examples))
    if schedule.enough_examples:
        epochs = min(epochs, max(3, round(schedule.enough_examples / examples)))
    return max(epochs, 1, math.ceil(schedule.least_steps / batches)), batches


def _batches(windows: Windows, count: int, size: int, by_length: bool) -> list[ndarray]:
    rows = torch.randperm(len(windows.bounds)).numpy()[: count * size]
    if not by_length:
        return np.array_split(rows, count)
    rows = rows[
        np.lexsort([windows.lengths[rows], np.arange(len(rows)) // (_SORTED_BATCHES * size)])
    ]
    batches = [rows[start : start + size] for start in range(0, len(rows), size)]
    return [batches[at] for at in torch.randperm(len(batches))]


def _learn_from(
    network: Network, batch: Windows, rows: ndarray, loss: Loss, adversarial: float
) -> None:
    vectors = network.embed(batch)
    device, kind = vectors.device, fast_type(vectors.device)

    def backward(vectors: Tensor) -> None:
        with torch.autocast(device.type, torch.bfloat16, enabled=kind == torch.bfloat16):
            scores = network(batch, vectors)
        loss(scores, rows).backward()

    vectors = vectors.to(kind)
    if adversarial:
        vectors.requires_grad_().retain_grad()
    backward(vectors)
    if adversarial and vectors.grad is not None:
        # Learn again with each window's vectors perturbed the way that hurts most.
        owners = torch.repeat_interleave(torch.as_tensor(batch.lengths, device=device).long())
        squares = torch.zeros(len(rows), device=device).index_add_(
            0, owners, vectors.grad.square().sum(1).float()
        )
        lengths = adversarial * (squares + 1e-20).rsqrt()
        backward(torch.addcmul(vectors.detach(), vectors.grad, lengths[owners, None].to(kind)))


def fit[N: Network](
    network: N,
    windows: Windows,
    loss: Loss,
    held_out_f1: Callable[[N], float] | None,
    schedule: Schedule,
    advance: Advance,
    checkpoint: str = "",
) -> N:
    """Return the running average of the weights, from the epoch that did best on held-out pairs."""
    epochs, batches = steps_of(len(windows.bounds), schedule)
    steps = epochs * batches
    adversarial = schedule.adversarial * network.vectors.norm(dim=1).median().item()
    average = copy.deepcopy(network, {id(network.vectors): network.vectors}).eval()
    weights, means = (
        [p for p in one.parameters() if p.requires_grad] for one in (network, average)
    )
    optimiser = network.optimiser(weights, schedule.weight_decay)
    state, heap = Checkpoint(checkpoint, weights, means, optimiser), Heap()
    while state.epoch < epochs:
        note = f"held-out F1 {state.best_f1:.1f}" if state.best else ""
        for step, rows in enumerate(
            _batches(windows, batches, schedule.batch_size, network.pads), state.epoch * batches + 1
        ):
            rate = min(20 * step / steps, 1, 2.2 - 2 * step / steps)
            optimiser.param_groups[0]["lr"] = schedule.learning_rate * rate
            optimiser.zero_grad()
            _learn_from(network.train(), take_windows(windows, rows), rows, loss, adversarial)
            if schedule.longest_gradient:
                torch.nn.utils.clip_grad_norm_(weights, schedule.longest_gradient)
            optimiser.step()
            with torch.no_grad():
                foreach.lerp_(means, weights, min(1, 10 / step))  # type: ignore[arg-type]
            heap.trim_if_due()
            advance(step, note)
        state.epoch += 1
        if held_out_f1:
            f1 = held_out_f1(average)
            state.best_f1 = max(f1, state.best_f1)
            # A small split is noisy, and later epochs are better unless it clearly says otherwise.
            if f1 >= state.best_f1 - schedule.tolerance:
                state.best, state.best_epoch = (
                    [mean.detach().clone() for mean in means],
                    state.epoch,
                )
            elif (
                state.epoch - state.best_epoch >= schedule.patience and step > schedule.least_steps
            ):
                break
        if state.epoch < epochs:
            state.save_if_due()
    advance(steps, "")
    for mean, value in zip(means, state.best, strict=False):
        mean.data = value
    return average
