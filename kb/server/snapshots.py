"""The server shows one build. A newer one replaces it only when all of it is ready."""

import threading
import time
import weakref

from kb.build.manifest import read_manifest
from kb.query.reader import KnowledgeBase
from kb.query.store import remove_cached_store, require_embeddable
from kb.server.lookup.documents import Documents
from kb.server.lookup.doubtful import Doubtful
from kb.server.lookup.evidence import Evidence
from kb.server.lookup.index import Index
from kb.server.lookup.rows import StoredTable
from kb.server.settings import ServeOptions
from kb.server.workers import Workers
from relext_core import storage
from relext_core.errors import RelextError
from relext_core.progress import Reporter

_REMOTE_SECONDS = 10  # between looks at a manifest in object storage
_MOST_RETRY_SECONDS = 300
_PATIENCE_SECONDS = 3  # for a small new build, so that the request that finds it shows it


class Snapshot:
    """This is a loaded build. Its workers end, and its files may go, after its last request."""

    def __init__(self, base: KnowledgeBase, options: ServeOptions) -> None:
        require_embeddable(base.manifest)
        self.manifest, self.index, self.workers = base.manifest, Index(base), Workers(base, options)
        self.evidence, self.documents = Evidence(base), Documents(base)
        self.rejects = StoredTable(base, "rejects")
        self.judgements = [row for some in base.batches("judgements") for row in some.to_pylist()]
        self.doubtful = Doubtful(base)
        if options.review:
            self.doubtful.start()


class Snapshots:
    """This follows a folder's published build, and keeps one snapshot to serve."""

    def __init__(self, folder: str, options: ServeOptions, reporter: Reporter) -> None:
        self._folder, self._options, self._reporter = folder, options, reporter
        with reporter.task("Reading the entities and facts"):
            self._current = Snapshot(base := KnowledgeBase(folder), options)
        self.folder = base.folder
        self._tried, self._looked = self._current.manifest.fingerprint, time.monotonic()
        self._failures, self._retry_at = 0, 0.0
        self._lock = threading.Lock()
        self._loading = threading.Thread(
            target=self._current.workers.load, args=(reporter,), daemon=True
        )

    def start(self) -> None:
        """Start loading the first build's SPARQL store in the background."""
        self._loading.start()

    @property
    def is_changing(self) -> bool:
        """Return whether a newer build is being loaded."""
        return self._loading.is_alive() and self._tried != self._current.manifest.fingerprint

    def current(self, *, look_now: bool = False) -> Snapshot:
        """Return the snapshot to serve, after looking for a newer build if that is due."""
        due = storage.is_local(self._folder) or time.monotonic() > self._looked + _REMOTE_SECONDS
        if (
            (due or look_now)
            and not self._loading.is_alive()
            and self._lock.acquire(blocking=False)
        ):
            try:
                self._look()
            finally:
                self._lock.release()
        return self._current

    def _look(self) -> None:
        self._looked = time.monotonic()
        try:
            manifest = read_manifest(self._folder)
        except RelextError:  # what is loaded goes on being served
            return
        if manifest.fingerprint != self._tried:
            self._failures, self._retry_at = 0, 0.0
        if (
            manifest.fingerprint != self._current.manifest.fingerprint
            and self._looked >= self._retry_at
        ):
            self._tried, base = manifest.fingerprint, KnowledgeBase(self._folder, None, manifest)
            self._loading = threading.Thread(target=self._change_to, args=(base,), daemon=True)
            self._loading.start()
            self._loading.join(_PATIENCE_SECONDS)

    def _change_to(self, base: KnowledgeBase) -> None:
        try:
            snapshot = Snapshot(base, self._options)
        except Exception as error:  # whatever it was may pass, and the old build is still served
            self._reporter.remark(f"Cannot serve the new build yet. {error}")
            self._failures += 1
            self._retry_at = time.monotonic() + min(2 ** (self._failures - 1), _MOST_RETRY_SECONDS)
            return
        snapshot.workers.load(self._reporter)
        weakref.finalize(self._current, remove_cached_store, self._current.manifest)
        self._current = snapshot
        self._reporter.remark(
            f"Now serving the new build, of {base.manifest.counts['facts']:,} facts."
        )
