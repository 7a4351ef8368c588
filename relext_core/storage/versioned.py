"""A stored folder has a JSON file that describes it and names its format's version."""

from typing import Any

import orjson

from relext_core import storage
from relext_core.errors import RelextError


def read_versioned(folder: str, name: str, newest: int, what: str, command: str) -> dict[str, Any]:
    """Read a folder's JSON description, refusing one that is missing, damaged or too new."""
    path, shown = storage.join(folder, name), storage.shown(folder)
    if storage.stat(path) is None:
        if not storage.is_local(folder):
            storage.names_in(folder)  # which says so if the bucket itself is missing
        raise RelextError(f"{shown} is not a {what}: it has no {name}. To make one: {command}")
    try:
        content = orjson.loads(storage.read_bytes(path))
        newer = content["format_version"] > newest
    except orjson.JSONDecodeError, KeyError, TypeError:
        raise RelextError(f"{shown} is not a {what}: its {name} is damaged or not ours.") from None
    if newer:
        raise RelextError(
            f"{shown} has format {content['format_version']}, and this relext reads up to "
            f"{newest}. Upgrade relext."
        )
    return content
