"""A file becomes pairs by being read, and if it holds documents also tagged and resolved."""

from collections.abc import Callable, Iterator

import pyarrow as pa
import pyarrow.compute as pc

from relext_core.mentions.pairing import form_pairs, sound_sentences
from relext_core.mentions.resolution import resolve
from relext_core.mentions.sentences import sentences_in
from relext_core.mentions.tagging import tag, tagger_of
from relext_core.mentions.tally import Batch
from relext_core.reading.detect import detect, identify
from relext_core.reading.documents import Passages, sound_texts
from relext_core.reading.formats import FORMATS
from relext_core.reading.source import Source
from relext_core.schemas import DOCUMENTS, PAIRS, batch_of
from relext_core.settings import ReadOptions
from relext_core.storage.inputs import input_files

type Tag = Callable[[pa.RecordBatch, Source], pa.RecordBatch]  # from DOCUMENTS to MENTIONS


def read_pairs(source: Source, tag: Tag = tag, *, for_facts: bool = False) -> Iterator[Batch]:
    """Yield the pairs and rejects of a source that `detect` has looked at.

    The model pairs documents itself if they have no tagger, or are read `for_facts`.
    """
    for batch in FORMATS[source.format].read(source):
        if batch.schema != DOCUMENTS:
            yield from form_pairs(batch, source.name)
        elif for_facts or not source.options.entities:
            yield for_the_model(batch, tag(batch, source), source.name)
        else:
            sentences = sentences_in(batch, resolve(batch, tag(batch, source)))
            yield from form_pairs(sentences, source.name, source.options)


def for_the_model(documents: pa.RecordBatch, mentions: pa.RecordBatch, source: str) -> Batch:
    """Check the documents' sentences, and pass the sound ones on, without title lines."""
    sentences = sentences_in(documents, mentions)
    sentences, rejects, tally = sound_sentences(sentences, source, capped=True)
    passages = Passages.of(documents)
    is_title = pc.and_(
        pc.equal(passages.texts, documents["title"].take(passages.owners)),
        pc.greater(documents["passages"].value_lengths().take(passages.owners), 1),
    )
    is_text = pc.invert(pc.is_in(sentences["line"], passages.lines.filter(is_title)))
    return Batch(batch_of(PAIRS), rejects, tally, sentences.filter(is_text))


def corpus_pairs(pattern: str, options: ReadOptions) -> Iterator[Batch]:
    """Yield the pairs of all files that a pattern matches, without their labels."""
    for file in input_files(pattern):
        yield from read_pairs(detect(file.path, options, labelled=False))


def corpus_texts(pattern: str, options: ReadOptions) -> Iterator[pa.Array]:
    """Yield the text of all files that a pattern matches. No entities are needed."""
    for file in input_files(pattern):
        source = identify(file.path, options, labelled=False)
        yield from map(sound_texts, FORMATS[source.format].read(source))


def require_readable(pattern: str, options: ReadOptions, *, by_model: bool = False) -> None:
    """Fail now on text that would fail after minutes of training."""
    for file in input_files(pattern)[:20]:
        if (
            detect(file.path, options, labelled=False, by_model=by_model).mentions == "none"
            and options.entities
        ):
            tagger_of(options)
