"""Whole words get their vectors here, from a vocabulary of words or of word pieces."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa
from numpy import ndarray

from relext_core.text import strings
from relext_core.text.pieces import FIRST_PIECE, PADDING, UNKNOWN_ROWS, Vocabulary
from relext_core.text.vectors import Vectors
from relext_core.text.windows import Windows, spans_in_order
from relext_core.text.words import split_words

_LONGEST_STRETCH = 80  # in words; of a longer one, both ends are kept


def word_vectors(words: Sequence[str], vectors: Vectors) -> ndarray:
    """Return the mean of each word's pieces, or a random vector if they do not spell it."""
    texts = pa.array(words, pa.string())
    tokens = vectors.vocabulary.tokenise(texts)
    owners = np.repeat(np.arange(len(words)), np.diff(tokens.offsets))
    sums = np.zeros((len(words), vectors.rows.shape[1]), np.float32)
    np.add.at(sums, owners, vectors.rows[tokens.pieces].astype(np.float32))
    unknown = np.unique(owners[tokens.pieces < FIRST_PIECE])
    sums[unknown] = vectors.rows[1 + strings.hashes(texts.take(unknown), 0) % UNKNOWN_ROWS]
    length = np.linalg.norm(vectors.rows[1].astype(np.float32))
    return sums * (length / np.maximum(np.linalg.norm(sums, axis=1, keepdims=True), 1e-9))


def mean_vectors(phrases: Sequence[Sequence[str]], vectors: Vectors) -> ndarray:
    """Return the mean of each phrase's word vectors, or zero for a phrase of no words."""
    distinct = list(dict.fromkeys(word for phrase in phrases for word in phrase))
    table = dict(zip(distinct, word_vectors(distinct, vectors), strict=True))
    means = np.zeros((len(phrases), vectors.rows.shape[1]), np.float32)
    for row, phrase in enumerate(phrases):
        means[row] = sum(table[word] for word in phrase) / max(len(phrase), 1)
    return means


def stretches_of(pairs: pa.RecordBatch, characters: ndarray) -> list[list[list[str]]]:
    """Return each pair's words before, in, between, in and after its mentions."""
    texts, rows = pairs["text"].dictionary, pairs["text"].indices.to_numpy()
    start1, end1, start2, end2 = spans_in_order(pairs)[1]
    lengths, last = np.diff(strings.view(texts)[1])[rows], np.maximum(end1, end2)
    starts = np.zeros_like(rows), start1, end1, start2, last
    ends = start1, end1, np.maximum(end1, start2), end2, lengths
    roles = [
        split_words(strings.slices(texts, rows, start, end), characters)
        for start, end in zip(starts, ends, strict=True)
    ]
    return [[_shortened(words) for words in pair] for pair in zip(*roles, strict=True)]


def _shortened(words: list[str]) -> list[str]:
    half = _LONGEST_STRETCH // 2
    return words if len(words) <= _LONGEST_STRETCH else words[:half] + words[-half:]


def word_windows(
    pairs: pa.RecordBatch, characters: ndarray, margin: int
) -> tuple[Windows, list[str]]:
    """Return whole sentences with `margin` empty words on each side, and the numbered words."""
    numbers, bounds = {"": PADDING}, []
    pieces: list[int] = []
    for before, first, between, second, after in stretches_of(pairs, characters):
        empty = [""] * margin
        for words in (empty + before, first or [""], between, second or [""], after + empty):
            bounds.append(len(pieces))
            pieces += [numbers.setdefault(word, len(numbers)) for word in words]
        bounds.append(len(pieces))
    windows = Windows(
        np.array(pieces, np.int32),
        np.zeros(len(pieces), np.uint8),
        np.array(bounds, np.int32).reshape(-1, 6),
        np.zeros((len(pairs), 0), np.int32),
    )
    return windows, list(numbers)


def vector_arrays(vectors: Vectors) -> dict[str, ndarray]:
    """Return the arrays of the vectors that a model stores."""
    return {"vectors": vectors.rows, "characters": vectors.vocabulary.characters}


def stored_vectors(arrays: dict[str, ndarray], pieces: Sequence[str]) -> Vectors:
    """Rebuild vectors from their pieces and what `vector_arrays` gave."""
    return Vectors(Vocabulary(pieces, arrays["characters"]), arrays["vectors"], digest="")
