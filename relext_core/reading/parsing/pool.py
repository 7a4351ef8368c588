"""Parsers run in a pool of processes, one for each core, which are started when needed."""

import atexit
import os
import signal
import subprocess
import sys
import threading
import time
from contextlib import suppress
from multiprocessing import Pipe

import orjson

from relext_core.errors import RelextError
from relext_core.reading.parsing.document import Document, too_large
from relext_core.threads import cores, stop_if_cancelled

MOST_SECONDS, MOST_MEMORY = 120.0, 4 << 30  # for one file
_WAITS = 5  # times as long by the clock, for a parser that hangs without working
_POLL_SECONDS = 0.2
_KEEPS_BYTES = 16 << 20  # after a larger file the process ends, and so returns its memory
_ROOT = __file__.rsplit(os.sep, __name__.count(".") + 1)[0]  # relext need not be installed
_START = f"import sys; sys.path.append(sys.argv[1]); import {__package__}.worker as w; w.serve()"


class _Worker:
    def __init__(self) -> None:
        (inbound, self._requests), (self._answers, outbound) = Pipe(False), Pipe(False)
        ends = inbound.fileno(), outbound.fileno()
        # Unlike multiprocessing, this does not run the user's main script again.
        self._process = subprocess.Popen(
            [sys.executable, "-P", "-c", _START, _ROOT, *map(str, ends)],
            stdin=subprocess.DEVNULL,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            pass_fds=ends,
            process_group=0,  # so that Ctrl-C is not taken for a crash
        )
        inbound.close()
        outbound.close()

    @property
    def is_alive(self) -> bool:
        return self._process.poll() is None

    def stop(self) -> int:
        self._process.kill()
        self._requests.close()
        self._answers.close()
        return self._process.wait()

    def parse(self, parser: str, data: bytes) -> Document:
        deadline = time.monotonic() + _WAITS * MOST_SECONDS
        with suppress(EOFError, OSError):
            order = orjson.dumps([parser, MOST_SECONDS, MOST_MEMORY])
            self._requests.send_bytes(b"\n".join([order, data]))
            while time.monotonic() < deadline:
                if self._answers.poll(_POLL_SECONDS):
                    answer = orjson.loads(self._answers.recv_bytes())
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
