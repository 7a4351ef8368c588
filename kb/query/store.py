"""The Oxigraph store behind queries is a cache, loaded from the RDF files on first use.

A large build's store grows as queries need more predicates. A store that is open never changes,
so each step is a new folder, which shares the last one's files through hard links.
"""

import os
import shutil
from contextlib import suppress
from itertools import accumulate
from pathlib import Path
from typing import NamedTuple

import orjson
import pyoxigraph as ox

from kb.build import layout
from kb.build.leases import lease, remove_unless_read
from kb.build.manifest import Manifest
from kb.rdf.prefixes import prefixes
from relext_core import storage
from relext_core.errors import RelextError
from relext_core.progress import Reporter
from relext_core.threads import cores, in_order

MOST_FACTS = 10_000_000
FEW_FACTS = 20_000  # which load in about the time that it takes to choose among them
_MOST_THREADS = 4  # each holds half a gigabyte
_WHOLE = f"oxigraph-{ox.__version__}"  # its disk format changes
_PREDICATES = "predicates.json"

type Predicates = frozenset[str] | None  # IRIs, or None for all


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


class _Lease:
    """While this lives, a store's folder is not removed."""

    def __init__(self, folder: Path) -> None:
        lease(self, folder)


class Opened(NamedTuple):
    """This is a read-only store, with the predicates that it holds."""

    store: ox.Store
    predicates: Predicates
    lease: _Lease | None = None

    def covers(self, wanted: Predicates) -> bool:
        """Return whether the store holds all triples of these predicates."""
        return self.predicates is None or (wanted is not None and wanted <= self.predicates)


class StoreCache:
    """This opens a build's store, after loading what is not cached. Threads may share it."""

    def __init__(self, folder: str, manifest: Manifest, reporter: Reporter) -> None:
        require_embeddable(manifest)
        self._folder, self._manifest, self._reporter = folder, manifest, reporter
        self._cache = Path(_cache_folder(folder, manifest))
        self._opened: Opened | None = None
        self._leases: list[_Lease | None] = []

    def for_query(self, sparql: str) -> ox.Store:
        """Return a store that gives this query's whole answer."""
        if self._manifest.counts["facts"] <= FEW_FACTS or (self._cache / _WHOLE).is_dir():
            return self.holding(None)
        from kb.query.predicates import predicates_of

        return self.holding(predicates_of(sparql, prefixes(self._manifest.base_iri)))

    def holding(self, wanted: Predicates) -> ox.Store:
        """Return a store with all triples of these predicates."""
        if (opened := self._opened) and opened.covers(wanted):
            return opened.store
        if not ((opened := self._largest()) and opened.covers(wanted)):
            with storage.lock(str(self._cache)):
                if not ((opened := self._largest()) and opened.covers(wanted)):
                    opened = self._grown(opened, wanted)
        self._opened = opened
        self._leases.append(opened.lease)  # a result may still stream from a store after the next
        for path in self._parts()[: None if opened.predicates is None else -1]:
            remove_unless_read(path, self._cache / f"{_WHOLE}.old")
        return opened.store

    def _parts(self) -> list[Path]:
        """Return the stores that hold only some predicates, the fullest last."""
        found = {path: path.name.rpartition("-")[2] for path in self._cache.glob(f"{_WHOLE}-*")}
        return sorted(found, key=lambda path: int(found[path]))

    def _largest(self) -> Opened | None:
        if (self._cache / _WHOLE).is_dir():
            return Opened(self._open(self._cache / _WHOLE), None)
        for path in self._parts()[-1:]:
            held = _Lease(path)
            with suppress(FileNotFoundError):  # a fuller one has just replaced it
                predicates = frozenset(orjson.loads((path / _PREDICATES).read_bytes()))
                return Opened(self._open(path), predicates, held)
        return None

    def _open(self, path: Path) -> ox.Store:
        try:
            return ox.Store.read_only(str(path))
        except (OSError, RuntimeError) as error:
            raise RelextError(
                f"The query cache is damaged ({error}). Delete {self._cache}."
            ) from None

    def _grown(self, last: Opened | None, wanted: Predicates) -> Opened:
        draft, held = self._cache / f"{_WHOLE}.loading", last.predicates if last else frozenset()
        assert held is not None
        shutil.rmtree(draft, ignore_errors=True)
        try:
            if last:
                last.store.backup(str(draft))
            self._load(draft, held, wanted)
            if wanted is not None:
                (draft / _PREDICATES).write_bytes(orjson.dumps(sorted(wanted := wanted | held)))
        except (OSError, RelextError, SyntaxError) as error:
            shutil.rmtree(draft, ignore_errors=True)
            raise RelextError(f"Cannot index the knowledge base for queries. {error}") from None
        draft.rename(self._cache / (_WHOLE if wanted is None else f"{_WHOLE}-{len(wanted)}"))
        opened = self._largest()
        assert opened
        return opened

    def _load(self, path: Path, held: frozenset[str], wanted: Predicates) -> None:
        store, known = ox.Store(str(path)), prefixes(self._manifest.base_iri)
        paths = [storage.join(self._folder, name) for name in self._manifest.rdf]
        sizes = {one: found.size if (found := storage.stat(one)) else 0 for one in paths}

        def load(path: str) -> int:
            with storage.unpacking(path, ".gz") as file:
                turtle = file.read()
            if held or wanted is not None:
                from kb.rdf.filtering import filtered

                named = held if wanted is None else wanted - held
                turtle = filtered(turtle, named, known, keep=wanted is not None)
            store.bulk_load(turtle, ox.RdfFormat.TURTLE, lenient=True)
            return sizes[path]

        paths.sort(key=lambda one: -sizes[one])
        with self._reporter.task("Indexing for queries, once", sum(sizes.values())) as advance:
            loaded = in_order(load, paths, min(cores(), _MOST_THREADS))
            for done in accumulate(loaded):
                advance(done, "")
            store.flush()
