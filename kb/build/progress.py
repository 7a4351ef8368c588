"""This shows a local build's progress. Beam copies a step's arguments, so steps look it up."""

import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

from kb.build.settings import Build
from relext_core.progress import Reporter

STAGES = CLASSIFYING, MERGING, LINKING, FUSING, DESCRIBING = (
    "Classifying",
    "Merging aliases",
    "Linking entities",
    "Fusing facts",
    "Writing entities",
)
_STEPS = 10_000


class _Display(ExitStack):
    def __init__(self, reporter: Reporter) -> None:
        super().__init__()
        self._reporter, self._lock, self._stage = reporter, threading.Lock(), -1
        self._done = self._skipped = 0.0
        self._advance = self.enter_context(reporter.task("Planning the build"))

    def add(self, stage: str, share: float, skipped: bool) -> None:
        with self._lock:
            if STAGES.index(stage) > self._stage:
                self.close()
                self._stage, self._done, self._skipped = STAGES.index(stage), 0, 0
                self._advance = self.enter_context(self._reporter.task(stage, _STEPS))
            if STAGES.index(stage) == self._stage:
                # What an earlier run did took no time, and must not speed the estimate up.
                if skipped:
                    self._skipped += share
                else:
                    self._done += share
                left = max(1 - self._skipped, self._done, 1e-9)
                self._advance(round(_STEPS * self._done / left), "")


_displays: dict[str, _Display] = {}


@contextmanager
def showing(build: Build, reporter: Reporter) -> Iterator[None]:
    """Pass on to the reporter what this build's steps tell `advance`."""
    with _Display(reporter) as _displays[build.out]:
        try:
            yield
        finally:
            del _displays[build.out]


def advance(build: Build, stage: str, share: float, *, skipped: bool = False) -> None:
    """Count a share of a stage as done. In another machine's worker, nobody listens."""
    if display := _displays.get(build.out):
        display.add(stage, share, skipped)
