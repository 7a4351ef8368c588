"""Messages and progress go to standard error. Users' text never acts as control codes."""

import codecs
import io
import re
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any, BinaryIO, cast

from relext_core.progress import Advance, Reporter

_LOG_SECONDS, _NOTEBOOK_SECONDS = 15, 0.25
_SKIPPING_SECONDS = 1  # in which a resumed task passes over its finished parts


def printable(text: str) -> str:
    """Spell out control characters, except tabs and line feeds."""
    return re.sub(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]", lambda found: repr(found[0])[1:-1], text)


class _Printable(io.RawIOBase):
    def __init__(self) -> None:
        self._decoder = io.IncrementalNewlineDecoder(codecs.getincrementaldecoder("utf-8")(), False)

    def writable(self) -> bool:
        return True

    def write(self, data: Any) -> int:
        text = self._decoder.decode(bytes(data)).replace("\r\n", "\n")
        sys.stdout.buffer.write(printable(text).encode())
        return len(data)


def output() -> BinaryIO:
    """Return standard output: exact in a pipe, and with control codes spelled out on a terminal."""
    return cast(BinaryIO, _Printable()) if sys.stdout.isatty() else sys.stdout.buffer


def say(message: str) -> None:
    """Print a message to standard error, with its control characters spelled out."""
    print(printable(message), file=sys.stderr, flush=True)


@cache
def say_once(message: str) -> None:
    """Print a message unless this process has printed it already."""
    say(message)


def say_if_watched(message: str) -> None:
    """Print a message once, and only to a terminal."""
    if sys.stderr.isatty():
        say_once(message)


def fail(message: str) -> None:
    """Print an error message. It does not exit."""
    say(f"Error: {message}")


class Terminal(Reporter):
    """This reporter shows remarks and progress to the user."""

    def remark(self, message: str) -> None:
        say(message)

    @contextmanager
    def task(self, name: str, total: int | None = None) -> Iterator[Advance]:
        """Show a live bar in a terminal or a notebook, and in a log a line now and then."""
        if "ipykernel" in sys.modules:
            with _in_notebook(name, total) as advance:
                yield advance
            return
        if not sys.stderr.isatty():
            yield _logged(name, total)
            return
        from rich import progress
        from rich.console import Console

        columns = [progress.SpinnerColumn(), name, progress.TimeElapsedColumn()]
        if total:
            columns += [progress.BarColumn(), progress.TimeRemainingColumn(), "{task.description}"]
        settings = {"transient": True, "redirect_stdout": False, "refresh_per_second": 4}
        with progress.Progress(*columns, console=Console(stderr=True), **settings) as bar:  # type: ignore[arg-type]
            shown = bar.add_task("", total=total)
            yield lambda done, note: bar.update(shown, completed=done, description=note)


@contextmanager
def _in_notebook(name: str, total: int | None) -> Iterator[Advance]:
    """Show progress as plain text that is updated in place, which needs no widgets."""
    from IPython.display import display

    shown, last = display({"text/plain": f"{name} …"}, raw=True, display_id=True), 0.0

    def advance(done: int, note: str) -> None:
        nonlocal last
        if shown and total and time.monotonic() - last > _NOTEBOOK_SECONDS:
            last, bar = time.monotonic(), "█" * (30 * done // total)
            shown.update({"text/plain": f"{name} {bar:░<30} {done / total:.0%} {note}"}, raw=True)

    yield advance
    if shown:
        shown.update({"text/plain": f"{name}: done"}, raw=True)


def _logged(name: str, total: int | None) -> Advance:
    start = since = last = time.monotonic()
    skipped = None

    def advance(done: int, note: str) -> None:
        nonlocal since, last, skipped
        now = time.monotonic()
        if skipped is None or now - start < _SKIPPING_SECONDS:
            since = last = now
            skipped = done  # an earlier run's work says nothing of the speed
        elif total and done > skipped and now - last > _LOG_SECONDS:
            last, left = now, (now - since) * (total - done) / (done - skipped)
            say(
                ", ".join(filter(None, [f"{name}: {done / total:.0%}", f"{left:.0f} s left", note]))
            )

    return advance
