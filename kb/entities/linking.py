"""The profiles of a bucket's names decide which entities merge or split, and which facts lose."""

from bisect import bisect_right
from collections import Counter, defaultdict, namedtuple
from collections.abc import Iterator, Sequence
from itertools import groupby
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from kb.entities.namesakes import Passage, namesakes, path_of
from kb.entities.profiles import ACRONYM, SURE, TERRITORY
from kb.schemas import LINKS, PROFILES
from relext_core.mentions.keys import name_keys
from relext_core.mentions.naming import DERIVED
from relext_core.mentions.territories import territories
from relext_core.schemas import batch_of

_AGREED, _LEAST_DEFINED = 2 / 3, 0.2  # of the documents that define an acronym, and of the rest
_WEIGHT = 4  # the power of a confidence in a vote, so that a few guesses beat no statement

_Profile = namedtuple("_Profile", PROFILES.names)  # type: ignore[misc]
type _Link = dict[str, Any]  # a row of LINKS


def _expansions(uses: Sequence[Any]) -> list[_Link]:
    """Merge an acronym into what the documents that define it agree on."""
    bare, defined = [one for one in uses if one.value == one.id], Counter[str]()
    for one in uses:
        defined[one.value] += one.weight * (one.value != one.id)
    meaning, count = min(defined.items(), key=lambda item: (-item[1], item[0]))
    if count < max(_AGREED * defined.total(), _LEAST_DEFINED * sum(one.weight for one in bare)):
        return []
    name = min(one.name for one in uses if one.value == meaning)
    return [{"shard": one.shard, "id": one.id, "new_id": meaning, "name": name} for one in bare]


def _splits(profiles: Sequence[Any], found: dict[Passage, str]) -> Iterator[_Link]:
    if not found:
        return
    own, is_place = profiles[0].id, any(one.is_place for one in profiles)
    name = min(one.name for one in profiles if one.name)
    qualifiers = sorted(set(found.values()))
    keys = dict(zip(qualifiers, name_keys(pa.array(qualifiers)).to_pylist(), strict=True))
    changed = {passage.document for passage, qualifier in found.items() if qualifier}
    for passage, qualifier in found.items():
        if passage.document in changed:
            label = f"{name}, {qualifier}" if is_place and qualifier[:1].isalpha() else None
            yield passage._asdict() | {
                "id": own,
                "new_id": f"{own} {keys[qualifier]}".rstrip(),
                "name": label,
            }


def _outvoted(votes: Sequence[Any], sure: float) -> Iterator[_Link]:
    """Keep the best supported value. A year supports its `sure` days, and a country its regions."""
    paths = {one.value: path_of(one) or (one.value,) for one in votes}
    sentences: dict[tuple[str, int], float] = defaultdict(float)
    for one in votes:
        sentences[one.value, one.sentence_hash] = max(
            one.weight, sentences[one.value, one.sentence_hash]
        )
    support = Counter[Any]()
    for (value, _), confidence in sentences.items():
        support[paths[value]] += round(1e6 * confidence**_WEIGHT)  # whole, to add in any order

    standing = {paths[one.value] for one in votes if one.weight >= sure}

    def merit(path: Any) -> tuple[int, str]:
        wider = range(1, len(path)) if path in standing else ()
        return support[path] + sum(support[path[:length]] for length in wider), repr(path)

    best = max(set(paths.values()), key=merit)
    for one in votes:
        path = paths[one.value]
        if path != best and not (one.attribute == TERRITORY and path == best[:1]):
            yield {"shard": one.shard, "row": one.row}


def _links_of_name(profiles: Sequence[Any], best_known: int, sure: float) -> Iterator[_Link]:
    uses = [one for one in profiles if one.attribute == ACRONYM]
    facts = [one for one in profiles if one.attribute != ACRONYM]
    yield from (merges := _expansions(uses) if uses else [])
    found = {} if merges else namesakes(facts, best_known)
    yield from _splits(facts, found)
    passages, votes = sorted(found), defaultdict(list)
    for one in (one for one in facts if one.single):
        at = bisect_right(passages, (one.shard, one.document, one.line)) - 1
        is_split = at >= 0 and passages[at].document == one.document
        votes[found[passages[at]] if is_split else "", one.single].append(one)
    for some in votes.values():
        yield from _outvoted(some, sure)


def links_of(profiles: pa.RecordBatch, min_confidence: float = 0) -> pa.RecordBatch:
    """Return the LINKS that follow from all profiles of some names."""
    table, rows = territories(), profiles["territory"].fill_null(-1).to_numpy()
    countries, is_territory = table.countries[rows], rows >= 0
    # Only a name with two values for an attribute is looked at row by row.
    values = pa.table(
        {
            **{name: profiles[name] for name in ("id", "attribute", "single")},
            "value": pc.if_else(is_territory, pc.cast(countries, pa.string()), profiles["value"]),
            "region": pa.array(rows, mask=rows == countries),
        }
    )
    is_open, counted = (
        np.zeros(len(rows), bool),
        [(n, "count_distinct") for n in ("value", "region")],
    )
    for key in ("attribute", "single"):
        counts = values.filter(values[key].is_valid()).group_by(["id", key]).aggregate(counted)
        most = pc.max_element_wise(counts["value_count_distinct"], counts["region_count_distinct"])
        is_open |= np.asarray(
            pc.is_in(profiles["id"], counts["id"].filter(pc.greater(most, 1)).combine_chunks())
        )
    best_known = table.places(pc.utf8_slice_codeunits(profiles["id"], len(DERIVED)))
    chosen = profiles.append_column("best_known", pa.array(best_known)).filter(
        is_open | (best_known >= 0)
    )
    links: list[_Link] = []
    for part in _whole_names(chosen.sort_by("id")):
        columns = (column.to_pylist() for column in part.columns)
        for _, own in groupby(zip(*columns, strict=True), lambda row: row[0]):
            listed, sure = list(own), max(SURE, min_confidence)
            links += _links_of_name([_Profile(*row[:-1]) for row in listed], listed[0][-1], sure)
    return pa.RecordBatch.from_pylist(links, LINKS) if links else batch_of(LINKS)


def _whole_names(profiles: pa.RecordBatch, size: int = 20_000) -> Iterator[pa.RecordBatch]:
    """Cut sorted profiles into parts that are small enough to become Python objects."""
    start = 0
    for end in pc.run_end_encode(profiles["id"]).run_ends.to_pylist():
        if end - start >= size or end == len(profiles):
            yield profiles[start:end]
            start = end
