"""The training loop."""

import copy
import math

import numpy as np
import torch
from torch import Tensor

from relext_core.evaluation import predicted_answers
from relext_core.labelled import true_answers
from relext_core.models.card import Classes
from relext_core.models.decisions import decide
from relext_core.models.mixcnn import MixCNN
from relext_core.progress import Reporter
from relext_core.scoring import score
from relext_core.settings import Recipe
from relext_core.text.windows import take_windows
from relext_core.training.examples import Examples
from relext_core.training.losses import loss_of

_LEAST_STEPS = 300  # a tiny set gets more epochs


def scores_of(network: MixCNN, examples: Examples) -> Tensor:
    rows = np.array_split(np.arange(len(examples)), math.ceil(len(examples) / 256))
    with torch.no_grad():
        return torch.cat(
            [network.eval()(take_windows(examples.windows, some)) for some in rows]
        ).cpu()


def micro_f1(scores: Tensor, examples: Examples, classes: Classes) -> float:
    guesses = predicted_answers(decide(scores.numpy(), examples.pairs, classes), classes.relations)
    return score(
        zip(true_answers(examples.pairs, classes.relations), guesses, strict=True)
    ).micro.f1


def _learn_from(network: MixCNN, batch: Examples, classes: Classes, recipe: Recipe) -> None:
    def backward(vectors: Tensor) -> None:
        with torch.autocast("cpu", torch.bfloat16, enabled=vectors.dtype == torch.bfloat16):
            scores = network(batch.windows, vectors)
        loss_of(scores, batch, classes).backward()

    vectors = network.embed(batch.windows)
    fast = vectors.is_cpu and torch.cpu._is_avx512_bf16_supported()
    vectors = vectors.to(torch.bfloat16 if fast else torch.float32).requires_grad_(
        recipe.adversarial > 0
    )
    backward(vectors)
    if vectors.grad is not None:
        # Learn again with each window's vectors nudged the way that hurts most.
        bounds = torch.as_tensor(batch.windows.bounds, device=vectors.device).long()
        owners = torch.repeat_interleave(bounds[:, -1] - bounds[:, 0])
        squares = torch.zeros(len(bounds), device=vectors.device).index_add_(
            0, owners, vectors.grad.square().sum(1).float()
        )
        lengths = recipe.adversarial * (squares + 1e-20).rsqrt()
        backward(
            torch.addcmul(vectors.detach(), vectors.grad, lengths[owners, None].to(vectors.dtype))
        )


def fit(
    network: MixCNN,
    examples: Examples,
    held_out: Examples | None,
    classes: Classes,
    recipe: Recipe,
    reporter: Reporter,
) -> MixCNN:
    """Return the running average of the weights, from the epoch that did best on `held_out`."""
    batches = math.ceil(len(examples) / recipe.batch_size)
    epochs = min(recipe.epochs, math.ceil(recipe.most_examples / len(examples)))
    epochs = max(epochs, 2, math.ceil(_LEAST_STEPS / batches))
    steps = epochs * batches
    optimiser = torch.optim.AdamW(
        network.parameters(), weight_decay=recipe.weight_decay, fused=True
    )
    average = copy.deepcopy(network, {id(network.vectors): network.vectors})
    best, best_f1, best_epoch, step = None, -1.0, 0, 0
    with reporter.task("Training", steps) as advance:
        for epoch in range(epochs):
            note = f"held-out F1 {best_f1:.1f}" if best else ""
            for rows in np.array_split(torch.randperm(len(examples)).numpy(), batches):
                step += 1
                rate = min(20 * step / steps, 1, 2.2 - 2 * step / steps)
                optimiser.param_groups[0]["lr"] = recipe.learning_rate * rate
                optimiser.zero_grad()
                _learn_from(network.train(), examples.take(rows), classes, recipe)
                optimiser.step()
                with torch.no_grad():
                    for mean, value in zip(average.parameters(), network.parameters(), strict=True):
                        mean.lerp_(value, min(1, 10 / step))
                advance(step, note)
            if held_out is None:
                continue
            f1 = micro_f1(scores_of(average, held_out), held_out, classes)
            best_f1 = max(f1, best_f1)
            # A small split is noisy, and later epochs are better unless it clearly says otherwise.
            if f1 >= best_f1 - recipe.tolerance:
                best, best_epoch = copy.deepcopy(average.state_dict()), epoch
            elif epoch - best_epoch >= recipe.patience and step > _LEAST_STEPS:
                break
        advance(steps, note)
    if best:
        average.load_state_dict(best)
    return average.eval()
