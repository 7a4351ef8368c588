"""The --relations table gives each relation's property, entity types and other rules."""

import csv
import io
import re
from dataclasses import replace

import pyoxigraph as ox

from relext_core import storage
from relext_core.errors import RelextError
from relext_core.models.relations import Relation, Relations
from relext_core.progress import Reporter, listed
from relext_core.reading.columns import vocabulary
from relext_core.reading.labels import parse_label, relation_key
from relext_core.reading.lookup_tables import read_lookup_table
from relext_core.text.entity_types import standard_type
from relext_core.text.namespaces import USUAL

COLUMNS = vocabulary(
    relation="label rel name relation_label relation_name",
    property="pid iri uri id predicate property_id property_iri wikidata wikidata_id",
    subject_type="subject_types subject domain head_type",
    object_type="object_types object range tail_type",
    symmetric="symmetry is_symmetric symmetrical",
    single="functional single_valued single_value one_value unique is_single",
)
ORDER = "relation", "property", "subject_type", "object_type", "symmetric", "single"
_YES, _NO = (
    ("yes", "y", "true", "1", "x", "symmetric", "single"),
    ("", "no", "n", "false", "0", "-"),
)
_PROPERTY = re.compile(
    r"(?:wdt?:|https?://www\.wikidata\.org/(?:entity/|wiki/Property:))?(P[1-9]\d*)", re.I
)


def _iri(text: str) -> str:
    text = text.removeprefix("<").removesuffix(">")
    if found := _PROPERTY.fullmatch(text):
        return USUAL["wdt"] + found[1].upper()
    prefix, _, rest = text.partition(":")
    if prefix not in USUAL and prefix != "urn" and not rest.startswith("//"):
        raise ValueError(text)
    return ox.NamedNode(USUAL[prefix] + rest if prefix in USUAL else text).value


def _types(cell: str) -> tuple[str, ...]:
    names = filter(None, map(standard_type, re.split("[|,;]", cell)))
    return tuple(sorted(set(names) - {"*", "ANY"}))


def relation_of(row: dict[str, str], known: Relation, where: str) -> Relation:
    """Return a relation with a row's rules. An empty cell leaves what is known as it is."""
    try:
        iri = row["property"] and _iri(row["property"])
    except ValueError:
        raise RelextError(
            f'{where}: "{row["property"]}" is not a property. Write a Wikidata id such as P19, a '
            f"whole IRI, or a name with one of these prefixes: {', '.join(USUAL)}."
        ) from None
    if (tags := parse_label(row["relation"]).tags) and tags[0] > tags[1]:
        raise RelextError(f"{where}: a relation cannot be turned round. Name it without (e2,e1).")
    for column in ("symmetric", "single"):
        if row[column].lower() not in _YES + _NO:
            raise RelextError(f'{where}: {column} must be yes or no, not "{row[column]}".')
    symmetric, single = (row[column].lower() in _YES for column in ("symmetric", "single"))
    if symmetric and single:
        raise RelextError(f"{where} cannot be both symmetric and single. Keep one of the two.")
    subjects, objects = map(_types, (row["subject_type"], row["object_type"]))
    return replace(
        known,
        property=iri or known.property,
        subject_types=subjects if row["subject_type"] else known.subject_types,
        object_types=objects if row["object_type"] else known.object_types,
        symmetric=symmetric or (known.symmetric and not (row["symmetric"] or single)),
        single=single or (known.single and not (row["single"] or symmetric)),
    )


def read_relations(path: str, labels: Relations, reporter: Reporter) -> Relations:
    """Add what a table says of these relations. P19 is that Wikidata property without one."""
    name, spelling = storage.shown(path), {relation_key(label): label for label in labels}
    found: dict[str, Relation] = {}
    unknown, known = [], {one.label: one for one in labels.each}
    for cells in (
        read_lookup_table(path, COLUMNS, ORDER, required=1, bare=2).to_pylist() if path else []
    ):
        row = {column: text or "" for column, text in cells.items()}
        label = spelling.get(relation_key(parse_label(row["relation"]).relation or ""))
        where = f'{name}, relation "{row["relation"]}"'
        relation = relation_of(row, known.get(label or "", Relation("", "")), where)
        if not label:
            unknown.append(row["relation"])
        elif found.setdefault(label, relation) != relation:
            raise RelextError(f"{where} has two rows that differ. Write several types as PER|ORG.")
    if unknown and not found:
        raise RelextError(f"{name} names none of the model's relations: {listed(labels)}.")
    if path and all(
        one == known[one.label] == Relation(one.label, one.label) for one in found.values()
    ):
        raise RelextError(
            f"{name} says nothing of its relations. Name its columns: {', '.join(ORDER)}."
        )
    if unknown:
        reporter.remark(f"The model has none of these relations of {name}: {listed(unknown)}.")
    found = {label: one for label, one in known.items() if one.property} | found
    for label in filter(re.compile(r"P[1-9]\d*").fullmatch, labels):
        relation = found.get(label, Relation(label, label))
        found[label] = replace(relation, property=relation.property or _iri(label))
    firsts: dict[str, Relation] = {}
    for label, relation in found.items():
        first = firsts.setdefault(relation.property, relation) if relation.property else relation
        if first.symmetric != relation.symmetric:
            raise RelextError(
                f"{name}: {first.label} and {label} share a property, but only one is symmetric."
            )
        found[label] = replace(relation, fact_label=first.label)
    return replace(labels, each=tuple(found.get(one.label, one) for one in labels.each))


def table_of(relations: Relations) -> bytes:
    """Return the table that gives these relations their rules, or nothing if they have none."""
    writer = csv.writer(text := io.StringIO(), delimiter="\t", lineterminator="\n")
    writer.writerow(ORDER)
    for one in (ruled := [one for one in relations.each if one != Relation(one.label, one.label)]):
        types = ("|".join(some) for some in (one.subject_types, one.object_types))
        writer.writerow(
            [one.label, one.property, *types, "yes" * one.symmetric, "yes" * one.single]
        )
    return text.getvalue().encode() if ruled else b""
