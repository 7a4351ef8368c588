"""The Oxigraph store behind queries: a cache, loaded from the RDF files on first use."""

import os
import re
import shutil
from typing import Any

import pyoxigraph as ox

from kb.manifest import Manifest
from kb.prefixes import prefixes
from relext_core import storage
from relext_core.errors import RelextError
from relext_core.progress import Reporter


def _cache_folder(folder: str, manifest: Manifest) -> str:
    beside = os.path.join(folder, "builds", manifest.fingerprint)
    if storage.is_local(folder) and os.access(beside, os.W_OK):
        return os.path.join(beside, "store")
    from platformdirs import user_cache_dir

    stores = os.path.join(user_cache_dir("relext"), "stores")
    os.makedirs(stores, 0o700, exist_ok=True)
    return os.path.join(stores, manifest.fingerprint)


def open_store(folder: str, manifest: Manifest, reporter: Reporter) -> ox.Store:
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
    store = ox.Store(path)
    with reporter.task("Indexing for queries, once", len(manifest.rdf)) as advance:
        for done, name in enumerate(manifest.rdf, start=1):
            with storage.unpacking(storage.join(folder, name), ".gz") as file:
                store.bulk_load(file, ox.RdfFormat.TURTLE)
            advance(done, "")
        store.flush()


def run_query(store: ox.Store, sparql: str, base_iri: str) -> Any:
    """Oxigraph's own result: solutions, a boolean or triples."""
    known = prefixes(base_iri)
    try:
        # Oxigraph cannot turn SERVICE off. Misspelling the word breaks a query only where it is
        # the keyword, and this way the parser that judges is the one that would run it.
        harmless = re.sub("(?i)(servi)c(e)", r"\1q\2", sparql)
        if harmless != sparql:
            ox.Store().query(harmless, prefixes=known)
    except SyntaxError as error:
        raise RelextError(
            "The query uses SERVICE, which would reach the network, or is not valid SPARQL: "
            + _brief(error)
        ) from None
    try:
        return store.query(sparql, prefixes=known)
    except SyntaxError as error:
        raise RelextError(
            f"The query is not a valid SELECT, ASK, CONSTRUCT or DESCRIBE: {_brief(error)}"
        ) from None


def _brief(error: SyntaxError) -> str:
    message = " ".join(str(error).split())
    return message if len(message) < 200 else message[:200] + "…"
