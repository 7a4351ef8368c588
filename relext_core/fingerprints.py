"""Short names for inputs and settings, equal only when the results would be."""

import hashlib
from collections.abc import Iterable

import orjson

from relext_core import storage


def fingerprint(*parts: object) -> str:
    """Hash JSON values and dataclasses."""
    return hashlib.sha256(orjson.dumps(parts, option=orjson.OPT_SORT_KEYS)).hexdigest()[:20]


def content_fingerprint(paths: Iterable[str]) -> str:
    """Hash what files hold, wherever they are."""
    digests = []
    for path in paths:
        digest = hashlib.sha256()
        with storage.reading(path) as file:
            while block := file.read(1 << 20):
                digest.update(block)
        digests.append(digest.hexdigest())
    return fingerprint(digests)
