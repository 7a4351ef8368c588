"""The facts that are most worth a verdict are chosen here, once for a build, in the background."""

import threading

from kb.judgements.queue import queue_of
from kb.query.reader import KnowledgeBase
from kb.server.lookup.rows import Row
from relext_core.errors import RelextError


class Doubtful:
    """This holds a row of evidence for each fact of the review queue."""

    def __init__(self, base: KnowledgeBase) -> None:
        self._rows: list[Row] = []
        self._failure = ""
        self._thread = threading.Thread(target=self._choose, args=(base,), daemon=True)

    def _choose(self, base: KnowledgeBase) -> None:
        try:
            queue = queue_of(base.batches("evidence"))
            self._rows = queue.to_pylist() if queue else []
        except Exception as error:  # or the queue would seem to be done
            self._failure = f"Cannot choose the facts to review: {error}"

    def start(self) -> None:
        """Start reading the evidence."""
        self._thread.start()

    def wait(self, seconds: float) -> bool:
        """Return whether the facts are chosen, after waiting for at most this long."""
        self._thread.join(seconds)
        return not self._thread.is_alive()

    def rows(self) -> list[Row]:
        """Return the rows in the order in which to ask."""
        if self._failure:
            raise RelextError(self._failure)
        return self._rows
