"""The document model is trained on whole annotated texts here."""

import copy
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from typing import Any

import torch
from numpy import ndarray
from torch import Tensor, foreach, nn
from torch.nn import functional

from relext_core.models.card import DocumentPart
from relext_core.models.document import steps
from relext_core.models.document.network import DocumentNetwork
from relext_core.models.document.reader import PREFIX
from relext_core.models.stored import Stored
from relext_core.progress import Advance
from relext_core.reading.annotated import Annotated
from relext_core.settings import DocumentSchedule
from relext_core.training.curriculum import Antecedents, Batch, Cells, Facts
from relext_core.training.heap import Heap


def _table(network: DocumentNetwork, cells: Cells, like: Tensor) -> Tensor:
    rows, columns, values = map(network.tensor, cells)
    return torch.zeros_like(like).index_put_((rows, columns), values)


def _antecedent_loss(network: DocumentNetwork, mentions: Tensor, known: Antecedents) -> Tensor:
    """Any of an anaphor's right antecedents will do."""
    scores = steps.antecedent_scores(network, mentions, known.cast, known.candidates)
    usable, right = map(network.tensor, (known.candidates.usable, known.right))
    scores = scores.view_as(right).masked_fill(~usable, -1e4).log_softmax(1)
    return -(scores.masked_fill(~right, -1e4).logsumexp(1) * right.any(1)).sum()


def _fact_loss(
    network: DocumentNetwork, scores: Tensor, facts: Facts, allowed: Tensor, listing: Tensor
) -> Tensor:
    """In a sparse text, a fact is listed if it holds and then by a chance that `listing` learns."""
    targets, texts = _table(network, facts.targets, scores), network.tensor(facts.texts)
    counts = allowed[*network.tensor(facts.types)] & network.tensor(facts.read_for)[texts]
    is_sparse = network.tensor(facts.is_sparse)[texts, None]
    chances = scores.sigmoid() * torch.where(is_sparse, listing.sigmoid(), 1)
    likelihoods = targets * (chances + 1e-7).log() + (1 - targets) * (1 - chances + 1e-7).log()
    return -(likelihoods * (counts & (targets >= 0))).sum()


def _loss(
    network: DocumentNetwork,
    batch: Batch,
    allowed: Tensor,
    listing: Tensor,
    schedule: DocumentSchedule,
) -> Tensor:
    states = steps.encode(network, batch.words)
    tags = network.linear("tags", states)
    loss = functional.cross_entropy(tags, network.tensor(batch.tags), reduction="sum")
    if not len(batch.spans.starts):
        return loss
    mentions = steps.describe(network, batch.words, states, batch.spans)
    if batch.antecedents and network.has("antecedent"):
        loss = loss + _antecedent_loss(network, mentions, batch.antecedents)
    mentions = network.take(mentions, batch.named)
    if facts := batch.facts:
        layout = facts.layout
        pairing = steps.pairing_of(network, states, mentions, layout)
        pooled = pairing.pooled(network, layout.couples, layout.slot_mentions.shape[1])
        parts = pooled, steps.paths_of(network, pooled, layout)
        scores = steps.relation_scores(network, *(network.take(one, facts.slots) for one in parts))
        loss = loss + schedule.relation_weight * _fact_loss(
            network, scores, facts, allowed, listing
        )
    if batch.claims and network.has("stated"):
        scores = steps.claim_scores(network, states, mentions, batch.claims[0])
        targets = _table(network, batch.claims[1], scores)
        loss = loss + schedule.relation_weight * functional.binary_cross_entropy_with_logits(
            scores, targets, targets >= 0, reduction="sum"
        )
    return loss


def size_of(text: Annotated) -> int:
    """Return the length of a text."""
    return sum(map(len, text.sentences))


def groups_of(texts: Iterable[Annotated], size: int) -> Iterator[list[Annotated]]:
    """Yield runs of texts that have about this length."""
    group, held = [], 0
    for text in texts:
        group.append(text)
        if (held := held + size_of(text)) >= size:
            yield group
            group, held = [], 0
    if group:
        yield group


def shuffled_groups(
    texts: Sequence[Annotated], schedule: DocumentSchedule
) -> list[list[Annotated]]:
    """Return the texts of each batch of each epoch."""
    orders = (torch.randperm(len(texts)).tolist() for _ in range(schedule.epochs))
    return list(groups_of((texts[at] for order in orders for at in order), schedule.batch_bytes))


def fit_documents(
    network: DocumentNetwork,
    batches: Iterable[Batch],
    total: int,
    allowed: ndarray,
    schedule: DocumentSchedule,
    advance: Advance,
) -> DocumentNetwork:
    """Train a network on a `total` of batches, and return the running average of its weights."""
    types = network.tensor(allowed)
    listing = nn.Parameter(torch.zeros(allowed.shape[2], device=types.device))
    weights, average = list(network.parameters()), copy.deepcopy(network).eval()
    averaged: Any = list(average.parameters())
    groups: list[dict[str, Any]] = [
        {"params": weights, "pace": 1},
        {"params": [listing], "weight_decay": 0, "pace": 5},
    ]
    optimiser = torch.optim.AdamW(
        groups, betas=(0.9, 0.99), weight_decay=schedule.weight_decay, fused=True
    )
    network.train()
    heap = Heap()
    for step, batch in enumerate(batches, start=1):
        rate = schedule.learning_rate * min(30 * step / total, 1, 1.6 - 1.55 * step / total)
        for group in optimiser.param_groups:
            group["lr"] = rate * group["pace"]
        if len(batch.tags):
            optimiser.zero_grad()
            (_loss(network, batch, types, listing, schedule) / schedule.batch_bytes).backward()
            optimiser.step()
        with torch.no_grad():
            foreach.lerp_(averaged, weights, min(1, 20 / step))  # type: ignore[arg-type]
        heap.trim_if_due()
        advance(step, "")
    return average


def with_document_part(
    model: Stored, network: DocumentNetwork, allowed: ndarray, part: DocumentPart
) -> Stored:
    """Return a model with a trained network as its document part, in place of any that it had."""
    weights = {name: one.half().cpu().numpy() for name, one in network.state_dict().items()}
    own = {PREFIX + name: one for name, one in (weights | {"allowed": allowed}).items()}
    others = {name: one for name, one in model.arrays.items() if not name.startswith(PREFIX)}
    return replace(model, card=replace(model.card, document=part), arrays=others | own)
