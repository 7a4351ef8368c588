"""How far scores are from the labels, for training and for calibration."""

import math
from dataclasses import replace

import torch
from torch import Tensor
from torch.nn import functional

from relext_core.models.card import Classes
from relext_core.models.decisions import EITHER
from relext_core.training.examples import Examples

_USUAL_SCALE = 0.7  # trained models are a little too sure


def _other_way(scores: Tensor, examples: Examples) -> Tensor:
    """The classes that a directed pair says nothing about."""
    sides = torch.as_tensor(examples.sides, device=scores.device)[:, None]
    numbers = torch.arange(scores.shape[1], device=scores.device)
    return (sides != EITHER) & (numbers > 0) & ((numbers - 1) % 2 != sides)


def loss_of(scores: Tensor, examples: Examples, classes: Classes) -> Tensor:
    targets = torch.as_tensor(examples.targets, device=scores.device)
    held = torch.zeros_like(scores).scatter_(1, targets, 1.0)
    # That a pair is unrelated one way round leaves the other way open.
    open_question = _other_way(scores, examples) & (targets[:, :1] == 0)
    if classes.multi_label:
        losses = functional.binary_cross_entropy_with_logits(
            scores - scores[:, :1], held, reduction="none"
        )
        return losses.masked_fill(open_question, 0)[:, 1:].sum(dim=1).mean()
    skip = 0 if classes.has_none else 1
    logs = scores[:, skip:].log_softmax(dim=1)
    right = logs.masked_fill(~(held.bool() | open_question)[:, skip:], -torch.inf).logsumexp(dim=1)
    return -right.mean()


def calibrate(scores: Tensor, examples: Examples, classes: Classes) -> Classes:
    """Find the scale, and the bias of "none", under which held-out labels are most likely."""
    if not classes.has_none:  # the other direction will not compete
        scores = scores.masked_fill(_other_way(scores, examples), -1e3)
    log_scale, bias = settings = [torch.zeros((), requires_grad=True) for _ in range(2)]
    optimiser = torch.optim.LBFGS(settings, max_iter=50, line_search_fn="strong_wolfe")
    is_none = torch.arange(scores.shape[1]) == 0

    def objective() -> Tensor:
        optimiser.zero_grad()
        loss = loss_of(scores * log_scale.exp() + bias * is_none, examples, classes)
        # The prior keeps a small or flawless split from making the model certain.
        loss = loss + (10 * (log_scale - math.log(_USUAL_SCALE)) ** 2 + 2 * bias**2) / len(scores)
        loss.backward()
        return loss

    optimiser.step(objective)
    return replace(classes, scale=round(log_scale.exp().item(), 4), none_bias=round(bias.item(), 4))
