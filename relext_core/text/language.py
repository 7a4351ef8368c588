"""A text is known to be English by its function words."""

import pyarrow as pa

from relext_core.text.words import split_words

ENGLISH = "en"
FUNCTION_WORDS = frozenset(
    [
        "the",
        "of",
        "and",
        "to",
        "for",
        "with",
        "by",
        "from",
        "at",
        "that",
        "this",
        "it",
        "he",
        "she",
        "they",
        "his",
        "her",
        "its",
        "their",
        "has",
        "had",
        "have",
        "were",
        "are",
        "been",
        "which",
        "who",
        "not",
    ]
)
_SHARED = frozenset(["a", "an", "in", "is", "was", "on", "as"])  # with German, Dutch and others
_LEAST_OWN, _LEAST_SHARE, _SAMPLE = 0.025, 0.12, 2000


def language_of(texts: pa.Array) -> str:
    """Return ENGLISH if most of these sentences are, and else an empty string."""
    sample = texts.take(list(range(0, len(texts), len(texts) // _SAMPLE + 1)))
    words = [word for text in split_words(sample) for word in text if word.isalpha()]
    own, shared = (sum(word in some for word in words) for some in (FUNCTION_WORDS, _SHARED))
    is_english = own > _LEAST_OWN * len(words) and own + min(shared, 2 * own) > _LEAST_SHARE * len(
        words
    )
    return ENGLISH if is_english else ""
