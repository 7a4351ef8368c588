"""The --describe table gives each relation a pattern such as "{subject} bought {object}"."""

import re
from dataclasses import replace
from typing import NamedTuple

from relext_core import storage
from relext_core.errors import RelextError
from relext_core.models.relations import Relation, Relations
from relext_core.models.relations_table import COLUMNS, relation_of
from relext_core.reading.columns import vocabulary
from relext_core.reading.labels import parse_label, relation_key
from relext_core.reading.lookup_tables import read_lookup_table

MOST_RELATIONS = 200
PLACEHOLDER = re.compile(r"\{\s*(subject|object)\s*\}", re.IGNORECASE)
_COLUMNS = COLUMNS | vocabulary(pattern="patterns description template wording hypothesis")
_ORDER = "relation", "pattern", "subject_type", "object_type", "symmetric", "single", "property"
_EXAMPLE = "acquired,{subject} bought {object},ORG,ORG"


class Descriptions(NamedTuple):
    """These are the described relations, each with its wordings."""

    relations: Relations
    patterns: tuple[tuple[str, ...], ...]


def _wordings(cell: str, where: str) -> list[str]:
    wordings = [" ".join(one.split()) for one in cell.split("|") if one.strip()]
    for wording in wordings or [cell]:
        roles = {role.lower() for role in PLACEHOLDER.findall(wording)}
        if len(roles) < 2 or not re.search(r"\w", PLACEHOLDER.sub("", wording)):
            raise RelextError(
                f'{where}: the pattern "{wording}" needs {{subject}}, {{object}} and some words. '
                f"Quote one that holds a comma. A line looks like this: {_EXAMPLE}"
            )
    return [PLACEHOLDER.sub(lambda found: f"{{{found[1].lower()}}}", one) for one in wordings]


def read_descriptions(path: str) -> Descriptions:
    """Read a table of descriptions. Rows of one relation add to its wordings."""
    relations: dict[str, Relation] = {}
    patterns: dict[str, dict[str, None]] = {}
    for cells in read_lookup_table(path, _COLUMNS, _ORDER, required=2, bare=4).to_pylist():
        row = {column: text or "" for column, text in cells.items()}
        where = f'{storage.shown(path)}, relation "{row["relation"]}"'
        if not (label := parse_label(row["relation"]).relation):
            raise RelextError(f"{where}: that name means no relation. Choose another.")
        wordings, key = _wordings(row["pattern"], where), relation_key(label)
        known = relations.get(key, Relation(label, label))
        relations[key] = relation = relation_of(row, known, where)
        if key in patterns and replace(relation, property=known.property) != known:
            raise RelextError(f"{where} has two rows that differ. Write several types as PER|ORG.")
        patterns.setdefault(key, {}).update(dict.fromkeys(wordings))
    if len(relations) > MOST_RELATIONS:
        raise RelextError(
            f"{storage.shown(path)} describes {len(relations):,} relations. "
            f"The limit is {MOST_RELATIONS}."
        )
    return Descriptions(Relations(tuple(relations.values())), tuple(map(tuple, patterns.values())))
