"""What each kind of location needs for listing, reading and writing."""

import fnmatch
import glob
import os
import re
import shutil
import stat
import uuid
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from dataclasses import dataclass
from functools import cache
from os.path import expanduser
from typing import Any, BinaryIO, cast
from urllib.parse import urlsplit

from relext_core.errors import RelextError, missing_extra

_THIS_RUN = uuid.uuid4().hex


@dataclass(frozen=True)
class File:
    path: str
    size: int
    version: str  # modification time or ETag


def is_local(path: str) -> bool:
    return not re.match(r"[A-Za-z][A-Za-z0-9+.-]+://", path)


def shown(path: str) -> str:
    """A location as it may be printed and stored: without a password or a signed query."""
    if is_local(path):
        return os.fsencode(path).decode(errors="backslashreplace")
    if path.lower().startswith("http"):
        path = re.split("[?#]", path)[0]
    return re.sub("(?<=://)[^/]*@", "", path, count=1)


def _visible(relative: str) -> bool:
    """False for .DS_Store, .git/ and the like, and for the marker that Spark leaves."""
    return not any(part.startswith(".") or part == "_SUCCESS" for part in relative.split("/"))


class Backend:
    def errors(self) -> tuple[type[Exception], ...]:
        return (OSError,)

    def reason(self, error: Exception) -> str:
        return getattr(error, "strerror", None) or str(error)

    def stat(self, path: str) -> File | None:
        raise NotImplementedError

    def reader(self, path: str) -> AbstractContextManager[BinaryIO]:
        raise NotImplementedError

    def find(self, pattern: str) -> Iterator[File]:
        return iter(())

    def names_in(self, folder: str) -> list[str]:
        return []

    def writer(self, path: str) -> AbstractContextManager[BinaryIO]:
        raise RelextError(f"{shown(path)} is read-only. Write to a local folder or to s3://.")

    def remove_folder(self, folder: str) -> None:
        raise NotImplementedError

    @contextmanager
    def lock(self, folder: str) -> Iterator[bool]:
        yield False


class Local(Backend):
    """Expands `~`, which a shell does not do in --out=~/kb."""

    def stat(self, path: str) -> File | None:
        try:
            found = os.stat(expanduser(path))
        except (FileNotFoundError, NotADirectoryError):
            return None
        if stat.S_ISDIR(found.st_mode):
            return None
        if not stat.S_ISREG(found.st_mode):
            raise RelextError(f"{shown(path)} is a pipe or a device. Save its data to a file.")
        return File(path, found.st_size, str(found.st_mtime_ns))

    def find(self, pattern: str) -> Iterator[File]:
        paths: set[str] = set()
        pattern = expanduser(pattern)
        for match in [pattern] if os.path.isdir(pattern) else glob.glob(pattern, recursive=True):
            inside = glob.glob("**", root_dir=match, recursive=True) if os.path.isdir(match) else []
            paths.update([match], (os.path.join(match, name) for name in inside))
        found = (self.stat(path) for path in paths if _visible(os.path.basename(path)))
        return (file for file in found if file)

    def names_in(self, folder: str) -> list[str]:
        return os.listdir(expanduser(folder)) if os.path.exists(expanduser(folder)) else []

    def reader(self, path: str) -> BinaryIO:
        return open(expanduser(path), "rb")

    @contextmanager
    def writer(self, path: str) -> Iterator[BinaryIO]:
        folder, name = os.path.split(os.path.abspath(expanduser(path)))
        os.makedirs(folder, exist_ok=True)
        draft = os.path.join(folder, f".{name}.{uuid.uuid4().hex}.tmp")
        try:
            with open(draft, "wb") as file:
                yield file
            os.replace(draft, os.path.join(folder, name))
        finally:
            with suppress(FileNotFoundError):
                os.remove(draft)

    def remove_folder(self, folder: str) -> None:
        with suppress(FileNotFoundError):
            shutil.rmtree(expanduser(folder))

    @contextmanager
    def lock(self, folder: str) -> Iterator[bool]:
        from filelock import FileLock

        with FileLock(os.path.join(expanduser(folder), ".lock")):
            yield True


class Http(Backend):
    _TIMEOUT_SECONDS = 60
    _HEADERS = (("Accept-Encoding", "identity"),)

    def errors(self) -> tuple[type[Exception], ...]:
        from urllib3.exceptions import HTTPError

        return (OSError, HTTPError)

    def reason(self, error: Exception) -> str:
        # The library's own message repeats the URL, secrets included.
        response = getattr(error, "response", None)
        if response is None:
            return f"the connection failed ({type(error).__name__})"
        return f"the server answered {response.status_code} {response.reason}"

    def stat(self, path: str) -> File | None:
        import requests

        # A signed URL is valid for GET alone, so HEAD will not do.
        with requests.get(
            path, stream=True, timeout=self._TIMEOUT_SECONDS, headers=dict(self._HEADERS)
        ) as response:
            if response.status_code == 404:
                return None
            response.raise_for_status()
        headers = response.headers
        # With neither header a change cannot be seen, so the file counts as changed in each run.
        version = headers.get("ETag") or headers.get("Last-Modified") or _THIS_RUN
        return File(path, int(headers.get("Content-Length", 0)), version)

    def reader(self, path: str) -> BinaryIO:
        import smart_open

        settings = {"timeout": self._TIMEOUT_SECONDS, "headers": dict(self._HEADERS)}
        return smart_open.open(path, "rb", compression="disable", transport_params=settings)


@cache
def _s3_client() -> Any:
    try:
        import boto3
    except ImportError:
        raise missing_extra("An s3:// location", "s3") from None
    return boto3.session.Session().client("s3")


class S3(Backend):
    def errors(self) -> tuple[type[Exception], ...]:
        _s3_client()
        from botocore.exceptions import BotoCoreError, ClientError

        return (OSError, BotoCoreError, ClientError)

    @staticmethod
    def _split(path: str) -> tuple[str, str]:
        bucket, _, key = path.removeprefix("s3://").partition("/")
        if "@" in bucket:
            raise RelextError(f"Give the credentials for {shown(path)} in the AWS_* variables.")
        return bucket, key

    def _pages(self, prefix: str, **options: str) -> Iterator[Any]:
        bucket, key = self._split(prefix)
        pages = _s3_client().get_paginator("list_objects_v2")
        return iter(pages.paginate(Bucket=bucket, Prefix=key, **options))

    def _under(self, prefix: str) -> Iterator[File]:
        for page in self._pages(prefix):
            for item in page.get("Contents", ()):
                yield File(f"s3://{page['Name']}/{item['Key']}", item["Size"], item["ETag"])

    def stat(self, path: str) -> File | None:
        bucket, key = self._split(path)
        if not key or key.endswith("/"):
            return None
        try:
            head = _s3_client().head_object(Bucket=bucket, Key=key)
        except _s3_client().exceptions.ClientError as error:
            if error.response["Error"]["Code"] == "404":
                return None
            raise
        return File(path, head["ContentLength"], head["ETag"])

    def find(self, pattern: str) -> Iterator[File]:
        wanted = pattern.rstrip("/").split("/")
        prefix = (
            re.split(r"[*?\[]", pattern)[0] if glob.has_magic(pattern) else "/".join([*wanted, ""])
        )
        for file in self._under(prefix):
            below = file.path[prefix.rfind("/") + 1 :]
            if _matches(file.path.split("/"), wanted) and _visible(below) and file.path[-1] != "/":
                yield file

    def names_in(self, folder: str) -> list[str]:
        keys = []
        for page in self._pages(folder.rstrip("/") + "/", Delimiter="/"):
            keys += [item["Key"] for item in page.get("Contents", ())]
            keys += [item["Prefix"][:-1] for item in page.get("CommonPrefixes", ())]
        return [name for key in keys if (name := key.rpartition("/")[2])]

    def _open(self, path: str, mode: str) -> BinaryIO:
        import smart_open.s3

        file = smart_open.s3.open(*self._split(path), mode, client=_s3_client())
        return cast(BinaryIO, file)

    def reader(self, path: str) -> BinaryIO:
        return self._open(path, "rb")

    def writer(self, path: str) -> BinaryIO:
        return self._open(path, "wb")

    def remove_folder(self, folder: str) -> None:
        for file in self._under(folder.rstrip("/") + "/"):
            bucket, key = self._split(file.path)
            _s3_client().delete_object(Bucket=bucket, Key=key)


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


_REMOTE: dict[str, Backend] = {"s3": S3(), "http": Http(), "https": Http()}


def backend(path: str) -> Backend:
    if is_local(path):
        return Local()
    if found := _REMOTE.get(urlsplit(path).scheme):
        return found
    raise RelextError(f"Cannot reach {shown(path)}. Use a local path, s3://, http:// or https://.")
