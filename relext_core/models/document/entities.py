"""The mentions that were found in documents get their entities' ids and names here."""

import re
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy import ndarray

from relext_core.mentions.dates import whole_dates
from relext_core.mentions.keys import name_keys
from relext_core.mentions.literals import DATE_TYPES
from relext_core.mentions.naming import DERIVED, are_of, derived, plain_ids
from relext_core.mentions.territories import territories
from relext_core.models.document.reader import Found
from relext_core.reading.sentences import Mentions
from relext_core.schemas import ACRONYMS, batch_of
from relext_core.text import strings

_ACRONYM = r"^\p{Lu}[\p{Lu}\d]{2,9}$"
_QUALIFIER = r"(?: \([^()]*\)|, .*)$"
_EARLY = 2  # mentions, among which an article's subject is


class Entities(NamedTuple):
    """These are some sentences' mentions with their entities' ids, and what those are called."""

    mentions: Mentions
    names: pa.Array
    written: pa.Array
    acronyms: pa.RecordBatch


def document_numbers(sentences: pa.RecordBatch) -> ndarray:
    """Number the documents of SENTENCES in order, from 0."""
    return np.cumsum(np.diff(sentences["document_line"].to_numpy(), prepend=-1) != 0) - 1


def bare_titles(sentences: pa.RecordBatch) -> tuple[pa.Array, pa.Array]:
    """Return each document's title, and the same without a qualifier such as "(film)"."""
    firsts = np.flatnonzero(np.diff(document_numbers(sentences), prepend=-1))
    titles = strings.take(sentences["title"], firsts)
    return titles, pc.replace_substring_regex(titles, _QUALIFIER, "")


def _names_the_title(name: str, title: str, is_person: bool) -> bool:
    """A person's article may open with middle names, or with other first names."""
    own, wanted = re.findall(r"\w+", name), re.findall(r"\w+", title)
    is_alike = is_person and own[1:] and wanted[1:] and wanted[-1] in own[1:] and len(wanted) <= 4
    return own == wanted or bool(is_alike and (wanted[0] in own or wanted[-1] == own[-1]))


def _subjects(
    sentences: pa.RecordBatch, owners: ndarray, names: pa.Array, types: pa.Array, are_early: ndarray
) -> tuple[pa.Array, pa.Array]:
    """Return the entities' names, with its title for a document's subject, and those titles."""
    titles, bare = bare_titles(sentences)
    rows = np.flatnonzero(are_early & np.asarray(titles.is_valid())[owners])
    keys = (name_keys(one).to_pylist() for one in (names.take(rows), bare.take(owners[rows])))
    fits = map(_names_the_title, *keys, are_of(types, ("PER",))[rows].tolist(), strict=True)
    rows = rows[np.fromiter(fits, bool, len(rows))]
    is_subject = np.zeros(len(names), bool)
    is_subject[rows[np.unique(owners[rows], return_index=True)[1]]] = True
    # A town is told from its namesakes by its region later, wherever it is named.
    places = name_keys(pc.replace_substring_regex(titles.fill_null(""), "^.*?, ", ""))
    is_placed = np.maximum(territories().nations(places), territories().regions(places)) >= 0
    chosen = pa.array(owners, mask=~is_subject)
    return pc.coalesce(bare.take(chosen), names), pc.if_else(is_placed, bare, titles).take(chosen)


def _acronyms(written: pa.Array, ids: pa.Array, names: pa.Array, owners: ndarray) -> pa.RecordBatch:
    is_short = pc.and_(pc.match_substring_regex(written, _ACRONYM), pc.starts_with(ids, DERIVED))
    rows = np.flatnonzero(is_short)
    rows = rows[
        np.unique(strings.hashes(written.take(rows), owners[rows].astype(np.uint64)), True)[1]
    ]
    return batch_of(
        ACRONYMS, acronym=plain_ids(written.take(rows)), id=ids.take(rows), name=names.take(rows)
    )


def entities_in(found: Found, sentences: pa.RecordBatch, types: Sequence[str]) -> Entities:
    """Name the entities. Those of the sentences' own mentions keep any type and id they have."""
    texts, documents, given = (
        sentences["text"],
        document_numbers(sentences),
        Mentions.of(sentences["mentions"]),
    )
    written = strings.slices(texts, found.sentences, found.starts, found.ends)
    heads, entities = np.unique(found.entities, return_inverse=True)
    owners, names = documents[found.sentences], written.take(heads)
    if given.types is not None and given.ids is not None and len(given.starts):
        kinds = given.types.take(
            np.where(found.is_anaphor, found.given[found.entities], found.given)
        )
        ids = given.ids.take(found.given[heads])
    else:
        kinds = pa.array(types, pa.string()).take(found.types)
        ids = pa.nulls(len(heads), pa.string())
    own = kinds.take(heads)
    dated = heads[is_date := are_of(own, DATE_TYPES)]
    names = pc.replace_with_mask(
        names, is_date, whole_dates(texts, *(one[dated] for one in found[:3]))
    )
    is_early = np.arange(len(owners)) - np.searchsorted(owners, owners) < _EARLY
    are_early = np.bincount(entities[is_early], minlength=len(heads)) > 0
    names, titles = _subjects(
        sentences, owners[heads], names, own, are_early & np.asarray(ids.is_null())
    )
    hashes = np.zeros(len(documents), np.uint64)
    np.add.at(hashes, documents, strings.hashes(texts))
    made = derived(names, own, hashes[owners[heads]], titles)
    names = pc.if_else(ids.is_null(), made.names, names).take(entities)
    ids = pc.coalesce(ids, made.ids).take(entities)
    mentions = Mentions.of_rows(
        found.sentences, len(sentences), found.starts, found.ends, kinds, ids
    )
    return Entities(mentions, names, written, _acronyms(written, ids, names, owners))
