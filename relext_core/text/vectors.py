"""Word vectors come from a Hugging Face model, a word2vec or GloVe file, or the user's text."""

import hashlib
import os
import re
import shlex
import sys
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import orjson
import pyarrow as pa
from numpy import ndarray

from relext_core import storage
from relext_core.errors import RelextError
from relext_core.storage.hub import NotDownloaded, model_folder
from relext_core.text.pieces import CONTINUES, FIRST_PIECE, Vocabulary
from relext_core.text.words import character_table, split_words

MULTILINGUAL = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
MOST_WORDS = 250_000  # the most frequent; each can cost 3 KB once it is folded
_LENGTH = 5.0
_GOOD_COVERAGE = 0.9
_ENCODER_FILES = "tokenizer.json", "model.safetensors"


@dataclass(frozen=True)
class Vectors:
    """This is a vocabulary with a vector for each piece."""

    vocabulary: Vocabulary
    rows: ndarray  # float16; padding and the rows for unknown words come first
    digest: str  # the SHA-256 of the pieces and vectors as their source has them


def is_encoder(source: str) -> bool:
    """Return whether `--vectors` names a Hugging Face model, by its name or folder."""
    if source == "corpus" or storage.stat(source):
        return False
    is_name = re.fullmatch(r"\w[\w.-]*(/[\w.-]+)?", source) is not None
    return os.path.isdir(os.path.expanduser(source)) or (
        is_name and not re.search(r"\.(txt|vec|bin|gz|bz2|zst)$", source)
    )


def load_vectors(source: str, texts: Iterable[pa.Array], seed: int) -> Vectors:
    """Load what `--vectors` names. `texts` is read only to train vectors on it."""
    if source == "corpus":
        return _prepare(*_train_word2vec(texts, seed))
    source = os.path.expanduser(source)
    if is_encoder(source):
        return _prepare(*_read_encoder(source))
    if storage.stat(source):
        return _prepare(*_read_word2vec(source))
    raise RelextError(f"No vectors at {storage.shown(source)}. Check the path.")


def coverage_advice(coverage: float) -> str | None:
    """Return advice if the vectors cover too few of a text's tokens, or else None."""
    if coverage >= _GOOD_COVERAGE:
        return None
    return (
        f"The vectors cover only {coverage:.0%} of this text's tokens. "
        f"For other languages than English, pass --vectors {MULTILINGUAL}"
    )


def _prepare(pieces: Sequence[str], rows: ndarray) -> Vectors:
    """Fold the pieces as text is folded, and give all vectors one centre and one length."""
    marks = [CONTINUES if len(p) > 2 and p.startswith(CONTINUES) else "" for p in pieces]
    bare = [piece[len(mark) :] for mark, piece in zip(marks, pieces, strict=True)]
    kept: dict[str, int] = {}
    for row, words in enumerate(split_words(pa.array(bare, pa.string()))):
        # Vocabularies list frequent pieces first, so the usual spelling wins.
        if len(words) == 1 and len(kept) < MOST_WORDS:
            kept.setdefault(marks[row] + words[0], row)
    known = rows[list(kept.values())].astype(np.float32)
    if len(known) < 2 or not np.isfinite(known).all():
        raise RelextError("The vectors hold too few words, or values that are not numbers.")
    digest = hashlib.sha256(orjson.dumps(list(kept)))
    digest.update(known.data)
    unknown = np.random.default_rng(0).standard_normal((FIRST_PIECE, known.shape[1]), np.float32)
    rows = np.concatenate([unknown, known - known.mean(axis=0)])
    rows *= _LENGTH / np.maximum(np.linalg.norm(rows, axis=1, keepdims=True), 1e-9)
    rows[0] = 0
    return Vectors(
        Vocabulary(list(kept), character_table()), rows.astype(np.float16), digest.hexdigest()
    )


def _encoder_files(model: str) -> list[str]:
    try:
        folder = model_folder(model, _ENCODER_FILES)
    except NotDownloaded as error:
        advice = "A ready model needs it once; to train without it, pass --vectors corpus."
        raise RelextError(f"{error}. {advice}") from error
    for name in _ENCODER_FILES:
        if not os.path.isfile(os.path.join(folder, name)):
            raise RelextError(f"{model} has no {name}, which --vectors needs of an encoder.")
    return [os.path.join(folder, name) for name in _ENCODER_FILES]


def _read_encoder(model: str) -> tuple[list[str], ndarray]:
    """Read a WordPiece or SentencePiece encoder's input embeddings. None of its code runs."""
    from safetensors import safe_open

    tokeniser_path, weights_path = _encoder_files(model)
    tokeniser = orjson.loads(storage.read_bytes(tokeniser_path))["model"]
    vocabulary = tokeniser["vocab"]
    if isinstance(vocabulary, list):
        pieces = [p[1:] if p.startswith("▁") else CONTINUES + p for p, _ in vocabulary]
        ids = list(range(len(pieces)))
        # In scripts without spaces, a character may be listed only as a continuation.
        alone = [row for row, (piece, _) in enumerate(vocabulary) if len(piece) == 1]
        pieces, ids = pieces + [vocabulary[row][0] for row in alone], ids + alone
    elif tokeniser.get("continuing_subword_prefix") == CONTINUES:
        pieces = sorted(vocabulary, key=vocabulary.get)
        ids = [vocabulary[piece] for piece in pieces]
    else:
        raise RelextError(
            f"{model} has neither a WordPiece nor a SentencePiece vocabulary. "
            f"Use a BERT-style model, such as {MULTILINGUAL}"
        )
    with safe_open(weights_path, "np") as weights:
        names = [name for name in weights.keys() if name.endswith("word_embeddings.weight")]  # noqa: SIM118
        if not names or weights.get_slice(names[0]).get_dtype() not in ("F16", "F32"):
            raise RelextError(f"{model} has no float32 or float16 word embeddings, as BERT has.")
        return pieces, weights.get_tensor(names[0])[ids]


def _gensim_models(purpose: str) -> Any:
    try:
        from gensim import models
    except ImportError:
        raise RelextError(
            f'{purpose} needs gensim, the "word2vec" extra. In a checkout, run: '
            f"make word2vec INTO={shlex.quote(sys.executable)}"
        ) from None
    return models


def _read_word2vec(path: str) -> tuple[list[str], ndarray]:
    models = _gensim_models("A file of vectors")
    with storage.reading(path) as file:
        compression = storage.compression_of(file.read(10))
    with storage.unpacking(path, compression) as file:
        first, second = file.readline(1 << 16), file.readline(1 << 16)
    has_header = re.fullmatch(rb"\d+ \d+\s*", first) is not None
    binary = has_header and not re.fullmatch(rb"\S+( [-+.\deE]+)+\s*", second)
    try:
        # Cased files list several spellings of a word, so read more than are kept.
        loaded = models.KeyedVectors.load_word2vec_format(
            path, binary=binary, no_header=not has_header, limit=2 * MOST_WORDS
        )
    except (ValueError, EOFError, TypeError) as error:
        raise RelextError(
            f"{storage.shown(path)} is not a word2vec or GloVe file ({error}). Export gensim's "
            "own files with save_word2vec_format."
        ) from error
    words = [word or "" for word in loaded.index_to_key]
    return words, loaded.vectors


def _train_word2vec(texts: Iterable[pa.Array], seed: int) -> tuple[list[str], ndarray]:
    models = _gensim_models("--vectors corpus")
    sentences: list[list[str]] = []
    words = 0
    for batch in texts:
        split = [[sys.intern(word) for word in text] for text in split_words(batch)]
        sentences += split
        words += sum(map(len, split))
        if words > 20_000_000:
            break
    trained = models.Word2Vec(
        sentences,
        vector_size=128,
        sg=1,
        min_count=1 if words < 100_000 else 2,
        epochs=int(np.clip(10_000_000 // max(words, 1), 2, 40)),
        seed=seed,
        workers=1,  # with more, the result depends on timing
    )
    return trained.wv.index_to_key, trained.wv.vectors
