"""A network is fitted to labels in one of two ways: all of its relating layers, or the last."""

from collections.abc import Sequence
from typing import Any, Protocol

import torch
from torch import Tensor, nn
from torch.nn import functional

from relext_core.progress import Reporter
from relext_core.threads import stop_if_cancelled

_EPOCHS, _LEAST_STEPS, _LEARNING_RATE = 6, 200, 1e-3
_NEW_LAYERS_PACE, _MOST_STEPS = 5, 60
# The precisions of the priors that hold the last layers, chosen on KnowledgeNet's training set.
_PULL, _BIAS_PULL = 10.0, 0.5


class Learner(Protocol):
    """A learner is a network that is cut before its last layers, with its labels in batches."""

    network: nn.Module  # only the weights that need gradients are trained
    last: nn.ModuleList
    batches: Sequence[Any]

    def features(self, batch: Any) -> tuple[Tensor, ...]:
        """Return the last layers' inputs for a batch, then its targets and weights."""

    def scores(self, *inputs: Tensor) -> list[tuple[Tensor, float]]:
        """Return each of the network's calibrated log odds, with the weight of its loss."""


def last_layer(weight: Any, bias: Any, outputs: int, device: torch.device) -> nn.Linear:
    """Return a layer with these weights first, and then outputs that say no to everything."""
    layer = nn.Linear(weight.shape[1], outputs)
    with torch.no_grad():
        layer.weight.zero_()[: len(weight)] = torch.tensor(weight)
        layer.bias.fill_(-4)[: len(bias)] = torch.tensor(bias)
    return layer.to(device)


def _cross_entropy(scores: Tensor, targets: Tensor, weights: Tensor) -> Tensor:
    """Return the summed loss of log odds against the targets that are known."""
    counts = weights[:, None] * (targets >= 0)
    return functional.binary_cross_entropy_with_logits(
        scores, targets.clamp(0), counts, reduction="sum"
    )


def _loss(learner: Learner, *features: Tensor) -> Any:
    return sum(
        share * _cross_entropy(one, *features[-2:]) for one, share in learner.scores(*features[:-2])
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
            _loss(learner, *learner.features(learner.batches[at])).backward()
            optimiser.step()
            rates.step()
            advance(step, "")
    learner.network.eval()


def fit_last(learner: Learner, name: str, reporter: Reporter) -> None:
    """Move the last layers as far as the labels warrant. A relation with none stays as it is.

    Pairs with no label at all are anchors: on them, the answers should stay what they were.
    """
    with reporter.task(name):
        with torch.no_grad():
            *inputs, targets, counts = map(
                torch.cat, zip(*map(learner.features, learner.batches), strict=True)
            )
            is_anchor = (targets < 0).all(dim=1)
            labelled = [one[~is_anchor] for one in (*inputs, targets, counts)]
            anchors, counts = [one[is_anchor] for one in inputs], counts[is_anchor]
            held = [one.sigmoid() for one, _ in learner.scores(*anchors)]
        weights = list(learner.last.parameters())
        before = [one.detach().clone() for one in weights]
        optimiser = torch.optim.LBFGS(weights, max_iter=_MOST_STEPS, line_search_fn="strong_wolfe")

        def loss() -> Tensor:
            stop_if_cancelled()
            optimiser.zero_grad()
            total = _loss(learner, *labelled)
            for (scores, share), own in zip(learner.scores(*anchors), held, strict=True):
                total = total + share * _cross_entropy(scores, own, counts)
            for now, then in zip(weights, before, strict=True):
                total = (
                    total + ((now - then) ** 2).sum() * (_PULL if now.ndim > 1 else _BIAS_PULL) / 2
                )
            total.backward()
            return total

        optimiser.step(loss)
