"""The namespaces of a knowledge base."""

from relext_core.text.namespaces import USUAL


def prefixes(base: str) -> dict[str, str]:
    own = {"ent": "entity", "rel": "relation", "type": "type", "fact": "fact", "kb": "schema"}
    return USUAL | {prefix: f"{base}{name}/" for prefix, name in own.items()}
