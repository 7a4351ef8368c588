"""The rules of --relations are applied to evidence here."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy import ndarray

from kb.entities.literals import are_literals
from relext_core import schemas
from relext_core.models.relations import Relation, Relations
from relext_core.text import strings
from relext_core.text.entity_types import fits


def _fitting(types: pa.Array, rules: ndarray, allowed: list[tuple[str, ...]]) -> ndarray:
    """Return which types their row's rule allows. A mention with no type breaks no rule."""
    encoded = types.dictionary_encode(null_encoding="encode")
    names = encoded.dictionary.to_pylist()
    table = [[not name or not some or fits(name, some) for name in names] for some in allowed]
    return np.array(table, bool)[rules, encoded.indices.to_numpy()]


def apply_relations(
    evidence: pa.RecordBatch, relations: Relations
) -> tuple[pa.RecordBatch, ndarray]:
    """Return evidence as its facts will state it, and which rows have types that are allowed."""
    usable = np.ones(len(evidence), bool)
    rules = [one for one in relations.each if one != Relation(one.label, one.label, one.property)]
    if not rules:
        return evidence, usable
    labels = pa.array([one.label for one in rules])
    numbers = pc.index_in(evidence["relation"], labels).fill_null(len(rules)).to_numpy()
    rules.append(Relation("", ""))
    subjects, objects = [one.subject_types for one in rules], [one.object_types for one in rules]
    forward, backward = (
        _fitting(evidence[one], numbers, subjects) & _fitting(evidence[other], numbers, objects)
        for one, other in (("subject_type", "object_type"), ("object_type", "subject_type"))
    )
    symmetric = np.array([one.symmetric for one in rules])[numbers]
    ids = evidence["subject_id"], evidence["object_id"]
    literals = [are_literals(one) for one in ids]
    turn = symmetric & np.where(literals[0] == literals[1], pc.greater(*ids), literals[0])
    columns = {
        f"{side}{detail}": pc.if_else(
            turn, evidence[f"{other}{detail}"], evidence[f"{side}{detail}"]
        )
        for side, other in (("subject", "object"), ("object", "subject"))
        for detail in ("", "_id", "_type")
    }
    merged = relations.merged
    names = strings.map_distinct(evidence["relation"], lambda label: merged.get(label, label))
    return schemas.replace(evidence, **columns, relation=names), forward | (symmetric & backward)
