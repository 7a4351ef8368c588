"""A model that learns from whole annotated texts gets its document part in this step."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np
import torch

from relext_core.evaluation.end_to_end import calibrated_part, end_to_end
from relext_core.models.card import READY, WIKIDATA, DocumentPart, read_card
from relext_core.models.devices import device_named
from relext_core.models.document.network import DocumentNetwork
from relext_core.models.document.reader import PREFIX
from relext_core.models.document.steps import Design
from relext_core.models.document.words import words_of
from relext_core.models.raw_text import reader_of
from relext_core.models.stored import Stored, load
from relext_core.progress import Reporter, listed
from relext_core.reading.annotated import Annotated
from relext_core.settings import DocumentSchedule
from relext_core.text.vectors import Vectors
from relext_core.training.curriculum import Curriculum
from relext_core.training.documents import (
    fit_documents,
    shuffled_groups,
    size_of,
    with_document_part,
)

MOST_TYPES = 100
_HELD_OUT, _MOST_HELD_OUT = 0.07, 1000  # texts
_OWN_LAYERS = "layers.tags.", "layers.relations.", "tables.mention_traits"  # by type or relation


def _start_from_the_ready_model(network: DocumentNetwork, vectors: Vectors) -> None:
    """Copy what `wikidata` knows of words and sentences, if it reads the same vectors."""
    folder = str(READY / WIKIDATA)
    if read_card(folder)[0].external_vectors == vectors.digest:
        arrays = load(folder).arrays
        shared = (name for name in network.state_dict() if not name.startswith(_OWN_LAYERS))
        weights = {
            name: torch.tensor(arrays[PREFIX + name]) for name in shared if PREFIX + name in arrays
        }
        network.load_state_dict(weights, strict=False)


def calibrated_on(model: Stored, texts: Sequence[Annotated]) -> Stored:
    """Return a model whose document part is calibrated on its results from these texts."""
    assert model.card.document
    result = end_to_end(reader_of(model), texts, model.card.classes.relations)
    part = calibrated_part(model.card.document, result)
    return replace(model, card=replace(model.card, document=part))


def add_document_part(
    model: Stored,
    texts: Sequence[Annotated],
    vectors: Vectors,
    schedule: DocumentSchedule,
    reporter: Reporter,
    device: str,
) -> Stored:
    """Train a document part on most of the texts, and calibrate it on the rest."""
    relations = list(model.card.classes.relations)
    types = tuple(sorted({one.type for text in texts for one in text.mentions}))
    if len(types) > MOST_TYPES:
        reporter.remark(
            f"The model will not find entities itself: they have {len(types):,} types, and the "
            f"limit for that is {MOST_TYPES}."
        )
        return model
    if far := {relation for text in texts for _, relation, _ in text.facts} - set(relations):
        reporter.remark(f"Not learnt, as no single sentence shows them: {listed(sorted(far))}.")
        texts = [replace(t, facts={one for one in t.facts if one[1] not in far}) for t in texts]
    order = np.random.default_rng(model.card.origin.seed).permutation(len(texts))
    count = min(int(_HELD_OUT * len(texts)), _MOST_HELD_OUT)
    held_out, texts = ([texts[at] for at in part] for part in (order[:count], order[count:]))
    cut = partial(words_of, vocabulary=vectors.vocabulary)
    curriculum = Curriculum(texts, cut, types, relations)
    network = DocumentNetwork(vectors.rows, Design(len(types), len(relations)))
    _start_from_the_ready_model(network, vectors)
    schedule = schedule.for_bytes(sum(map(size_of, texts)))
    groups, allowed = shuffled_groups(texts, schedule), curriculum.allowed
    with reporter.task("Training on raw text", len(groups)) as advance:
        network, batches = network.to(device_named(device)), map(curriculum.batch_of, groups)
        network = fit_documents(network, batches, len(groups), allowed, schedule, advance)
    model = with_document_part(model, network, allowed, DocumentPart(types=types))
    return calibrated_on(model, held_out) if held_out else model
