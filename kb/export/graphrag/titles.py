"""GraphRAG joins its tables by title, so each entity gets one of its own here."""

import html
from functools import cache

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy import ndarray

from kb.shuffle.grouping import group
from relext_core.text import strings

_CASED = range(0x20000)  # no later character has a case


@cache
def _irregular() -> tuple[str, str]:
    """Return a pattern for what Arrow would treat unlike Python, and Python's white space."""
    letters = [one for one in map(chr, _CASED) if one.upper() != one]
    capitals = pc.utf8_upper(pa.array(letters)).to_pylist()
    odd = (one for one, capital in zip(letters, capitals, strict=True) if one.upper() != capital)
    return f"[&{''.join(odd)}]", "".join(filter(str.isspace, map(chr, _CASED)))


def _settled(name: str) -> str:
    while (changed := html.unescape(name).upper().strip()) != name:
        name = changed
    return name


def normalised(names: pa.Array) -> pa.Array:
    """Return names as GraphRAG's clustering rewrites them. It loses a title in any other form."""
    pattern, spaces = _irregular()
    titles = pc.utf8_trim(pc.utf8_upper(names), spaces)
    is_odd = pc.match_substring_regex(names, pattern)
    settled = strings.map_distinct(names.filter(is_odd), _settled)
    return pc.replace_with_mask(titles, is_odd, settled)


def _are_taken(titles: pa.Array, order: ndarray) -> ndarray:
    """Return which titles are empty, or belong to an entity that is earlier in `order`."""
    taken = np.ones(len(titles), bool)
    taken[order[group(strings.hashes(titles)[order]).members]] = False
    return taken | np.asarray(pc.equal(titles, ""))


def distinct_titles(names: pa.Array, ids: pa.Array, degrees: ndarray) -> pa.Array:
    """Return titles. The namesake with the plainest id or most links keeps the name alone."""
    titles, marks = normalised(names), pc.replace_substring_regex(ids, "^name:", "")
    order = np.lexsort([-degrees, np.asarray(pc.not_equal(pc.utf8_upper(marks), titles))])
    while (taken := _are_taken(titles, order)).any():
        longer = strings.join(titles.filter(taken), " (", marks.filter(taken), ")")
        titles = pc.replace_with_mask(titles, pa.array(taken), normalised(longer))
        marks = pa.array(np.arange(len(ids))).cast(pa.string())  # as ids can differ in case alone
    return titles
