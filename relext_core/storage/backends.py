"""A backend lists, reads and writes one kind of location. Those for disks and HTTP are here."""

import errno
import os
import re
import shutil
import stat
import uuid
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, suppress
from dataclasses import dataclass
from typing import Any, BinaryIO, cast

from relext_core.errors import RelextError
from relext_core.storage import globs

LOCK = ".lock"
SHARED = "file://"  # before an absolute path, says that other machines have it too
_THIS_RUN = uuid.uuid4().hex


@dataclass(frozen=True)
class File:
    """This is what a store knows of one version of a file."""

    path: str
    size: int
    version: str  # modification time or ETag
    changed: int = 0  # a local file's change time, which no program can set back


def unshared(path: str) -> str:
    """Return a path without its `file://` prefix."""
    return path.removeprefix(SHARED) if path.startswith(f"{SHARED}/") else path


def is_local(path: str) -> bool:
    """Return whether a location is on a file system, as a `file:///` URL is too."""
    return not re.match(r"[A-Za-z][A-Za-z0-9+.-]+://", unshared(path))


def system_path(path: str) -> str:
    """Return the path to open. It expands `~`, which a shell does not do in --out=~/kb."""
    return os.path.expanduser(unshared(path))


def shown(path: str) -> str:
    """Return a location as it may be printed and stored: without a password or a signed query."""
    if is_local(path):
        return os.fsencode(path).decode(errors="backslashreplace")
    if path.lower().startswith("http"):
        path = re.split("[?#]", path)[0]
    # A secret key can hold a slash, and a bucket's name no colon.
    return re.sub("(?<=://)[^/]*@|(?<=^s3://|^gs://)[^/:]*:[^@]*@", "", path, count=1)


class Lock:
    """This is a held lock on a folder. It is not `alone` if the store cannot keep others out."""

    def __init__(self, *, alone: bool) -> None:
        self.alone = alone

    def confirm(self) -> None:
        """Fail if the lock was lost."""


class Backend:
    """A backend serves one kind of location. By default it is read-only and lists nothing."""

    def errors(self) -> tuple[type[Exception], ...]:
        """Return the exception types that mean that the store failed or refused."""
        return (OSError,)

    def reason(self, error: Exception) -> str:
        """Return an error's cause in words that hold no credentials."""
        return getattr(error, "strerror", None) or str(error)

    def stat(self, path: str) -> File | None:
        """Return a file's size and version, or None if there is no such file."""
        raise NotImplementedError

    def reader(self, path: str) -> AbstractContextManager[BinaryIO]:
        """Open a file's stored bytes."""
        raise NotImplementedError

    def find(self, pattern: str, is_optional: Callable[[str], object]) -> Iterator[File]:
        """Yield the visible files that a folder or a glob covers."""
        return iter(())

    def names_in(self, folder: str) -> list[str]:
        """List the files and folders directly inside a folder."""
        return []

    def walk(self, folder: str) -> Iterator[File]:
        """Yield every file below a folder, hidden ones included."""
        return iter(())

    def writer(self, path: str) -> AbstractContextManager[BinaryIO]:
        """Open a file that appears whole when the block ends, or not at all."""
        raise _read_only(path)

    def remove(self, paths: Sequence[str]) -> None:
        """Remove files, passing over any that are missing."""
        raise _read_only(paths[0])

    def remove_folder(self, folder: str) -> None:
        """Remove a folder and all below it, if it exists."""
        raise _read_only(folder)

    def lock(self, folder: str, on_wait: Callable[[], None]) -> AbstractContextManager[Lock]:
        """Keep other writers out of a folder, calling `on_wait` if one holds it now."""
        raise _read_only(folder)


def _read_only(path: str) -> RelextError:
    return RelextError(f"{shown(path)} is read-only. Write to a local folder, s3:// or gs://.")


class Local(Backend):
    """This backend serves the file system. It writes a draft and then renames it."""

    def stat(self, path: str) -> File | None:
        try:
            found = os.stat(system_path(path))
        except OSError as error:
            if error.errno in (errno.ENOENT, errno.ENOTDIR, errno.ENAMETOOLONG):
                return None
            raise
        if stat.S_ISDIR(found.st_mode):
            return None
        if not stat.S_ISREG(found.st_mode):
            raise RelextError(f"{shown(path)} is a pipe or a device. Save its data to a file.")
        return File(path, found.st_size, str(found.st_mtime_ns), found.st_ctime_ns)

    def find(self, pattern: str, is_optional: Callable[[str], object]) -> Iterator[File]:
        def refuse(path: str, error: OSError) -> None:
            if not is_optional(path):
                dangles = isinstance(error, FileNotFoundError) and os.path.islink(path)
                reason = f"it links to {os.readlink(path)}, which is not there" if dangles else ""
                raise RelextError(
                    f"Cannot read {shown(path)}: {reason or self.reason(error)}. Mend it, or leave "
                    "it out with a narrower glob."
                )

        return filter(None, map(self.stat, globs.local_paths(system_path(pattern), refuse)))

    def names_in(self, folder: str) -> list[str]:
        return os.listdir(system_path(folder)) if os.path.exists(system_path(folder)) else []

    def walk(self, folder: str) -> Iterator[File]:
        for parent, _, names in os.walk(system_path(folder)):
            for path in (os.path.join(parent, name) for name in names):
                with suppress(FileNotFoundError):
                    found = os.lstat(path)
                    yield File(path, found.st_size, str(found.st_mtime_ns))

    def reader(self, path: str) -> BinaryIO:
        return open(system_path(path), "rb")

    @contextmanager
    def writer(self, path: str) -> Iterator[BinaryIO]:
        folder, name = os.path.split(os.path.abspath(system_path(path)))
        os.makedirs(folder, exist_ok=True)
        draft = os.path.join(folder, f".{name}.{uuid.uuid4().hex}.tmp")
        try:
            with open(draft, "wb") as file:
                yield file
            os.replace(draft, os.path.join(folder, name))
        finally:
            with suppress(FileNotFoundError):
                os.remove(draft)

    def remove(self, paths: Sequence[str]) -> None:
        for path in paths:
            with suppress(FileNotFoundError):
                os.remove(system_path(path))

    def remove_folder(self, folder: str) -> None:
        with suppress(FileNotFoundError):
            shutil.rmtree(system_path(folder))

    @contextmanager
    def lock(self, folder: str, on_wait: Callable[[], None]) -> Iterator[Lock]:
        from filelock import FileLock, Timeout

        lock = FileLock(os.path.join(system_path(folder), LOCK))
        try:
            lock.acquire(timeout=1)
        except Timeout:
            on_wait()
            lock.acquire()
        try:
            yield Lock(alone=True)
        finally:
            lock.release()


class Http(Backend):
    """This backend reads HTTP and HTTPS URLs, and retries passing failures."""

    _TIMEOUT_SECONDS = 60

    def errors(self) -> tuple[type[Exception], ...]:
        from urllib3.exceptions import HTTPError

        return (OSError, HTTPError)

    def reason(self, error: Exception) -> str:
        # The library's own message repeats the URL, secrets included.
        response = getattr(error, "response", None)
        if response is None:
            return f"the connection failed ({type(error).__name__})"
        return f"the server answered {response.status_code} {response.reason}"

    def _session(self) -> Any:
        import requests
        from urllib3.util import Retry

        passing = 408, 429, 500, 502, 503, 504
        retry = Retry(6, 2, backoff_factor=0.5, status_forcelist=passing, raise_on_status=False)
        session = requests.Session()
        for scheme in ("http://", "https://"):
            session.mount(scheme, requests.adapters.HTTPAdapter(max_retries=retry))
        return session

    def stat(self, path: str) -> File | None:
        # A signed URL is valid for GET alone, so HEAD will not do.
        settings = {"timeout": self._TIMEOUT_SECONDS, "headers": {"Accept-Encoding": "identity"}}
        with self._session() as session, session.get(path, stream=True, **settings) as response:
            if response.status_code == 404:
                return None
            response.raise_for_status()
        headers = response.headers
        # With neither header a change cannot be seen, so the file counts as changed in each run.
        version = headers.get("ETag") or headers.get("Last-Modified") or _THIS_RUN
        return File(path, int(headers.get("Content-Length", 0)), version)

    @contextmanager
    def reader(self, path: str) -> Iterator[BinaryIO]:
        import smart_open.http

        with (
            self._session() as session,
            smart_open.http.open(
                path, "rb", timeout=self._TIMEOUT_SECONDS, session=session
            ) as file,
        ):
            yield cast(BinaryIO, file)
