"""A local knowledge base's folder after a build: the `current` link, and what can be removed."""

import os
import re
import weakref
from contextlib import suppress
from pathlib import Path
from typing import IO

from kb.manifest import Manifest, read_manifest
from kb.settings import Build
from relext_core import storage
from relext_core.errors import RelextError
from relext_core.fingerprints import FINGERPRINT

CURRENT = "current"
_LEASE = ".readers"
_NEXT = ".current.next"

# Every file that we write in each kind of folder. No other is ever removed.
_DRAFT = re.compile(r"\.(.+)\.[0-9a-f]{32}\.tmp")
_OURS = {
    "shards": re.compile(r"shard\.json|(evidence|unrelated|rejects)\.parquet"),
    "builds": re.compile(
        r"manifest\.json|\.readers|(facts|entities|evidence|rejects|namings)/part-\d+\.parquet"
        r"|(graph|statements)/(description|(facts|entities)-\d+)\.ttl\.gz"
        r"|store/(\.lock|oxigraph-[^/]+/.*)"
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
    return not os.path.islink(link) or os.readlink(link) != build.folder


def link_tables(build: Build, manifest: Manifest) -> None:
    """Give each table one folder in the build, though its files lie with the shards."""
    folder = Path(build.path(build.folder))
    with suppress(OSError):  # not every file system has links
        (folder / _LEASE).touch()
        for table, paths in manifest.tables.items():
            for number, path in enumerate(paths):
                link = folder / table / f"part-{number:05}.parquet"
                if not path.startswith(build.folder) and not link.is_symlink():
                    link.parent.mkdir(exist_ok=True)
                    link.symlink_to(f"../../../{path}")


def link_current(build: Build) -> None:
    with suppress(OSError):
        if _may_link(build.path(CURRENT)):
            (draft := Path(build.path(_NEXT))).unlink(missing_ok=True)
            draft.symlink_to(build.folder)
            draft.replace(build.path(CURRENT))


def _remove_ours(folder: Path, ours: re.Pattern[str], doomed: str) -> None:
    """Remove our drafts, and our files whose paths start with `doomed`."""
    for parent, _, names in os.walk(folder, topdown=False):
        for name in names:
            draft = _DRAFT.fullmatch(name)
            path = Path(parent, draft[1] if draft else name).relative_to(folder).as_posix()
            if ours.fullmatch(path) and (draft or path.startswith(doomed)):
                os.remove(os.path.join(parent, name))
        if Path(parent).relative_to(folder).as_posix().startswith(doomed.rstrip("/")):
            with suppress(OSError):
                os.rmdir(parent)


def remove_superseded(build: Build, kept: list[Manifest]) -> None:
    """The previous build stays for readers such as DuckDB, and any other that we have open."""
    out = Path(build.out)
    folders = {
        kind: [
            folder
            for folder in (out / kind).glob("*")
            if FINGERPRINT.fullmatch(folder.name) and not folder.is_symlink()
        ]
        for kind in _OURS
    }
    with suppress(OSError, RelextError):  # the build is published, so this cannot fail it
        kept = kept + [read_manifest(str(one)) for one in folders["builds"] if _is_being_read(one)]
        used = {"/".join(path.split("/")[:2]) for one in kept for path in one.paths + one.shards}
        for kind, ours in _OURS.items():
            for folder in folders[kind]:
                _remove_ours(folder, ours, "namings/" if f"{kind}/{folder.name}" in used else "")
        for draft in out.glob(".manifest.json.*.tmp"):
            draft.unlink()
