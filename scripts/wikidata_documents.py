"""The `wikidata` model gets its document part here, in two rounds of training."""

from dataclasses import replace

import numpy as np
import torch
from wikidata_texts import docred, knowledgenet

from relext_core.console import Terminal
from relext_core.models.card import DocumentPart
from relext_core.models.document.network import DocumentNetwork
from relext_core.models.raw_text import reader_of
from relext_core.models.relations import Relations
from relext_core.settings import MINILM, DocumentSchedule
from relext_core.text.vectors import load_vectors
from relext_core.training.document_part import calibrated_on
from relext_core.training.documents import Curriculum, fit_documents, with_document_part

ROUNDS = DocumentSchedule(epochs=12), DocumentSchedule(epochs=14, learning_rate=2e-3)
NEVER = -30  # the score of a relation that only the document part learns


def with_relations(model, wanted):
    """Add relations to a model. Its classifier of pairs never gives them."""
    classes = model.card.classes
    new = sorted(set(wanted) - set(classes.relations))
    arrays = {
        "output.weight": np.pad(model.arrays["output.weight"], [(0, 2 * len(new)), (0, 0)]),
        "output.bias": np.pad(
            model.arrays["output.bias"], (0, 2 * len(new)), constant_values=NEVER
        ),
    }
    classes = replace(
        classes,
        relations=Relations.of([*classes.relations, *new], model.card.types),
        false_alarms=classes.false_alarms + (min(classes.false_alarms),) * len(new),
    )
    return replace(model, card=replace(model.card, classes=classes), arrays=model.arrays | arrays)


def trained(model, network, texts, schedule, vectors):
    types, relations = model.card.types, list(model.card.classes.relations)
    curriculum = Curriculum(texts, vectors.vocabulary, types, relations)
    with Terminal().task("Training on raw text", schedule.epochs * len(texts)) as advance:
        network = fit_documents(network, curriculum, texts, schedule, advance)
    return with_document_part(model, network, curriculum, DocumentPart(types=types)), network


def with_documents(model, data):
    """KnowledgeNet marks only its facts' arguments, so the first round finds its other mentions."""
    torch.manual_seed(0)
    (sparse, revised, held_out), vectors = docred(data), load_vectors(MINILM, [], 0)
    texts = sparse + 2 * revised
    model = with_relations(model, {name for text in texts for _, name, _ in text.facts} | {"P169"})
    network = DocumentNetwork(
        vectors.rows, len(model.card.types), len(model.card.classes.relations)
    )
    model, network = trained(model, network, texts, ROUNDS[0], vectors)
    passages, held_out_passages = knowledgenet(data, reader_of(model))
    model, _ = trained(model, network, texts + revised + 2 * passages, ROUNDS[1], vectors)
    return calibrated_on(model, held_out + held_out_passages)
