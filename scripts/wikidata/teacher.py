"""The first teacher is the document model on a pretrained encoder. It says what probably holds."""

from dataclasses import replace
from functools import cache

import numpy as np
import torch
from torch.utils.data import DataLoader
from transformers import AutoModel, AutoTokenizer

from relext_core.models.card import DocumentPart
from relext_core.models.devices import device_named, fast_type
from relext_core.models.document.anaphors import with_anaphors
from relext_core.models.document.network import DocumentNetwork
from relext_core.models.document.reader import DocumentReader
from relext_core.models.document.steps import Design
from relext_core.models.document.words import words_of
from relext_core.reading.annotated import NO_NAME, AnnotatedMention
from relext_core.settings import DocumentSchedule
from relext_core.text import strings
from relext_core.threads import cores
from relext_core.training.curriculum import Curriculum, given_mentions, sentences_of
from relext_core.training.documents import fit_documents, groups_of, size_of
from scripts.wikidata.properties import RELATIONS, TYPES

SCHEDULE = DocumentSchedule(
    batch_bytes=16_000, learning_rate=6e-4, weight_decay=0.01, encoder_pace=0.09
)
LEAST_CHANCE = 0.04  # of a fact that is worth a label
LONGEST_WORD = 6  # in pieces


class EncoderNetwork(DocumentNetwork):
    """This document network takes its words' vectors from a transformer."""

    def __init__(self, encoder, edges):
        design = Design(len(TYPES), len(RELATIONS), width=256, has_anaphors=True)
        super().__init__(np.zeros((1, encoder.config.hidden_size)), design)
        encoder.get_input_embeddings().requires_grad_(False)
        self.encoder, self.edges = encoder, edges

    def embed(self, words):
        _, owners = np.unique(
            words.documents.repeat(np.diff(words.first_pieces)), return_inverse=True
        )
        lengths = np.bincount(owners)
        columns = 1 + np.arange(len(owners)) - (lengths.cumsum() - lengths)[owners]
        pieces = np.zeros((len(lengths), (lengths.max() + 17) // 16 * 16), np.int64)
        pieces[owners, columns], pieces[:, 0] = words.pieces, self.edges[0]
        pieces[np.arange(len(lengths)), lengths + 1] = self.edges[1]
        mask, device = np.arange(pieces.shape[1]) < lengths[:, None] + 2, self.vectors.device
        with torch.autocast(device.type, fast_type(device)):
            states = self.encoder(self.tensor(pieces), self.tensor(mask).long()).last_hidden_state
        states = self.take(states.flatten(0, 1).float(), owners * pieces.shape[1] + columns)
        return self.linear("projection", self.drop(self.mean_of_pieces(states, words)))


def fitted(network, curriculum, groups, schedule, reporter):
    """Train a document network on groups of texts, which other processes turn into batches."""
    curriculum.batch_of(groups[0])  # so that they inherit the compiled kernels
    batches = DataLoader(
        groups,
        batch_size=None,
        collate_fn=curriculum.batch_of,
        num_workers=max(cores() // 2, 1),
        multiprocessing_context="fork",
    )
    with reporter.task("Training on raw text", len(groups)) as advance:
        return fit_documents(network, batches, len(groups), curriculum.allowed, schedule, advance)


class Teacher:
    """A teacher learns in rounds, and labels texts between them."""

    def __init__(self, encoder, vocabulary, typed):
        """The facts of the `typed` texts say which types each relation may have."""
        self.tokeniser, self.vocabulary = AutoTokenizer.from_pretrained(encoder), vocabulary
        edges = self.tokeniser.cls_token_id, self.tokeniser.sep_token_id
        self.network = EncoderNetwork(
            AutoModel.from_pretrained(encoder, dtype=torch.float32), edges
        )
        self.network.to(device_named())
        self.curriculum, self._pieces = (
            Curriculum(typed, self.cut, TYPES, RELATIONS),
            cache(self._of_word),
        )

    def _of_word(self, word):
        pieces = self.tokeniser.backend_tokenizer.encode(word, add_special_tokens=False).ids
        return pieces[:LONGEST_WORD] or [self.tokeniser.unk_token_id]

    def cut(self, sentences, documents):
        """Return the student's words, with the encoder's pieces."""
        words = words_of(sentences, documents, self.vocabulary)
        written = strings.slices(sentences, words.sentences, words.starts, words.ends)
        pieces = list(map(self._pieces, written.to_pylist()))
        flat = np.array([piece for word in pieces for piece in word], np.int64)
        return words._replace(pieces=flat, first_pieces=np.cumsum([0, *map(len, pieces)]))

    def learn(self, texts, epochs, reporter):
        """Train on batches of texts that are alike in length, so that little is padded."""
        groups = []
        for _ in range(epochs):
            lengths = torch.tensor(list(map(size_of, texts))) * (1 + 0.3 * torch.rand(len(texts)))
            some = list(
                groups_of((texts[at] for at in lengths.argsort().tolist()), SCHEDULE.batch_bytes)
            )
            groups += [some[at] for at in torch.randperm(len(some)).tolist()]
        self.network = fitted(self.network, self.curriculum, groups, SCHEDULE, reporter)

    @property
    def reader(self):
        """Return a reader whose confidences are the network's own chances."""
        least = np.log(LEAST_CHANCE / (1 - LEAST_CHANCE))
        part = DocumentPart(types=TYPES, scale=1)
        return DocumentReader(
            part, self.network.eval(), self.cut, self.curriculum.allowed, least, 10**6
        )

    @torch.no_grad()
    def _read(self, texts, *, keep_names, relate):
        """Yield each text's number, what was found in its batch, and its first sentence there."""
        order, done = sorted(range(len(texts)), key=lambda at: size_of(texts[at])), 0
        for group in groups_of((texts[at] for at in order), 5 * SCHEDULE.batch_bytes):
            sentences, owners = sentences_of(group)
            given = given_mentions(group, TYPES) if keep_names else None
            found = self.reader.read(sentences, owners, given, relate=relate)
            numbers, done = order[done : done + len(group)], done + len(group)
            rows = found.sentences - np.searchsorted(owners, owners[found.sentences])
            places = list(zip(rows.tolist(), found.starts.tolist(), strict=True))
            yield found, [numbers[at] for at in owners[found.sentences].tolist()], places, given

    def tag(self, texts):
        """Return texts with the names that the teacher finds, in place of any that they had."""
        texts = [replace(text, mentions=[], anaphors={}) for text in texts]
        for found, owners, places, _ in self._read(texts, keep_names=False, relate=False):
            columns = (column.tolist() for column in found[2:6])
            for owner, place, end, kind, entity, skip in zip(owners, places, *columns, strict=True):
                if not skip:
                    texts[owner].mentions.append(AnnotatedMention(*place, end, TYPES[kind], entity))
        return texts

    def label(self, texts, *, relate=True):
        """Return tagged texts with their anaphors resolved and, if asked, their facts' chances.

        Each fact's best couple of mentions is entered as a claim, for the verifier to judge.
        """
        own, texts = texts, [replace(text, anaphors={}, chances={}, claims={}) for text in texts]
        for found, owners, places, given in self._read(texts, keep_names=True, relate=relate):
            entities = (given.entities[found.given[found.entities]] & 0xFFFFF).tolist()
            for at in np.flatnonzero(found.is_anaphor).tolist():
                texts[owners[at]].anaphors[places[at]] = entities[at]
            rows = np.flatnonzero(found.pairs.relations >= 0)
            rows = rows[np.argsort(found.confidences[rows])]
            columns = (one[rows].tolist() for one in (*found.pairs[:3], found.confidences))
            for subject, target, relation, chance in zip(*columns, strict=True):
                text = texts[owners[subject]]
                text.chances[entities[subject], RELATIONS[relation], entities[target]] = chance
                text.claims[places[min(subject, target)], places[max(subject, target)]] = {}
        for group in groups_of(texts, 10**6):
            self._add_nameless(group)
        for text, before in zip(texts, own, strict=True):
            text.anaphors = {at: before.anaphors.get(at, one) for at, one in text.anaphors.items()}
        return texts

    def _add_nameless(self, texts):
        sentences, owners = sentences_of(texts)
        words = words_of(sentences, owners, self.vocabulary)
        spans = with_anaphors(words, given_mentions(texts, TYPES).among(words)[0])
        starts = spans.starts[spans.is_anaphor]
        documents = words.documents[starts]
        columns = (
            documents,
            words.sentences[starts] - np.searchsorted(owners, documents),
            words.starts[starts],
        )
        for owner, row, start in zip(*(column.tolist() for column in columns), strict=True):
            texts[owner].anaphors.setdefault((row, start), NO_NAME)
