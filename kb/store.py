"""The Oxigraph store behind queries: a cache, loaded from the RDF files on first use."""

import os
import re
import shutil
import textwrap

import pyoxigraph as ox

from kb.manifest import Manifest
from kb.prefixes import prefixes
from relext_core import storage
from relext_core.errors import RelextError
from relext_core.progress import Reporter


def _cache_folder(folder: str, manifest: Manifest) -> str:
    beside = os.path.join(folder, "builds", manifest.fingerprint)
    if storage.is_local(folder) and os.access(beside, os.W_OK) and storage.shown(beside) == beside:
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


def check_query(sparql: str, base_iri: str) -> None:
    """Refuse a query that is malformed or would reach the network."""
    known = prefixes(base_iri)
    try:
        # Oxigraph cannot turn SERVICE off. Misspelling the word breaks a query only where it is
        # the keyword, and this way the parser that judges is the one that would run it.
        ox.Store().query(re.sub("(?i)(servi)c(e)", r"\1q\2", sparql), prefixes=known)
    except (SyntaxError, RuntimeError, ValueError) as error:
        raise RelextError(_explanation(sparql, known, error)) from None


def _explanation(sparql: str, known: dict[str, str], error: Exception) -> str:
    code = re.sub(r"""<[^<>\s]*>|"(\\.|[^"\\])*"|'(\\.|[^'\\])*'|#.*""", " ", sparql)
    if re.search(r"(?i)(?<![\w?$:-])service(?![\w-])", code):
        return "The query uses SERVICE, which would reach the network."
    declared = known.keys() | {"_", *re.findall(r"(?i)prefix\s*([\w.-]*):", code)}
    for prefix in re.findall(r"(?<![\w:%-])([\w-]*):", code):
        if prefix not in declared:
            return f"The query uses the prefix {prefix}: without declaring it."
    detail = textwrap.shorten(str(error), 160, placeholder=" …")
    return f"The query is not a valid SELECT, ASK, CONSTRUCT or DESCRIBE: {detail}"
