"""Extract the 27 features of Zhang, Guo and Zhang. E1 is the earlier mention, E2 the later."""

import os
import threading
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
from numpy import ndarray

from relext_core.errors import RelextError, missing_extra
from relext_core.mentions.spacy_tagger import parse_in_batches
from relext_core.papers.whole_words import mean_vectors, stretches_of
from relext_core.text import strings
from relext_core.text.entity_types import closest_type, standard_type
from relext_core.text.vectors import Vectors
from relext_core.text.windows import BETWEEN, FIRST, SECOND, spans_in_order

LEXICAL = "HE1", "HE2", "BNULL", "BO", "BF", "BL", "E1F", "E1S", "E2F", "E2S"
PARSED = "E1T", "DE1", "R1", "POS1", "POSD1", "E2T", "DE2", "R2", "POS2", "POSD2"
NUMBERS = "BW", "BE", "D(E1,E2)", "S(E1,E2)"
EMBEDDED = "WE1", "WE2", "WE12"
NAMES = *LEXICAL, *PARSED, *NUMBERS, *EMBEDDED
KINDS = (
    dict.fromkeys(LEXICAL, "lexical")
    | dict.fromkeys(PARSED, "grammar")
    | dict.fromkeys((*EMBEDDED, "D(E1,E2)", "S(E1,E2)"), "embedding")
    | {"E1T": "type", "E2T": "type", "BW": "count", "BE": "count"}
)


class Features(NamedTuple):
    """Features have a row for each pair, and columns in the order of `NAMES`."""

    words: ndarray  # of strings; empty where a feature does not apply
    numbers: ndarray
    vectors: ndarray

    def take(self, rows: ndarray) -> Features:
        """Return the features of these rows."""
        return Features(*(part[rows] for part in self))


class Extractor:
    """An extractor finds the features of pairs, and is safe to share between threads."""

    def __init__(self, parser: str, vectors: Vectors, types: tuple[str, ...] = ()) -> None:
        """A type is read as the closest of `types`, those of the training data."""
        try:
            import spacy
        except ImportError:
            raise missing_extra("The feature classifier", "papers") from None
        try:
            self._nlp = spacy.load(os.path.expanduser(parser), exclude=["lemmatizer", "senter"])
        except OSError:
            raise RelextError(
                f"The feature classifier needs the spaCy model {parser}. "
                f"To install it: python -m spacy download {parser}"
            ) from None
        if not self._nlp.has_pipe("parser"):
            raise RelextError(f"The spaCy model {parser} has no parser, which the features need.")
        self._vectors, self._types, self._lock = vectors, types, threading.Lock()

    def __call__(self, pairs: pa.RecordBatch) -> Features:
        stretches = stretches_of(pairs, self._vectors.vocabulary.characters)
        words = np.empty((len(pairs), len(LEXICAL) + len(PARSED)), object)
        numbers = np.empty((len(pairs), len(NUMBERS)), np.float32)
        for row, parsed, entities in self._parsed(pairs):
            words[row] = *_lexical(*stretches[row]), *parsed
            numbers[row, :2] = len(stretches[row][BETWEEN]), entities
        roles = ([pair[role] for pair in stretches] for role in (FIRST, SECOND, BETWEEN))
        vectors = np.stack([mean_vectors(phrases, self._vectors) for phrases in roles], axis=1)
        first, second = vectors[:, 0], vectors[:, 1]
        lengths = np.linalg.norm(first, axis=1) * np.linalg.norm(second, axis=1)
        numbers[:, 2] = np.linalg.norm(first - second, axis=1)
        numbers[:, 3] = (first * second).sum(axis=1) / np.maximum(lengths, 1e-9)
        return Features(words, numbers, vectors)

    def _parsed(self, pairs: pa.RecordBatch) -> Iterator[tuple[int, list[str], int]]:
        """Yield each pair's row, `PARSED` features, and count of entities between its mentions."""
        texts, owners = pairs["text"].dictionary, pairs["text"].indices.to_numpy()
        swap, spans = spans_in_order(pairs)
        spans = strings.code_points(texts, np.tile(owners, 4), spans.ravel()).reshape(4, -1).T
        types = list(zip(pairs["e1_type"].to_pylist(), pairs["e2_type"].to_pylist(), strict=True))
        rows_of: dict[int, list[int]] = {}
        for row, owner in enumerate(owners.tolist()):
            rows_of.setdefault(owner, []).append(row)
        with self._lock, self._nlp.memory_zone():  # or its vocabulary grows with the corpus
            docs = parse_in_batches(self._nlp, [texts[owner].as_py() for owner in rows_of])
            for doc, rows in zip(docs, rows_of.values(), strict=True):
                for row in rows:
                    start1, end1, start2, end2 = spans[row].tolist()
                    type1, type2 = types[row][:: -1 if swap[row] else 1]
                    parsed = self._grammar(doc, start1, end1, type1)
                    parsed += self._grammar(doc, start2, end2, type2)
                    between = (
                        end1 <= one.start_char and one.end_char <= start2 for one in doc.ents
                    )
                    yield row, parsed, sum(between)

    def _grammar(self, doc: Any, start: int, end: int, given_type: str | None) -> list[str]:
        """Return a mention's type, the word that it depends on, how, and the tags of the two."""
        mention = doc.char_span(start, end, alignment_mode="expand")
        if not mention:
            return [""] * 5
        root = mention.root
        kind = given_type or standard_type(root.ent_type_) or ""
        kind = closest_type(kind, self._types) or kind
        return [kind, root.head.lower_, root.dep_, root.tag_, root.head.tag_]


def _lexical(
    before: list[str], first: list[str], between: list[str], second: list[str], after: list[str]
) -> list[str]:
    def word(words: list[str], at: int) -> str:
        return words[at] if -len(words) <= at < len(words) else ""

    several = between if len(between) > 1 else []
    return [
        *(word(first, 0), word(second, 0)),
        *("" if between else "1", between[0] if len(between) == 1 else ""),
        *(word(several, 0), word(several, -1)),
        *(word(before, -1), word(before, -2), word(after, 0), word(after, 1)),
    ]
