"""Losses say how far scores are from labels or a teacher's scores, summed over the pairs."""

import torch
from torch import Tensor
from torch.nn import functional

from relext_core.models.card import Classes
from relext_core.models.decisions import EITHER
from relext_core.models.targets import Targets


def other_way(scores: Tensor, targets: Targets) -> Tensor:
    """Return a mask of the classes that a directed pair says nothing about."""
    sides = torch.as_tensor(targets.sides, device=scores.device)[:, None]
    numbers = torch.arange(scores.shape[1], device=scores.device)
    return (sides != EITHER) & (numbers > 0) & ((numbers - 1) % 2 != sides)


def loss_of(scores: Tensor, targets: Targets, classes: Classes, benefit: float = 1) -> Tensor:
    """Return the loss against labels. "Unrelated" one way round leaves the other way open.

    A relation that way counts as right by the share `benefit`. At 1, nothing would stop a model
    from learning each such pair as a relation turned round, and then stating that of a corpus.
    """
    numbers = torch.as_tensor(targets.classes, device=scores.device)
    held = torch.zeros_like(scores).scatter_(1, numbers, 1.0)
    credit = held + benefit * (other_way(scores, targets) & (numbers[:, :1] == 0))
    if classes.multi_label:
        margins = scores - scores[:, :1]
        yes, no = functional.logsigmoid(margins) + credit.log(), functional.logsigmoid(-margins)
        return -torch.where(held.bool(), yes, torch.logaddexp(yes, no))[:, 1:].sum()
    skip = 0 if classes.has_none else 1
    return -(scores[:, skip:].log_softmax(dim=1) + credit[:, skip:].log()).logsumexp(dim=1).sum()


def distillation_loss(
    scores: Tensor, taught: Tensor, classes: Classes, temperature: float
) -> Tensor:
    """Return the loss against a teacher's scores. Warming both sides shows its second choices."""
    scores, taught = scores / temperature, taught / temperature
    if classes.multi_label:
        margins, wanted = (one[:, 1:] - one[:, :1] for one in (scores, taught))
        loss = functional.binary_cross_entropy_with_logits(
            margins, wanted.sigmoid(), reduction="sum"
        )
    else:
        skip = 0 if classes.has_none else 1
        loss = functional.cross_entropy(
            scores[:, skip:], taught[:, skip:].softmax(dim=1), reduction="sum"
        )
    return loss * temperature
