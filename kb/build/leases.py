"""A local reader holds a lease on its build, which keeps clean-up away from it."""

import os
import weakref
from contextlib import suppress
from pathlib import Path
from typing import IO

from kb.build import layout


def _flock(file: IO[bytes], *, shared: bool) -> None:
    if os.name == "posix":
        import fcntl

        fcntl.flock(file, fcntl.LOCK_SH if shared else fcntl.LOCK_EX | fcntl.LOCK_NB)


def lease(reader: object, folder: str, fingerprint: str) -> None:
    """Make later builds leave this build's files alone for as long as the reader lives."""
    with suppress(OSError):  # remote, or of a file system without locks
        path = os.path.join(folder, layout.in_build(fingerprint, layout.LEASE))
        file = open(path, "rb" if os.path.exists(path) else "a+b")  # noqa: SIM115
        weakref.finalize(reader, file.close)
        _flock(file, shared=True)


def is_being_read(folder: Path) -> bool:
    """Return whether any reader holds a lease on the build in this folder."""
    try:
        with open(folder / layout.LEASE, "r+b") as file:
            _flock(file, shared=False)
    except OSError as error:
        return isinstance(error, BlockingIOError)
    return False
