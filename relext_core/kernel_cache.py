"""Numba's cache of compiled kernels, made quicker to load, never stale, and possible anywhere."""

import hashlib
import os
import tempfile
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

from numba.core import caching

from relext_core import progress


@cache
def _shared_sources() -> str:
    """Numba watches only a kernel's own file, not those of the steps that it calls."""
    sources = (path.read_bytes() for path in sorted(Path(__file__).parent.rglob("*.py")))
    steps = (one for one in sources if b"\n@inline\n" in one or b"\n@intrinsic\n" in one)
    return hashlib.sha256(b"".join(steps)).hexdigest()


class _TemporaryLocator(caching.UserWideCacheLocator):
    """For a read-only install whose user has no home, as in many containers."""

    def get_cache_path(self) -> str:
        folder = Path(tempfile.gettempdir(), f"relext-kernels-{os.getuid()}")
        folder.mkdir(0o700, exist_ok=True)
        found = folder.lstat()
        if found.st_uid != os.getuid() or found.st_mode & 0o077:  # what it holds will be run
            raise PermissionError(folder)
        return str(folder / self.get_suitable_cache_subpath(self._py_file))


class _Storage(caching.CompileResultCacheImpl):
    _locator_classes = (*caching.CompileResultCacheImpl._locator_classes, _TemporaryLocator)


class _Cache(caching.FunctionCache):
    _impl_class = _Storage

    def _index_key(self, sig: Any, codegen: Any) -> Any:
        return super()._index_key(sig, codegen), _shared_sources()

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        # Numba's own first imports the rest of its compiler, which takes half a second.
        with suppress(OSError):
            if found := self._load_overload(sig, target_context):
                return found
        progress.on_compiling()
        return None

    def save_overload(self, sig: Any, data: Any) -> None:
        with suppress(OSError):  # a full disk
            super().save_overload(sig, data)


def cached(kernel: Any) -> Any:
    with suppress(RuntimeError):  # nowhere is writable, so each run compiles
        kernel._cache = _Cache(kernel.py_func)
    return kernel
