"""In a local folder, links give the published build and each of its tables one path."""

import os
import uuid
from contextlib import suppress
from pathlib import Path

from kb.build import layout
from kb.build.manifest import Manifest
from kb.build.settings import Build
from relext_core import storage
from relext_core.errors import RelextError


def _may_link(link: str) -> bool:
    if os.path.islink(link):
        return layout.is_build(os.readlink(link))
    return not os.path.lexists(link)


def current_is_stale(build: Build) -> bool:
    """Return whether the `current` link can and should be pointed at this build."""
    link = build.path(layout.CURRENT)
    if not (storage.is_local(link) and _may_link(link)):
        return False
    return os.readlink(link) != build.folder if os.path.islink(link) else _holds_links(build.out)


def _holds_links(folder: str) -> bool:
    try:
        os.symlink(layout.CURRENT, probe := os.path.join(folder, f".{uuid.uuid4().hex}.link"))
    except OSError:
        return False
    os.remove(probe)
    return True


def require_top_folder(out: str) -> None:
    """Refuse one build's folder, as where `current` leads, in place of its knowledge base's."""
    if storage.is_local(out):
        top, *inner = os.path.realpath(storage.system_path(out)).rsplit("/", 2)
        if layout.is_build("/".join(inner)) and os.path.isfile(os.path.join(top, layout.MANIFEST)):
            raise RelextError(
                f"{storage.shown(out)} is one build inside a knowledge base. "
                f"Name {storage.shown(top)} instead."
            )


def link_tables(build: Build, manifest: Manifest) -> None:
    """Give each table one folder in the build, though its files lie with the shards."""
    if not storage.is_local(build.out):
        return
    folder = Path(build.path(build.folder))
    with suppress(OSError):  # not every file system has links
        (folder / layout.LEASE).touch()
        for table, paths in manifest.tables.items():
            wanted = {
                Path(build.out, layout.table_part(build.fingerprint, table, at)): path
                for at, path in enumerate(paths)
            }
            for link in Path(build.out).glob(layout.table_part(build.fingerprint, table, "*")):
                # Shards that were lost come back under other names.
                if link.is_symlink() and os.readlink(link) != layout.link_to(wanted.get(link, "")):
                    link.unlink()
            for link, path in wanted.items():
                if not path.startswith(build.folder) and not link.is_symlink():
                    link.parent.mkdir(exist_ok=True)
                    link.symlink_to(layout.link_to(path))


def link_current(build: Build) -> None:
    """Point the `current` link at this build in one step, where the folder allows it."""
    with suppress(OSError):
        if current_is_stale(build):
            (draft := Path(build.path(layout.NEXT_CURRENT))).unlink(missing_ok=True)
            draft.symlink_to(build.folder)
            draft.replace(build.path(layout.CURRENT))
