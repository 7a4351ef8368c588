"""Evidence is summed up here as statements: what it says, and whether the build kept that."""

from collections.abc import Iterable
from typing import NamedTuple

from kb.server.lookup.index import Triple
from kb.server.lookup.rows import Row
from kb.server.snapshots import Snapshot

REASONS = {
    "negated": "The sentence says that it is not so.",
    "asked": "The sentence only asks.",
    "supposed": "The sentence only supposes, plans or reports a rumour.",
    "denied": "The sentence denies it.",
    "wrong types": "The relation does not hold between entities of these types.",
    "no date": "The relation needs a plain date, and this is none.",
    "outvoted": "The relation has one value, and another has more support.",
    "same entity": "The two names turned out to be one entity.",
    "judged wrong": "A person judged the fact wrong, in the file given as --judgements.",
}


class Statement(NamedTuple):
    """A statement is a triple that the model found, with its entities' names."""

    subject: str
    relation: str
    object: str
    subject_id: str
    object_id: str
    confidence: float  # the fact's if it was kept, and else its surest sentence's
    reason: str | None  # why it supports no kept fact
    verdict: str | None  # that the build applied
    evidence: list[Row]


def statements_of(evidence: Iterable[Row], snapshot: Snapshot) -> list[Statement]:
    """Return one statement for each triple of some evidence, in the order of their first rows."""
    manifest, by_triple = snapshot.manifest, dict[Triple, list[Row]]()
    for row in evidence:
        triple = Triple.of(row)
        triple = triple._replace(relation=manifest.merged.get(triple.relation, triple.relation))
        if triple.relation in manifest.symmetric and triple.turned() in by_triple:
            triple = triple.turned()
        by_triple.setdefault(triple, []).append(row)
    statements = []
    for (triple, rows), fact in zip(
        by_triple.items(), snapshot.index.facts(list(by_triple)), strict=True
    ):
        best = max(rows, key=lambda row: (not row["reason"], row["confidence"]))
        names = {best[f"{s}_id"]: best[f"{s}_name"] or best[s] for s in ("subject", "object")}
        reason = best["reason"] or (None if fact else "below the threshold")
        statements.append(
            Statement(
                subject=names[triple.subject_id],
                object=names[triple.object_id],
                **triple._asdict(),
                confidence=(fact if fact and not reason else best)["confidence"],
                reason=reason,
                verdict=best["verdict"],
                evidence=rows,
            )
        )
    return statements
