"""This reads texts with lists of triples, as CasRel, TPLinker, DuIE and NYT lay them out."""

import unicodedata
from collections.abc import Iterator
from itertools import product
from typing import Any, NamedTuple

from relext_core.reading.records import (
    BadRecord,
    Record,
    Sentence,
    by_characters,
    cuts_word,
    link,
    optional,
)
from relext_core.text.spelling import plain_text, same_name

type Extent = tuple[int, int]  # in code points

_LISTS = ("triple_list", "relation_list", "spo_list", "relationMentions")
_TEXTS = ("text", "sentText", "sentence")
_LABELS = ("predicate", "label", "relation")
_SUBJECTS, _OBJECTS = ("subject", "em1Text", "head", "h"), ("object", "em2Text", "tail", "t")
_MOST_PLACES = 64


class _Entity(NamedTuple):
    name: str
    type: str | None = None
    extent: Extent | None = None  # if the record gives one that fits


def _field(record: Record, names: tuple[str, ...]) -> Any:
    return record[next((name for name in names if name in record), names[0])]


def is_triple_list(record: Record) -> bool:
    """Return whether a record has a text and a list of triples."""
    has_list = any(isinstance(record.get(name), list) for name in _LISTS)
    return has_list and any(isinstance(record.get(name), str) for name in _TEXTS)


def _entity(text: str, value: Any, kind: Any = None, offsets: Any = None) -> _Entity:
    if isinstance(value, dict):
        kind, offsets = kind or value.get("type"), value.get("char_span") or value.get("pos")
        value = _field(value, ("@value", "text", "name"))
    if isinstance(kind, dict):
        kind = kind.get("@value")
    if not isinstance(value, str | int | float) or not (name := str(value).strip()):
        raise BadRecord("a triple's subject or object is empty, or is not a name")
    is_span = isinstance(offsets, list) and list(map(type, offsets)) == [int, int]
    start, end = offsets if is_span else (0, 0)
    fits = 0 <= start < end <= len(text) and same_name(name, text[start:end])
    return _Entity(name, None if kind == "DEFAULT" else kind, (start, end) if fits else None)


def _triple(text: str, given: Any) -> tuple[_Entity, Any, _Entity]:
    if isinstance(given, list) and len(given) == 3:
        return _entity(text, given[0]), given[1], _entity(text, given[2])
    if not isinstance(given, dict):
        raise BadRecord("a triple is not laid out as [subject, relation, object]")
    head, tail = (
        _entity(text, _field(given, keys), given.get(f"{keys[0]}_type"), given.get(offsets))
        for keys, offsets in ((_SUBJECTS, "subj_char_span"), (_OBJECTS, "obj_char_span"))
    )
    return head, next((given[key] for key in _LABELS if key in given), None), tail


def _listed_entities(text: str, record: Record) -> Iterator[_Entity]:
    for one in record.get("entity_list") or record.get("entityMentions") or ():
        if isinstance(one, dict) and str(one.get("text") or "").strip():
            yield _entity(text, one, one.get("label"))


def _folded(text: str) -> tuple[str, list[int]]:
    """Return a text without case, accents and spaces, and where each character came from."""
    kept = [
        (one, at)
        for at, character in enumerate(text)
        for one in unicodedata.normalize("NFD", plain_text(character).casefold())
        if not unicodedata.combining(one)
    ]
    return "".join(one for one, _ in kept), [at for _, at in kept]


def _starts(text: str, name: str) -> Iterator[int]:
    at = -1
    while name and (at := text.find(name, at + 1)) >= 0:
        yield at


def _occurrences(text: str, name: str) -> list[Extent]:
    """Find a name as whole words, in another spelling if need be, or at last inside a word."""
    exact = [(at, at + len(name)) for at in _starts(text, name)]
    if whole := [one for one in exact if not cuts_word(text, *one)]:
        return whole[:_MOST_PLACES]
    (within, origins), (wanted, _) = _folded(text), _folded(name)
    loose = [(origins[at], origins[at + len(wanted) - 1] + 1) for at in _starts(within, wanted)]
    return ([one for one in loose if not cuts_word(text, *one)] or exact)[:_MOST_PLACES]


def _gap(both: tuple[Extent, Extent]) -> float:
    (start, end), (other_start, other_end) = both
    gap = max(other_start - end, start - other_end)
    return gap if gap >= 0 else float("inf")


def _candidates(text: str, names: set[str]) -> dict[str, list[Extent]]:
    """Return where each name is. York stands in New York only if it stands nowhere else."""
    found = {name: _occurrences(text, name) for name in names}
    every = {one for extents in found.values() for one in extents}

    def is_free(one: Extent) -> bool:
        return not any(start <= one[0] and one[1] <= end for start, end in every - {one})

    return {name: list(filter(is_free, extents)) or extents for name, extents in found.items()}


def triple_list(record: Record, labelled: bool) -> list[Sentence]:
    """Convert a text and its triples. A name with no offsets is one mention, near its partner."""
    text = _field(record, _TEXTS)
    given = next((record[name] for name in _LISTS if record.get(name)), ())
    triples, listed = [_triple(text, one) for one in given], list(_listed_entities(text, record))
    ends = [end for head, _, tail in triples for end in (head, tail)]
    candidates = _candidates(text, {one.name for one in ends + listed if not one.extent})
    chosen = {one.name: one.extent for one in reversed(ends) if one.extent}
    types: dict[Extent, str | None] = {}

    def extents_of(entity: _Entity, *, any_place: bool) -> list[Extent]:
        known = entity.extent or (None if any_place else chosen.get(entity.name))
        if not (found := [known] if known else candidates[entity.name]):
            raise BadRecord(f'"{entity.name}" is not in the text. Write it as the text does')
        return found

    relations = []
    for head, label, tail in triples:
        heads = extents_of(head, any_place=False)
        tails = extents_of(tail, any_place=head.name == tail.name)
        both = min(product(heads, tails), key=_gap)
        for entity, extent in zip((head, tail), both, strict=True):
            chosen.setdefault(entity.name, extent)
            types[extent] = types.get(extent) or entity.type
        relations.append((*both, label))
    for entity in listed:
        # Another mention of a related name would be taught as unrelated.
        place = (
            chosen.get(entity.name) or entity.extent or next(iter(candidates[entity.name]), None)
        )
        if place := entity.extent if entity.extent in types else place:
            types[place] = types.get(place) or entity.type
    order = {extent: at for at, extent in enumerate(sorted(types))}
    mentions = [
        by_characters(text, start, end, "a name", name=text[start:end], type=types[start, end])
        for start, end in order
    ]
    if relations and len(order) < 2:
        raise BadRecord("the subject and the object are the same words")
    links = [link(order[h], order[t], label, len(order)) for h, t, label in relations if labelled]
    return [Sentence(text, mentions, links, document=optional(record.get("articleId")))]
