"""Find entities in text from a list of their names."""

import re
from functools import cache
from itertools import chain

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from ahocorasick_rs import BytesAhoCorasick
from numpy import ndarray

from relext_core.errors import RelextError
from relext_core.kernels.jit import kernel
from relext_core.mentions.identity import entity_ids
from relext_core.mentions.naming import plain_ids
from relext_core.mentions.shared_names import Candidate, supported
from relext_core.reading.cells import as_list
from relext_core.reading.columns import vocabulary
from relext_core.reading.documents import Passages, whole_texts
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
    description="context about notes note comment",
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


class NameList:
    """This tagger finds the names and aliases that a file lists, as whole words, longest first."""

    def __init__(self, path: str) -> None:
        table = read_lookup_table(
            path, _COLUMNS, ("name", "id", "type", "aliases", "description"), required=1
        )
        types = strings.map_distinct(table["type"], standard_type)
        ids = entity_ids(table["name"], types, given := given_ids(table["id"]))
        listed = ids.to_pylist()
        claims: dict[str, list[int]] = {}  # the rows that have a spelling
        owners: dict[str, list[int]] = {}  # and those that have it as their name
        names: list[list[str]] = []
        for name, cell in zip(table["name"].to_pylist(), table["aliases"].to_pylist(), strict=True):
            aliases = as_list(cell) or re.split("[|;]", cell or "")
            names.append([name, *filter(None, map(str, aliases))])
        for row, own in enumerate(names):
            for at, text in enumerate(map(plain_text, own)):
                for some in (claims, owners)[: 1 + (at == 0)] if text else ():
                    rows = some.setdefault(text, [])
                    if not rows or listed[row] not in (listed[rows[0]], listed[rows[-1]]):
                        rows.append(row)
        for text in [text for text in claims if text.islower()]:  # as it would start a sentence
            if (capital := text[0].upper() + text[1:]) not in claims:
                claims[capital], owners[capital] = claims[text], owners.get(text, [])
        if not claims:
            raise RelextError(f"{path} lists no names.")
        claimants = list(claims.values())
        kinds, descriptions = types.to_pylist(), table["description"].to_pylist()
        # A bare name is linked like one that a tagger found.
        is_bare = np.asarray(pc.and_(given.is_null(), types.is_null()))
        keys = pc.if_else([len(own) > 1 for own in names], plain_ids(table["name"]), None)
        self._ids, self._types = pc.if_else(is_bare, keys, ids), types
        self._owners = {
            text: rows[0] for text, rows in owners.items() if len(rows) == 1 < len(claims[text])
        }
        self._rows = np.array([-1 if rows[1:] else rows[0] for rows in claimants])
        is_clear = (len({kinds[row] for row in rows}) == 1 for rows in claimants)
        self._typed = np.where(list(is_clear), [rows[0] for rows in claimants], -1)
        self._shared = {
            at: (spelling, rows, [Candidate.of(names[row], descriptions[row]) for row in rows])
            for at, (spelling, rows) in enumerate(zip(claims, claimants, strict=True))
            if rows[1:]
        }
        self._matcher = BytesAhoCorasick([spelling.encode() for spelling in claims])

    def _chosen(self, names: ndarray, owners: ndarray, documents: pa.RecordBatch) -> ndarray:
        """Return each mention's row. A shared name has the one its document supports, or -1."""
        rows = self._rows[names]
        if (shared := np.flatnonzero(rows < 0)).size:
            texts = whole_texts(documents)

            @cache
            def choose(name: int, owner: int) -> int:
                spelling, own, candidates = self._shared[name]
                at = supported(spelling, candidates, texts[owner].as_py())
                return self._owners.get(spelling, -1) if at is None else own[at]

            rows[shared] = list(
                map(choose, names[shared].tolist(), owners[shared].tolist(), strict=True)
            )
        return rows

    def find(self, documents: pa.RecordBatch) -> Mentions:
        owners, _, texts, _ = Passages.of(documents)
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
        chosen = self._chosen(names, owners[rows], documents)
        typed = np.where(chosen < 0, self._typed[names], chosen)
        details = (
            one.take(pa.array(at, mask=at < 0))
            for one, at in ((self._types, typed), (self._ids, chosen))
        )
        return Mentions.of_rows(rows, len(texts), *spans[:, keep], *details)
