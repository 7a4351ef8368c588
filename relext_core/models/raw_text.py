"""A model reads raw text with its own document part, or with the ready model's tagger."""

import threading

import orjson

from relext_core.errors import RelextError
from relext_core.mentions.pairing import pair_up
from relext_core.mentions.tally import Batch, Tally
from relext_core.models.card import READY, WIKIDATA, Card, read_card
from relext_core.models.decisions import Decisions
from relext_core.models.document.evidence import document_numbers, mentions_of, pairs_found
from relext_core.models.document.reader import DocumentReader
from relext_core.models.stored import Stored, load
from relext_core.progress import listed
from relext_core.settings import ReadOptions
from relext_core.text.entity_types import closest_type, fits
from relext_core.text.pieces import Vocabulary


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


class RawText:
    """This turns untagged sentences into pairs, and loads what it needs when the first come."""

    def __init__(self, stored: Stored, refusal: str, caps: ReadOptions) -> None:
        """Remember the model. `refusal` names the options in use that only a model of pairs has."""
        self._card, self._refusal, self.caps = stored.card, refusal, caps
        self._stored = stored if stored.card.document else None
        self._reader: DocumentReader | None = None
        self._loading = threading.Lock()

    @property
    def reader(self) -> DocumentReader:
        """Return the model's own document part, or else the ready model's."""
        with self._loading:
            if not self._reader:
                self._reader = reader_of(self._stored or load(str(READY / WIKIDATA)))
            return self._reader

    def check(self, source: str) -> None:
        """Refuse raw text that this model, with its options, cannot read."""
        if self._stored and self._refusal:
            raise RelextError(
                f"{source} is raw text, for which there is no {self._refusal}. Leave that out, or "
                "pass --entities with a file of names or a spaCy model."
            )
        if not self._stored and (why := _misfit(self._card)):
            raise RelextError(
                f"{source} marks no entities, and this model cannot find them: {why}. Pass "
                "--entities with a file of names or a spaCy model (for common nouns, with "
                "--noun-chunks), or train it on texts in which every entity is marked. A table's "
                "own mentions are named with --columns subject=A,object=B."
            )

    def __call__(self, batch: Batch) -> tuple[Batch, Decisions | None]:
        """Return the batch with its pairs, and their decisions if the document part made them."""
        sentences, reader = batch.untagged, self.reader
        assert sentences is not None
        found = reader.read(
            sentences["text"], document_numbers(sentences), relate=bool(self._stored)
        )
        if self._stored:
            pairs, decisions = pairs_found(found, sentences, reader.part.types)
            return Batch(pairs, batch.rejects, batch.tally + Tally(pairs=len(pairs))), decisions
        mentions, names = mentions_of(found, sentences, reader.part.types)
        pairs, tally = pair_up(sentences, mentions, self.caps, names)
        return Batch(pairs, batch.rejects, batch.tally + tally), None


def reader_of(stored: Stored) -> DocumentReader:
    """Return the reader of a model that has a document part."""
    assert stored.card.document
    vocabulary = Vocabulary(orjson.loads(stored.description), stored.arrays["characters"])
    return DocumentReader.of(stored.card.document, stored.arrays, vocabulary)
