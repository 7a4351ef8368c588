"""A knowledge base's namespaces are named here."""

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
