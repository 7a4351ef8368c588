"""Short names for inputs and settings, equal only when the results would be."""

import hashlib
import os
import re
from dataclasses import asdict, fields
from functools import lru_cache
from typing import Any

import orjson

from relext_core import storage
from relext_core.inputs import input_files

REVISION = 2  # raise it when a change to the code changes what the same inputs give
FINGERPRINT = re.compile("[0-9a-f]{20}")


def fingerprint(*parts: object) -> str:
    """Hash JSON values and dataclasses."""
    content = orjson.dumps([REVISION, parts], option=orjson.OPT_SORT_KEYS)
    return hashlib.sha256(content).hexdigest()[:20]


@lru_cache(maxsize=4096)
def _digest(file: storage.File) -> str:
    digest = hashlib.sha256()
    with storage.reading(file.path) as stream:
        while block := stream.read(1 << 20):
            digest.update(block)
    return digest.hexdigest()


def by_content(pattern: str) -> str:
    """What the files hold, wherever they are."""
    return fingerprint([_digest(file) for file in input_files(pattern)])


def by_version(file: storage.File) -> str:
    """For files too large to read for this: their place, size, and time or ETag."""
    names = storage.shown(file.path), os.fsencode(storage.absolute(file.path)).hex()
    return fingerprint(names, file.size, file.version)


def _installed(name: str) -> str | None:
    """The version of a spaCy model, which is a package."""
    if not name.isidentifier():
        return None
    from importlib import metadata

    return next((found.version for found in metadata.distributions(name=name)), None)


def of_location(value: str) -> object:
    """A name of a file or a folder counts by what that holds."""
    if value in ("", "corpus"):
        return value
    stored = os.path.isdir(os.path.expanduser(value)) or storage.stat(value)
    return by_content(value) if stored else [value, _installed(value)]


def of_options(options: Any) -> str:
    values = asdict(options)
    for field in fields(options):
        if field.metadata["location"]:
            values[field.name] = of_location(values[field.name])
    return fingerprint(values)
