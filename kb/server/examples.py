"""These are queries to start from, written for the knowledge base at hand."""

import pyarrow as pa

from kb.rdf.terms import relation_terms
from kb.server.lookup.ids import entity_term
from kb.server.lookup.index import Selection
from kb.server.snapshots import Snapshot

_FACTS = """SELECT ?subject ?relation ?object ?confidence ?sentence WHERE {
  ?fact rdf:subject ?subject ; rdf:predicate ?relation ; rdf:object ?object ;
        kb:confidence ?confidence ; kb:sentence ?sentence .
  FILTER(?confidence >= %s)
} LIMIT 20"""
_RELATION = """SELECT ?object (COUNT(*) AS ?subjects) WHERE {
  ?subject %s ?object .
} GROUP BY ?object ORDER BY DESC(?subjects) LIMIT 20"""
_ENTITY = """SELECT ?fact ?confidence ?sentences WHERE {
  { ?fact rdf:subject %s } UNION { ?fact rdf:object %s }
  ?fact kb:confidence ?confidence ; kb:support ?sentences .
} LIMIT 50"""
# The plain graph has a symmetric fact both ways round, so this reads the statements.
_TWO_HOPS = """SELECT ?first ?between ?subject ?relation ?object WHERE {
  { SELECT ?first ?between WHERE {
      ?step rdf:predicate %s ; rdf:subject ?first ; rdf:object ?between .
  } LIMIT 20 }
  ?fact ?side ?between ; rdf:subject ?subject ; rdf:predicate ?relation ; rdf:object ?object .
  FILTER(?subject != ?first && ?object != ?first)
} LIMIT 20"""


def examples(snapshot: Snapshot) -> dict[str, str]:
    """Return example queries by title."""
    manifest = snapshot.manifest
    if not manifest.counts["facts"]:
        return {"Everything": "SELECT * WHERE { ?subject ?predicate ?object }"}
    label = max(manifest.relations, key=manifest.relations.__getitem__)
    relation = relation_terms(pa.array([label]), manifest.properties)[0].as_py()
    surest = snapshot.index.page(snapshot.index.select(Selection(relation=label)), 0, 1)[0][
        "confidence"
    ]
    entity = snapshot.index.most_mentioned(1)[0]
    term = entity_term(manifest, entity["id"])
    return {
        "Sure facts and their sentences": _FACTS % min(0.9, int(surest * 10) / 10),
        f"The most frequent objects of {label}": _RELATION % relation,
        f"Facts about {entity['name']}": _ENTITY % (term, term),
        f"Two steps, starting with {label}": _TWO_HOPS % relation,
    }
