"""The document part learns in rounds. Each round's model labels the texts of the next."""

import random
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from relext_core.evaluation.end_to_end import calibrated_part, end_to_end, fitted_weights
from relext_core.models.card import DocumentPart
from relext_core.models.devices import device_named
from relext_core.models.document.confidence import features_of, least_score
from relext_core.models.document.integers import IntegerOperations
from relext_core.models.document.network import DocumentNetwork
from relext_core.models.document.relating import UNCHECKED
from relext_core.models.document.steps import Design
from relext_core.models.document.words import words_of
from relext_core.reading.annotated import Annotated
from relext_core.settings import DocumentSchedule
from relext_core.training.curriculum import Curriculum
from relext_core.training.documents import fit_documents, shuffled_groups
from scripts.wikidata import claims, gum, sources
from scripts.wikidata.labeller import Labeller, readings
from scripts.wikidata.plain_anaphors import with_plain_anaphors
from scripts.wikidata.properties import RELATIONS, TYPES
from scripts.wikidata.wordings import Filler, partly_joined

FIRST_EPOCHS = 12, 14  # on DocRED alone, and then with KnowledgeNet
LATER_EPOCHS = 1, 12, 4, 6, 6  # on everything
FILLS = 3  # of each wording in an epoch
SCHEDULE = DocumentSchedule(epochs=1, batch_bytes=8000)


class Texts(NamedTuple):
    """These are the texts of each source."""

    revised: list[Annotated]
    sparse: list[Annotated]
    passages: list[Annotated]
    wiki80: list[Annotated]
    coreference: list[Annotated]
    judged: list[claims.Judged]
    wordings: list[Annotated]

    def for_epochs(self, count):
        """Return the texts of so many epochs. The large and the less useful sources take turns."""
        texts = list(self.wordings)
        for at in range(count):
            texts += self.revised + self.passages + self.judged + self.coreference[at % 2 :: 2]
            texts += self.sparse[at % 3 :: 3] + self.wiki80[at % 3 :: 3]
        return texts


def _self_labelled(text):
    """The model's chances fill in what the annotators did not look for."""
    absent = {
        fact: 0.0
        for fact in text.chances
        if fact[1] in (text.read_for or ()) and fact not in text.unknown
    }
    chances = text.chances | absent | dict.fromkeys(text.facts, 1.0)
    return replace(text, chances=chances, read_for=None, unknown=set(), is_sparse=False)


def labelled(labeller, texts, **options):
    """Return tagged texts with their anaphors, by rule or else by the model, and their chances."""
    return labeller.label(list(map(with_plain_anaphors, texts)), **options)


def with_labels(texts, labeller):
    """Return the tagged texts with all the labels of a later round."""
    label = partial(labelled, labeller)
    wordings = map(claims.as_worded, label(texts.wordings, relate=False))
    return Texts(
        [replace(claims.as_annotated(text), chances={}) for text in label(texts.revised)],
        [_self_labelled(claims.as_annotated(text)) for text in label(texts.sparse)],
        [_self_labelled(claims.as_read(text)) for text in label(texts.passages)],
        [_self_labelled(claims.as_read(text)) for text in label(texts.wiki80)],
        texts.coreference,
        list(map(claims.as_judged, label(texts.judged))),
        partly_joined(list(wordings), random),
    )


class Rounds:
    """This holds the network between rounds."""

    def __init__(self, vectors, typed, reporter):
        """The facts of the `typed` texts say which types each relation may have."""
        self.vectors, self.reporter = vectors, reporter
        cut = partial(words_of, vocabulary=vectors.vocabulary)
        self.curriculum = Curriculum(typed, cut, TYPES, RELATIONS)
        design = Design(len(TYPES), len(RELATIONS), has_anaphors=True, has_claims=True)
        self.network = DocumentNetwork(vectors.rows, design).to(device_named())

    @property
    def weights(self):
        return {name: one.cpu().numpy() for name, one in self.network.state_dict().items()}

    def labeller(self, *without):
        """Return a labeller that checks no claims, and lacks these layers too."""
        unused = tuple(f"layers.{name}." for name in ("stated", *without))
        weights = {name: one for name, one in self.weights.items() if not name.startswith(unused)}
        return Labeller(weights, self.curriculum.allowed, self.vectors)

    def learn(self, texts, schedule=SCHEDULE):
        groups, allowed = shuffled_groups(texts, schedule), self.curriculum.allowed
        batches = map(self.curriculum.batch_of, groups)
        with self.reporter.task("Training on raw text", len(groups)) as advance:
            self.network = fit_documents(
                self.network, batches, len(groups), allowed, schedule, advance
            )

    def calibrated(self, held_out, judged):
        """Calibrate what holds on people's labels, and what is stated on the verdicts."""
        labeller, part = self.labeller(), DocumentPart(types=TYPES)
        reader = replace(labeller.reader, part=part, least=least_score(part))
        part = calibrated_part(part, end_to_end(reader, held_out, RELATIONS))
        do = IntegerOperations(self.weights, self.vectors.rows)
        reader = replace(reader, do=do, least=least_score(part))
        *scores, right = verdicts_on(
            reader, list(map(claims.as_judged, labelled(labeller, judged)))
        )
        part = replace(part, stated=fitted_weights(features_of(*scores), right, (0, 0.5, 0, 0)))
        return replace(reader, part=part)


def verdicts_on(reader, texts):
    """Return the features and the verdict of each fact that a reader finds and a judge read."""
    rows = []
    for found, owners, places in readings(reader, texts):
        for subject, target, relation, *scores in zip(
            *(c.tolist() for c in found.pairs), strict=True
        ):
            couple = places[min(subject, target)], places[max(subject, target)]
            stated = texts[owners[subject]].claims.get(couple, {}) if relation >= 0 else {}
            if (verdict := stated.get((RELATIONS[relation], subject > target), -1)) >= 0:
                rows.append((*scores, couple[0][0] != couple[1][0], verdict))
    return np.array([row for row in rows if row[1] > UNCHECKED]).T


def trained(data, vectors, reporter):
    """Return the trained network, its calibrated reader and the tagged texts of each source."""
    sparse, revised, held_out = sources.docred(data)
    records, filler = sources.knowledgenet_records(data), Filler(sparse + revised, random.Random(0))
    marked = sources.knowledgenet(records[0], lambda texts: texts)
    rounds = Rounds(vectors, sparse + revised + marked + filler.texts(1), reporter)
    rounds.learn(sparse + 2 * revised, DocumentSchedule(epochs=FIRST_EPOCHS[0]))
    passages = sources.knowledgenet(records[0], rounds.labeller("antecedent").tag)
    rounds.learn(sparse + 3 * revised + 2 * passages, DocumentSchedule(epochs=FIRST_EPOCHS[1]))
    labeller = rounds.labeller("antecedent")
    tag = labeller.tag
    coreference = gum.with_coreference(gum.read_gum(data / "gum/train.conllu.gz"), tag)
    coreference += sources.gap(data, tag)
    passages, later = (sources.knowledgenet(one, tag) for one in records)
    texts = Texts(revised, sparse, passages, claims.wiki80_texts(data, tag), coreference, [], [])
    for epochs in LATER_EPOCHS:
        judged, unseen = claims.judged_texts(data, labeller.tag)
        texts = texts._replace(judged=judged, wordings=filler.texts(FILLS * epochs))
        rounds.learn(with_labels(texts, labeller).for_epochs(epochs) + coreference)
        labeller = rounds.labeller()
    return rounds, rounds.calibrated(held_out + later, unseen), texts, held_out
