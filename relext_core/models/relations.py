"""Training, the model and fusion share this one view of relations and entity types."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

from relext_core.text.namespaces import USUAL


@dataclass(frozen=True)
class Relation:
    """A relation has a label, and may have a property, allowed types, symmetry and one value."""

    label: str  # as the model spells it
    fact_label: str  # labels that share a property are one relation, under the first of them
    property: str = ""
    subject_types: tuple[str, ...] = ()  # empty allows any
    object_types: tuple[str, ...] = ()
    symmetric: bool = False
    single: bool = False  # a subject has one object


@dataclass(frozen=True)
class Relations(Sequence[str]):
    """These are a model's relations in its order. As a sequence, this holds their labels."""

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
        """Return the IRI of each relation that has one, by the label of its facts."""
        return {one.fact_label: one.property for one in self.each if one.property}

    @property
    def symmetric(self) -> list[str]:
        """Return the labels of the facts that hold both ways round."""
        return [one.label for one in self.each if one.symmetric and one.label == one.fact_label]

    @property
    def typed(self) -> list[Relation]:
        """Return the relations that allow only some types."""
        return [one for one in self.each if one.subject_types or one.object_types]

    @property
    def merged(self) -> dict[str, str]:
        """Return the label of its facts for each relation whose own label is another."""
        return {one.label: one.fact_label for one in self.each if one.label != one.fact_label}

    @property
    def names(self) -> dict[str, str]:
        """Map each label, and each usual form of a relation's property, to the label."""
        names = {}
        for label, iri in self.properties.items():
            names[iri] = names[iri.removeprefix(USUAL["wdt"])] = label
            names |= {iri.replace(start, f"{prefix}:"): label for prefix, start in USUAL.items()}
        return names | {label: label for label in self}
