"""How a build's graph is run: here, or by a service that must be checked, awaited and cancelled."""

import logging
import os
import re
import shlex
import signal
import tempfile
import threading
import uuid
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

from kb import progress
from kb.settings import Build
from kb.staging import staged
from pipelines import worker
from pipelines.lean_beam import PipelineOptions, beam
from relext_core import storage
from relext_core.errors import RelextError
from relext_core.progress import Reporter
from relext_core.threads import cores

# Adds a build's steps to a pipeline. The number is how many threads each step should use.
Graph = Callable[[Any, Build, int], None]

_SECRET = re.compile(r"--\w*(?:secret|password|token|key|credential)\w*(?:=(.*))?", re.I | re.S)
_OURS = re.compile(r"RelextError: (.*?)(?: \[while running .*)?$", re.M)


@dataclass(frozen=True, kw_only=True)
class Places:
    """A build's locations as the user wrote them."""

    corpus: str
    out: str
    entities: str = ""


class Runner:
    """In this process, on threads: Beam's own local workers listen on every interface."""

    name = "FnApiRunner"

    def __init__(self, beam_args: str) -> None:
        try:
            self._given = shlex.split(beam_args)
        except ValueError as error:
            raise RelextError(f"--beam-args cannot be split into words: {error}.") from None
        self.given = self.options()

    def options(self, defaults: Sequence[str] = (), forced: Sequence[str] = ()) -> Any:
        # The list also keeps Beam from reading Luigi's command line.
        flags = [f"--runner={self.name}", "--no_save_main_session", *defaults, *self._given]
        try:
            options = PipelineOptions([*flags, *forced])
            options.get_all_options(drop_default=True)
        except SystemExit:  # argparse has said what is wrong
            raise RelextError("Beam did not accept --beam-args.") from None
        return options

    def option(self, name: str) -> Any:
        return self.given.get_all_options().get(name)

    def pipeline(self, options: Any) -> Any:
        try:
            return beam.Pipeline(options=options)
        except ValueError as error:
            raise RelextError(f"Beam did not accept --beam-args: {self.masked(error)}") from None

    def masked(self, message: object) -> str:
        """Without the secrets of --beam-args, or of any URL."""
        text = storage.shown_in(str(message))
        for word, following in zip(self._given, [*self._given[1:], ""], strict=False):
            if (found := _SECRET.fullmatch(word)) and (value := found[1] or following):
                text = text.replace(value, "***")
        return text

    def check(self, places: Places) -> None:
        """Fail now on what would fail after training."""

    def run(self, graph: Graph, build: Build, paths: Sequence[str], reporter: Reporter) -> None:
        pipeline = self.pipeline(self.given)
        with _quiet_beam(), progress.showing(build, reporter):
            graph(pipeline, build, cores())
            try:
                pipeline.run().wait_until_finish()
            except RelextError as error:
                raise RelextError(re.sub(r" \[while running '.*'\]$", "", str(error))) from None


class Service(Runner):
    title = ""

    @property
    def works_here(self) -> bool:
        """Whether our code runs in this process, though the service directs it."""
        return False

    @property
    def has_own_workers(self) -> bool:
        """Whether the user prepared the workers' image or machines."""
        raise NotImplementedError

    def defaults(self, out: str) -> list[str]:
        raise NotImplementedError

    def describe(self, result: Any, job: str) -> str:
        raise NotImplementedError

    def cancel(self, result: Any, job: str) -> None:
        """`result` is None if the job was being submitted."""
        raise NotImplementedError

    def require_reachable(self, flag: str, location: str) -> None:
        raise NotImplementedError

    def check(self, places: Places) -> None:
        if self.works_here:
            return
        self.require_reachable("--corpus", places.corpus)
        self.require_reachable("--out", places.out)
        is_spacy = places.entities and not storage.stat(places.entities)
        if is_spacy and (os.path.isdir(places.entities) or not self.has_own_workers):
            raise RelextError(
                f"{self.title}'s workers do not have the spaCy model {places.entities}. Install it "
                "in a worker image of your own, and pass its package's name to --entities."
            )

    def run(self, graph: Graph, build: Build, paths: Sequence[str], reporter: Reporter) -> None:
        # No other job has this name, so ours can be cancelled before its id is known.
        job = f"{self.option('job_name') or 'relext'}-{uuid.uuid4().hex[:12]}"
        forced = [f"--job_name={job}", "--experiments=disable_logging_submission_environment"]
        with tempfile.TemporaryDirectory() as folder, _quiet_beam():
            if not self.works_here:
                with reporter.task("Copying the model for the workers"):
                    build = staged(build)
                wheel = worker.write_wheel(folder, worker.requirements(build, [build.out, *paths]))
                forced.append(f"--extra_package={wheel}")
            pipeline = self.pipeline(self.options(self.defaults(build.out), forced))
            graph(pipeline, build, 1)
            self._submit(pipeline, job, reporter)

    def _submit(self, pipeline: Any, job: str, reporter: Reporter) -> None:
        result = None
        try:
            with _interruptible(), reporter.task(f"Submitting the job to {self.title}"):
                result = pipeline.run()
            reporter.remark(self.describe(result, job))
            with _interruptible(), reporter.task(f"Building on {self.title}"):
                result.wait_until_finish()
        except KeyboardInterrupt:
            self._stop(result, job, reporter)
            raise
        except Exception as error:  # Beam's errors share no base class
            self._stop(result, job, Reporter())  # we may only have lost touch with it
            if found := _OURS.findall(str(error)):
                raise RelextError(self.masked(found[-1])) from None
            raise RelextError(
                f"The {self.title} job {job} failed. Finished shards are kept for the next run. "
                f"{self.masked(error)[-3000:]}"
            ) from None

    def _stop(self, result: Any, job: str, reporter: Reporter) -> None:
        try:
            self.cancel(result, job)
            reporter.remark(f"Cancelled the {self.title} job {job}.")
        except Exception as error:
            reporter.remark(
                f"Could not cancel the job {job}, so do it by hand: {self.masked(error)}"
            )


@contextmanager
def _interruptible() -> Iterator[None]:
    """Make SIGTERM a Ctrl-C, and undo the handler with which Beam would stop its job server."""
    numbers = (signal.SIGINT, signal.SIGTERM) * (
        threading.current_thread() is threading.main_thread()
    )
    before = [signal.signal(number, signal.default_int_handler) for number in numbers]
    try:
        yield
    finally:
        for number, handler in zip(numbers, before, strict=True):
            signal.signal(number, handler)


@contextmanager
def _quiet_beam() -> Iterator[None]:
    """Keep a user's mistake out of the log, since it is raised, and a warning about any wheel."""

    def is_news(record: logging.LogRecord) -> bool:
        raised = record.exc_info[1] if record.exc_info else None
        known = re.search("RelextError|binary-compatible", record.getMessage())
        return not (known or isinstance(raised, RelextError))

    names = "common", "worker.sdk_worker", "portability.stager", "dataflow.dataflow_runner"
    loggers = [logging.root, *(logging.getLogger(f"apache_beam.runners.{name}") for name in names)]
    for logger in loggers:
        logger.addFilter(is_news)
    try:
        yield
    finally:
        for logger in loggers:
            logger.removeFilter(is_news)
