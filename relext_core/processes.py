"""Run work in other processes, where it holds the GIL too much for threads or may crash."""

import gc
import os
import signal
import subprocess
import sys
import threading
from collections.abc import Callable, Mapping
from contextlib import suppress
from multiprocessing import Pipe
from multiprocessing.connection import Connection
from queue import Empty, SimpleQueue
from typing import Any

from relext_core.threads import stop_if_cancelled

POLL_SECONDS = 0.2
_ROOT = __file__.rsplit(os.sep, 2)[0]  # relext need not be installed
# A child takes this very copy of relext, but nothing else from its folder before the usual ones.
_START = (
    "import sys; sys.path.insert(0, sys.argv[1]); import relext_core; "
    "sys.path.append(sys.path.pop(0)); import {} as module; module.serve()"
)
# Otherwise glibc returns each batch's arrays to the system, and the next batch faults them in.
_HEAP = {"MALLOC_MMAP_THRESHOLD_": str(32 << 20), "MALLOC_TRIM_THRESHOLD_": str(256 << 20)}


class Child:
    """A child is a process that runs a module's `serve`, with a pipe each way."""

    def __init__(self, module: str, variables: Mapping[str, str] | None = None) -> None:
        (inbound, self.requests), (self.answers, outbound) = Pipe(False), Pipe(False)
        ends = inbound.fileno(), outbound.fileno()
        # Unlike multiprocessing, this does not run the user's main script again.
        self.process = subprocess.Popen(
            [sys.executable, "-P", "-c", _START.format(module), _ROOT, *map(str, ends)],
            stdin=subprocess.DEVNULL,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            env={**(variables or {}), **os.environ},
            pass_fds=ends,
            process_group=0,  # so that Ctrl-C is not taken for a crash
        )
        inbound.close()
        outbound.close()

    @property
    def is_alive(self) -> bool:
        """Return whether the process still runs."""
        return self.process.poll() is None

    def stop(self) -> int:
        """End the process, and return its status."""
        self.process.kill()
        self.requests.close()
        self.answers.close()
        return self.process.wait()


def own_pipes() -> tuple[Connection, Connection]:
    """Return the pipes of requests and of answers, in a child."""
    return Connection(int(sys.argv[-2])), Connection(int(sys.argv[-1]))


def serve() -> None:
    """Take a function, and answer each request with its result. Any error ends the process."""
    gc.set_threshold(200_000)  # imports make many objects and no garbage
    requests, answers = own_pipes()
    function = requests.recv()
    answers.send(None)
    while True:
        answers.send(function(*requests.recv()))


def _ask(child: Child, request: object) -> Any:
    child.requests.send(request)
    while not child.answers.poll(POLL_SECONDS):
        stop_if_cancelled()
    return child.answers.recv()


class Replicas[R]:
    """These are copies of a pure function in children, for the threads of this process to call.

    Once there are children, calls take turns among them and this process. If a child fails, its
    call and its later turns are this process's, so errors are raised here.
    """

    def __init__(self, function: Callable[..., R]) -> None:
        self._function, self._starting = function, threading.Lock()
        self._started: list[tuple[Child, threading.Thread]] = []
        self._free = SimpleQueue[Child | None]()  # None is a turn in this process
        self._free.put(None)

    def grow_to(self, count: int) -> None:
        """Start children until this many have been started. Nothing waits for them."""
        with self._starting, suppress(OSError):  # the system allows no more
            while len(self._started) < count:
                child = Child(__name__, _HEAP)
                thread = threading.Thread(target=self._prepare, args=[child], daemon=True)
                thread.start()
                self._started.append((child, thread))

    def _prepare(self, child: Child) -> None:
        signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGPIPE])  # `close` may cut this short
        try:
            _ask(child, self._function)
        except EOFError, OSError:
            self._free.put(None)
        else:
            self._free.put(child)

    def _turn(self) -> Child | None:
        while True:
            with suppress(Empty):
                return self._free.get(timeout=POLL_SECONDS)
            stop_if_cancelled()

    def __call__(self, *arguments: Any) -> R:
        """Return the function's result."""
        if not self._started:
            return self._function(*arguments)
        child, answering = self._turn(), None
        try:
            if child:
                with suppress(EOFError, OSError):
                    answer, answering = _ask(child, arguments), child
                    return answer
            return self._function(*arguments)
        finally:
            self._free.put(answering)

    def close(self) -> None:
        """End the children. No call may be under way."""
        for child, thread in self._started:
            child.process.kill()
            thread.join()
            child.stop()
