"""The document model is trained on whole annotated texts here."""

import copy
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import torch
from numpy import ndarray
from torch import Tensor, foreach, nn
from torch.nn import functional

from relext_core.models.card import DocumentPart
from relext_core.models.document import steps
from relext_core.models.document.network import DocumentNetwork
from relext_core.models.document.reader import PREFIX
from relext_core.models.document.spans import Spans, tags_of
from relext_core.models.document.windows import Layout, layout_of
from relext_core.models.document.words import Words, words_of
from relext_core.models.stored import Stored
from relext_core.progress import Advance
from relext_core.reading.annotated import Annotated
from relext_core.settings import DocumentSchedule
from relext_core.text.pieces import Vocabulary

_RARE_TYPES = 0.005  # of a relation's facts; rarer types of its arguments are taken for mistakes


class _Batch(NamedTuple):
    words: Words
    spans: Spans
    layout: Layout | None
    slots: ndarray
    targets: ndarray  # a row for each of those slots, and a column for each relation
    weights: ndarray
    is_sparse: ndarray


class Curriculum:
    """Turns annotated texts into batches, for a set of entity types and relations."""

    def __init__(
        self,
        texts: Sequence[Annotated],
        vocabulary: Vocabulary,
        types: Sequence[str],
        relations: Sequence[str],
    ) -> None:
        self._vocabulary = vocabulary
        self._types, self._relations = (
            {name: at for at, name in enumerate(names)} for names in (types, relations)
        )
        counts = np.zeros((len(types), len(types), len(relations)))
        for text in texts:
            kinds = {one.entity: self._types[one.type] for one in reversed(text.mentions)}
            for subject, relation, target in text.facts:
                if subject in kinds and target in kinds:
                    counts[kinds[subject], kinds[target], self._relations[relation]] += 1
        self.allowed = counts > _RARE_TYPES * counts.sum(axis=(0, 1))  # by both types and relation

    def _spans(self, texts: Sequence[Annotated], words: Words) -> tuple[Spans, ndarray]:
        """Return the mentions in words, and each one's entity as its own text numbers it."""
        firsts = np.cumsum([0, *(len(text.sentences) for text in texts)])
        rows = [
            (first + one.sentence, one.start, one.end, self._types[one.type], one.entity, first)
            for first, text in zip(firsts, texts, strict=False)
            for one in text.mentions
        ]
        sentences, starts, ends, types, own, first = np.array(rows, np.int64).reshape(-1, 6).T
        starts = np.searchsorted(
            words.sentences << 32 | words.ends, sentences << 32 | starts, "right"
        )
        ends = np.searchsorted(words.sentences << 32 | words.starts, sentences << 32 | ends)
        kept = (starts < ends) & (starts >= np.append(0, ends)[:-1])  # two may share a word
        return Spans(starts[kept], ends[kept], types[kept], (first << 32 | own)[kept]), own[kept]

    def batch_of(self, texts: Sequence[Annotated]) -> _Batch:
        """Return the texts' words and mentions, and what is known of each pair of entities."""
        sentences = pa.array([one for text in texts for one in text.sentences], pa.string())
        owners = np.repeat(np.arange(len(texts)), [len(text.sentences) for text in texts])
        words = words_of(sentences, owners, self._vocabulary)
        spans, own = self._spans(texts, words)
        if not len(own):
            return _Batch(words, spans, None, *[own] * 4)
        layout = layout_of(words, spans)
        subjects, objects = layout.slot_mentions[:, layout.paired]
        weights = self.allowed[spans.types[subjects], spans.types[objects]]
        kept = weights.any(axis=1)
        subjects, objects, weights = subjects[kept], objects[kept], weights[kept]
        documents = words.documents[spans.starts[subjects]]
        keys, targets = (
            (documents << 20 | own[subjects]) << 20 | own[objects],
            np.zeros_like(weights),
        )
        for at, text in enumerate(texts):
            rows = slice(*np.searchsorted(documents, [at, at + 1]))
            if text.read_for is not None:
                weights[rows] &= np.array([name in text.read_for for name in self._relations])
            for facts, table, value in (
                (text.facts, targets, True),
                (text.unknown, weights, False),
            ):
                if listed := [((at << 20 | s) << 20 | o, self._relations[r]) for s, r, o in facts]:
                    wanted, relations = np.array(listed).T
                    found, numbers = np.nonzero(keys[rows, None] == wanted)
                    table[rows][found, relations[numbers]] = value
        is_sparse = np.array([text.is_sparse for text in texts])[documents]
        return _Batch(words, spans, layout, layout.paired[kept], targets, weights, is_sparse)


def _loss(
    network: DocumentNetwork, listing: Tensor, batch: _Batch, relation_weight: float
) -> Tensor:
    """In a sparse text, a fact is listed if it holds and then by a chance that `listing` learns."""
    words, layout = batch.words, batch.layout
    states = steps.encode(network, words)
    tags = torch.from_numpy(tags_of(batch.spans, len(states)))
    loss = functional.cross_entropy(network.linear("tags", states), tags, reduction="sum")
    if layout and len(batch.slots):
        pairing = steps.pairing_of(network, words, states, layout)
        pooled = pairing.pooled(network, layout.couples, layout.slot_mentions.shape[1])
        parts = (
            network.take(one, batch.slots)
            for one in (pooled, steps.paths_of(network, pooled, layout))
        )
        places = np.flatnonzero(batch.weights)
        scores = steps.relation_scores(network, *parts).flatten()[places]
        rows, relations = np.divmod(places, batch.weights.shape[1])
        shares = torch.cat([torch.ones_like(listing), listing.sigmoid()])
        chances = scores.sigmoid() * shares.index_select(
            0, torch.from_numpy(relations + len(listing) * batch.is_sparse[rows])
        )
        is_listed = torch.from_numpy(batch.targets.ravel()[places])
        loss = (
            loss
            - relation_weight * (torch.where(is_listed, chances, 1 - chances) + 1e-7).log().sum()
        )
    return loss


def _batches(texts: Sequence[Annotated], size: int) -> Iterator[list[Annotated]]:
    batch, held = [], 0
    for at in torch.randperm(len(texts)).tolist():
        batch.append(texts[at])
        if (held := held + sum(map(len, texts[at].sentences))) >= size:
            yield batch
            batch, held = [], 0
    if batch:
        yield batch


def fit_documents(
    network: DocumentNetwork,
    curriculum: Curriculum,
    texts: Sequence[Annotated],
    schedule: DocumentSchedule,
    advance: Advance,
) -> DocumentNetwork:
    """Train a network, and return the running average of its weights. Progress counts texts."""
    listing = nn.Parameter(torch.zeros(curriculum.allowed.shape[2]))
    weights, average = list(network.parameters()), copy.deepcopy(network).eval()
    groups: list[dict[str, Any]] = [{"params": weights}, {"params": [listing], "weight_decay": 0}]
    optimiser = torch.optim.AdamW(
        groups, betas=(0.9, 0.99), weight_decay=schedule.weight_decay, fused=True
    )
    total, done, step = schedule.epochs * len(texts), 0, 0
    network.train()
    for _ in range(schedule.epochs):
        for some in _batches(texts, schedule.batch_bytes):
            done, step = done + len(some), step + 1
            rate = schedule.learning_rate * min(30 * done / total, 1, 1.6 - 1.5 * done / total)
            optimiser.param_groups[0]["lr"], optimiser.param_groups[1]["lr"] = rate, 5 * rate
            if len((batch := curriculum.batch_of(some)).words.traits):
                optimiser.zero_grad()
                (
                    _loss(network, listing, batch, schedule.relation_weight) / schedule.batch_bytes
                ).backward()
                optimiser.step()
            with torch.no_grad():
                foreach.lerp_(list(average.parameters()), weights, min(1, 20 / step))  # type: ignore[arg-type]
            advance(done, "")
    return average


def with_document_part(
    model: Stored, network: DocumentNetwork, curriculum: Curriculum, part: DocumentPart
) -> Stored:
    """Return a model with a trained network as its document part, in place of any that it had."""
    weights = {name: one.half().numpy() for name, one in network.state_dict().items()}
    own = {PREFIX + name: one for name, one in (weights | {"allowed": curriculum.allowed}).items()}
    return replace(model, card=replace(model.card, document=part), arrays=model.arrays | own)
