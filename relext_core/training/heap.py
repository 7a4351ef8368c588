"""Batches of many shapes leave holes in glibc's heap, which would grow to gigabytes."""

import ctypes
import platform

import psutil

_MOST_GROWTH = 1.2  # of the process's memory, before what it has freed is given back


class Heap:
    """This watches the process's memory, and returns the heap's holes to the system."""

    def __init__(self) -> None:
        self._library = ctypes.CDLL(None) if platform.libc_ver()[0] == "glibc" else None
        self._process, self._trimmed = psutil.Process(), 0

    def trim_if_due(self) -> None:
        """Give back what is free, if memory has grown by much since that was last done."""
        if self._library and self._process.memory_info().rss > _MOST_GROWTH * self._trimmed:
            self._library.malloc_trim(0)
            self._trimmed = self._process.memory_info().rss
