"""Some labels can be understood only from all of a file's labels, or from an option."""

import re
from collections import defaultdict
from collections.abc import Mapping
from typing import NamedTuple

import orjson

from relext_core import storage
from relext_core.errors import RelextError
from relext_core.progress import listed
from relext_core.reading.labels import Label, parse_label, relation_key
from relext_core.settings import ReadOptions

_DENIAL = re.compile(r"no|false|negative|neg|o|null|nil|unanswerable|(.*[:_ -])false", re.I)
_CODE = re.compile(r"-?\d+")
_COMMA = re.compile(r",(?![^(]*\))")  # not that of Cause(e1,e2)
_NONE = Label(None, None)
_SHORTEST_SLIP = 5


class Meanings(NamedTuple):
    """This holds the labels that do not mean what they say, and remarks for the user."""

    changed: dict[str, Label]
    remarks: list[str]


def _label_names(value: str) -> dict[str, str]:
    """Read --label-names: `code=name` or names in the order of their codes, here or in a file."""
    entries = _COMMA.split(value)
    if value and storage.stat(value):
        text = storage.read_bytes(value).decode("utf-8-sig", "replace")
        entries = (
            _listed_in_json(text, value) if text.lstrip()[:1] in ("{", "[") else text.splitlines()
        )
    elif len(entries) == 1 and value and "=" not in value:
        raise RelextError(f"--label-names {storage.shown(value)} is no file, and no list of names.")
    names = {}
    for at, entry in enumerate(filter(None, map(str.strip, entries))):
        found = re.fullmatch(r"(-?\d+)[\s,;:]+(.+)", entry) or re.fullmatch(
            r"(.+?)\s*=\s*(.+)", entry
        )
        turned = re.fullmatch(r"(.+?)\s*[\t,;]\s*(-?\d+)", entry)
        code, name = found.groups() if found else turned.groups()[::-1] if turned else (at, entry)
        names[relation_key(str(code))] = name.removeprefix("=").strip()
    return names


def _listed_in_json(text: str, path: str) -> list[str]:
    try:
        content = orjson.loads(text)
    except orjson.JSONDecodeError as error:
        raise RelextError(f"{storage.shown(path)} is not valid JSON: {error}.") from None
    items = content.items() if isinstance(content, dict) else enumerate(content)
    return [f"{b}={a}" if isinstance(b, int) else f"{a}={b}" for a, b in items]


def _slips(counts: Mapping[str, int]) -> list[str]:
    """Describe each rare label that is one letter away from a more frequent one."""
    by_key: dict[str, tuple[str, int]] = {}
    for label, count in sorted(counts.items(), key=lambda item: -item[1]):
        usual, before = by_key.get(key := relation_key(label), (label, 0))
        by_key[key] = usual, before + count
    near, slips = defaultdict[str, list[tuple[str, int]]](list), []
    for key, (label, count) in sorted(by_key.items(), key=lambda item: -item[1][1]):
        cuts = [key[:at] + key[at + 1 :] for at, letter in enumerate(key[:80]) if letter.isalpha()]
        shortened = {key, *cuts} if len(key) >= _SHORTEST_SLIP else set()
        other, more = max(
            (one for cut in shortened for one in near[cut]), key=lambda one: one[1], default=("", 0)
        )
        if other and (count <= 2 or 5 * count <= more):
            slips.append(f'"{label}" ({count:,}) for "{other}" ({more:,})')
        for cut in shortened:
            near[cut].append((label, count))
    return (
        [f"These labels may be slips, and are read as written: {listed(slips)}."] if slips else []
    )


def meanings_of(
    counts: Mapping[str, int], has_none: bool, options: ReadOptions, known: Mapping[str, str]
) -> Meanings:
    """Work out the counted labels. `known` gives a model's label for each of its names."""
    nones = {relation_key(name) for name in _COMMA.split(options.none_label) if name.strip()}
    names = _label_names(options.label_names)
    known = {relation_key(name): label for name, label in known.items()}
    meant, unclear = {}, []
    for label in counts:
        named = parse_label(names.get(key := relation_key(label), label))
        new = relation_key(named.relation or "")
        is_denial = new != key and new not in known and _DENIAL.fullmatch(new) and new[:3] != "neg"
        if not named.relation or is_denial or {key, new} & nones:
            meant[label], has_none = _NONE, True
        elif (own := known.get(new)) or key in names:
            meant[label] = named._replace(relation=own or named.relation)
        else:
            unclear.append(label)
    codes = [label for label in unclear if _CODE.fullmatch(label)]
    if set(counts) <= {"0", "1"} and not has_none:
        meant |= {code: Label("related", None) if code == "1" else _NONE for code in codes}
    elif codes and (names or not has_none) and (codes != ["0"] or any(map(_CODE.fullmatch, meant))):
        raise RelextError(
            f"The labels are codes ({listed(sorted(codes, key=int))}), which do not say what they "
            "mean. Name them, as in --label-names 0=none,1=born_in, or say which is no relation "
            "with --none-label."
        )
    denials = [label for label in unclear if _DENIAL.fullmatch(label)]
    if codes == ["0"] and not (nones or "0" in meant):
        denials.append("0")
    if {"positive", "pos"} & set(map(relation_key, counts)) and (has_none or len(counts) > 2):
        denials = [label for label in denials if not label.lower().startswith("neg")]  # a polarity
    meant |= dict.fromkeys(denials, _NONE)
    changed = {label: one for label, one in meant.items() if one != Label(label, None)}
    guessed = [f"Read as no relation: {listed(sorted(denials))}."] if denials else []
    return Meanings(changed, guessed + _slips({n: c for n, c in counts.items() if n not in meant}))
