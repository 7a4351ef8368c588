"""Things of one name are told apart by facts that cannot hold of the same thing."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from kb.entities.profiles import TERRITORY
from relext_core.mentions.territories import territories

_DOMINANT = 2  # a namesake in this many times the documents of any other keeps the plain id
_YEARS_APART = 1  # sources differ by this much about one person

type Path = tuple[int, ...]  # a country and perhaps a region, or a year, a month and a day
type Signature = frozenset[tuple[str, Path]]  # by attribute


class Passage(NamedTuple):
    """From this line of a document on, a name stands for one thing."""

    shard: int
    document: int
    line: int


def territory_path(row: int) -> Path:
    """Return a territory's country, and then itself if it is a region."""
    country = int(territories().countries[row])
    return (country,) if country == row else (country, row)


def path_of(profile: Any) -> Path:
    """Return a profile's territory or date, from the widest part on, or else nothing."""
    if profile.territory is not None:
        return territory_path(profile.territory)
    is_date = profile.value.startswith("date:") and profile.value[5:].replace("-", "").isdecimal()
    return tuple(map(int, filter(None, profile.value[5:].split("-")))) if is_date else ()


def _agree(attribute: str, one: Path, other: Path) -> bool:
    if attribute == TERRITORY:
        return one[: len(other)] == other[: len(one)]
    return abs(one[0] - other[0]) <= _YEARS_APART


def _conflict(one: Signature, other: Signature) -> bool:
    """Return whether both have an attribute, and no value of it agrees."""
    pairs = [(a, _agree(a, mine, theirs)) for a, mine in one for b, theirs in other if a == b]
    return bool({a for a, _ in pairs} - {a for a, agrees in pairs if agrees})


def _joined(*signatures: Signature) -> Signature:
    """Join signatures. A country says nothing more beside one of its regions."""
    known = frozenset().union(*signatures)
    return known - {(attribute, path[:1]) for attribute, path in known if path[1:]}


def _passages(profiles: Sequence[Any]) -> Iterator[tuple[Passage, Signature]]:
    """A document changes its subject only where it names one in full and says what conflicts."""
    lines: dict[tuple[int, int], dict[int, list[Any]]] = defaultdict(lambda: defaultdict(list))
    for one in profiles:
        if one.can_split:
            lines[one.shard, one.document][one.line].append(one)
    for document, own in lines.items():
        start, known = 0, frozenset[Any]()
        for line, some in sorted(own.items()):
            paths = (
                (one.attribute, path_of(one)[: 1 + (one.attribute == TERRITORY)]) for one in some
            )
            if not _conflict(known, said := _joined(frozenset(paths))):
                known = _joined(known, said)
            elif any(one.is_in_full for one in some):
                yield Passage(*document, start), known
                start, known = line, said
        yield Passage(*document, start), known


def _qualifier(signature: Signature) -> str:
    attribute, path = min(signature)
    return territories().names[path[-1]].as_py() if attribute == TERRITORY else str(path[0])


def namesakes(profiles: Sequence[Any], best_known: int) -> dict[Passage, str]:
    """Return what tells each passage's thing from others of its name: a territory, a year or "".

    `best_known` is the territory of the place that the bare name stands for, or -1.
    """
    passages = dict(_passages(profiles))
    counts, owners = Counter(passages.values()), {}
    is_known = best_known >= 0 and any(one.is_place for one in profiles)
    things = [frozenset([(TERRITORY, territory_path(best_known))])] if is_known else []
    for signature in sorted(counts, key=lambda one: (-counts[one], sorted(one))):
        fitting = (at for at, thing in enumerate(things) if not _conflict(thing, signature))
        if (owner := next(fitting, len(things))) == len(things):
            things.append(signature)
        things[owner], owners[signature] = _joined(things[owner], signature), owner
    if len(things) < 2:
        return {}
    (first, most), (_, fewer) = [
        *Counter(map(owners.get, passages.values())).most_common(2),
        (0, 0),
    ][:2]
    main = 0 if is_known else first if most >= _DOMINANT * fewer else None
    qualifiers = ["" if at == main else _qualifier(thing) for at, thing in enumerate(things)]
    return {passage: qualifiers[owners[signature]] for passage, signature in passages.items()}
