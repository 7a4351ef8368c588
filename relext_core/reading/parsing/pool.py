"""Parsers run in a pool of processes, one for each core, which are started when needed."""

import atexit
import os
import signal
import threading
import time
from contextlib import suppress

import orjson

from relext_core.errors import RelextError
from relext_core.processes import POLL_SECONDS, Child
from relext_core.reading.parsing.document import Document, too_large
from relext_core.threads import cores, stop_if_cancelled

MOST_SECONDS, MOST_MEMORY = 120.0, 4 << 30  # for one file
_WAITS = 5  # times as long by the clock, for a parser that hangs without working
_KEEPS_BYTES = 16 << 20  # after a larger file the process ends, and so returns its memory


class _Worker(Child):
    def __init__(self) -> None:
        super().__init__(f"{__package__}.worker")

    def parse(self, parser: str, data: bytes) -> Document:
        deadline = time.monotonic() + _WAITS * MOST_SECONDS
        with suppress(EOFError, OSError):
            order = orjson.dumps([parser, MOST_SECONDS, MOST_MEMORY])
            self.requests.send_bytes(b"\n".join([order, data]))
            while time.monotonic() < deadline:
                if self.answers.poll(POLL_SECONDS):
                    answer = orjson.loads(self.answers.recv_bytes())
                    if isinstance(answer, str):
                        raise RelextError(f"A parser cannot be loaded: {answer}. Install it.")
                    return Document(*answer)
                stop_if_cancelled()
        if self.stop() == -signal.SIGPROF or time.monotonic() >= deadline:
            return Document(problem=str(too_large("the time to read it", f"{MOST_SECONDS:g} s")))
        return Document(problem="the parser crashed on it, or ran out of memory. Save it again")


_idle: list[_Worker] = []
_slots = threading.Semaphore(cores())
os.register_at_fork(after_in_child=_idle.clear)


@atexit.register
def stop_parsers() -> None:
    """End the idle processes."""
    with suppress(IndexError):
        while True:
            _idle.pop().stop()


def _free_worker() -> _Worker:
    with suppress(IndexError):
        while not (worker := _idle.pop()).is_alive:
            worker.stop()
        return worker
    return _Worker()


def parse(parser: str, data: bytes) -> Document:
    """Return what the function `parse` of the module `parser` makes of a file, or its problem."""
    with _slots:
        worker, is_sound = _free_worker(), False
        try:
            document = worker.parse(parser, data)
            is_sound = worker.is_alive and len(data) < _KEEPS_BYTES
            return document
        finally:
            if is_sound:
                _idle.append(worker)
            else:
                worker.stop()
