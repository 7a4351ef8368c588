"""This cache of Numba kernels is quicker to load, never stale, and works in any install."""

import hashlib
import os
import pickle
import sys
import tempfile
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

import llvmlite
import numba
import numpy as np
from numba.core import caching, serialize

from relext_core import progress


def _digest(*parts: object) -> str:
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:20]


@cache
def _shared_sources() -> str:
    """Hash the files of steps that kernels call, because Numba watches only a kernel's own."""
    sources = (path.read_bytes() for path in sorted(Path(__file__).parents[1].rglob("*.py")))
    steps = (one for one in sources if b"\n@inline\n" in one or b"\n@intrinsic\n" in one)
    return hashlib.sha256(b"".join(steps)).hexdigest()


class _TemporaryLocator(caching.UserWideCacheLocator):
    """This serves a read-only install whose user has no home, as in many containers."""

    def get_cache_path(self) -> str:
        folder = Path(tempfile.gettempdir(), f"relext-kernels-{os.getuid()}")
        folder.mkdir(0o700, exist_ok=True)
        found = folder.lstat()
        if found.st_uid != os.getuid() or found.st_mode & 0o077:  # what it holds will be run
            raise PermissionError(folder)
        return str(folder / self.get_suitable_cache_subpath(self._py_file))


class _Storage(caching.CompileResultCacheImpl):
    _locator_classes = (*caching.CompileResultCacheImpl._locator_classes, _TemporaryLocator)


class _Files:
    """This stores a kernel in one file, named by all that its code depends on.

    Numba's own index is written before the numbered file that it names, so a failed write, or two
    writers at once, would leave it pointing at other code.
    """

    def __init__(self, folder: str, function: Any) -> None:
        own = Path(function.__code__.co_filename).read_bytes()
        tools = sys.version, numba.__version__, llvmlite.__version__, np.__version__
        self._folder, self._name = Path(folder), f"{function.__module__}.{function.__qualname__}"
        self._version = _digest(own, _shared_sources(), tools)

    def _path(self, key: Any) -> Path:
        return self._folder / f"{self._name}-{self._version}-{_digest(key)}.kernel"

    def load(self, key: Any) -> Any:
        with suppress(OSError, EOFError, pickle.UnpicklingError):
            return pickle.loads(self._path(key).read_bytes())
        return None

    def save(self, key: Any, data: Any) -> None:
        for old in self._folder.glob(f"{self._name}-*.kernel"):
            if self._version not in old.name:
                old.unlink(missing_ok=True)
        with tempfile.TemporaryDirectory(dir=self._folder) as drafts:
            Path(drafts, "kernel").write_bytes(serialize.dumps(data))
            Path(drafts, "kernel").replace(self._path(key))


class _Cache(caching.FunctionCache):
    _impl_class = _Storage

    def __init__(self, function: Any) -> None:
        super().__init__(function)
        self._cache_file = _Files(self.cache_path, function)

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        # Numba's own first imports the rest of its compiler, which takes half a second.
        if found := self._load_overload(sig, target_context):
            return found
        progress.on_compiling()
        return None

    def save_overload(self, sig: Any, data: Any) -> None:
        with suppress(OSError):  # a full disk
            super().save_overload(sig, data)


def cached(kernel: Any) -> Any:
    """Make a Numba function keep its compiled code on disk, if any folder is writable."""
    with suppress(RuntimeError, OSError):  # nowhere is writable, so each run compiles
        kernel._cache = _Cache(kernel.py_func)
    return kernel
