"""Set Beam up for a runner."""

import logging
import re
import shlex
from collections.abc import Iterable, Iterator
from contextlib import contextmanager

from pipelines.lean_beam import PipelineOptions, beam
from pipelines.settings import RUNNERS, RunOptions
from relext_core import storage
from relext_core.errors import RelextError
from relext_core.threads import cores


def beam_pipeline(options: RunOptions, locations: Iterable[str]) -> tuple[beam.Pipeline, int]:
    """An empty pipeline, and how many threads each of its steps should use."""
    if options.runner == "dataflow":
        for path in filter(storage.is_local, locations):
            raise RelextError(f"Dataflow's workers cannot reach {path}. Put it in object storage.")
    try:
        extra = shlex.split(options.beam_args)
    except ValueError as error:
        raise RelextError(f"--beam-args cannot be split into words: {error}.") from None
    # The list also keeps Beam from reading Luigi's command line.
    flags = [f"--runner={RUNNERS[options.runner]}", "--no_save_main_session", *extra]
    # Beam's own local workers listen on every interface, so there we use one, with our threads.
    threads = cores() if options.runner == "local" else 1
    try:
        return beam.Pipeline(options=PipelineOptions(flags)), threads
    except SystemExit:  # argparse has said what is wrong
        raise RelextError("Beam did not accept --beam-args.") from None
    except ValueError as error:
        raise RelextError(f"Beam did not accept --beam-args: {error}") from None


@contextmanager
def plain_errors() -> Iterator[None]:
    """Let a user's mistake out of Beam as its message alone, with no traceback in the log."""

    def is_unexpected(record: logging.LogRecord) -> bool:
        raised = record.exc_info[1] if record.exc_info else None
        return not isinstance(raised, RelextError) and "RelextError" not in record.getMessage()

    loggers = [
        logging.getLogger(f"apache_beam.runners.{name}") for name in ("common", "worker.sdk_worker")
    ]
    for logger in loggers:
        logger.addFilter(is_unexpected)
    try:
        yield
    except RelextError as error:
        raise RelextError(re.sub(r" \[while running '.*'\]$", "", str(error))) from None
    finally:
        for logger in loggers:
            logger.removeFilter(is_unexpected)
