"""A network is fitted to labels in one of two ways: all of its relating layers, or the last."""

from collections.abc import Sequence
from typing import Any, Protocol

import torch
from torch import Tensor, nn
from torch.nn import functional

from relext_core.progress import Reporter
from relext_core.threads import stop_if_cancelled

_EPOCHS, _LEAST_STEPS, _LEARNING_RATE = 6, 200, 1e-3
_NEW_LAYERS_PACE = 5


class Learner(Protocol):
    """A learner is a network that is cut before its last layers, with its labels in batches."""

    network: nn.Module  # only the weights that need gradients are trained
    last: nn.ModuleList
    batches: Sequence[Any]
    pull: float  # the precision of the prior that keeps the last layers near their weights

    def features(self, batch: Any) -> tuple[Tensor, ...]:
        """Return the last layers' inputs for a batch, then its targets and weights."""

    def loss(self, *features: Tensor) -> Tensor:
        """Return the summed loss of what `features` gave."""


def last_layer(weight: Any, bias: Any, outputs: int, device: torch.device) -> nn.Linear:
    """Return a layer with these weights first, and then outputs that say no to everything."""
    layer = nn.Linear(weight.shape[1], outputs)
    with torch.no_grad():
        layer.weight.zero_()[: len(weight)] = torch.tensor(weight)
        layer.bias.fill_(-4)[: len(bias)] = torch.tensor(bias)
    return layer.to(device)


def cross_entropy(scores: Tensor, targets: Tensor, weights: Tensor) -> Tensor:
    """Return the summed loss of log odds against the targets that are known."""
    counts = weights[:, None] * (targets >= 0)
    return functional.binary_cross_entropy_with_logits(
        scores, targets.clamp(0), counts, reduction="sum"
    )


def fit_all(learner: Learner, name: str, reporter: Reporter) -> None:
    """Train all the weights that may change. The model then knows only the labels' relations."""
    inner = [one for one in learner.network.parameters() if one.requires_grad]
    groups = [
        {"params": inner, "lr": _LEARNING_RATE},
        {"params": list(learner.last.parameters()), "lr": _LEARNING_RATE * _NEW_LAYERS_PACE},
    ]
    optimiser, count = (
        torch.optim.AdamW(groups, weight_decay=0.05, fused=True),
        len(learner.batches),
    )
    order = torch.cat(
        [torch.randperm(count) for _ in range(max(_EPOCHS, -(-_LEAST_STEPS // count)))]
    )
    total = len(order)
    rates = torch.optim.lr_scheduler.LambdaLR(
        optimiser, lambda at: min(10 * (at + 1) / total, 1 - at / total)
    )
    learner.network.train()
    with reporter.task(name, total) as advance:
        for step, at in enumerate(order.tolist(), 1):
            stop_if_cancelled()
            optimiser.zero_grad()
            learner.loss(*learner.features(learner.batches[at])).backward()
            optimiser.step()
            rates.step()
            advance(step, "")
    learner.network.eval()


def fit_last(learner: Learner, name: str, reporter: Reporter) -> None:
    """Move the last layers as far as the labels warrant. A relation with none stays as it is."""
    with reporter.task(name):
        with torch.no_grad():
            features = list(
                map(torch.cat, zip(*map(learner.features, learner.batches), strict=True))
            )
        weights = list(learner.last.parameters())
        before = [one.detach().clone() for one in weights]
        optimiser = torch.optim.LBFGS(weights, max_iter=200, line_search_fn="strong_wolfe")

        def loss() -> Tensor:
            optimiser.zero_grad()
            # A bias is held less firmly, since a threshold is what most often is wrong.
            drift = sum(
                ((a - b) ** 2).sum() * (learner.pull if a.ndim > 1 else 1)
                for a, b in zip(weights, before, strict=True)
            )
            (total := learner.loss(*features) + drift / 2).backward()
            return total

        optimiser.step(loss)
