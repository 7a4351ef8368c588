"""How long work tells the user where it is. The default says nothing."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager

Advance = Callable[[int, str], None]  # steps done in all, and a note


def listed(names: Sequence[str], most: int = 8) -> str:
    return ", ".join(names[:most]) + (f" and {len(names) - most} more" if len(names) > most else "")


def counted(number: int, noun: str, plural: str = "") -> str:
    """Return a number with its noun, such as "1,200 pairs"."""
    return f"{number:,} {noun if number == 1 else plural or noun + 's'}"


class Reporter:
    def remark(self, message: str) -> None:
        """Something that the user should know."""

    @contextmanager
    def task(self, name: str, total: int | None = None) -> Iterator[Advance]:
        yield lambda done, note: None


def on_compiling() -> None:
    """Called before a kernel is compiled. A command replaces it, to explain the wait."""
