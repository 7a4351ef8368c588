"""Separate processes answer a build's queries, and are held to limits of time and memory."""

import multiprocessing
import queue
import threading
import time
import weakref
from collections.abc import Callable
from contextlib import suppress
from multiprocessing.process import BaseProcess

import psutil

from kb.query.reader import KnowledgeBase
from kb.server.answering import Answer, Question, answer_questions
from kb.server.settings import ServeOptions
from relext_core.progress import Advance, Reporter

WORKERS, MOST_WAITING = 2, 8
_POLL_SECONDS = 0.02
_ABANDONED = Answer(499, "The query was stopped, because its client went away.")


def _kill(process: BaseProcess) -> None:
    process.kill()
    process.join()


class _Worker:
    def __init__(self, base: KnowledgeBase) -> None:
        context = multiprocessing.get_context("spawn")  # a fork would copy other threads' locks
        self._connection, theirs = context.Pipe()
        process = context.Process(
            target=answer_questions, args=(theirs, base.folder, base.manifest), daemon=True
        )
        process.start()
        theirs.close()
        self._usage = psutil.Process(process.pid)
        self.stop = weakref.finalize(self, _kill, process)

    def wait_for_store(self, advance: Advance) -> Answer:
        try:
            while isinstance(message := self._connection.recv(), float):
                advance(round(100 * message), "")
        except EOFError, OSError:
            return Answer(500, "The query store's process ended while it loaded. Is memory short?")
        return message

    def memory(self) -> int:
        return self._usage.memory_info().rss

    def ask(
        self, question: Question, options: ServeOptions, is_abandoned: Callable[[], bool]
    ) -> Answer:
        """Return the answer to a query. Stop the worker if it breaks a limit, or nobody waits."""
        deadline, most = time.monotonic() + options.query_seconds, options.query_megabytes << 20
        problem = Answer(500, "The query ended its process. It may be nested too deeply.")
        with suppress(EOFError, OSError, psutil.Error):
            self._connection.send(question)
            while not self._connection.poll(_POLL_SECONDS):
                if is_abandoned():
                    problem = _ABANDONED
                    break
                if time.monotonic() > deadline:
                    limit = f"{options.query_seconds:g} seconds (--query-seconds)"
                elif self.memory() > most:
                    limit = f"{options.query_megabytes} MB of memory (--query-megabytes)"
                else:
                    continue
                problem = Answer(
                    503,
                    f"The query was stopped at the limit of {limit}. Narrow it, or add a LIMIT.",
                )
                break
            else:
                answer = self._connection.recv()
                if self.memory() > most / 2:  # what it kept would count against the next query
                    self.stop()
                return answer
        self.stop()
        return problem


class Workers:
    """This pool's first process loads the store, if not cached. Others start when needed."""

    def __init__(self, base: KnowledgeBase, options: ServeOptions) -> None:
        self._base, self._options = base, options
        self._idle: queue.LifoQueue[_Worker | None] = queue.LifoQueue()
        self._waiting = threading.Semaphore(MOST_WAITING)
        self.ready, self.percent = threading.Event(), 0
        self.seconds = options.query_seconds

    def load(self, reporter: Reporter) -> None:
        """Start the first process, and wait until it has loaded the store or failed to."""
        worker = _Worker(self._base)
        with reporter.task("Loading the SPARQL store", 100) as advance:

            def note(percent: int, _: str) -> None:
                self.percent = percent
                advance(percent, "")

            if (answer := worker.wait_for_store(note)).status != 200:
                reporter.remark(answer.body)
        for one in [None] * (WORKERS - 1) + [worker if answer.status == 200 else None]:
            self._idle.put(one)
        self.ready.set()

    def ask(self, question: Question, is_abandoned: Callable[[], bool]) -> Answer:
        """Return a free process's answer, or a 503 if none is free in time."""
        # Waiting queries must not take all of the server's threads from the pages.
        if self._waiting.acquire(blocking=False):
            try:
                deadline = time.monotonic() + self.seconds
                while time.monotonic() < deadline:
                    if is_abandoned():
                        return _ABANDONED
                    with suppress(queue.Empty):
                        worker = self._idle.get(timeout=5 * _POLL_SECONDS)
                        return self._ask(worker, question, is_abandoned)
            finally:
                self._waiting.release()
        if self.ready.is_set():
            return Answer(503, "The server is busy with other queries. Try again soon.")
        return Answer(503, f"The SPARQL store is loading: {self.percent}%. Try again soon.")

    def _ask(
        self, worker: _Worker | None, question: Question, is_abandoned: Callable[[], bool]
    ) -> Answer:
        try:
            if worker is None or not worker.stop.alive:
                worker = _Worker(self._base)
                if (answer := worker.wait_for_store(lambda *_: None)).status != 200:
                    worker.stop()
                    return answer
            return worker.ask(question, self._options, is_abandoned)
        finally:
            self._idle.put(worker)
