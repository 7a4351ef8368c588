"""A document part learns from labels here. How it finds and resolves mentions never changes."""

from itertools import pairwise
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import torch
from numpy import ndarray
from torch import Tensor, nn

from relext_core.models.document import steps
from relext_core.models.document.anaphors import with_anaphors
from relext_core.models.document.claims import Claims, claims_of
from relext_core.models.document.network import DocumentNetwork
from relext_core.models.document.reader import PREFIX
from relext_core.models.document.spans import Given, Spans, best_spans, best_types
from relext_core.models.document.windows import Layout, layout_of
from relext_core.models.document.words import Words, words_of
from relext_core.models.raw_text import type_numbers, vocabulary_of
from relext_core.models.stored import Stored
from relext_core.text import strings
from relext_core.text.citations import without_marks
from relext_core.training.adapting.fitting import last_layer
from relext_core.training.adapting.labels import Labels

_LAST = "relations", "stated"
_RELATING = "cues", "roles", "links", "hidden", "claim", "mention_traits", "distances", "positions"
_BATCH = 64  # sentences
_HOLDING_WEIGHT = 0.5  # of the loss of the first score, which must let a fact through to the second


class _Cut(DocumentNetwork):
    """This network returns what its last layers would be given."""

    def linear(self, name: str, *parts: Tensor, relu: bool = False) -> Tensor:
        return parts[0] if name in _LAST else super().linear(name, *parts, relu=relu)


class _Batch(NamedTuple):
    states: Tensor
    mentions: Tensor
    layout: Layout
    slots: ndarray  # of each pair, with the earlier mention as subject and then the later
    claims: Claims
    targets: Tensor
    weights: Tensor


def _mentions_of(pairs: pa.RecordBatch, types: tuple[str, ...]) -> tuple[Given, ndarray]:
    """Return the pairs' distinct mentions, and each pair's earlier and later one among them."""

    def both(detail: str) -> pa.Array:
        return pa.concat_arrays([pairs[f"e1_{detail}"], pairs[f"e2_{detail}"]])

    places = np.stack([np.tile(pairs["text"].indices, 2), both("start"), both("end")], axis=1)
    places, firsts, rows = np.unique(places.astype(np.int64), True, True, axis=0)
    sentences, starts, ends = places.T.copy()
    given = Given(
        sentences, starts, ends, type_numbers(both("type"), types)[firsts], np.arange(len(firsts))
    )
    return given, np.sort(rows.reshape(2, -1), axis=0)


def _with_others(own: Spans, words: Words, tags: ndarray) -> tuple[Spans, ndarray]:
    """Add the other names that the network finds, as reading would. Return where `own` went."""
    found, nothing = best_spans(tags, words.sentences), own.take(slice(0))
    is_clear = np.searchsorted(own.ends, found.starts, "right") == np.searchsorted(
        own.starts, found.ends
    )
    anaphors = with_anaphors(words, nothing)
    is_anaphor = np.isin(own.starts << 32 | own.ends, anaphors.starts << 32 | anaphors.ends)
    own = best_types(tags, own._replace(is_anaphor=is_anaphor))
    spans = Spans(*map(np.concatenate, zip(own, found.take(is_clear), strict=True)))
    order = np.argsort(spans.starts)
    return spans.take(order)._replace(entities=np.arange(len(order))), np.argsort(order)


class DocumentLearner:
    """This holds a model's document part. Its card has all the relations that it is to know."""

    def __init__(self, model: Stored, labels: Labels, device: torch.device) -> None:
        assert model.card.document
        self._part, self._vocabulary = model.card.document, vocabulary_of(model)
        own = {
            name.removeprefix(PREFIX): one
            for name, one in model.arrays.items()
            if name.startswith(PREFIX)
        }
        names = [name for name in _LAST if f"layers.{name}.bias" in own]
        design = steps.Design(len(self._part.types), 1, has_claims="stated" in names)
        self.network = _Cut(model.arrays["vectors"], design)
        for name, weight in self.network.named_parameters():
            weight.requires_grad_(name.split(".")[1].startswith(_RELATING))
            if name.split(".")[1] not in _LAST:
                weight.data = torch.tensor(own[name]).float()
        self.network.eval().to(device)
        count = len(model.card.classes.relations)
        self.last = nn.ModuleList(
            last_layer(
                own[f"layers.{name}.weight"], own[f"layers.{name}.bias"], ways * count, device
            )
            for ways, name in enumerate(names, 1)
        )
        sentences = strings.hashes(labels.pairs["text"].dictionary)[labels.pairs["text"].indices]
        order = np.argsort(sentences, kind="stable")
        edges = np.unique(sentences[order], return_index=True)[1][::_BATCH]
        batches = (self._batch(labels.take(order[a:b])) for a, b in pairwise([*edges, len(order)]))
        self.batches = list(filter(None, batches))

    @torch.no_grad()
    def _batch(self, labels: Labels) -> _Batch | None:
        network, texts = self.network, without_marks(labels.pairs["text"].dictionary)
        words = words_of(texts, np.arange(len(texts)), self._vocabulary)
        given, couples = _mentions_of(labels.pairs, self._part.types)
        own, kept = given.among(words)
        if not len(kept):
            return None
        states = steps.encode(network, words)
        spans, moved = _with_others(own, words, network.plain(network.linear("tags", states)))
        numbers = np.full(len(given.starts), -1)
        numbers[kept] = moved[: len(kept)]
        layout, (first, second) = layout_of(words, spans), numbers[couples]
        known = dict(
            zip(
                zip(*(one.tolist() for one in layout.couples[:2]), strict=True),
                layout.couples.slots,
                strict=True,
            )
        )
        slots = np.array(
            [
                (known.get((a, b), -1), known.get((b, a), -1))
                for a, b in zip(first, second, strict=True)
            ]
        )
        if not (rows := np.flatnonzero(slots[:, 0] >= 0)).size:  # nested mentions form no couple
            return None
        claims = claims_of(words, spans, np.stack([first[rows], second[rows]]))
        mentions = steps.describe(network, words, states, spans)
        targets, weights = (network.tensor(one[rows]) for one in labels[1:])
        return _Batch(states, mentions, layout, slots[rows].ravel(), claims, targets, weights)

    def features(self, batch: _Batch) -> tuple[Tensor, ...]:
        """Return the last layers' inputs for a batch, then its targets and weights."""
        do, layout, states = self.network, batch.layout, self.network.drop(batch.states)
        pairing = steps.pairing_of(do, states, batch.mentions, layout)
        pooled = pairing.pooled(do, layout.couples, layout.slot_mentions.shape[1])
        parts = (do.take(one, batch.slots) for one in (pooled, steps.paths_of(do, pooled, layout)))
        inputs = [steps.relation_scores(do, *parts).view(len(batch.targets), 2, -1)]
        if do.has("stated"):
            inputs.append(steps.claim_scores(do, states, batch.mentions, batch.claims))
        return *inputs, batch.targets, batch.weights

    def scores(self, *inputs: Tensor) -> list[tuple[Tensor, float]]:
        """Return the calibrated log odds that each relation holds, and that it is also stated."""
        part, holding = self._part, self.last[0](inputs[0]).mT.flatten(1)
        if not part.stated:
            return [(holding * part.scale + part.bias, 1)]
        stated = (
            part.stated[0] * holding + part.stated[1] * self.last[1](inputs[1]) + part.stated[-1]
        )
        return [(holding * part.scale + part.bias, _HOLDING_WEIGHT), (stated, 1)]

    def arrays(self, *, whole: bool) -> dict[str, ndarray]:
        """Return the arrays that have changed: the last layers', and with `whole` the others'."""
        weights = {
            name: one
            for name, one in self.network.named_parameters()
            if whole and one.requires_grad
        }
        for name, layer in zip(_LAST, self.last, strict=False):
            weights |= dict(layer.named_parameters(f"layers.{name}"))
        return {PREFIX + name: self.network.plain(one) for name, one in weights.items()}
