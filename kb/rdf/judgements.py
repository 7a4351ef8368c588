"""Verdicts that no fact can carry are written in OWL: wrong facts, merges and splits."""

import pyarrow as pa

from kb.rdf.terms import entity_terms, object_terms, relation_terms
from kb.rdf.turtle import hashed, turtle_file
from relext_core.models.relations import Relations
from relext_core.reading.judgements import WRONG, Judgement
from relext_core.reading.labels import relation_key


def write_judgements(table: pa.RecordBatch, path: str, base: str, relations: Relations) -> None:
    """Write the JUDGEMENTS that were applied. A wrong fact is a negative property assertion."""
    labels = {relation_key(name): label for name, label in relations.names.items()}
    names = [labels.get(relation_key(one), one) for one in table["relation"].to_pylist()]
    names = [relations.merged.get(one, one) for one in names]
    terms = (
        entity_terms(table["subject_id"]).to_pylist(),
        relation_terms(pa.array(names, pa.string()), relations.properties).to_pylist(),
        object_terms(table["object_id"]).to_pylist(),
    )
    triples = [f"{s} {p} {o} .\n" for s, p, o in zip(*terms, strict=True)]
    facts, lines = hashed(pa.array(triples, pa.string())).to_pylist(), []
    for row, fact, subject, relation, target in zip(table.to_pylist(), facts, *terms, strict=True):
        one = Judgement(*(row[name] for name in Judgement._fields[:4]))
        if one.is_of_entities:
            lines.append(
                f"{subject} owl:{'sameAs' if one.merges else 'differentFrom'} {target} .\n"
            )
        elif one.verdict == WRONG:
            role = "targetValue" if target.startswith('"') else "targetIndividual"
            lines.append(
                f"fact:{fact} a owl:NegativePropertyAssertion;owl:sourceIndividual {subject}"
                f';owl:assertionProperty {relation};owl:{role} {target};kb:verdict "{WRONG}" .\n'
            )
    with turtle_file(path, base) as write:
        write(pa.array(lines, pa.string()))
