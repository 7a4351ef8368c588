"""Find entities in text from a list of their names."""

import re
from itertools import chain

import numpy as np
import pyarrow as pa
from ahocorasick_rs import BytesAhoCorasick
from numpy import ndarray

from relext_core.errors import RelextError
from relext_core.kernels.jit import kernel
from relext_core.mentions.identity import entity_ids
from relext_core.reading.cells import as_list
from relext_core.reading.columns import vocabulary
from relext_core.reading.ids import given_ids
from relext_core.reading.lookup_tables import read_lookup_table
from relext_core.reading.sentences import Mentions
from relext_core.reading.spans import stands_alone
from relext_core.text import strings
from relext_core.text.entity_types import standard_type
from relext_core.text.spelling import plain, plain_text

_COLUMNS = vocabulary(
    name="entity text title names pattern",
    id="entity_id kb_id qid wikidata_id iri uri",
    type="entity_type category label",
    aliases="alias synonyms other_names",
)


@kernel
def _choose(
    data: ndarray, offsets: ndarray, matches: ndarray, rows: ndarray, keep: ndarray
) -> None:
    """Of matches in order of start, longest first, keep whole words that overlap no earlier one."""
    free = 0
    for at in range(len(matches)):
        start, end = matches[at, 1], matches[at, 2]
        low, high = np.int64(offsets[rows[at]]), np.int64(offsets[rows[at] + 1])
        keep[at] &= free <= start and end <= high and stands_alone(data, low, high, start, end)
        if keep[at]:
            free = end


def _spellings(name: str) -> list[str]:
    """Return a plain name as it is written, and as it would start a sentence."""
    return [name, name[0].upper() + name[1:]] if name.islower() else [name]


class NameList:
    """This tagger finds the names and aliases that a file lists, as whole words, longest first."""

    def __init__(self, path: str) -> None:
        table = read_lookup_table(path, _COLUMNS, ("name", "id", "type", "aliases"), required=1)
        types = strings.map_distinct(table["type"], standard_type)
        ids = entity_ids(table["name"], types, given_ids(table["id"]))
        listed = ids.to_pylist()
        claims: dict[str, tuple[int, list[int]]] = {}  # the closest claim, and who makes it
        for row, (name, cell) in enumerate(
            zip(table["name"].to_pylist(), table["aliases"].to_pylist(), strict=True)
        ):
            aliases = as_list(cell) or re.split("[|;]", cell or "")
            for is_alias, text in [(0, name), *((2, str(alias)) for alias in aliases)]:
                text = plain_text(text)
                for spelling in _spellings(text) if text else ():
                    changed = spelling != text
                    rank, rows = claims.get(spelling, (4, []))
                    if is_alias + changed < rank:
                        claims[spelling] = is_alias + changed, [row]
                    elif is_alias + changed == rank and listed[row] != listed[rows[0]]:
                        rows.append(row)
        if not claims:
            raise RelextError(f"{path} lists no names.")
        claimants = [rows for _, rows in claims.values()]
        first = np.array([rows[0] for rows in claimants])
        kinds = types.to_pylist()
        # A name that two entities share says which entity it is no better than its text does.
        self._ids = ids.take(pa.array(first, mask=np.array([len(rows) > 1 for rows in claimants])))
        unclear = np.array([len({kinds[row] for row in rows}) > 1 for rows in claimants])
        self._types = types.take(pa.array(first, mask=unclear))
        self._matcher = BytesAhoCorasick([spelling.encode() for spelling in claims])

    def find(self, texts: pa.Array) -> Mentions:
        searched = plain(texts)
        data, offsets = strings.view(searched.texts)
        found = self._matcher.find_matches_as_indexes(data.tobytes(), overlapping=True)
        matches = np.fromiter(chain.from_iterable(found), np.int64, 3 * len(found)).reshape(-1, 3)
        matches = matches[np.argsort((matches[:, 1] << 32) - matches[:, 2])]
        rows = np.searchsorted(offsets, matches[:, 1], "right") - 1
        spans = searched.original_spans(rows, *(matches[:, 1:].T - offsets[rows]))
        keep = spans[0] >= 0
        _choose(data, offsets, matches, rows, keep)
        names, rows = matches[keep, 0], rows[keep]
        details = self._types.take(names), self._ids.take(names)
        return Mentions.of_rows(rows, len(texts), *spans[:, keep], *details)
