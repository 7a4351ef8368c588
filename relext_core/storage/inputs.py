"""This module finds the files that a user means by a location."""

import os
import re
from contextlib import suppress
from dataclasses import replace

from relext_core import storage
from relext_core.errors import RelextError

# A knowledge base is known by these names at its top. All below them is `kb.build.layout`'s.
MANIFEST, CURRENT, BUILDS, SHARDS, MODELS = "manifest.json", "current", "builds", "shards", "models"
_OURS = re.compile(rf"(?<![^/])({BUILDS}|{SHARDS}|{MODELS})/[0-9a-f]{{20}}/")
_ANNOTATIONS, _TEXT = (re.compile(rf"\.{one}(?=(\.gz|\.bz2|\.zst)?$)") for one in ("ann", "txt"))
_BRAT_SETTINGS = re.compile(r"(?<![^/])(annotation|visual|tools|kb_shortcuts)\.conf$")


def brat_text(path: str) -> str:
    """Return where the text of an `.ann` file lies, or "" for any other file."""
    text, count = _ANNOTATIONS.subn(".txt", path)
    return text if count else ""


def input_files(pattern: str) -> list[storage.File]:
    """Return the files to read. An `.ann` file stands for its text too, and changes with it."""
    files = {file.path: file for file in stored_files(pattern)}
    for path in [path for path in files if brat_text(path) in files]:
        own, text = files[path], files.pop(brat_text(path))
        version = f"{own.version} {text.size} {text.version}"
        files[path] = replace(own, version=version, changed=max(own.changed, text.changed))
    return list(files.values())


def stored_files(pattern: str) -> list[storage.File]:
    """Return every file that reading a pattern opens, with both halves of a brat document."""
    files = _matches(pattern)
    if halves := _other_halves(pattern, files):
        files = sorted([*files, *halves], key=lambda file: file.path)
    if any(brat_text(file.path) for file in files):
        files = [file for file in files if not _BRAT_SETTINGS.search(file.path)]
    return files


def _other_halves(pattern: str, files: list[storage.File]) -> list[storage.File]:
    """Find the texts of the `.ann` files that a pattern names, or the annotations of its texts."""
    with suppress(RelextError):  # usually there are none
        if texts := brat_text(pattern):
            wanted = {brat_text(file.path) for file in files}
            return [file for file in storage.find(texts) if file.path in wanted]
        # A web server may answer to any name, so it is not asked for a file that nobody named.
        if _TEXT.search(pattern) and not pattern.lower().startswith(("http://", "https://")):
            paths, found = {file.path for file in files}, storage.find(_TEXT.sub(".ann", pattern))
            beside = [file for file in found if brat_text(file.path) in paths]
            return beside if any(file.size for file in beside) else []
    return []


def _matches(pattern: str) -> list[storage.File]:
    """Return what a pattern matches, less any knowledge base that a folder or a glob took in."""
    files = storage.find(pattern, is_optional=_OURS.search)
    is_table = re.search(rf"(?<![^/])({BUILDS}|{SHARDS})/.*\.parquet$", pattern)
    if is_table or files[0].path == pattern:  # asked for by name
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
