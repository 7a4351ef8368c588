"""The MixCNN, which reads tagged sentences, learns from the document part here."""

import random
from dataclasses import replace

import numpy as np
import pyarrow as pa

from relext_core.models.card import Card, Classes, Origin
from relext_core.models.relations import Relations
from relext_core.models.targets import targets_of
from relext_core.reading.annotated import Annotated
from relext_core.schemas import PAIRS, batch_of
from relext_core.settings import MINILM, PRESETS
from relext_core.text.windows import windows_of
from relext_core.training.examples import Examples
from relext_core.training.trainers import Run, Setup, SoftLabels, student_trainer, train
from scripts.wikidata.labeller import readings
from scripts.wikidata.properties import RELATIONS, TYPES

EXAMPLES = 2_400_000  # in all epochs together
UNRELATED_SHARE = 0.3  # of the pairs with no relation, which are kept
NEVER = -12  # the log odds of a relation that the document part did not report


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


def _soft_pairs(reader, texts):
    """Read each sentence alone, and return pairs of its names with their classes' log odds."""
    singles = [
        Annotated([sentence], own, set())
        for text in texts
        for row, sentence in enumerate(text.sentences)
        if (own := [one._replace(sentence=0) for one in text.mentions if one.sentence == row])[1:]
    ]
    numbers, cells = {}, []
    for found, owners, places in readings(reader, singles):
        pairs = found.pairs
        rows = np.flatnonzero(~(found.is_anaphor[pairs.subjects] | found.is_anaphor[pairs.objects]))
        columns = (one[rows].tolist() for one in (*pairs[:3], found.confidences))
        for subject, target, relation, chance in zip(*columns, strict=True):
            if relation >= 0 or random.random() < UNRELATED_SHARE:
                couple = owners[subject], *sorted((places[subject][1], places[target][1]))
                row = numbers.setdefault(couple, len(numbers))
                if relation >= 0:
                    cells.append((row, 1 + 2 * relation + (subject > target), chance))
    scores = np.full((len(numbers), 1 + 2 * len(RELATIONS)), NEVER, np.float16)
    rows, classes, chances = map(np.array, zip(*cells, strict=True))
    chances = chances.clip(1e-5, 0.995)
    scores[rows, classes], scores[:, 0] = np.log(chances / (1 - chances)), 0
    listed = (
        (
            singles[at].sentences[0],
            *(one for one in singles[at].mentions if one.start in ends),
            None,
        )
        for at, *ends in numbers
    )
    return _pairs(list(listed)), scores


def mixcnn(reader, labelled, held_out, transfer, vectors, reporter):
    """Train on the `labelled` texts and on what a reader finds in the `transfer` texts."""
    recipe = PRESETS["standard"].with_context(2)
    recipe = replace(
        recipe,
        schedule=replace(recipe.schedule, most_examples=EXAMPLES, weight_decay=0.05),
        teaching=replace(recipe.teaching, temperature=1),
    )
    classes = Classes(relations=Relations.of(RELATIONS, TYPES), has_none=True, multi_label=True)
    own = _labelled_pairs(labelled)
    pairs = _pairs(own + _labelled_pairs(held_out))
    is_held_out = np.arange(len(pairs)) >= len(own)
    examples = Examples(pairs, classes, targets_of(pairs, classes), is_held_out)
    taught, scores = _soft_pairs(reader, transfer)
    soft_labels = SoftLabels(windows_of(taught, vectors.vocabulary, recipe.shape, TYPES), scores)
    origin = Origin(
        fingerprint="", preset="standard", seed=0, vectors=MINILM, pairs=len(pairs), of_names=True
    )
    card, run = Card(classes=classes, origin=origin), Run(origin, reporter)
    setup = Setup(card, examples, vectors, recipe, run, None, soft_labels)
    return train(student_trainer(setup), examples)
