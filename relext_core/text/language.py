"""A text is known to be English by its function words, or in doubt by a language identifier."""

import re
import threading
from functools import cache, lru_cache
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy import ndarray

from relext_core.text.words import split_words

ENGLISH = "en"
_OWN = "the and with from that this she they his its their have were which who"
_RARELY_SHARED = "of to for by at it he her has had are been not"  # with Danish, Dutch or Czech
FUNCTION_WORDS = frozenset(f"{_OWN} {_RARELY_SHARED}".split())
_SHARED = frozenset(["a", "an", "in", "is", "was", "on", "as"])  # with German, Dutch and others
_LEAST_OWN, _LEAST_SHARE, _SAMPLE = 0.025, 0.12, 2000

_WORD = re.compile(r"[^\W\d_]+")
_CLEARLY_ENGLISH = 0.13  # of a sentence's words, names aside
_ASIDE = re.compile(r'\([^()]*\)|"[^"]*"|“[^”]*”')  # where English quotes other languages
_PARTICLES = "de", "der", "den", "van", "von", "la", "le", "di", "da", "du", "del", "al", "bin", "y"
_LEAST_ODDS = 26  # in nats, that a sentence is foreign, where its document is not
_loading = threading.Lock()


def language_of(texts: pa.Array) -> str:
    """Return ENGLISH if most of these sentences are, and else an empty string."""
    sample = texts.take(list(range(0, len(texts), len(texts) // _SAMPLE + 1)))
    words = [word for text in split_words(sample) for word in text if word.isalpha()]
    own, shared = (sum(word in some for word in words) for some in (FUNCTION_WORDS, _SHARED))
    is_english = own > _LEAST_OWN * len(words) and own + min(shared, 2 * own) > _LEAST_SHARE * len(
        words
    )
    return ENGLISH if is_english else ""


@cache
def _loaded() -> Any:
    from py3langid.langid import MODEL_FILE, LanguageIdentifier

    return LanguageIdentifier.from_model_file(MODEL_FILE)


def _identifier() -> Any:
    with _loading:
        return _loaded()


def load_identifier_early() -> None:
    """Start to unpack the identifier, which takes a second that another core can spend."""
    threading.Thread(target=_identifier, daemon=True).start()


@lru_cache(maxsize=4096)  # a sentence's small words often recur
def _lead(text: str) -> float:
    if _identifier().classify(text)[0] == ENGLISH:  # the usual case, in half the time
        return 0
    ranking = _identifier().rank(text)
    return next(odds for name, odds in ranking if name != "la") - dict(ranking)[ENGLISH]


def _odds_against_english(sentence: str) -> float:
    """Return the log odds of the likeliest living language, by small words above all."""
    sentence = _ASIDE.sub(" ", sentence[:500])
    words = [word for word in _WORD.findall(sentence) if not word[0].isupper()]
    telling = [word for word in words if word not in _SHARED and word not in FUNCTION_WORDS]
    if all(word in _PARTICLES for word in telling) or (len(words) < 2 and words[0].isascii()):
        return 0
    if len(telling) < 2 and telling[0].isascii() and telling[0].endswith(("ed", "s", "born")):
        return 0  # a plain verb, for which the identifier need not be loaded
    others = [word for word in words if word not in _PARTICLES]
    own = _lead(" ".join(others if 2 * len(others) < len(words) else words))
    return own and min(own + _lead(sentence) / 3, 6 * own)


def are_foreign(sentences: pa.Array, documents: ndarray) -> ndarray:
    """Return which sentences are not English. In a foreign document, less evidence will do."""

    def count(pattern: str) -> ndarray:
        return pc.count_substring_regex(sentences, pattern).to_numpy()

    own, shared = (count(rf" (?:{'|'.join(one.split())}) ") for one in (_OWN, _RARELY_SHARED))
    words = count(r" \p{Ll}") + count(r"\p{Lo}{2}")
    odds, is_doubtful = np.zeros(len(sentences)), own + shared / 2 < _CLEARLY_ENGLISH * words
    odds[is_doubtful] = list(map(_odds_against_english, sentences.filter(is_doubtful).to_pylist()))
    is_foreign = odds >= _LEAST_ODDS
    if is_foreign.any():
        is_among = (np.bincount(documents, words * (2 * is_foreign - 1)) > 0)[documents]
        rest = is_among & ~is_doubtful
        odds[rest] = list(map(_odds_against_english, sentences.filter(rest).to_pylist()))
        is_foreign |= is_among & ((odds > _LEAST_ODDS / 4) | (own == 0))
    return is_foreign
