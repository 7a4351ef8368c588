"""Batches of many shapes leave holes in glibc's heap, which would grow to gigabytes."""

import ctypes
import platform

import psutil

_MOST_GROWTH = 1.1  # of what a step needs, before the memory that is free is given back


class Heap:
    """This watches the process's memory, and returns the heap's holes to the system."""

    def __init__(self) -> None:
        self._library = ctypes.CDLL(None) if platform.libc_ver()[0] == "glibc" else None
        self._process, self._needed = psutil.Process(), 0

    def trim_if_due(self) -> None:
        """Give back what is free, if memory has grown well past what a step needs."""
        size = self._process.memory_info().rss
        # Just after a trim, the size lacks a step's own memory, so every step would trim again.
        self._needed = self._needed or size
        if self._library and size > _MOST_GROWTH * self._needed:
            self._library.malloc_trim(0)
            self._needed = 0
