"""Find entities with a spaCy model."""

import os
import threading
from collections.abc import Iterator
from itertools import groupby
from operator import itemgetter
from typing import Any

import numpy as np
import pyarrow as pa

from relext_core.errors import RelextError, missing_extra
from relext_core.mentions.span_repair import Span, repaired
from relext_core.reading.documents import Passages
from relext_core.reading.sentences import Mentions
from relext_core.reading.spans import byte_positions
from relext_core.text import strings
from relext_core.text.citations import without_marks
from relext_core.text.final_abbreviations import prose_sentences
from relext_core.text.splitter import LONGEST_SENTENCE
from relext_core.threads import stop_if_cancelled

_GRAMMAR = ("tagger", "morphologizer", "parser", "attribute_ruler")
_BATCH_CHARACTERS = 30_000


def parse_in_batches(nlp: Any, texts: list[str]) -> Iterator[Any]:
    """Run `nlp.pipe` in bounded batches, since a word takes about 20 KB while it is parsed."""
    batches = np.cumsum([len(text) + 1 for text in texts]) // _BATCH_CHARACTERS
    for _, batch in groupby(zip(batches, texts, strict=True), itemgetter(0)):
        stop_if_cancelled()
        yield from nlp.pipe([text for _, text in batch], batch_size=_BATCH_CHARACTERS)


class SpacyTagger:
    """This tagger finds a spaCy model's entities, and its noun chunks if asked."""

    def __init__(self, name: str, *, noun_chunks: bool) -> None:
        try:
            import spacy
        except ImportError:
            raise missing_extra(
                f'--entities "{name}" is no file. As a spaCy model, it', "spacy"
            ) from None
        unused = ["lemmatizer", "senter", *(() if noun_chunks else _GRAMMAR)]
        try:
            self._nlp = spacy.load(os.path.expanduser(name), exclude=unused)
        except OSError:
            raise RelextError(
                f'--entities "{name}" is neither a file nor an installed spaCy model. '
                "To install one: python -m spacy download en_core_web_sm"
            ) from None
        for shared in {"tok2vec"} & set(self._nlp.pipe_names):
            if not set(self._nlp.get_pipe(shared).listening_components) & set(self._nlp.pipe_names):
                self._nlp.disable_pipe(shared)
        if noun_chunks and not self._nlp.has_pipe("parser"):
            raise RelextError(f"--noun-chunks needs a spaCy model with a parser; {name} has none.")
        self._noun_chunks = noun_chunks
        self._lock = threading.Lock()

    def _spans(self, doc: Any) -> list[Span]:
        named = [
            Span(
                one.start_char,
                one.end_char,
                one.label_,
                one.kb_id_ if one.kb_id_ not in ("", "NIL") else one.id_ or None,
            )
            for one in doc.ents
        ]
        spans = list(repaired(doc.text, named, common_start=bool(named) and doc[0].is_stop))
        for chunk in doc.noun_chunks if self._noun_chunks else ():
            words = [token for token in chunk if token.pos_ not in ("DET", "PRON", "SPACE")]
            start, end = words[0].idx if words else chunk.end_char, chunk.end_char
            if start < end and not any(span.start < end and start < span.end for span in spans):
                spans.append(Span(start, end, None))
        return sorted(spans, key=lambda span: span.start)

    def find(self, documents: pa.RecordBatch) -> Mentions:
        """Return each passage's mentions. spaCy reads it a sentence at a time."""
        passages = without_marks(Passages.of(documents).texts)
        owners, firsts, lasts = prose_sentences(passages)
        lasts = np.where(lasts - firsts > LONGEST_SENTENCE, firsts, lasts)
        texts = strings.slices(passages, owners, firsts, lasts)
        with self._lock, self._nlp.memory_zone():  # or its vocabulary grows with the corpus
            docs = parse_in_batches(self._nlp, texts.to_pylist())
            found = [(row, *span) for row, doc in enumerate(docs) for span in self._spans(doc)]
        rows, starts, ends = np.array([span[:3] for span in found], np.int32).reshape(-1, 3).T
        spans = [firsts[rows] + byte_positions(texts, rows, at) for at in (starts, ends)]
        details = [pa.array([span[at] for span in found], pa.string()) for at in (3, 4)]
        return Mentions.of_rows(owners[rows], len(passages), *spans, *details)
