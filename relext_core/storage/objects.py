"""Object stores treat keys as folders and globs, and make a lock of conditional writes."""

import glob
import re
import threading
import time
import uuid
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress

from relext_core.errors import RelextError
from relext_core.storage import globs
from relext_core.storage.backends import LOCK, Backend, File, Lock, shown

LEASE_SECONDS = 60  # a lock that is not renewed for this long is that of a dead process


class NoConditions(Exception):
    """The store does not know conditional writes."""


class ObjectStore(Backend):
    """This backend builds folders, globs and locks on a few requests about keys."""

    def under(self, prefix: str) -> Iterator[File]:
        """Yield every object whose path starts like this."""
        raise NotImplementedError

    def children(self, prefix: str) -> Iterator[str]:
        """Yield the keys, and the starts of keys, up to the next slash."""
        raise NotImplementedError

    def put_if(self, path: str, data: bytes, version: str | None) -> bool:
        """Write only over this version, or with None only where there is nothing."""
        raise NotImplementedError

    @staticmethod
    def split(path: str) -> tuple[str, str]:
        """Return a URL's bucket and key, refusing credentials and invalid bucket names."""
        bucket, _, key = path.partition("://")[2].partition("/")
        if shown(path) != path:
            raise RelextError(f"Give the credentials for {shown(path)} in the environment.")
        if not re.fullmatch(r"[^\W_]([\w.-]*[^\W_])?", bucket, re.ASCII):
            raise RelextError(f"{path} does not start with the name of a bucket.")
        return bucket, key

    def head(self, path: str) -> File | None:
        """Return what the store knows of one object."""
        raise NotImplementedError

    def is_denial(self, error: Exception) -> bool:
        """Return whether an error says that a request is not permitted."""
        raise NotImplementedError

    def stat(self, path: str) -> File | None:
        if not (key := self.split(path)[1]) or key.endswith("/"):
            return None
        try:
            return self.head(path)
        except self.errors() as error:
            if not (self.is_denial(error) and self._is_no_object(path)):
                raise
            return None

    def _is_no_object(self, path: str) -> bool:
        """Check by listing: a role limited to a prefix is denied a missing key, but may list."""
        for prefix in (path, f"{path}/"):
            with suppress(*self.errors()):
                return next(self.under(prefix), File("", 0, "")).path != path
        return False

    def find(self, pattern: str, is_optional: Callable[[str], object]) -> Iterator[File]:
        start = globs.split(pattern)
        prefix = re.split(r"[*?\[]", pattern)[0] if glob.has_magic(pattern) else start[0]
        files = (file for file in self.under(prefix) if not file.path.endswith("/"))
        return (file for file in files if globs.covers(start, file.path))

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
    def lock(self, folder: str, on_wait: Callable[[], None]) -> Iterator[Lock]:
        lease = _Lease(self, f"{folder.rstrip('/')}/{LOCK}")
        try:
            lease.take(on_wait)
        except NoConditions:
            yield Lock(alone=False)
            return
        with lease.kept_alive():
            yield lease


class _Lease(Lock):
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
