"""How long work tells the user where it is. The default says nothing."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

Advance = Callable[[int, str], None]  # steps done in all, and a note


class Reporter:
    def remark(self, message: str) -> None:
        """Something that the user should know."""

    @contextmanager
    def task(self, name: str, total: int | None = None) -> Iterator[Advance]:
        yield lambda done, note: None
