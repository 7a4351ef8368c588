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
from relext_core.reading.parsing.document import tidy
from relext_core.reading.sentences import Mentions
from relext_core.schemas import ACRONYMS, batch_of
from relext_core.text import strings

_ACRONYM = r"^\p{Lu}[\p{Lu}\d]{2,9}$"
_QUALIFIER = r"(?: \([^()]*\)|, .*)$"
_LISTING = re.compile(rb"(?:, [^ ,]+(?: [A-Z][^ ,]+)?)*,? (?:and|or) (?:the )?[A-Z]")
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


def _names_the_title(name: str, title: str, is_person: bool, has_aside: bool) -> bool:
    """A person's article may open with middle names, or with other first names and a life."""
    own, wanted = re.findall(r"\w+", name), re.findall(r"\w+", title)
    if not (is_person and own[1:] and 2 <= len(wanted) <= 4):
        return own == wanted
    is_alike = wanted[-1] in own[1:] and (wanted[0] in own or wanted[-1] == own[-1])
    return set(wanted) <= set(own) or (is_alike and has_aside)


def _known_as(title: str, bare: str, opening: str) -> str:
    """What follows a comma tells namesakes apart if the text says it too, unlike a headline."""
    qualifier = title.removeprefix(bare)
    return title if qualifier[:1] != "," or qualifier.split(", ")[1] in opening else bare


def _subjects(
    sentences: pa.RecordBatch, found: Found, heads: ndarray, names: pa.Array, types: pa.Array
) -> tuple[ndarray, pa.Array, pa.Array]:
    """Return which of some entities are their documents' subjects, their names and their titles."""
    owners = document_numbers(sentences)[found.sentences[heads]]
    titles, bare = (one.take(owners) for one in bare_titles(sentences))
    openings = sentences["text"].take(found.sentences[heads]).to_pylist()
    ends = zip(openings, found.ends[heads].tolist(), strict=True)
    have_asides = (text.encode().startswith(b" (", end) for text, end in ends)
    keys = (name_keys(one.fill_null("")).to_pylist() for one in (names, bare))
    fits = map(_names_the_title, *keys, are_of(types, ("PER",)).tolist(), have_asides, strict=True)
    rows = np.flatnonzero(np.fromiter(fits, bool, len(heads)))
    rows = rows[np.unique(owners[rows], return_index=True)[1]]
    titles, bare = titles.take(rows), bare.take(rows)
    known = map(
        _known_as, titles.to_pylist(), bare.to_pylist(), (openings[at] for at in rows), strict=True
    )
    # A town is told from its namesakes by its region later, wherever it is named.
    places = name_keys(pc.replace_substring_regex(titles, "^.*?, ", ""))
    is_placed = np.maximum(territories().nations(places), territories().regions(places)) >= 0
    return rows, bare, pc.if_else(is_placed, bare, pa.array(list(known), pa.string()))


def _in_regions(found: Found, texts: pa.Array, written: pa.Array) -> ndarray:
    """Return the mentions that a region follows, as in "Lebanon, Ohio", unless they are a list."""
    is_next = (np.diff(found.sentences) == 0) & (found.starts[1:] - found.ends[:-1] == len(", "))
    rows, table = np.flatnonzero(is_next), territories()
    keys = name_keys(written.take(rows + 1))
    rows = rows[(table.regions(keys) >= 0) & (table.nations(keys) < 0)]
    rows = rows[table.nations(name_keys(written.take(rows))) >= 0]
    following = zip(texts.take(found.sentences[rows]), found.ends[rows + 1].tolist(), strict=True)
    return rows[[not _LISTING.match(text.as_py().encode(), end) for text, end in following]]


def _acronyms(
    written: pa.Array, mentions: Mentions, names: pa.Array, owners: ndarray
) -> pa.RecordBatch:
    ids, types = mentions.ids, mentions.types
    assert ids is not None and types is not None  # noqa: PT018
    is_short = pc.and_(pc.match_substring_regex(written, _ACRONYM), pc.starts_with(ids, DERIVED))
    rows = np.flatnonzero(is_short)
    rows = rows[
        np.unique(strings.hashes(written.take(rows), owners[rows].astype(np.uint64)), True)[1]
    ]
    return batch_of(
        ACRONYMS,
        acronym=plain_ids(written.take(rows)),
        id=ids.take(rows),
        name=names.take(rows),
        type=types.take(rows),
    )


def entities_in(found: Found, sentences: pa.RecordBatch, types: Sequence[str]) -> Entities:
    """Name the entities. Those of the sentences' own mentions keep any type and id they have."""
    texts, documents, given = (
        sentences["text"],
        document_numbers(sentences),
        Mentions.of(sentences["mentions"]),
    )
    written = strings.slices(texts, found.sentences, found.starts, found.ends)
    kinds = pa.array(types, pa.string()).take(pa.array(found.types, mask=found.types < 0))
    ids, is_listed = pa.nulls(len(written), pa.string()), np.zeros(len(written), bool)
    if given.types is not None and given.ids is not None and len(given.starts):
        rows = np.where(found.is_anaphor, found.given[found.entities], found.given)
        ids, is_listed = given.ids.take(rows), np.asarray(given.types.is_null())[rows]
        kinds = pc.coalesce(given.types.take(rows), kinds)
    # The words beside a date belong to that mention alone.
    is_alone = are_of(kinds, DATE_TYPES) & ~found.is_anaphor
    heads = np.where(is_alone, np.arange(len(written)), found.entities)
    heads, entities = np.unique(heads, return_inverse=True)
    owners, is_date = documents[found.sentences], is_alone[heads]
    names, own, ids = (one.take(heads) for one in (written, kinds, ids))
    names = pc.replace_with_mask(
        names, is_date, whole_dates(texts, *(one[heads[is_date]] for one in found[:3]))
    )
    if (is_typeset := pc.invert(pc.ascii_is_printable(names))).true_count:
        plain = strings.map_distinct(names.filter(is_typeset), tidy)
        names = pc.replace_with_mask(names, is_typeset, plain)
    is_early = np.arange(len(owners)) - np.searchsorted(owners, owners) < _EARLY
    is_early &= np.asarray(sentences["title"].is_valid())[found.sentences]
    early = np.unique(entities[is_early & np.asarray(ids.is_null())[entities]])
    rows, bare, known = _subjects(
        sentences, found, heads[early], names.take(early), own.take(early)
    )
    is_subject = np.isin(np.arange(len(heads)), early[rows])
    names = pc.replace_with_mask(names, is_subject, bare)
    # A name from the user's own list means the same in every document, as a title does.
    titles = pc.replace_with_mask(pc.if_else(is_listed[heads], names, None), is_subject, known)
    hashes = np.zeros(len(documents), np.uint64)
    np.add.at(hashes, documents, strings.hashes(texts))
    are_towns = np.isin(np.arange(len(heads)), entities[_in_regions(found, texts, written)])
    made = derived(names, own, hashes[owners[heads]], titles, are_towns)
    names = pc.if_else(ids.is_null(), made.names, names).take(entities)
    ids = pc.coalesce(ids, made.ids).take(entities)
    mentions = Mentions.of_rows(
        found.sentences, len(sentences), found.starts, found.ends, kinds, ids
    )
    return Entities(mentions, names, written, _acronyms(written, mentions, names, owners))
