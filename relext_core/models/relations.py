"""A model's relations and entity types, as training, the model and fusion all see them."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

from relext_core.text.namespaces import USUAL


@dataclass(frozen=True)
class Relation:
    """All that is known of one relation."""

    label: str  # as the model spells it
    fact_label: str  # labels that share a property are one relation, under the first of them
    property: str = ""
    subject_types: tuple[str, ...] = ()  # empty allows any
    object_types: tuple[str, ...] = ()
    symmetric: bool = False


@dataclass(frozen=True)
class Relations(Sequence[str]):
    """The relations in the model's order. As a sequence, it holds their labels."""

    each: tuple[Relation, ...]
    entity_types: tuple[str, ...] = ()  # those that the model reads

    @classmethod
    def of(cls, labels: Iterable[str], entity_types: Iterable[str] = ()) -> Relations:
        """Return relations of which only the labels are known."""
        return cls(tuple(Relation(label, label) for label in labels), tuple(entity_types))

    def __len__(self) -> int:
        return len(self.each)

    def __getitem__(self, at: Any) -> Any:
        return (
            [one.label for one in self.each[at]] if isinstance(at, slice) else self.each[at].label
        )

    @property
    def properties(self) -> dict[str, str]:
        """The IRI of each relation that has one, by the label of its facts."""
        return {one.fact_label: one.property for one in self.each if one.property}

    @property
    def symmetric(self) -> list[str]:
        """The labels of the facts that hold both ways round."""
        return [one.label for one in self.each if one.symmetric and one.label == one.fact_label]

    @property
    def merged(self) -> dict[str, str]:
        """The label of its facts, for each relation whose own is another."""
        return {one.label: one.fact_label for one in self.each if one.label != one.fact_label}

    @property
    def names(self) -> dict[str, str]:
        """The label for each name of a relation: its own, and its property in any usual form."""
        names = {}
        for label, iri in self.properties.items():
            names[iri] = names[iri.removeprefix(USUAL["wdt"])] = label
            names |= {iri.replace(start, f"{prefix}:"): label for prefix, start in USUAL.items()}
        return names | {label: label for label in self}
