"""The model's document part and its MixCNN learn from the teachers' labels here."""

import random
from dataclasses import replace
from functools import partial

import numpy as np
import pyarrow as pa

from relext_core.evaluation.end_to_end import end_to_end, fitted_weights
from relext_core.models.card import Card, Classes, DocumentPart, Origin
from relext_core.models.devices import device_named
from relext_core.models.document.confidence import GUESS, features_of
from relext_core.models.document.network import DocumentNetwork
from relext_core.models.document.steps import Design
from relext_core.models.document.words import words_of
from relext_core.models.raw_text import reader_of
from relext_core.models.relations import Relations
from relext_core.models.targets import targets_of
from relext_core.schemas import PAIRS, batch_of
from relext_core.settings import MINILM, PRESETS, DocumentSchedule
from relext_core.text.windows import windows_of
from relext_core.training.curriculum import Curriculum
from relext_core.training.document_part import calibrated_on
from relext_core.training.documents import shuffled_groups, with_document_part
from relext_core.training.examples import Examples
from relext_core.training.trainers import Run, Setup, SoftLabels, mixcnn_trainer, train
from scripts.wikidata.properties import RELATIONS, TYPES
from scripts.wikidata.teacher import fitted

SCHEDULE = DocumentSchedule(epochs=16, batch_bytes=48_000, learning_rate=4e-3, weight_decay=0.05)
DROPOUT = 0.05
LIKELY = 0.4  # a fact with less chance of holding counts as that much less stated


def _entities(text):
    return {one[:2]: one.entity for one in text.mentions} | text.anaphors


def _fact(entities, couple, key):
    subject, target = (entities[place] for place in (couple[::-1] if key[1] else couple))
    return subject, key[0], target


def reconciled(text):
    """Return a text in which a stated fact holds, and one that hardly holds is hardly stated."""
    entities, chances, claims = _entities(text), text.chances | dict.fromkeys(text.facts, 1.0), {}
    given = dict(chances)
    for couple, stated in text.claims.items():
        claims[couple] = {}
        for key, chance in stated.items():
            fact = _fact(entities, couple, key)
            claims[couple][key] = chance * min(1, given[fact] / LIKELY) ** 0.5
            chances[fact] = max(chances[fact], claims[couple][key])
    return replace(
        text, chances=chances, claims=claims, read_for=None, unknown=set(), is_sparse=False
    )


def as_stated(text):
    """Return a text whose facts are those that it states."""
    entities = _entities(text)
    stated = (
        (couple, key, chance) for couple, one in text.claims.items() for key, chance in one.items()
    )
    return replace(
        text, facts={_fact(entities, c, key) for c, key, chance in stated if chance > 0.5}
    )


def training_texts(texts):
    """Return the texts of one epoch."""
    revised, passages, *rest = (
        list(map(reconciled, some))
        for some in (
            texts.revised,
            texts.passages,
            texts.sparse,
            texts.coreference,
            texts.wikipedia,
            texts.wordings,
        )
    )
    return 3 * revised + 3 * passages + [text for some in rest for text in some]


def document_network(texts, vectors, reporter):
    """Train the document part, and return it with the types that each relation may have."""
    typed = texts.sparse + texts.revised + texts.passages + texts.wordings[: len(texts.passages)]
    curriculum = Curriculum(
        typed, partial(words_of, vocabulary=vectors.vocabulary), TYPES, RELATIONS
    )
    design = Design(len(TYPES), len(RELATIONS), has_anaphors=True, has_claims=True)
    network = DocumentNetwork(vectors.rows, design, DROPOUT).to(device_named())
    groups = shuffled_groups(training_texts(texts), SCHEDULE)
    return fitted(network, curriculum, groups, SCHEDULE, reporter), curriculum.allowed


def with_documents(model, network, allowed, texts):
    """Calibrate what holds on people's labels, and what is stated on the teachers'."""
    model = with_document_part(model, network, allowed, DocumentPart(types=TYPES))
    model = calibrated_on(model, texts.held_out)
    stated = [as_stated(reconciled(text)) for text in texts.held_out_wikipedia]
    result = end_to_end(reader_of(model), stated, RELATIONS)
    weights = fitted_weights(features_of(*result.scores), result.right, (0, 1, 0))
    return replace(
        model, card=replace(model.card, document=replace(model.card.document, stated=weights))
    )


def _pairs(rows):
    """Return PAIRS of a sentence, an earlier and a later mention, and labels."""
    sentences, *sides, labels = zip(*rows, strict=True)
    columns = {
        f"{name}_{detail}": [getattr(one, detail) for one in mentions]
        for name, mentions in zip(("e1", "e2"), sides, strict=True)
        for detail in ("start", "end", "type")
    }
    text, unordered = pa.array(sentences).dictionary_encode(), np.zeros(len(rows), bool)
    return batch_of(PAIRS, text=text, labels=list(labels), directed=unordered, **columns)


def _labelled_pairs(texts):
    rows = []
    for text in texts:
        for at, one in enumerate(text.mentions):
            for other in text.mentions[at + 1 :]:
                if other.sentence == one.sentence and other.entity != one.entity:
                    ends = {one.entity, other.entity}
                    labels = [(r, s != one.entity) for s, r, o in text.facts if {s, o} == ends]
                    rows.append((text.sentences[one.sentence], one, other, labels))
    return rows


def _soft_pairs(texts):
    """Return the claims between two names of a sentence, and the log odds of their classes."""
    rows, cells = [], []
    for text in texts:
        mentions, entities = {one[:2]: one for one in text.mentions}, _entities(text)
        for couple, stated in text.claims.items():
            if couple[0][0] == couple[1][0] and set(couple) <= mentions.keys():
                for key, chance in stated.items():
                    guess = GUESS * text.chances[_fact(entities, couple, key)]
                    cells.append(
                        (len(rows), 1 + 2 * RELATIONS.index(key[0]) + key[1], max(chance, guess))
                    )
                rows.append((text.sentences[couple[0][0]], *map(mentions.get, couple), None))
    scores = np.full((len(rows), 1 + 2 * len(RELATIONS)), -14, np.float16)
    numbers, classes, chances = map(np.array, zip(*cells, strict=True))
    chances = chances.clip(1e-5, 0.995)
    scores[numbers, classes], scores[:, 0] = np.log(chances / (1 - chances)), 0
    return _pairs(rows), scores


def mixcnn(texts, vectors, reporter):
    """Train the MixCNN, and calibrate it on Re-DocRED's held-out pairs."""
    recipe = PRESETS["standard"].with_context(6)
    recipe = replace(
        recipe,
        shape=replace(recipe.shape, hidden=256),
        schedule=replace(
            recipe.schedule, epochs=6, most_examples=10**7, batch_size=1024, weight_decay=0.05
        ),
        teaching=replace(recipe.teaching, temperature=1),
    )
    classes = Classes(relations=Relations.of(RELATIONS, TYPES), has_none=True, multi_label=True)
    own = _labelled_pairs(texts.revised + random.sample(texts.wordings, len(texts.wordings) // 8))
    held_out = _labelled_pairs([text for text in texts.held_out if text.read_for is None])
    pairs = _pairs(own + held_out)
    examples = Examples(
        pairs, classes, targets_of(pairs, classes), np.arange(len(pairs)) >= len(own)
    )
    taught, scores = _soft_pairs(training_texts(texts))
    soft_labels = SoftLabels(windows_of(taught, vectors.vocabulary, recipe.shape, TYPES), scores)
    origin = Origin(
        fingerprint="", preset="standard", seed=0, vectors=MINILM, pairs=len(pairs), of_names=True
    )
    card, run = Card(classes=classes, origin=origin), Run(origin, reporter)
    return train(
        mixcnn_trainer(Setup(card, examples, vectors, recipe, run, None, soft_labels)), examples
    )
