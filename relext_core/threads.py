"""Run work that is free of the GIL on several cores."""

import os
import threading
from collections import deque
from collections.abc import Callable, Generator, Iterable
from concurrent.futures import CancelledError, Future, ThreadPoolExecutor

_local = threading.local()


def cores() -> int:
    """Return how many cores this process may use."""
    return os.process_cpu_count() or 1


def stop_if_cancelled() -> None:
    """Raise if this thread's `in_order` has stopped, so that Ctrl-C need not wait for long work."""
    if (stop := getattr(_local, "stop", None)) and stop.is_set():
        raise CancelledError


def in_order[A, B](
    function: Callable[[A], B], items: Iterable[A], threads: int, *, ahead: int = 0
) -> Generator[B]:
    """Map on threads, at most `ahead` items (by default two a thread) before the consumer.

    When it fails or is interrupted, any `in_order` that its threads are running stops too.
    """
    stop = threading.Event()
    waiting: deque[Future[B]] = deque()
    pool = ThreadPoolExecutor(threads, initializer=setattr, initargs=(_local, "stop", stop))
    try:
        for item in items:
            stop_if_cancelled()
            if threads == 1:
                yield function(item)
                continue
            try:
                waiting.append(pool.submit(function, item))
            except RuntimeError:  # pools take no work once the main thread has ended
                waiting.append(done := Future[B]())
                done.set_result(function(item))
            if len(waiting) >= (ahead or 2 * threads):
                yield waiting.popleft().result()
        while waiting:
            yield waiting.popleft().result()
    finally:
        stop.set()
        pool.shutdown(cancel_futures=True)
