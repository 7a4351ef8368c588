"""Long work tells the user where it is through a reporter. The default says nothing."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager

Advance = Callable[[int, str], None]  # steps done in all, and a note


def listed(names: Sequence[str], most: int = 8) -> str:
    """Join the first `most` names with commas, and count the rest."""
    return ", ".join(names[:most]) + (f" and {len(names) - most} more" if len(names) > most else "")


def counted(number: int, noun: str, plural: str = "") -> str:
    """Return a number with its noun, such as "1,200 pairs"."""
    return f"{number:,} {noun if number == 1 else plural or noun + 's'}"


class Reporter:
    """A reporter receives remarks and progress. This one discards them."""

    def remark(self, message: str) -> None:
        """Tell the user something that they should know."""

    @contextmanager
    def task(self, name: str, total: int | None = None) -> Iterator[Advance]:
        """Show a task while the block runs, and yield the function that advances it."""
        yield lambda done, note: None


def on_compiling() -> None:
    """Signal that a kernel will be compiled. A command replaces this, to explain the wait."""
