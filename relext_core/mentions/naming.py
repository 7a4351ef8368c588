"""The entities that a tagger found in documents get their ids and names here.

A tagger only guesses at a type, so an id is made of the name alone.
"""

from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy import ndarray

from relext_core.mentions.identity import UNTYPED, entity_ids
from relext_core.mentions.keys import TITLES, name_keys
from relext_core.mentions.literals import DATE_TYPES, NUMBER_TYPES
from relext_core.mentions.territories import territories
from relext_core.text import strings

DERIVED = f"{UNTYPED}:"
_VALUE_TYPES, _ADJECTIVE_TYPES = (*DATE_TYPES, *NUMBER_TYPES), ("LOC", "GPE", "NORP", "MISC")
_ONE_NAME = rf"^(?:{TITLES}\.? )?" + r"[\p{Latin}\p{Cyrillic}\p{Greek}\p{Mn}'’-]+$"


class Named(NamedTuple):
    """These are the ids and the names of some entities."""

    ids: pa.Array
    names: pa.Array


def are_of(types: pa.Array, wanted: tuple[str, ...]) -> ndarray:
    """Return which types are among those wanted."""
    return np.asarray(pc.is_in(types, pa.array(wanted)))


def plain_ids(names: pa.Array) -> pa.Array:
    """Return the ids that names have when they are no country's, and no date."""
    return strings.join(DERIVED, name_keys(names))


def derived(
    names: pa.Array,
    types: pa.Array,
    documents: ndarray,
    titles: pa.Array | None = None,
    are_towns: ndarray | bool = False,
) -> Named:
    """Give each entity its id. `documents` holds a hash of the text that it is in.

    A country has its Wikidata id and its usual name. A person with a single name is the document's
    own, unless it has that as its title. An entity with one of `titles` is known by that.
    """
    table, is_person = territories(), are_of(types, ("PER",))
    titles = pa.nulls(len(names), pa.string()) if titles is None else titles
    keys = name_keys(pc.coalesce(titles, names))
    nations, regions = table.nations(keys), table.regions(keys)
    nations = np.where(
        (nations < 0) & are_of(types, _ADJECTIVE_TYPES), table.adjectives(keys), nations
    )
    nations[is_person | are_towns] = -1

    # Georgia is the state in a document that speaks of the United States, and not of the country.
    if (is_either := (nations >= 0) & (regions >= 0)).any():
        known = np.maximum(np.maximum(nations, regions), table.places(keys))
        marks = (documents + table.countries[known].astype(np.uint64))[~is_either]
        in_state, in_country = (
            np.isin(documents + table.countries[rows].astype(np.uint64), marks)
            for rows in (regions, nations)
        )
        nations[is_either & in_state & ~in_country] = -1

    is_own = is_person & np.asarray(
        pc.and_(pc.match_substring_regex(names, _ONE_NAME), titles.is_null())
    )
    own = [f" #{one >> 24:010x}" for one in documents[is_own].tolist()]
    keys = pc.replace_with_mask(
        keys, is_own, strings.join(keys.filter(is_own), pa.array(own, pa.string()))
    )
    rows, is_value = pa.array(nations, mask=nations < 0), are_of(types, _VALUE_TYPES)
    ids = pc.coalesce(table.ids.take(rows), strings.join(DERIVED, keys))
    values = names.filter(is_value), types.filter(is_value), pa.nulls(is_value.sum(), pa.string())
    ids = pc.replace_with_mask(ids, is_value, entity_ids(*values))
    return Named(ids, pc.coalesce(table.names.take(rows), names))
