"""A local reader holds a lease on its build or its store, which keeps clean-up away."""

import os
import shutil
import weakref
from contextlib import suppress
from pathlib import Path
from typing import IO

from kb.build import layout


def _flock(file: IO[bytes], *, shared: bool) -> None:
    if os.name == "posix":
        import fcntl

        fcntl.flock(file, fcntl.LOCK_SH if shared else fcntl.LOCK_EX | fcntl.LOCK_NB)


def lease(reader: object, folder: Path) -> None:
    """Keep a folder's files from being removed for as long as the reader lives."""
    with suppress(OSError):  # remote, or of a file system without locks
        path = folder / layout.LEASE
        file = open(path, "rb" if os.path.exists(path) else "a+b")  # noqa: SIM115
        weakref.finalize(reader, file.close)
        _flock(file, shared=True)


def is_being_read(folder: Path) -> bool:
    """Return whether any reader holds a lease on this folder."""
    try:
        with open(folder / layout.LEASE, "r+b") as file:
            _flock(file, shared=False)
    except OSError as error:
        return isinstance(error, BlockingIOError)
    return False


def remove_unless_read(folder: Path, trash: Path) -> None:
    """Remove a folder that has no reader, under another name so that none finds half of it."""
    with suppress(OSError), open(folder / layout.LEASE, "a+b") as file:
        _flock(file, shared=False)
        shutil.rmtree(trash, ignore_errors=True)  # of a removal that was cut short
        shutil.rmtree(folder.rename(trash))
