"""What no build needs any more is removed here."""

import os
from contextlib import suppress
from itertools import batched
from pathlib import Path

from kb.build import layout
from kb.build.leases import is_being_read
from kb.build.links import require_top_folder
from kb.build.manifest import Manifest, read_manifest
from relext_core import storage
from relext_core.errors import RelextError
from relext_core.progress import Reporter, listed
from relext_core.storage.fingerprints import FINGERPRINT

_REMOVED_AT_ONCE = 500


def _remove_empty_folders(out: Path, used: set[str]) -> None:
    for kind in (layout.SHARDS, layout.BUILDS):
        for folder in (out / kind).glob("*"):
            if FINGERPRINT.fullmatch(folder.name) and not folder.is_symlink():
                top = folder / layout.SCRATCH if f"{kind}/{folder.name}" in used else folder
                for parent, _, _ in os.walk(top, topdown=False):
                    with suppress(OSError):
                        os.rmdir(parent)


def remove_superseded(out: str, kept: list[Manifest], lock: storage.Lock) -> int:
    """Remove the files of all builds but these and any that are open. Return the bytes freed."""
    is_local, freed = storage.is_local(out), 0
    if is_local:
        being_read = filter(is_being_read, Path(out, layout.BUILDS).glob("*"))
        kept = kept + [read_manifest(str(folder)) for folder in being_read]
    used = {
        layout.folder_of(path)
        for one in kept
        for path in one.paths + one.shards + one.steps + one.mentions + one.parsed
    }
    for kind in (layout.SHARDS, layout.BUILDS):
        sizes = storage.sizes_under(folder := storage.join(out, kind))
        names = [name for name in sizes if layout.is_needless(f"{kind}/{name}", used)]
        for some in batched(names, _REMOVED_AT_ONCE, strict=False):
            lock.confirm()  # had we lost the lock, these might be another build's files
            storage.remove(folder, some)
        freed += sum(sizes[name] for name in names)
    if is_local:
        _remove_empty_folders(Path(out), used)
        for draft in Path(out).glob(layout.MANIFEST_DRAFTS):
            draft.unlink()
    return freed


def _remove_models(out: str, manifest: Manifest, reporter: Reporter) -> int:
    """Remove the models that earlier builds made. Return the bytes freed."""
    others = set(storage.names_in(storage.join(out, layout.MODELS))) - {manifest.model_folder}
    if others and manifest.model_folder is None:
        reporter.remark("This build does not say which model is its own, so all of them stay.")
        return 0
    freed = 0
    for name in filter(FINGERPRINT.fullmatch, others):
        freed += sum(
            storage.sizes_under(folder := storage.join(out, layout.model_folder(name))).values()
        )
        storage.remove_folder(folder)
    if named := sorted(name for name in others if not FINGERPRINT.fullmatch(name)):
        reporter.remark(f"What you put in models yourself stays: {listed(named)}.")
    return freed


def clean(out: str, reporter: Reporter) -> int:
    """Remove all of ours that the published build does not need. Return the bytes freed."""
    read_manifest(out)  # before a lock is left in a folder that is not ours
    require_top_folder(out)
    out = storage.absolute(out)
    waiting = f"Waiting for a build into {storage.shown(out)}."
    with storage.lock(out, lambda: reporter.remark(waiting)) as lock:
        if not lock.alone:
            raise RelextError("This store cannot keep builds out, so nothing was removed.")
        manifest = read_manifest(out)
        freed = remove_superseded(out, [manifest], lock)
        older = set(storage.names_in(storage.join(out, layout.BUILDS))) - {manifest.fingerprint}
        if left := sorted(filter(FINGERPRINT.fullmatch, older)):
            reporter.remark(f"These builds are open, or hold files of yours: {listed(left)}.")
        return freed + _remove_models(out, manifest, reporter)
