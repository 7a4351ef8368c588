"""A build's graph is run here, or by a service that must be checked, awaited and cancelled."""

import logging
import os
import re
import shlex
import signal
import tempfile
import threading
import time
import uuid
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

from kb.build import progress
from kb.build.settings import Build
from kb.build.staging import staged
from pipelines import worker
from pipelines.beam_internals import PipelineOptions, beam, is_interruption, loopback_only
from relext_core import storage
from relext_core.errors import RelextError
from relext_core.progress import Reporter
from relext_core.threads import cores

# Adds a build's steps to a pipeline. The number is how many threads each step should use.
Graph = Callable[[Any, Build, int], None]

# As an option, or inside one's value as NAME=value or in JSON. Words are parted by a NUL.
_SECRET = re.compile(
    r"""(?:secret|password|token|key|credential)[\w-]*["']?(?:\0|\s*[=:]\s*["']?)(?!--)([^\0"']+)""",
    re.I,
)
_OURS = re.compile(r"RelextError: (.*?)(?: \[while running .*)?$", re.M)
_JAVA_FRAME = re.compile(r"\n\t+(at |\.\.\. ).*|\\n\\t(at |\.\.\. )[^\\]*")  # also inside JSON
_LOGS = (
    "options.pipeline_options",
    "runners.common",
    "runners.dataflow.dataflow_runner",
    "runners.dataflow.internal.apiclient",
    "runners.portability.stager",
    "runners.worker.sdk_worker",
    "utils.retry",
)
_ATTEMPTS, _RETRY_SECONDS = 4, 20  # in which a cluster notices that a machine is gone


class MachineFault(RuntimeError):
    """A job failed, but not in our code, so that another attempt may pass."""


@dataclass(frozen=True, kw_only=True)
class Places:
    """These are a build's locations as the user wrote them."""

    corpus: str
    out: str
    entities: str = ""
    parses: bool = False  # whether the model needs spaCy


class _Options(PipelineOptions):
    """Beam parses its options anew for each view, hundreds of times while a graph is made."""

    @lru_cache(maxsize=64)  # noqa: B019
    def view_as(self, cls: type) -> Any:
        return super().view_as(cls)


class Runner:
    """This runs a graph on threads, because Beam's own local workers listen on every interface."""

    name, routine = "FnApiRunner", "RelextError|KeyboardInterrupt"

    def __init__(self, beam_args: str) -> None:
        try:
            self._given = shlex.split(beam_args)
        except ValueError as error:
            raise RelextError(f"--beam-args cannot be split into words: {error}.") from None
        self.given = self.options()
        try:
            self._values = self.given.get_all_options(retain_unknown_options=True)
        except SystemExit:  # argparse has said what is wrong
            raise RelextError("Beam did not accept --beam-args.") from None

    def options(self, defaults: Sequence[str] = (), forced: Sequence[str] = ()) -> Any:
        """Return Beam's options: --beam-args override `defaults`, and `forced` overrides both."""
        # The list also keeps Beam from reading Luigi's command line.
        flags = [f"--runner={self.name}", "--no_save_main_session", *defaults, *self._given]
        return _Options([*flags, *forced])

    def option(self, name: str) -> Any:
        """Return the value that Beam reads for one option from --beam-args, or its default."""
        return self._values.get(name)

    def pipeline(self, options: Any) -> Any:
        """Return an empty pipeline, or raise RelextError if Beam rejects the options."""
        try:
            return beam.Pipeline(options=options)
        except ValueError as error:
            raise RelextError(f"Beam did not accept --beam-args: {self.masked(error)}") from None

    def masked(self, message: object) -> str:
        """Return a message without the secrets of --beam-args, or of any URL."""
        text = storage.shown_in(str(message))
        for secret in _SECRET.findall("\0".join(self._given)):
            text = text.replace(secret, "***")
        return text

    @contextmanager
    def quiet_beam(self) -> Iterator[None]:
        """Keep secrets out of Beam's log, and also what is routine or will be raised."""

        def is_news(record: logging.LogRecord) -> bool:
            raised = record.exc_info[1] if record.exc_info else None
            message = record.getMessage().partition(" Traceback for above exception")[0]
            record.msg, record.args = self.masked(message.rstrip()), ()
            return not (isinstance(raised, RelextError) or re.search(self.routine, record.msg))

        loggers = [logging.root, *(logging.getLogger(f"apache_beam.{name}") for name in _LOGS)]
        for logger in loggers:
            logger.addFilter(is_news)
        try:
            yield
        finally:
            for logger in loggers:
                logger.removeFilter(is_news)

    def check(self, places: Places) -> None:
        """Fail now on what would fail after training."""

    def run(self, graph: Graph, build: Build, paths: Sequence[str], reporter: Reporter) -> None:
        """Run a build's graph to its end. `paths` are those of the corpus's files."""
        with self.quiet_beam(), progress.showing(build, reporter):
            pipeline = self.pipeline(self.given)
            graph(pipeline, build, cores())
            try:
                pipeline.run().wait_until_finish()
            except RelextError as error:
                raise type(error)(re.sub(r" \[while running '.*'\]$", "", str(error))) from None
            except RuntimeError as error:
                if is_interruption(error):
                    raise KeyboardInterrupt from None
                raise


class Service(Runner):
    """A service runs the graph as a job elsewhere, which is submitted again if a machine fails."""

    title = ""
    # An argument that Beam cannot parse at first may be the service's own.
    routine = r"RelextError|^java\.|binary-compatible|^Unparseable argument|^Console URL"

    @property
    def works_here(self) -> bool:
        """Return whether our code runs in this process, though the service directs it."""
        return False

    @property
    def has_own_workers(self) -> bool:
        """Return whether the user prepared the workers' image or machines."""
        raise NotImplementedError

    def defaults(self, out: str, shards: int = 1) -> list[str]:
        """Return the flags that the service needs, which --beam-args may override."""
        raise NotImplementedError

    def describe(self, result: Any, job: str) -> str:
        """Return the line that tells the user where the job went."""
        raise NotImplementedError

    def wait(self, result: Any, job: str) -> None:
        """Wait until the job ends, and raise if it failed."""
        result.wait_until_finish()

    def cancel(self, result: Any, job: str) -> None:
        """Stop the job if it still runs. `result` is None if it was being submitted."""
        raise NotImplementedError

    def tidy(self, result: Any) -> None:
        """Remove what submitting the job left with the service."""

    def require_reachable(self, flag: str, location: str) -> None:
        """Refuse a location that the service's workers cannot reach."""
        raise NotImplementedError

    def check(self, places: Places) -> None:
        if self.works_here:
            return
        self.require_reachable("--corpus", places.corpus)
        self.require_reachable("--out", places.out)
        if places.parses and not self.has_own_workers:
            raise RelextError(
                f"{self.title}'s workers do not have spaCy, which a feature classifier needs. "
                "Install it and its model in a worker image of your own."
            )
        is_spacy = places.entities and not storage.stat(places.entities)
        if is_spacy and (os.path.isdir(places.entities) or not self.has_own_workers):
            raise RelextError(
                f"{self.title}'s workers do not have the spaCy model {places.entities}. Install it "
                "in a worker image of your own, and pass its package's name to --entities."
            )

    def run(self, graph: Graph, build: Build, paths: Sequence[str], reporter: Reporter) -> None:
        flags = ["--experiments=disable_logging_submission_environment"]
        with tempfile.TemporaryDirectory() as folder, self.quiet_beam(), _interruptible():
            if not self.works_here:
                with reporter.task("Copying the model for the workers"):
                    build = staged(build)
                wheel = worker.write_wheel(folder, worker.requirements(build, [build.out, *paths]))
                flags.append(f"--extra_package={wheel}")
            shards = max(len(paths), build.stored_bytes // build.shard_bytes)
            for attempt in range(1, _ATTEMPTS + 1):
                # No other job has this name, so ours can be cancelled before its id is known.
                job = f"{self.option('job_name') or 'relext'}-{uuid.uuid4().hex[:12]}"
                options = self.options(
                    self.defaults(build.out, shards), [*flags, f"--job_name={job}"]
                )
                graph(pipeline := self.pipeline(options), build, 1)
                try:
                    self._submit(pipeline, job, reporter)
                    return
                except Exception as error:  # Beam's errors share no base class
                    failure = self._explained(error, job)
                    if attempt == _ATTEMPTS or not isinstance(error, MachineFault):
                        raise RelextError(failure) from None
                reporter.remark(f"{failure}\nSubmitting it again in {_RETRY_SECONDS} s.")
                time.sleep(_RETRY_SECONDS)

    def _explained(self, error: Exception, job: str) -> str:
        trace = _JAVA_FRAME.sub("", self.masked(error)).strip()
        if found := _OURS.findall(trace):
            return found[-1]
        return f"The {self.title} job {job} failed; its finished shards are kept. {trace[-3000:]}"

    def _submit(self, pipeline: Any, job: str, reporter: Reporter) -> None:
        result = None
        try:
            with reporter.task(f"Submitting the job to {self.title}"), loopback_only():
                result = pipeline.run()
            reporter.remark(self.describe(result, job))
            with reporter.task(f"Building on {self.title}"):
                self.wait(result, job)
        except BaseException as error:  # after an error too: we may only have lost touch with it
            if self._stopped(result, job, reporter) and not isinstance(error, Exception):
                reporter.remark(f"Cancelled the {self.title} job {job}.")
            raise
        finally:
            with suppress(Exception):
                self.tidy(result)

    def _stopped(self, result: Any, job: str, reporter: Reporter) -> bool:
        try:
            self.cancel(result, job)
        except Exception as error:
            reporter.remark(f"The job {job} may still run. Cancel it by hand: {self.masked(error)}")
            return False
        return True


@contextmanager
def _interruptible() -> Iterator[None]:
    """Make SIGTERM and a closed terminal a Ctrl-C, so that they cancel the job too."""
    is_main = threading.current_thread() is threading.main_thread()
    numbers = [getattr(signal, name, None) for name in ("SIGTERM", "SIGHUP") if is_main]
    fatal = [one for one in numbers if one and signal.getsignal(one) == signal.SIG_DFL]
    for number in fatal:
        signal.signal(number, signal.default_int_handler)
    try:
        yield
    finally:
        for number in fatal:
            signal.signal(number, signal.SIG_DFL)
