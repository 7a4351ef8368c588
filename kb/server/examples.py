"""These are queries to start from, written for the knowledge base at hand."""

import pyarrow as pa

from kb.rdf.terms import entity_terms, local_names, relation_terms
from kb.server.snapshots import Snapshot

_FACTS = """SELECT ?subject ?relation ?object ?confidence ?sentence WHERE {
  ?fact rdf:subject ?subject ; rdf:predicate ?relation ; rdf:object ?object ;
        kb:confidence ?confidence ; kb:sentence ?sentence .
  FILTER(?confidence >= %s)
} LIMIT 20"""
_RELATION = """SELECT ?object (COUNT(*) AS ?subjects) WHERE {
  ?subject %s ?object .
} GROUP BY ?object ORDER BY DESC(?subjects) LIMIT 20"""
_ENTITY = """SELECT ?subject ?relation ?object ?confidence WHERE {
  { ?fact rdf:subject %s } UNION { ?fact rdf:object %s }
  ?fact rdf:subject ?subject ; rdf:predicate ?relation ; rdf:object ?object ;
        kb:confidence ?confidence .
} LIMIT 50"""
_TWO_HOPS = """SELECT ?first ?between ?relation ?last WHERE {
  ?first %s ?between .
  { ?between ?relation ?last } UNION { ?last ?relation ?between }
  ?relation a rdf:Property .
  FILTER(?first != ?last)
} LIMIT 20"""


def entity_term(snapshot: Snapshot, entity: str) -> str:
    """Return an entity's SPARQL term, as this build's format writes it."""
    if snapshot.manifest.format_version == 1:  # every id was below ent:
        return "ent:" + local_names(pa.array([entity]))[0].as_py()
    return entity_terms(pa.array([entity]))[0].as_py()


def examples(snapshot: Snapshot) -> dict[str, str]:
    """Return example queries by title."""
    manifest = snapshot.manifest
    if not manifest.counts["facts"]:
        return {"Everything": "SELECT * WHERE { ?subject ?predicate ?object }"}
    label = max(manifest.relations, key=manifest.relations.__getitem__)
    relation = relation_terms(pa.array([label]), manifest.properties)[0].as_py()
    surest = snapshot.index.facts_with(label, 0, 1).rows[0]["confidence"]
    entity = snapshot.index.most_mentioned(1)[0]
    term = entity_term(snapshot, entity["id"])
    return {
        "Sure facts and their sentences": _FACTS % min(0.9, int(surest * 10) / 10),
        f"The most frequent objects of {label}": _RELATION % relation,
        f"Facts about {entity['name']}": _ENTITY % (term, term),
        f"Two steps, starting with {label}": _TWO_HOPS % relation,
    }
