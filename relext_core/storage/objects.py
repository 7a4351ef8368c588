"""Object stores: keys as folders and globs, and a lock made of conditional writes."""

import fnmatch
import glob
import re
import threading
import time
import uuid
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress

from relext_core.errors import RelextError
from relext_core.storage.backends import LOCK, Backend, File, Hold, shown, visible

LEASE_SECONDS = 60  # a lock that is not renewed for this long is that of a dead process


class NoConditions(Exception):
    """The store does not know conditional writes."""


class ObjectStore(Backend):
    def under(self, prefix: str) -> Iterator[File]:
        """Every object whose path starts like this."""
        raise NotImplementedError

    def children(self, prefix: str) -> Iterator[str]:
        """The keys, and the starts of keys, up to the next slash."""
        raise NotImplementedError

    def put_if(self, path: str, data: bytes, version: str | None) -> bool:
        """Write only over this version, or with None only where there is nothing."""
        raise NotImplementedError

    @staticmethod
    def split(path: str) -> tuple[str, str]:
        bucket, _, key = path.partition("://")[2].partition("/")
        if shown(path) != path:
            raise RelextError(f"Give the credentials for {shown(path)} in the environment.")
        if not re.fullmatch(r"[^\W_]([\w.-]*[^\W_])?", bucket, re.ASCII):
            raise RelextError(f"{path} does not start with the name of a bucket.")
        return bucket, key

    def find(self, pattern: str) -> Iterator[File]:
        wanted = pattern.rstrip("/").split("/")
        prefix = (
            re.split(r"[*?\[]", pattern)[0] if glob.has_magic(pattern) else "/".join([*wanted, ""])
        )
        for file in self.under(prefix):
            below = file.path[prefix.rfind("/") + 1 :]
            if _matches(file.path.split("/"), wanted) and visible(below) and file.path[-1] != "/":
                yield file

    def walk(self, folder: str) -> Iterator[File]:
        return self.under(folder + "/")

    def names_in(self, folder: str) -> list[str]:
        prefix = folder.rstrip("/") + "/"
        skip = len(self.split(prefix)[1])
        return list({name for key in self.children(prefix) if (name := key[skip:].rstrip("/"))})

    def remove_folder(self, folder: str) -> None:
        self.remove([file.path for file in self.walk(folder.rstrip("/"))])

    def remove(self, paths: Sequence[str]) -> None:
        raise NotImplementedError

    @contextmanager
    def lock(self, folder: str, on_wait: Callable[[], None]) -> Iterator[Hold]:
        lease = _Lease(self, f"{folder.rstrip('/')}/{LOCK}")
        try:
            lease.take(on_wait)
        except NoConditions:
            yield Hold(alone=False)
            return
        with lease.kept_alive():
            yield lease


class _Lease(Hold):
    """The lock's object is empty when it is free. No machine's clock is compared with another's."""

    def __init__(self, store: ObjectStore, path: str) -> None:
        super().__init__(alone=True)
        self._store, self._path, self._name = store, path, uuid.uuid4().hex.encode()
        self._writing = threading.Lock()

    def _look(self) -> tuple[str | None, bytes]:
        while (file := self._store.stat(self._path)) and file.size:
            try:
                with self._store.reader(self._path) as stream:
                    return file.version, stream.read()
            except self._store.errors():
                if self._store.stat(self._path) == file:  # or else it was renewed as we read
                    raise
        return file.version if file else None, b""

    def _sign(self, version: str | None) -> bool:
        return self._store.put_if(self._path, self._name + uuid.uuid4().hex.encode(), version)

    def take(self, on_wait: Callable[[], None]) -> None:
        seen, since = None, time.monotonic()
        refused: list[str | None] = []
        while True:
            version, holder = self._look()
            # A write whose answer was lost is sent again and refused, so the content decides.
            if holder.startswith(self._name):
                break
            if holder != seen:
                if holder and not seen:
                    on_wait()
                seen, since = holder, time.monotonic()
            if not holder or time.monotonic() - since > LEASE_SECONDS:
                if self._sign(version):
                    continue
                if (refused := [*refused[-4:], version]).count(version) == 5:
                    raise NoConditions  # it refuses the very version that it reports
            time.sleep(LEASE_SECONDS / 30)
        if self._store.put_if(self._path, b"", None):
            raise NoConditions

    def confirm(self, *, release: bool = False) -> None:
        with self._writing:
            version, holder = self._look()
            if holder.startswith(self._name):
                if release:
                    self._store.put_if(self._path, b"", version)
                    return
                if self._sign(version) or self._look()[1].startswith(self._name):
                    return
        raise RelextError(
            f"Another build took {self._path} while this one was out of touch. Run it again."
        )

    @contextmanager
    def kept_alive(self) -> Iterator[None]:
        done = threading.Event()

        def renew() -> None:
            while not done.wait(LEASE_SECONDS / 6):
                with suppress(RelextError, *self._store.errors()):
                    self.confirm()

        threading.Thread(target=renew, daemon=True).start()
        try:
            yield
        finally:
            done.set()
            with suppress(RelextError, *self._store.errors()):
                self.confirm(release=True)


def _matches(parts: list[str], pattern: list[str]) -> bool:
    """Whether a glob names this key or a folder above it. `*` stops at a slash, as locally."""
    if not pattern:
        return True
    if pattern[0] == "**":
        return any(_matches(parts[skip:], pattern[1:]) for skip in range(len(parts)))
    return (
        bool(parts)
        and fnmatch.fnmatchcase(parts[0], pattern[0])
        and _matches(parts[1:], pattern[1:])
    )
