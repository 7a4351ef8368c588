"""The names and documents that can be split off an entity are found here."""

from collections import Counter
from typing import NamedTuple

from kb.server.lookup.evidence import Evidence
from kb.server.lookup.index import SIDES
from kb.server.review.claims import on_one_line
from kb.server.review.ledger import name_key

_MOST_ROWS, _MOST_LISTED = 20_000, 200
_PRONOUN = "i me my we us our you your he him his she her hers it its they them their who whose"
_PRONOUNS = frozenset(_PRONOUN.split())


class Parts(NamedTuple):
    """These are an entity's other names as written and its documents, the most used first."""

    names: list[str]
    documents: dict[str, str]  # a label, by the document's id or else its file


def parts_of(entity: str, name: str, evidence: Evidence) -> Parts:
    """Return what could be split off an entity and leave some of it behind."""
    written, places, labels = Counter[str](), Counter[str](), dict[str, str]()
    for row in evidence.of_entity(entity)[:_MOST_ROWS].to_pylist():
        written.update(row[side] for side in SIDES if row[f"{side}_id"] == entity)
        places[place := row["document"] or row["source"]] += 1
        labels[place] = f"{row['title']} ({place})" if row["title"] else place
    names: dict[str, str] = {}
    for one, _ in written.most_common(_MOST_LISTED):
        is_pronoun = one.lower() in _PRONOUNS and (len(one) == 1 or not one.isupper())
        if not is_pronoun and name_key(one) not in ("", name_key(name)):
            names.setdefault(name_key(one), on_one_line(one))
    listed = places.most_common(_MOST_LISTED) if len(places) > 1 else []
    return Parts(list(names.values()), {place: labels[place] for place, _ in listed})
