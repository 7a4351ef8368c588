"""The `wikidata` model is put together here, from its document part and its MixCNN."""

import random
from dataclasses import replace

import numpy as np
import torch

from relext_core.models.card import RELATIONS, Usage
from relext_core.models.document.confidence import GUESS
from relext_core.models.relations import Relations
from relext_core.settings import MINILM
from relext_core.text.language import ENGLISH
from relext_core.text.vectors import load_vectors
from relext_core.training.documents import with_document_part
from scripts.wikidata import rounds, sources, tagged
from scripts.wikidata.properties import PROPERTIES, TYPES

SYMMETRIC, SINGLE = ("P26", "P3373", "P190"), ("P569", "P570", "P17", "P22", "P25")


def _usage(allowed):
    subjects, objects = (tuple(np.compress(allowed.any(axis), TYPES).tolist()) for axis in (1, 0))
    return Usage(subject_types=subjects, object_types=objects, has_dates=True)


def assembled(model, network, reader):
    """Return a MixCNN with a document part, and with the properties' names as its relations."""
    model = with_document_part(model, network, reader.allowed, reader.part)
    relations = Relations.of([row["name"] for row in PROPERTIES.values()], TYPES)
    classes = replace(model.card.classes, relations=relations, guess=GUESS)
    usages = tuple(map(_usage, np.moveaxis(reader.allowed, 2, 0)))
    return replace(
        model, card=replace(model.card, classes=classes, language=ENGLISH, usages=usages)
    )


def write_relations(folder):
    """Write the table that is the model's default for --relations."""
    lines = ["relation\tproperty\tsymmetric\tsingle"]
    for pid, row in PROPERTIES.items():
        flags = ("yes" if pid in some else "" for some in (SYMMETRIC, SINGLE))
        lines.append("\t".join([row["name"], pid, *flags]))
    (folder / RELATIONS).write_text("\n".join(lines) + "\n", encoding="utf-8")


def with_mixcnn(data, taught, reader, texts, held_out):
    """Train the MixCNN from a finished document part, and return the whole model."""
    transfer = taught.labeller().tag(sources.wikipedia(data, range(sources.WIKIPEDIA_FILES)))
    transfer += texts.sparse + texts.passages + texts.wiki80 + texts.wordings
    labelled = texts.revised + random.sample(texts.wordings, len(texts.wordings) // 8)
    model = tagged.mixcnn(reader, labelled, held_out, transfer, taught.vectors, taught.reporter)
    return assembled(model, taught.network, reader)


def wikidata(data, reporter):
    """Train the whole model."""
    random.seed(0)
    torch.manual_seed(0)
    return with_mixcnn(data, *rounds.trained(data, load_vectors(MINILM, [], 0), reporter))
