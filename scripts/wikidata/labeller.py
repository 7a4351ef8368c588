"""The model, as far as it is trained, labels the texts of its next round."""

from dataclasses import replace
from functools import partial

import numpy as np

from relext_core.models.card import DocumentPart
from relext_core.models.document.anaphors import with_anaphors
from relext_core.models.document.integers import IntegerOperations
from relext_core.models.document.reader import DocumentReader
from relext_core.models.document.words import words_of
from relext_core.reading.annotated import NO_NAME, AnnotatedMention
from relext_core.training.curriculum import given_mentions, sentences_of
from relext_core.training.documents import groups_of
from scripts.wikidata.properties import RELATIONS, TYPES

LEAST_CHANCE = 0.04  # of a fact that is worth a label
GROUP_BYTES = 200_000


def readings(reader, texts, *, keep_names=True, relate=True):
    """Yield what is found in each group of texts, with each mention's text and place there."""
    done = 0
    for group in groups_of(texts, GROUP_BYTES):
        sentences, owners = sentences_of(group)
        given = given_mentions(group, TYPES) if keep_names else None
        found = reader.read(sentences, owners, given, relate=relate)
        rows = found.sentences - np.searchsorted(owners, owners[found.sentences])
        places = list(zip(rows.tolist(), found.starts.tolist(), strict=True))
        yield found, (done + owners[found.sentences]).tolist(), places
        done += len(group)


class Labeller:
    """A labeller's confidences are the network's own chances that facts hold."""

    def __init__(self, weights, allowed, vectors):
        self.reader = DocumentReader(
            DocumentPart(types=TYPES, scale=1),
            IntegerOperations(weights, vectors.rows),
            partial(words_of, vocabulary=vectors.vocabulary),
            allowed,
            np.log(LEAST_CHANCE / (1 - LEAST_CHANCE)),
        )

    def tag(self, texts):
        """Return texts with the names that the model finds, in place of any that they had."""
        texts = [replace(text, mentions=[], anaphors={}) for text in texts]
        for found, owners, places in readings(self.reader, texts, keep_names=False, relate=False):
            columns = (column.tolist() for column in found[2:6])
            for owner, place, end, kind, entity, skip in zip(owners, places, *columns, strict=True):
                if not skip:
                    texts[owner].mentions.append(AnnotatedMention(*place, end, TYPES[kind], entity))
        return texts

    def label(self, texts, *, relate=True):
        """Return tagged texts with their other anaphors resolved and their facts' chances."""
        own, texts = texts, [replace(text, anaphors={}, chances={}) for text in texts]
        names = [{one[:2]: one.entity for one in text.mentions} for text in texts]
        for found, owners, places in readings(self.reader, texts, relate=relate):
            entities = [names[owners[at]][places[at]] for at in found.entities.tolist()]
            for at in np.flatnonzero(found.is_anaphor).tolist():
                texts[owners[at]].anaphors[places[at]] = entities[at]
            rows = np.flatnonzero(found.pairs.relations >= 0)
            rows = rows[np.argsort(found.confidences[rows])]
            columns = (one[rows].tolist() for one in (*found.pairs[:3], found.confidences))
            for subject, target, relation, chance in zip(*columns, strict=True):
                fact = entities[subject], RELATIONS[relation], entities[target]
                texts[owners[subject]].chances[fact] = chance
        for group in groups_of(texts, GROUP_BYTES) if self.reader.do.has("antecedent") else ():
            self._add_nameless(group)
        for text, before in zip(texts, own, strict=True):
            text.guessed = frozenset(text.anaphors.keys() - before.anaphors.keys())
            text.anaphors |= before.anaphors
        return texts

    def _add_nameless(self, texts):
        sentences, owners = sentences_of(texts)
        words = self.reader.cut(sentences, owners)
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
