"""An id that was derived from a name can change with the corpus. This finds what became of it."""

import re
from itertools import islice, product
from typing import NamedTuple

import pyarrow as pa

from kb.rdf.spellings import countries_of
from kb.server.lookup.evidence import Evidence
from kb.server.lookup.index import Index, Triple
from relext_core.mentions.identity import TYPE_PREFIX

_OWN_TO_A_DOCUMENT = re.compile(r" #[0-9a-f]{10}$")
_QUALIFIER_WORDS = 4  # that tell a namesake apart, at most
_MOST_READ = 4  # successors of each side whose pairs' evidence is read


class Successors(NamedTuple):
    """These are the ids that bear an old id's name today."""

    name: str
    names: dict[str, str]  # by id, the most often so called first
    is_whole_name: bool  # false if words had to be left out, which makes them guesses


def successors_of(entity: str, index: Index, evidence: Evidence) -> Successors:
    """Return the entities that the evidence calls by the name in a derived id.

    That covers a merged acronym, an alias, a split name and a changed type. Namesakes that became
    one again are found by leaving out the words that told them apart.
    """
    if not (prefix := re.match(TYPE_PREFIX, entity)):  # an id that the user gave never changes
        return Successors(entity, {}, False)
    whole = _OWN_TO_A_DOCUMENT.sub("", entity[prefix.end() :])
    words = re.sub(r" \(.*\)$", "", whole).split()
    shorter = (
        " ".join(words[: len(words) - cut])
        for cut in range(_QUALIFIER_WORDS + 1)
        if cut < len(words)
    )
    for name in filter(str.strip, dict.fromkeys([whole, *shorter])):
        # An id is in lower case, but "Dr" and "AG" are known by their capitals.
        found = evidence.bearers.of([name, name.title()])
        by_rule = index.entities([prefix[0] + name, *([] if found else countries_of(name))])
        found |= {one: about["name"] for one, about in by_rule.items()}
        if found:
            found.pop(entity, None)
            # One name alone, as "Marsh", says little of who was meant.
            return Successors(name, found, name == entity[prefix.end() :])
    return Successors(whole, {}, False)


def later_triples(triple: Triple, index: Index, evidence: Evidence) -> dict[Triple, bool]:
    """Return the triples that state the same under today's ids, and whether each is sure to.

    They are kept facts, or if there are none, any that the evidence has.
    """
    sides = []
    for old in (triple.subject_id, triple.object_id):
        later = successors_of(old, index, evidence)
        sides.append({old: True} | dict.fromkeys(later.names, later.is_whole_name))
    subjects, objects = sides
    triples = [Triple(one, triple.relation, other) for one in subjects for other in objects]
    found = [one for one, fact in zip(triples, index.facts(triples), strict=True) if fact]
    if not found:
        for subject, other in product(islice(subjects, _MOST_READ), islice(objects, _MOST_READ)):
            stated = pa.table(evidence.of_pair(subject, other)).group_by(list(Triple._fields))
            one = Triple(subject, triple.relation, other)
            if one._asdict() in stated.aggregate([]).to_pylist():
                found.append(one)
    return {one: subjects[one.subject_id] and objects[one.object_id] for one in found}
