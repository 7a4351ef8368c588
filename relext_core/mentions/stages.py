"""A file becomes pairs by being read, and if it holds documents also tagged and resolved."""

import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from itertools import islice

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from relext_core import schemas
from relext_core.mentions.pairing import form_pairs, sound_sentences
from relext_core.mentions.resolution import resolve
from relext_core.mentions.sentences import sentences_in
from relext_core.mentions.tagging import tag, tagger_of
from relext_core.mentions.tally import Account, Batch, Tally
from relext_core.reading import formats
from relext_core.reading.corpus import corpus_sources
from relext_core.reading.document_files import WHOLE_FILE
from relext_core.reading.documents import Passages, sound_texts
from relext_core.reading.merging import Read, read_merged
from relext_core.reading.source import Source
from relext_core.schemas import DOCUMENTS, PAIRS, REJECTS, batch_of
from relext_core.settings import ReadOptions
from relext_core.threads import cores

type Tag = Callable[[pa.RecordBatch, Source], pa.RecordBatch]  # from DOCUMENTS to MENTIONS

# A headline can state a fact, as a name cannot: it has a word that is no particle before a name.
_HEADLINE = re.compile(
    r" (?!(?:of|the|and|for|in|on|at|to|an?|d[aeiou][lnrs]?|v[ao]n|l[ae]) )[a-z]{2,} [^(]*[A-Z\d]"
    r"| (?:Is|Was|Are|Were|Has|Will|Buys|Acquires|Joins|Hires|Appoints|Marries|Sues|Dies) "
)


def _paired(batch: pa.RecordBatch, source: Source, tag: Tag, for_facts: bool) -> Iterator[Batch]:
    if batch.schema != DOCUMENTS:
        yield from form_pairs(batch, source.name)
        return
    if types := batch["skipped"].drop_null().to_pylist():
        tally = Tally(files_skipped=len(types))
        yield Batch(batch_of(PAIRS), batch_of(REJECTS), tally, skipped=frozenset(types))
        if not len(batch := batch.filter(batch["skipped"].is_null())):
            return
    if for_facts or not source.options.entities:
        yield for_the_model(batch, tag(batch, source), source.name)
    else:
        sentences = sentences_in(batch, resolve(batch, tag(batch, source)))
        yield from form_pairs(sentences, source.name, source.options)


def _located(batch: Batch, source: Source) -> Batch:
    """Give rejects their own files and lines, and count those that are whole files."""
    if not len(batch.rejects):
        return batch
    names, lines = source.locate(batch.rejects["line"])
    files = Tally(files_rejected=pc.equal(lines, WHOLE_FILE).true_count)
    rejects = schemas.replace(batch.rejects, source=names, line=lines)
    return replace(batch, rejects=rejects, tally=batch.tally + files)


def read_pairs(source: Source) -> Iterator[Batch]:
    """Yield the pairs and rejects of one source."""
    for batch in formats.read(source):
        yield from (_located(one, source) for one in _paired(batch, source, tag, False))


def read_files(
    sources: Iterable[Source],
    read: Read = formats.read,
    tag: Tag = tag,
    *,
    for_facts: bool = False,
    threads: int = 1,
) -> Iterator[tuple[Source, Batch]]:
    """Yield the batches of a corpus's files, each with the source that can locate its lines.

    The model pairs documents itself if they have no tagger, or are read `for_facts`.
    """
    for source, batches in read_merged(sources, read, threads):
        account = Account()
        for batch in (one for some in batches for one in _paired(some, source, tag, for_facts)):
            yield source, (batch := _located(batch, source))
            account += Account.of(batch)
        if not (source.merged or source.is_one_document or source.is_dispensable or source.end):
            account.require_sound_rows(source.name, alone=False)


def for_the_model(documents: pa.RecordBatch, mentions: pa.RecordBatch, source: str) -> Batch:
    """Check the documents' sentences, and pass the sound ones on, without titles that are names."""
    sentences = sentences_in(documents, mentions)
    sentences, rejects, tally = sound_sentences(sentences, source, capped=True)
    passages = Passages.of(documents)
    is_title = pc.and_(
        pc.equal(passages.texts, documents["title"].take(passages.owners)),
        pc.greater(documents["passages"].value_lengths().take(passages.owners), 1),
    )
    are_names = [not _HEADLINE.search(one) for one in passages.texts.filter(is_title).to_pylist()]
    titles = passages.lines.filter(is_title).filter(pa.array(are_names, pa.bool_()))
    is_text = np.array(pc.invert(pc.is_in(sentences["line"], titles)))
    rows = sentences.select(["text", "title"]).filter(~is_text).to_pylist()
    is_text[~is_text] = [row["text"] not in row["title"] for row in rows]  # they may share a line
    return Batch(batch_of(PAIRS), rejects, tally, sentences.filter(is_text))


def corpus_pairs(pattern: str, options: ReadOptions) -> Iterator[Batch]:
    """Yield the pairs of all files that a pattern matches, without their labels."""
    sources = corpus_sources(pattern, options)
    return (batch for _, batch in read_files(sources, threads=cores()))


def corpus_texts(pattern: str, options: ReadOptions) -> Iterator[pa.Array]:
    """Yield the text of all files that a pattern matches. No entities are needed."""
    for source in corpus_sources(pattern, options, by_model=True):
        yield from map(sound_texts, formats.read(source))


def require_readable(pattern: str, options: ReadOptions, *, by_model: bool = False) -> None:
    """Fail now on text that would fail after minutes of training."""
    for source in islice(corpus_sources(pattern, options, by_model=by_model), 20):
        if source.mentions == "none" and options.entities:
            tagger_of(options)
