"""A query that names all its predicates has the same answer on only their triples."""

import re
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from rdflib import URIRef, Variable
from rdflib.plugins.sparql.parser import Query, parseQuery
from rdflib.plugins.sparql.parserutils import CompValue

# With these, an answer depends on triples or IRIs that the query does not spell out.
_OPEN_ENDED = "DescribeQuery", "PathNegatedPropertySet", "Base"


def _nodes(node: Any) -> Iterator[Any]:
    yield node
    if isinstance(node, Iterable) and not isinstance(node, str):
        for child in node.values() if isinstance(node, dict) else node:
            yield from _nodes(child)


def predicates_of(sparql: str, prefixes: Mapping[str, str]) -> frozenset[str] | None:
    """Return the IRIs of all predicates that a query can match, or None if it can match any."""
    # Parsers differ on where these escapes hold, and on whether a lone CR ends a comment.
    if re.search(r"\\[uU]|\r(?!\n)", sparql):
        return None
    try:
        nodes = list(_nodes(parseQuery(sparql)))
    except Exception:  # rdflib lacks SPARQL 1.2, and its parser's errors share no base class
        return None
    finally:
        Query.reset_cache()  # it can hold tracebacks, which would keep our callers' leases
    known, verbs = dict(prefixes), []
    for node in (one for one in nodes if isinstance(one, CompValue)):
        # A path of no steps matches every node of the graph.
        if node.name in _OPEN_ENDED or (node.name == "PathElt" and node.mod in ("*", "?")):
            return None
        if node.name == "PrefixDecl":
            known[node.prefix or ""] = str(node.iri)
        elif node.name == "TriplesBlock":
            verbs += [verb for terms in node.triples for verb in list(terms)[1::3]]
    iris = set()
    for term in _nodes(verbs):
        if isinstance(term, Variable):
            return None
        if isinstance(term, URIRef):
            iris.add(str(term))
        elif isinstance(term, CompValue) and term.name == "pname":
            iris.add(known.get(term.prefix or "", "") + (term.localname or "").replace("\\", ""))
    return frozenset(iris)
