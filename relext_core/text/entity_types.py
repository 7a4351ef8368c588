"""Each usual entity type gets one name here."""

import re
import unicodedata
from collections.abc import Collection, Container

from relext_core.progress import listed


def _inverted(groups: dict[str, str]) -> dict[str, str]:
    return {name: target for target, names in groups.items() for name in names.split()}


_SYNONYMS = _inverted(
    {
        "PER": "PERSON PERS PEOP PEOPLE PERSONS HUMAN",
        "ORG": "ORGANIZATION ORGANISATION",
        "LOC": "LOCATION PLACE",
        "NUM": "NUMBER",
        "MISC": "MISCELLANEOUS OTHER",
    }
)
_UNTYPED = frozenset(["", "UNK", "UNKNOWN", "O", "NONE", "NA", "N/A", "NAN", "NULL"])

# What a model reads a type as when training did not have the type itself.
_BROADER = _inverted(
    {
        "LOC": "GPE FAC FACILITY CITY COUNTRY STATE STATE_OR_PROVINCE STATE/PROVINCE NORP",
        "ORG": "COMPANY",
        "TIME": "DATE",
        "DATE": "TIME",
        "GPE": "LOC",
        "NUM": "CARDINAL ORDINAL QUANTITY MONEY PERCENT",
        "MISC": "EVENT WORK_OF_ART PRODUCT LAW LANGUAGE",
    }
)


def standard_type(name: str) -> str | None:
    """Return a type's standard name, such as PER for "person", or None if it means untyped."""
    name = re.sub(r"\s+", "_", unicodedata.normalize("NFKC", name).strip().upper())
    return None if name in _UNTYPED else _SYNONYMS.get(name, name)


def closest_type(name: str, known: Container[str]) -> str | None:
    """Return the type if it is known, or else its broader type if that is, or else None."""
    return next((option for option in (name, _BROADER.get(name, "")) if option in known), None)


def fits(name: str, allowed: Container[str]) -> bool:
    """Return whether a type is one of these, or is narrower or broader than one."""
    return closest_type(name, allowed) is not None or any(
        narrow in allowed for narrow, broad in _BROADER.items() if broad == name
    )


def is_usual(name: str) -> bool:
    """Return whether a type is one that common taggers give."""
    return name in _BROADER or name in _SYNONYMS.values()


def unknown_types_remarks(names: Collection[str]) -> list[str]:
    """Return a remark on the types that a model never saw, if there are any."""
    remark = f"The model never saw these entity types, and ignores them: {listed(sorted(names))}."
    return [remark] if names else []
