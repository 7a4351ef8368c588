"""An export replaces only an earlier export. That is checked here, before anything is written."""

import os
from collections.abc import Callable, Sequence

from kb.build import layout
from relext_core import storage
from relext_core.errors import RelextError

_RESERVED = (layout.MANIFEST, layout.CURRENT, layout.BUILDS, layout.SHARDS, layout.MODELS)


def starts_with(*beginnings: bytes) -> Callable[[str], bool]:
    """Return a test of whether the file at a path has one of these beginnings."""

    def test(path: str) -> bool:
        with storage.reading(path) as file:
            return file.read(max(map(len, beginnings))).startswith(beginnings)

    return test


def _resolved(path: str) -> str:
    return (os.path.realpath(storage.absolute(path)) if storage.is_local(path) else path) + "/"


def _is_reserved(path: str, base: str) -> bool:
    path, own = _resolved(path), [_resolved(storage.join(base, name)) for name in _RESERVED]
    hidden = _resolved(base).rstrip("/") + "/."  # its lock and its drafts
    return path.startswith((*own, hidden))


def target_paths(
    out: str, names: Sequence[str], is_export: Callable[[str], bool], base: str
) -> list[str]:
    """Return the files to write: `names` in the folder `out`, or with no names `out` itself."""
    if names and storage.stat(out):
        raise RelextError(
            f"{storage.shown(out)} is a file, and this format is {len(names)} files. "
            "Give --out a folder."
        )
    paths = [storage.join(out, name) for name in names] or [out]
    for path in paths:
        shown = storage.shown(path)
        if _is_reserved(path, base):
            raise RelextError(
                f"{shown} is among the knowledge base's own files. Give --out another place."
            )
        if path.endswith("/") or (storage.is_local(path) and os.path.isdir(storage.absolute(path))):
            raise RelextError(f"{shown} is a folder, where a file must go. Give --out a new name.")
        if storage.is_filled(path) and not is_export(path):
            raise RelextError(
                f"{shown} exists and is not an earlier export in this format. "
                "Move it away, or give --out another place."
            )
    return paths
