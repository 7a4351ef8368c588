"""A stored model gets new relations, and learns from labels, in both its networks."""

from dataclasses import replace
from typing import Any

import numpy as np
import torch

from relext_core.models.card import Classes, DocumentPart, Usage
from relext_core.models.devices import device_named
from relext_core.models.document.reader import PREFIX
from relext_core.models.relations import Relations
from relext_core.models.stored import Stored
from relext_core.progress import Reporter
from relext_core.text.entity_types import fits
from relext_core.training.adapting.document_learner import DocumentLearner
from relext_core.training.adapting.fitting import fit_all, fit_last
from relext_core.training.adapting.labels import Labels
from relext_core.training.adapting.pair_learner import PairLearner

_ALLOWED = f"{PREFIX}allowed"
_STATED = 0.3, 0.7, 0.0, 0.0  # the weights of a student's two scores


def emptied(model: Stored, *, reads_raw_text: bool) -> Stored:
    """Return the ready model without its relations, for a student to start from."""
    card, arrays = model.card, dict(model.arrays)
    for name in ("weight", "bias"):
        arrays[f"output.{name}"] = np.zeros_like(arrays[f"output.{name}"][:1])
        for layer in ("relations", "stated"):
            arrays[f"{PREFIX}layers.{layer}.{name}"] = arrays[f"{PREFIX}layers.{layer}.{name}"][:0]
    arrays[_ALLOWED] = arrays[_ALLOWED][:, :, :0]
    classes = Classes(
        relations=Relations((), card.types), has_none=True, multi_label=True, threshold=0.2
    )
    part = card.document and DocumentPart(
        types=card.document.types, scale=1, stated=_STATED, within_sentences=True
    )
    if not reads_raw_text:
        part, arrays = (
            None,
            {name: one for name, one in arrays.items() if not name.startswith(PREFIX)},
        )
    return Stored(
        replace(card, classes=classes, document=part, usages=()), arrays, model.description
    )


def with_relations(model: Stored, relations: Relations, usages: list[Usage]) -> Stored:
    """Return a model with these relations, which start with its own. `usages` are the others'."""
    card, arrays, own = model.card, dict(model.arrays), len(model.card.classes.relations)
    if card.document:
        sides = [
            [[not some or fits(name, some) for some in both] for name in card.document.types]
            for both in (
                [one.subject_types for one in usages],
                [one.object_types for one in usages],
            )
        ]
        subjects, objects = np.array(sides, bool).reshape(2, len(card.document.types), len(usages))
        arrays[_ALLOWED] = np.dstack([arrays[_ALLOWED] > 0, subjects[:, None] & objects[None]])
    classes = replace(card.classes, relations=replace(relations, entity_types=card.types))
    known = card.usages or (Usage(),) * own
    return replace(
        model, card=replace(card, classes=classes, usages=(*known, *usages)), arrays=arrays
    )


def learn(
    model: Stored, labels: Labels, device: str, seed: int, reporter: Reporter, *, whole: bool
) -> Stored:
    """Fit the last layers of a model to labels, or with `whole` all those that relate pairs."""
    where, arrays = device_named(device), dict(model.arrays)
    learners: dict[str, Any] = {
        "Training on pairs": PairLearner,
        "Training on raw text": DocumentLearner,
    }
    with torch.random.fork_rng([where] if where.type == "cuda" else []):
        torch.manual_seed(seed)
        for name, kind in list(learners.items())[: 1 + bool(model.card.document)]:
            learner = kind(model, labels, where)
            if len(learner.batches):
                (fit_all if whole else fit_last)(learner, name, reporter)
            arrays |= learner.arrays(whole=whole)
    return replace(model, arrays=arrays)
