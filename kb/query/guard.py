"""Refuse a query that is malformed, or would read anything but the knowledge base."""

import re

import pyoxigraph as ox

from kb.query.faults import explanation
from kb.rdf.prefixes import prefixes
from relext_core.errors import RelextError

REFUSALS = {
    "service": "The query uses SERVICE, which would reach the network.",
    "from": "The query uses FROM, but there is only the default graph. Leave it out.",
    "load": "The query uses LOAD, but queries only read the knowledge base.",
}


def check_query(sparql: str, base_iri: str) -> None:
    """Raise RelextError if a query is malformed, or uses SERVICE, FROM or LOAD."""
    known = prefixes(base_iri)
    try:
        # Oxigraph cannot turn these off. Misspelling a word breaks a query only where it is the
        # keyword, and this way the parser that judges is the one that would run it.
        misspelled = re.sub("(?i)(?<=servi)c(?=e)|(?<=fr)o(?=m)", "q", sparql)
        ox.Store().query(misspelled, prefixes=known)
    except (SyntaxError, RuntimeError, ValueError) as error:
        raise RelextError(explanation(sparql, known, REFUSALS, error)) from None
