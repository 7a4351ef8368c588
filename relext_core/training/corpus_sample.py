"""A sample of a corpus's pairs is read here, with the ready model as the tagger of raw text."""

from collections.abc import Iterator
from dataclasses import replace

from relext_core.mentions.stages import read_files
from relext_core.mentions.tally import Batch
from relext_core.models.card import READY, WIKIDATA, Card, read_card
from relext_core.models.raw_text import RawText
from relext_core.models.stored import Stored
from relext_core.reading.corpus import corpus_sources
from relext_core.settings import ReadOptions
from relext_core.threads import cores, in_order


def ready_card() -> Card:
    """Return the card of the ready model that finds names."""
    return read_card(str(READY / WIKIDATA))[0]


def sentence_pairs(pattern: str, options: ReadOptions, language: str = "") -> Iterator[Batch]:
    """Yield the pairs that a build would give to a model with no document part.

    The files come in an order by chance, so that the first of many are a fair sample.
    """
    card = replace(ready_card(), document=None, language=language)
    raw_text = RawText(Stored(card, {}, b""), "", options)

    def paired(batch: Batch) -> Batch:
        return batch if batch.untagged is None else raw_text(batch, False)[0]

    sources = corpus_sources(pattern, options, by_model=True, shuffled=True)
    batches = (batch for _, batch in read_files(sources, for_facts=True, threads=cores()))
    return in_order(paired, batches, cores())
