"""A knowledge base's folder after a build: the local `current` link, and what can be removed."""

import os
import re
import uuid
import weakref
from contextlib import suppress
from itertools import batched
from pathlib import Path
from typing import IO

from kb.manifest import Manifest, read_manifest
from kb.settings import Build
from relext_core import storage
from relext_core.fingerprints import FINGERPRINT
from relext_core.progress import Reporter, listed

CURRENT = "current"
_LEASE = ".readers"
_NEXT = ".current.next"
_REMOVED_AT_ONCE = 500

# Every file that we write in each kind of folder. No other is ever removed.
_DRAFT = re.compile(r"\.(.+)\.[0-9a-f]{32}\.tmp")
_SCRATCH = r"(scratch/\w+-\d+|namings/part-\d+)\.parquet|scratch/inputs/[^/]+/[^/]+"
_OURS = {
    "shards": re.compile(r"shard\.json|(evidence|unrelated|rejects)(-[0-9a-f]{8}-\d+)?\.parquet"),
    "builds": re.compile(
        r"(manifest|corpus)\.json|\.readers|(facts|entities|evidence|rejects)/part-\d+\.parquet"
        r"|(graph|statements)/(description|(facts|entities)-\d+)\.ttl\.gz"
        rf"|store/(\.lock|oxigraph-[^/]+/.*)|{_SCRATCH}"
    ),
}


def _flock(file: IO[bytes], *, shared: bool) -> None:
    if os.name == "posix":
        import fcntl

        fcntl.flock(file, fcntl.LOCK_SH if shared else fcntl.LOCK_EX | fcntl.LOCK_NB)


def lease(reader: object, folder: str, fingerprint: str) -> None:
    """While the reader lives, later builds leave this build's files alone."""
    with suppress(OSError):  # remote, or of a file system without locks
        path = os.path.join(folder, "builds", fingerprint, _LEASE)
        file = open(path, "rb" if os.path.exists(path) else "a+b")  # noqa: SIM115
        weakref.finalize(reader, file.close)
        _flock(file, shared=True)


def _is_being_read(folder: Path) -> bool:
    try:
        with open(folder / _LEASE, "r+b") as file:
            _flock(file, shared=False)
    except OSError as error:
        return isinstance(error, BlockingIOError)
    return False


def _may_link(link: str) -> bool:
    if os.path.islink(link):
        return re.fullmatch(f"builds/{FINGERPRINT.pattern}", os.readlink(link)) is not None
    return not os.path.lexists(link)


def current_is_stale(build: Build) -> bool:
    link = build.path(CURRENT)
    if not (storage.is_local(link) and _may_link(link)):
        return False
    return os.readlink(link) != build.folder if os.path.islink(link) else _holds_links(build.out)


def _holds_links(folder: str) -> bool:
    try:
        os.symlink(CURRENT, probe := os.path.join(folder, f".{uuid.uuid4().hex}.link"))
    except OSError:
        return False
    os.remove(probe)
    return True


def link_tables(build: Build, manifest: Manifest) -> None:
    """Give each table one folder in the build, though its files lie with the shards."""
    if not storage.is_local(build.out):
        return
    folder = Path(build.path(build.folder))
    with suppress(OSError):  # not every file system has links
        (folder / _LEASE).touch()
        for table, paths in manifest.tables.items():
            wanted = {
                folder / table / f"part-{at:05}.parquet": path for at, path in enumerate(paths)
            }
            for link in (folder / table).glob("part-*.parquet"):
                # Shards that were lost come back under other names.
                if link.is_symlink() and os.readlink(link) != f"../../../{wanted.get(link)}":
                    link.unlink()
            for link, path in wanted.items():
                if not path.startswith(build.folder) and not link.is_symlink():
                    link.parent.mkdir(exist_ok=True)
                    link.symlink_to(f"../../../{path}")


def link_current(build: Build) -> None:
    with suppress(OSError):
        if current_is_stale(build):
            (draft := Path(build.path(_NEXT))).unlink(missing_ok=True)
            draft.symlink_to(build.folder)
            draft.replace(build.path(CURRENT))


def _is_doomed(kind: str, name: str, used: set[str]) -> bool:
    """For a file below `shards` or `builds`: ours, and a draft, scratch or of an unused folder."""
    folder, _, path = name.partition("/")
    parent, slash, last = path.rpartition("/")
    if draft := _DRAFT.fullmatch(last):
        path = parent + slash + draft[1]
    if not (FINGERPRINT.fullmatch(folder) and _OURS[kind].fullmatch(path)):
        return False
    return bool(draft or f"{kind}/{folder}" not in used or re.fullmatch(_SCRATCH, path))


def _remove_empty_folders(out: Path, used: set[str]) -> None:
    for kind in _OURS:
        for folder in (out / kind).glob("*"):
            if FINGERPRINT.fullmatch(folder.name) and not folder.is_symlink():
                top = folder / "scratch" if f"{kind}/{folder.name}" in used else folder
                for parent, _, _ in os.walk(top, topdown=False):
                    with suppress(OSError):
                        os.rmdir(parent)


def remove_superseded(out: str, kept: list[Manifest], hold: storage.Hold) -> int:
    """Remove the files of all builds but these and any that are open. Return the bytes freed."""
    is_local, freed = storage.is_local(out), 0
    if is_local:
        being_read = filter(_is_being_read, Path(out, "builds").glob("*"))
        kept = kept + [read_manifest(str(folder)) for folder in being_read]
    used = {"/".join(path.split("/")[:2]) for one in kept for path in one.paths + one.shards}
    for kind in _OURS:
        sizes = storage.sizes_under(folder := storage.join(out, kind))
        names = [name for name in sizes if _is_doomed(kind, name, used)]
        for some in batched(names, _REMOVED_AT_ONCE, strict=False):
            hold.confirm()  # had we lost the lock, these might be another build's files
            storage.remove(folder, some)
        freed += sum(sizes[name] for name in names)
    if is_local:
        _remove_empty_folders(Path(out), used)
        for draft in Path(out).glob(".manifest.json.*.tmp"):
            draft.unlink()
    return freed


def remove_models(out: str, manifest: Manifest, reporter: Reporter) -> int:
    """Remove the models that earlier builds made. Return the bytes freed."""
    others = set(storage.names_in(storage.join(out, "models"))) - {manifest.model_folder}
    if others and manifest.model_folder is None:
        reporter.remark("This build does not say which model is its own, so all of them stay.")
        return 0
    freed = 0
    for name in filter(FINGERPRINT.fullmatch, others):
        freed += sum(storage.sizes_under(folder := storage.join(out, "models", name)).values())
        storage.remove_folder(folder)
    if named := sorted(name for name in others if not FINGERPRINT.fullmatch(name)):
        reporter.remark(f"What you put in models yourself stays: {listed(named)}.")
    return freed
