"""A build is published by replacing the manifest, under the folder's lock."""

from collections.abc import Callable, Sequence

from kb.build import layout
from kb.build.cleanup import remove_superseded
from kb.build.corpus_listing import write_listing
from kb.build.links import current_is_stale, link_current, link_tables, require_top_folder
from kb.build.manifest import Manifest, read_manifest, write_manifest
from kb.build.settings import Build
from relext_core import storage
from relext_core.errors import RelextError
from relext_core.progress import Reporter


def published(out: str) -> Manifest | None:
    """Return the current manifest, if any. Refuse a place where a build would overwrite a file."""
    if storage.stat(out):
        raise RelextError(f"--out {storage.shown(out)} is a file. A knowledge base needs a folder.")
    require_top_folder(out)
    if storage.stat(storage.join(out, layout.MANIFEST)) is None:
        return None
    try:
        return read_manifest(out)
    except RelextError as error:
        raise RelextError(f"{error} Choose another --out, or remove that file.") from None


def _is_whole(build: Build, manifest: Manifest | None) -> bool:
    if manifest is None or manifest.fingerprint != build.fingerprint:
        return False
    sizes = {
        f"{folder}/{name}": size
        for folder in (build.folder, layout.SHARDS)
        for name, size in storage.sizes_under(build.path(folder)).items()
    }
    return all(sizes.get(path) or storage.is_filled(build.path(path)) for path in manifest.paths)


def is_published(build: Build) -> bool:
    """Return whether this very build is current, and none of its files is missing."""
    return _is_whole(build, published(build.out)) and not current_is_stale(build)


def build_and_publish(
    build: Build,
    files: Sequence[storage.File],
    run_pipeline: Callable[[], None],
    reporter: Reporter,
) -> Manifest:
    """Under the lock, run the pipeline if need be, publish, and keep only the last two builds."""
    waiting = f"Waiting for another build into {storage.shown(build.out)}."
    with storage.lock(build.out, lambda: reporter.remark(waiting)) as lock:
        manifest = previous = published(build.out)
        # It is whole if a build had the lock before us, or was killed just after it published.
        if manifest is None or not _is_whole(build, manifest):
            run_pipeline()
            manifest = _drafted(build)
            write_listing(files, build.path(build.folder))
            link_tables(build, manifest)
            lock.confirm()
            write_manifest(manifest, build.out)
        link_current(build)
        if not lock.alone:
            reporter.remark("This store cannot keep other builds out, so older files are kept.")
        elif manifest is not previous:
            try:
                remove_superseded(build.out, [manifest, *filter(None, [previous])], lock)
            except (OSError, RelextError) as error:  # it is published, so this cannot fail it
                reporter.remark(f"Some files of older builds are left. {error}")
        return manifest


def _drafted(build: Build) -> Manifest:
    folder = build.path(build.folder)
    manifest = (
        read_manifest(folder) if storage.stat(storage.join(folder, layout.MANIFEST)) else None
    )
    if manifest is None or not _is_whole(build, manifest):
        raise RelextError(
            f"The job ended, but not all its files are in {storage.shown(build.out)}. "
            "Check that every worker writes to that same place."
        )
    return manifest
