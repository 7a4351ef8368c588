"""Names and titles are searched here, however they are spelled."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy import ndarray

from relext_core.text import strings
from relext_core.text.spelling import normal_names

# Unicode does not take these apart into a plain letter and an accent.
_LETTERS = dict(zip("łøđðıħŧəŋ", "loddihten", strict=True)) | {"æ": "ae", "œ": "oe", "þ": "th"}
_SILENT, _SEPARATING = r"['`ʻʾʿ.]", r'[\p{Pd}\pC\s,"()/:;_]+'
_PUNCTUATION = np.array(
    [not chr(byte).isalnum() and byte != 32 for byte in range(128)] + [True] * 128
)
_LINE, _SPACE = b"\n "
_WHOLE, _FIRST_WORDS, _LATER_WORDS, _INSIDE, _ABSENT = range(5)
_MOST_WORDS = 8


def searchable(names: pa.Array) -> pa.Array:
    """Return names without capitals, accents or punctuation."""
    names = pc.ascii_lower(normal_names(names))
    data, offsets = strings.view(names)
    is_unusual = np.zeros(len(names), bool)
    places = np.flatnonzero(_PUNCTUATION[data[offsets[0] : offsets[-1]]]) + offsets[0]
    is_unusual[offsets.searchsorted(places, "right") - 1] = True
    bare = pc.utf8_normalize(written := names.filter(is_unusual), "NFKD")
    bare = pc.replace_substring_regex(bare, rf"\p{{Mn}}|{_SILENT}", "")
    for letter, plain in _LETTERS.items():
        bare = pc.replace_substring(bare, letter, plain)
    bare = pc.utf8_trim_whitespace(pc.replace_substring_regex(bare, _SEPARATING, " "))
    return pc.replace_with_mask(names, is_unusual, pc.if_else(pc.equal(bare, ""), written, bare))


class NameSearch:
    """This holds all names of some rows as one text, with a line for each name."""

    def __init__(self, names: pa.Array, others: pa.ListArray) -> None:
        others = pa.ListArray.from_arrays(others.offsets, searchable(others.values))
        lines = strings.join("\n", searchable(names), "\n", pc.binary_join(others, "\n"), "\n")
        data, self._starts = strings.view(lines)
        self._text = data[: self._starts[-1]]
        self._frequencies = np.bincount(
            self._text[:: len(self._text) // 100_000 + 1], minlength=256
        )

    def _fits(self, words: str) -> ndarray:
        """Return how well each row holds these words in this order, from `_WHOLE` to `_ABSENT`."""
        wanted, text = np.frombuffer(words.encode(), np.uint8), self._text
        rarest, *rest = np.argsort(self._frequencies[wanted])
        places = np.flatnonzero(text == wanted[rarest]) - rarest
        places = places[(places > 0) & (places + len(wanted) < len(text))]
        for step in rest:
            places = places[text[places + step] == wanted[step]]
        rows = self._starts.searchsorted(places.astype(np.int32), "right") - 1
        before, after = text[places - 1], text[places + len(wanted)]
        fits = np.full(len(self._starts) - 1, _ABSENT, np.uint8)
        fits[rows] = _INSIDE
        fits[rows[before == _SPACE]] = _LATER_WORDS
        fits[rows[before == _LINE]] = _FIRST_WORDS
        fits[rows[(before == _LINE) & (after == _LINE)]] = _WHOLE
        return fits

    def _scattered(self, words: list[str]) -> ndarray:
        """Return the fit of each row's worst word, when they may stand apart and in any order."""
        return np.maximum.reduce([self._fits(word) for word in words[:_MOST_WORDS]])

    def find(self, text: str) -> ndarray:
        """Return all matching rows: by whole name, start of one, start of a word, then the rest."""
        if not (words := searchable(pa.array([text]))[0].as_py().split()):
            return np.zeros(0, np.int64)
        fits = self._fits(" ".join(words))
        is_found = fits < _ABSENT
        if len(words) > 1:
            apart = self._scattered(words)
            if len(words) > 2 and not (apart < _ABSENT).any():  # a middle name that the text lacks
                apart = self._scattered([words[0], words[-1]])
                apart[apart == _INSIDE] = _ABSENT
            fits = np.where(is_found, fits, _ABSENT + np.maximum(apart, _LATER_WORDS))
            is_found |= apart < _ABSENT
        rows = np.flatnonzero(is_found)
        return rows[np.argsort(fits[rows], kind="stable")]
