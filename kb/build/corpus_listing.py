"""A build lists its corpus's files, so that the next one notices when some have vanished."""

import os
import posixpath
from collections import Counter
from collections.abc import Iterable, Sequence

import orjson

from kb.build import layout
from kb.build.manifest import Manifest
from relext_core import storage
from relext_core.errors import RelextError
from relext_core.progress import listed
from relext_core.storage import globs

type Sizes = dict[str, int]  # by absolute path


def _place(path: str) -> str:
    return storage.shown(storage.absolute(path))


def _sizes(files: Sequence[storage.File]) -> Sizes:
    """Return the sizes of all but empty files. A URL stays, as it may not say its size."""
    return {_place(file.path): file.size for file in files if file.size or "://" in file.path}


def write_listing(files: Sequence[storage.File], folder: str) -> None:
    """Record a corpus's files in a build's folder."""
    storage.write_bytes(storage.join(folder, layout.LISTING), orjson.dumps(_sizes(files)))


def _read_listing(out: str, manifest: Manifest) -> Sizes:
    if storage.stat(
        path := storage.join(out, layout.in_build(manifest.fingerprint, layout.LISTING))
    ):
        return orjson.loads(storage.read_bytes(path))
    from kb.shuffle.parquet import parquet_reader

    # A build without a listing still names the files that gave evidence.
    sources = set()
    for name in manifest.tables["evidence"]:
        if storage.is_filled(path := storage.join(out, name)):
            with parquet_reader(path) as parquet:
                sources.update(parquet.read(["source"])[0].unique().to_pylist())
    return dict.fromkeys(map(_place, sources), 0)


def _folders(paths: Iterable[str]) -> set[str]:
    found = set()
    for path in paths:
        while (path := posixpath.dirname(path)) and path not in found:
            found.add(path)
    return found


def _unmatched(files: Sizes, others: Sizes) -> Sizes:
    """Return the files that have no twin of their name and size, as a moved file has."""
    twins = Counter((posixpath.basename(path), size) for path, size in others.items())
    left = {}
    for path, size in files.items():
        twins[key := (posixpath.basename(path), size)] -= 1
        if twins[key] < 0:
            left[path] = size
    return left


def _share(some: Sizes, whole: Sizes) -> float:
    """Return how much of the whole some files make, by number or by size, whichever is more."""
    total = sum(whole.values())
    return max(len(some) / len(whole), sum(some.values()) / total if total else 0)


def count_gone(
    pattern: str, files: Sequence[storage.File], out: str, previous: Manifest, *, allow: bool
) -> int:
    """Count the last build's files that this corpus lacks, and refuse what looks like an accident.

    A file that the pattern no longer covers was left out on purpose.
    """
    before, now = _read_listing(out, previous), _sizes(files)
    gone = {path: size for path, size in before.items() if path not in now}
    new = {path: size for path, size in now.items() if path not in before}
    gone, new = _unmatched(gone, new), _unmatched(new, gone)
    # Split first, because a bracket in the working folder's name is no part of the glob.
    root, rests = globs.split(pattern, literal=os.path.isdir(storage.system_path(pattern)))
    start = _place(root or ".").rstrip("/") + "/", rests
    lost = {path: size for path, size in gone.items() if globs.covers(start, path)}
    if allow or not lost:
        return len(gone)
    emptied = _folders(lost) - _folders(now)
    if topmost := sorted(one for one in emptied if posixpath.dirname(one) not in emptied):
        problem = f"No file is left in {listed(topmost, 3)}"
    elif _share(lost, before) * (1 - _share(new, lost)) > 0.5:
        problem = f"Over half of the corpus is gone, such as {min(lost)}"
    else:
        return len(gone)
    raise RelextError(
        f"{problem}: {len(lost):,} of the last build's {len(before):,} files are missing. Is a "
        "disk not mounted? To build without their facts, pass --allow-missing."
    )
