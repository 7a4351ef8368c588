"""A knowledge base's namespaces are named here."""

import re

from relext_core.text.namespaces import USUAL


def prefixes(base: str) -> dict[str, str]:
    """Return the IRI of each usual prefix, and of our own below the base IRI."""
    own = {
        "ent": "entity",
        "rel": "relation",
        "type": "type",
        "fact": "fact",
        "doc": "document",
        "kb": "schema",
    }
    return USUAL | {prefix: f"{base}{name}/" for prefix, name in own.items()}


def property_term(iri: str) -> str:
    """Return a property's IRI as Turtle and SPARQL write it, with a prefix if it is Wikidata's."""
    found = re.fullmatch(re.escape(USUAL["wdt"]) + r"(P\d+)", iri)
    return f"wdt:{found[1]}" if found else f"<{iri}>"
