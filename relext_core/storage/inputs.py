"""This module finds the files that a user means by a location."""

import os
import re

from relext_core import storage
from relext_core.errors import RelextError

# A knowledge base is known by these names at its top. All below them is `kb.build.layout`'s.
MANIFEST, CURRENT, BUILDS, SHARDS, MODELS = "manifest.json", "current", "builds", "shards", "models"
_OURS = re.compile(rf"(?<![^/])({BUILDS}|{SHARDS}|{MODELS})/[0-9a-f]{{20}}/")


def input_files(pattern: str) -> list[storage.File]:
    """Return what a pattern matches, less any knowledge base that a folder or a glob took in."""
    files = storage.find(pattern, is_optional=_OURS.search)
    if re.search(rf"(?<![^/])({BUILDS}|{SHARDS})/.*\.parquet$", pattern):  # asked for by name
        return files
    ours = {file.path: found.start() for file in files if (found := _OURS.search(file.path))}
    bases = {path[:start] for path, start in ours.items()}
    manifests = {base + MANIFEST for base in bases}
    links = tuple(f"{base}{CURRENT}/" for base in bases if os.path.islink(base + CURRENT))
    files = [
        file
        for file in files
        if not (file.path in ours or file.path in manifests or file.path.startswith(links))
    ]
    if not files:
        raise RelextError(f"{storage.shown(pattern)} holds only a knowledge base's own files.")
    return files
