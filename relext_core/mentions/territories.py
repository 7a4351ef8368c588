"""Countries and their largest regions are known by their names, adjectives and abbreviations.

The names, Wikidata ids and regions of `territories.tsv` are those of OpenSanctions' `rigour` 2.6
(MIT licence), but that Denmark and the Netherlands are the countries and not the kingdoms.
Its adjectives, other names and well-known places are model-written.
"""

from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
from numpy import ndarray

from relext_core.mentions.keys import name_keys


class Lookup(NamedTuple):
    """This finds the rows of territories by the keys of one kind of name."""

    keys: pa.Array
    rows: ndarray

    @classmethod
    def of(cls, cells: pa.Array, kept: ndarray | bool = True) -> Lookup:
        """Index the names in some rows' cells, in which `|` separates them."""
        listed = pc.split_pattern(cells, "|")
        rows = listed.value_parent_indices().to_numpy()
        chosen = np.broadcast_to(kept, len(cells))[rows] & np.asarray(
            pc.not_equal(listed.flatten(), "")
        )
        return cls(name_keys(listed.flatten().filter(chosen)), np.append(rows[chosen], -1))

    def __call__(self, keys: pa.Array) -> ndarray:
        """Return each key's row, or -1."""
        return self.rows[pc.index_in(keys, self.keys).fill_null(-1).to_numpy()]


class Territories(NamedTuple):
    """These are the countries and regions. A nation is a country, or a part of the UK."""

    ids: pa.Array
    names: pa.Array
    countries: ndarray  # each one's row; a country is its own, and the last, for no row, is -1
    nations: Lookup
    adjectives: Lookup
    regions: Lookup
    places: Lookup  # the territory in which the best-known place of a name lies


@cache
def territories() -> Territories:
    """Read the table of territories."""
    options = pyarrow.csv.ParseOptions(delimiter="\t", quote_char=False)
    table = pyarrow.csv.read_csv(Path(__file__).with_suffix(".tsv"), parse_options=options)
    ids, names, parents, adjectives, others, places = (c.combine_chunks() for c in table.columns)
    own = np.arange(len(ids))
    countries = pc.coalesce(pc.index_in(parents, ids), own).to_numpy()
    is_nation = (countries == own) | np.asarray(pc.not_equal(adjectives, ""))
    spellings = pc.binary_join_element_wise(names, others, "|")
    return Territories(
        ids,
        names,
        np.append(countries, -1),
        Lookup.of(spellings, is_nation),
        Lookup.of(adjectives),
        Lookup.of(spellings, ~is_nation),
        Lookup.of(places),
    )
