"""What a server needs to show verdicts, and under --review to take them, is held here."""

import secrets
import shlex

from kb.server.review.file import JudgementFile
from kb.server.review.ledger import Ledger
from kb.server.review.queue import Queue
from kb.server.snapshots import Snapshot
from relext_core.errors import RelextError


class Review:
    """This is the file of a server that takes verdicts, with its queue and its forms' token."""

    def __init__(self, path: str, base_folder: str) -> None:
        self.file = JudgementFile(path, base_folder)
        self.queue, self.token = Queue(self.file), secrets.token_urlsafe(32)
        self.command = f"relext build … --judgements {shlex.quote(self.file.name)}"


class Desk:
    """This keeps the ledger up to date with the served build and the file."""

    def __init__(self, review: Review | None) -> None:
        self.review = review
        self._last: Ledger | None = None

    def ledger(self, snapshot: Snapshot) -> tuple[Ledger, str]:
        """Return the ledger and what is wrong with the file. A damaged one is left out of it."""
        contents, damage = None, ""
        try:
            contents = self.review.file.read() if self.review else None
        except RelextError as error:
            damage = str(error)
        last = self._last
        if not (last and last.manifest is snapshot.manifest and last.contents is contents):
            self._last = last = Ledger(snapshot, contents)
        return last, damage
