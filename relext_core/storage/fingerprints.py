"""A fingerprint names inputs and settings. Two are equal only when the results would be."""

import hashlib
import os
import re
from collections.abc import Container
from dataclasses import asdict, fields
from functools import lru_cache
from typing import Any

import orjson

from relext_core import storage
from relext_core.storage.inputs import stored_files

# Raise a stage's revision when a change to its code changes what the same inputs give.
REVISIONS = {
    "training": 3,
    "adapting": 1,
    "parsing": 1,
    "reading": 2,
    "tagging": 2,
    "resolving": 2,
    "classifying": 3,
    "linking": 1,
    "judging": 1,
    "fusing": 3,
}
FINGERPRINT = re.compile("[0-9a-f]{20}")


def fingerprint(*parts: object) -> str:
    """Hash JSON values and dataclasses."""
    content = orjson.dumps(parts, option=orjson.OPT_SORT_KEYS)
    return hashlib.sha256(content).hexdigest()[:20]


def of_stage(stage: str, *inputs: object) -> str:
    """Return the fingerprint of what a stage makes of these inputs."""
    return fingerprint(stage, REVISIONS[stage], inputs)


@lru_cache(maxsize=4096)
def _digest(file: storage.File) -> str:
    digest = hashlib.sha256()
    with storage.reading(file.path) as stream:
        while block := stream.read(1 << 20):
            digest.update(block)
    return digest.hexdigest()


def by_content(pattern: str) -> str:
    """Return the fingerprint of what the files hold, wherever they are."""
    return fingerprint([_digest(file) for file in stored_files(pattern)])


def by_version(file: storage.File) -> str:
    """Fingerprint a file that is too large to read by its place, size, and times or ETag."""
    names = storage.shown(file.path), os.fsencode(storage.absolute(file.path)).hex()
    return fingerprint(names, file.size, file.version, file.changed)


def _installed(name: str) -> object:
    """Describe the spaCy model that is installed under this name, and the spaCy that runs it."""
    from importlib import metadata, util

    package = util.find_spec(name) if name.isidentifier() else None
    if not (package and package.origin):
        return None
    # Its own meta.json is what spaCy reads, and a copied model has no metadata besides.
    about = storage.stat(os.path.join(os.path.dirname(package.origin), "meta.json"))
    found = (one for package in (name, "spacy") for one in metadata.distributions(name=package))
    return about and _digest(about), [one.version for one in found]


def of_location(value: str) -> object:
    """Return what stands for an option's value in a fingerprint: for a path, its content."""
    if value in ("", "corpus"):
        return value
    stored = os.path.isdir(os.path.expanduser(value)) or storage.stat(value)
    return by_content(value) if stored else [value, _installed(value)]


def of_options(options: Any, only: Container[str] = ()) -> str:
    """Return the fingerprint of the significant options, or of `only` some."""
    values = asdict(options)
    for field in fields(options):
        if not field.metadata["significant"] or (only and field.name not in only):
            del values[field.name]
        elif field.metadata["location"]:
            values[field.name] = of_location(values[field.name])
    return fingerprint(values)
