"""Training records its language, and how its examples use each relation."""

from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from relext_core.mentions.identity import entity_ids
from relext_core.mentions.literals import DATE_TYPES
from relext_core.mentions.naming import are_of
from relext_core.models.card import Card, Usage
from relext_core.models.decisions import Decisions
from relext_core.models.evidence import by_role
from relext_core.models.model import sides_of
from relext_core.text import strings
from relext_core.text.language import language_of
from relext_core.text.modality import MODALITIES, wording_of
from relext_core.text.windows import e2_comes_first
from relext_core.training.examples import Examples

_LEAST_TYPED = 5  # examples, before a type that none of them has is refused
_RARE_TYPES = 0.005  # of a relation's examples; rarer types are taken for mistakes
# The rules misread about one asserted sentence in a hundred.
_LEAST_WORDED, _USUAL_WORDING = 3, 0.025
_MOSTLY_DATES = 0.8


def types_of(types: pa.Array) -> tuple[str, ...]:
    """Return the types that are not rare, or none if too few mentions have one."""
    counts = strings.counts(types)
    usual = sorted(name for name, count in counts.items() if count > _RARE_TYPES * counts.total())
    return tuple(usual) if counts.total() >= _LEAST_TYPED else ()


def with_usages(card: Card, examples: Examples) -> Card:
    """Return a card with the examples' language, and each relation's types and wordings."""
    pairs, classes = examples.pairs, examples.targets.classes
    rows, numbers = np.divmod(np.unique(np.arange(len(pairs))[:, None] << 20 | classes), 1 << 20)
    rows, (relations, is_later) = rows[numbers > 0], np.divmod(numbers[numbers > 0] - 1, 2)
    labels = Decisions(rows, relations, is_later != e2_comes_first(pairs)[rows], np.ones(len(rows)))
    subjects, objects = by_role(pairs, labels, "type")
    ids = entity_ids(sides_of(pairs, labels)[1].names, objects, pa.nulls(len(rows), pa.string()))
    is_time, is_date = are_of(objects, DATE_TYPES), np.asarray(pc.starts_with(ids, "date:"))
    modalities, usages = wording_of(pairs, rows).modalities, []
    for relation in range(len(examples.classes.relations)):
        own = np.flatnonzero(relations == relation)
        counts = np.bincount(modalities[own], minlength=1 + len(MODALITIES))[1:]
        is_usual = counts >= max(min(_LEAST_WORDED, len(own) / 4), _USUAL_WORDING * len(own), 1)
        usages.append(
            Usage(
                subject_types=types_of(subjects.take(own)),
                object_types=types_of(objects.take(own)),
                modalities=tuple(
                    one for one, kept in zip(MODALITIES, is_usual, strict=True) if kept
                ),
                has_dates=bool(is_date[own].sum() > _MOSTLY_DATES * is_time[own].sum()),
            )
        )
    return replace(card, language=language_of(pairs["text"].dictionary), usages=tuple(usages))
