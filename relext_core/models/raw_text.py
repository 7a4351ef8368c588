"""A model reads documents with its own document part, or pairs the names that a tagger finds."""

import threading
from dataclasses import replace
from functools import cache, cached_property
from typing import Any

import numpy as np
import orjson
import pyarrow as pa
import pyarrow.compute as pc

from relext_core.errors import RelextError
from relext_core.mentions.pairing import pair_up
from relext_core.mentions.tally import Batch, Tally
from relext_core.models.card import READY, WIKIDATA, Card, read_card
from relext_core.models.decisions import Decisions
from relext_core.models.document.entities import bare_titles, document_numbers, entities_in
from relext_core.models.document.evidence import pairs_found
from relext_core.models.document.reader import DocumentReader, found_by_rules
from relext_core.models.document.spans import Given
from relext_core.models.document.words import words_of
from relext_core.models.stored import Stored, load
from relext_core.progress import listed
from relext_core.reading.sentences import Mentions
from relext_core.reading.source import Source
from relext_core.reading.unread_labels import labels_error
from relext_core.settings import ReadOptions
from relext_core.text import strings
from relext_core.text.citations import without_marks
from relext_core.text.entity_types import closest_type, fits
from relext_core.text.language import ENGLISH, are_foreign
from relext_core.text.pieces import Vocabulary
from relext_core.text.words import character_table


def _misfit(card: Card) -> str:
    """Return why a model of pairs cannot take its entities from the ready model, if it cannot."""
    if not READY.exists():  # a cluster's workers get only the code
        return "a cluster's workers lack the ready model that finds them"
    lender = read_card(str(READY / WIKIDATA))[0].document
    found_types = lender.types if lender else ()
    known = {closest_type(name, card.types) for name in found_types}
    if strange := [
        name for name in card.types if name not in known and not fits(name, found_types)
    ]:
        return f"its entity types ({listed(strange)}) are not among those that relext finds"
    if not card.types and not card.origin.of_names:
        return "it was not trained on names, which are what relext finds"
    return ""


_RESOLVED_TYPES = "PER", "ORG", "LOC", "MISC"  # the rules tell these apart


@cache
def _no_pieces() -> Vocabulary:
    return Vocabulary([], character_table())


def type_numbers(given: pa.Array, types: tuple[str, ...]) -> np.ndarray:
    """Return the number of the closest of these types for each given one, or else -1."""
    closest = strings.map_distinct(given, lambda name: closest_type(name, types))
    return pc.index_in(closest, pa.array(types)).fill_null(-1).to_numpy().astype(np.int64)


def _given(sentences: pa.RecordBatch, types: tuple[str, ...]) -> Given:
    """Return the sentences' own mentions, with their types among these."""
    mentions = Mentions.of(sentences["mentions"])
    assert mentions.types is not None and mentions.ids is not None  # noqa: PT018
    entities = mentions.ids.dictionary_encode().indices.fill_null(-1).to_numpy()
    columns = *mentions[1:3], type_numbers(mentions.types, types), entities
    return Given(mentions.rows, *(one.astype(np.int64) for one in columns))


class RawText:
    """This turns documents' sentences into pairs, and loads what it needs when the first come."""

    def __init__(self, stored: Stored, refusal: str, caps: ReadOptions) -> None:
        """Remember the model. `refusal` names the options in use that only a model of pairs has."""
        self._card, self._refusal, self.caps = stored.card, refusal, caps
        self._stored = stored if stored.card.document else None
        self._reader: DocumentReader | None = None
        self._loading = threading.Lock()

    def __reduce__(self) -> tuple[Any, ...]:
        stored = self._stored or Stored(self._card, {}, b"")
        return RawText, (stored, self._refusal, self.caps)

    @property
    def reader(self) -> DocumentReader:
        """Return the model's own document part, or else the ready model's."""
        with self._loading:
            if not self._reader:
                self._reader = reader_of(self._stored or load(str(READY / WIKIDATA)))
            return self._reader

    @cached_property
    def _misfit(self) -> str:
        return "" if self._stored else _misfit(self._card)

    def check(self, file: Source | None = None) -> None:
        """Refuse raw text that this model, with its options, cannot read."""
        source = file.name if file else "The input"
        if file and file.unread and (self._misfit or (self._stored and self._refusal)):
            raise labels_error(file)  # the advice below would discard them
        if self._stored and self._refusal:
            raise RelextError(
                f"{source} is raw text, for which there is no {self._refusal}. Leave that out, or "
                "pass --entities with a file of names or a spaCy model."
            )
        if why := self._misfit:
            raise RelextError(
                f"{source} marks no entities, and this model cannot find them: {why}. Pass "
                "--entities with a file of names or a spaCy model (for common nouns, with "
                "--noun-chunks), or train it on texts in which every entity is marked. A table's "
                "own mentions are named with --columns subject=A,object=B."
            )

    def __call__(self, batch: Batch, assume_related: bool) -> tuple[Batch, Decisions | None]:
        """Return the batch with its pairs, and their decisions if the document part made them.

        It leaves the mentions of --entities to the classifier of pairs if an option is for that.
        """
        sentences, caps, usual = batch.untagged, self.caps, ReadOptions()
        assert sentences is not None
        if self._card.language == ENGLISH:
            is_foreign = are_foreign(sentences["text"], document_numbers(sentences))
            sentences = sentences.filter(~is_foreign) if is_foreign.any() else sentences
        foreign = Tally(foreign_sentences=len(batch.untagged or ()) - len(sentences))
        documents, texts = document_numbers(sentences), without_marks(sentences["text"])
        relates = bool(self._stored)
        if caps.entities:
            is_capped = (caps.max_pairs, caps.max_distance) != (usual.max_pairs, usual.max_distance)
            relates &= not (self._refusal or assume_related or is_capped or caps.noun_chunks)
        types = _RESOLVED_TYPES if caps.entities and not relates else self.reader.part.types
        given = _given(sentences, types) if caps.entities else None
        if given and not relates:
            found = found_by_rules(words_of(texts, documents, _no_pieces()), given, types)
        else:
            titles = bare_titles(sentences)[1]
            found = self.reader.read(texts, documents, given, titles=titles, relate=relates)
        entities, decisions = entities_in(found, sentences, types), None
        if relates:
            pairs, decisions = pairs_found(found, sentences, entities, self._card.classes.relations)
            tally = Tally(pairs=len(pairs))
        else:
            pairs, tally = pair_up(sentences, entities.mentions, caps, entities.names)
        tally += batch.tally + foreign
        batch = replace(batch, pairs=pairs, tally=tally, untagged=None, acronyms=entities.acronyms)
        return batch, decisions


def reader_of(stored: Stored) -> DocumentReader:
    """Return the reader of a model that has a document part."""
    assert stored.card.document
    return DocumentReader.of(stored.card.document, stored.arrays, vocabulary_of(stored))


def vocabulary_of(stored: Stored) -> Vocabulary:
    """Return a MixCNN's word pieces."""
    return Vocabulary(orjson.loads(stored.description), stored.arrays["characters"])
