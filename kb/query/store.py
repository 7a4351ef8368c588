"""The Oxigraph store behind queries is a cache, loaded from the RDF files on first use."""

import os
import shutil
from itertools import accumulate

import pyoxigraph as ox

from kb.build import layout
from kb.build.manifest import Manifest
from relext_core import storage
from relext_core.errors import RelextError
from relext_core.progress import Reporter

MOST_FACTS = 10_000_000


def require_embeddable(manifest: Manifest) -> None:
    """Refuse a build with more facts than the embedded store takes."""
    if (facts := manifest.counts["facts"]) > MOST_FACTS:
        raise RelextError(
            f"This knowledge base has {facts:,} facts; the embedded store takes {MOST_FACTS:,}. "
            "Query its Parquet files, or load its RDF files into a server such as Virtuoso."
        )


def _cache_folder(folder: str, manifest: Manifest) -> str:
    beside = os.path.join(folder, layout.in_build(manifest.fingerprint))
    if storage.is_local(folder) and os.access(beside, os.W_OK) and storage.shown(beside) == beside:
        return os.path.join(beside, layout.STORE)
    os.makedirs(_user_cache(), 0o700, exist_ok=True)
    return os.path.join(_user_cache(), manifest.fingerprint)


def _user_cache() -> str:
    from platformdirs import user_cache_dir

    return os.path.join(user_cache_dir("relext"), "stores")


def remove_cached_store(manifest: Manifest) -> None:
    """Remove a build's store from the user's cache folder, which no build cleans up."""
    shutil.rmtree(os.path.join(_user_cache(), manifest.fingerprint), ignore_errors=True)


def open_store(folder: str, manifest: Manifest, reporter: Reporter) -> ox.Store:
    """Open a build's store for reading, after loading it if it is not cached."""
    require_embeddable(manifest)
    cache = _cache_folder(folder, manifest)
    path = os.path.join(cache, f"oxigraph-{ox.__version__}")  # its disk format changes
    if not os.path.isdir(path):
        with storage.lock(cache):
            if not os.path.isdir(path):
                _load(folder, manifest, f"{path}.loading", reporter)
                os.rename(f"{path}.loading", path)
    try:
        return ox.Store.read_only(path)
    except (OSError, RuntimeError) as error:
        raise RelextError(f"The query cache is damaged ({error}). Delete {cache}.") from None


def _load(folder: str, manifest: Manifest, path: str, reporter: Reporter) -> None:
    shutil.rmtree(path, ignore_errors=True)
    paths = [storage.join(folder, name) for name in manifest.rdf]
    sizes = [found.size if (found := storage.stat(one)) else 0 for one in paths]
    try:
        store = ox.Store(path)
        with reporter.task("Indexing for queries, once", sum(sizes)) as advance:
            for one, done in zip(paths, accumulate(sizes), strict=True):
                with storage.unpacking(one, ".gz") as file:
                    store.bulk_load(file, ox.RdfFormat.TURTLE)
                advance(done, "")
            store.flush()
    except (OSError, RelextError) as error:
        shutil.rmtree(path, ignore_errors=True)
        raise RelextError(f"Cannot index the knowledge base for queries. {error}") from None
