"""All file access goes through here. Files are written whole, as object stores require."""

import bz2
import os
import re
import shutil
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, BinaryIO
from urllib.parse import urlsplit

from relext_core.errors import DamagedError, RelextError, StoreError
from relext_core.storage.backends import (
    SHARED,
    Backend,
    File,
    Http,
    Local,
    Lock,
    is_local,
    shown,
    system_path,
    unshared,
)
from relext_core.storage.gcs import GCS
from relext_core.storage.s3 import S3

__all__ = ["SHARED", "File", "Lock", "is_local", "shown", "system_path", "unshared"]

_COMPRESSED = {b"\x1f\x8b": ".gz", b"BZh": ".bz2", b"\x28\xb5\x2f\xfd": ".zst"}
_REMOTE = {"s3": S3(), "gs": GCS(), "http": Http(), "https": Http()}


def backend(path: str) -> Backend:
    """Return the backend that serves a path's URL scheme."""
    if is_local(path):
        return Local()
    if found := _REMOTE.get(urlsplit(path).scheme):
        return found
    raise RelextError(
        f"Cannot reach {shown(path)}. Use a local path, file:///, s3://, gs:// or https://."
    )


def shown_in(text: str) -> str:
    """Return a message with every URL in it as it may be shown."""
    return re.sub(r"\b[a-z][a-z0-9]+://[^\s'\"]+", lambda url: shown(url[0]), text)


def join(folder: str, *names: str) -> str:
    """Join a folder and names with slashes, for local paths and URLs alike."""
    if not folder:
        raise RelextError("A folder's name is empty. For the current folder, write a dot.")
    return "/".join([folder.rstrip("/"), *names])


def absolute(path: str) -> str:
    """Return a local path made absolute, or a URL as it is."""
    return os.path.abspath(system_path(path)) if is_local(path) else path


@contextmanager
def _explained(action: str, path: str) -> Iterator[None]:
    try:
        yield
    except BrokenPipeError:
        raise
    except backend(path).errors() as error:
        reason = backend(path).reason(error)
        raise StoreError(f"Cannot {action} {shown(path)}: {reason}.") from None


def stat(path: str) -> File | None:
    """Return a file's size and version, or None if it is missing or is a folder."""
    with _explained("read", path):
        return backend(path).stat(path)


def is_filled(path: str) -> bool:
    """Return whether a file is there and not empty, as one can be after a power cut."""
    file = stat(path)
    return file is not None and file.size > 0


def find(pattern: str, is_optional: Callable[[str], object] = lambda _: False) -> list[File]:
    """Return the visible files that a path, folder, glob or URL names, in order.

    A broken link or an unreadable folder is an error, unless `is_optional` accepts its path.
    """
    with _explained("list", pattern):
        one = backend(pattern).stat(pattern)
        found = [one] if one else backend(pattern).find(pattern, is_optional)
        files = sorted(found, key=lambda file: file.path)
    if not files:
        hint = " In a glob, write a bracket as [[]." if "[" in pattern else ""
        raise RelextError(f"No file matches {shown(pattern)}. Check the path.{hint}")
    return files


@contextmanager
def reading(path: str) -> Iterator[BinaryIO]:
    """Open a file's bytes as they are stored, without decompressing them."""
    with _explained("read", path), backend(path).reader(path) as file:
        yield file


def read_bytes(path: str) -> bytes:
    """Return all of a file's bytes as they are stored."""
    with reading(path) as file:
        return file.read()


def compression_of(start: bytes) -> str | None:
    """Return ".gz", ".bz2", ".zst" or None, judging by a file's first bytes."""
    if start.startswith(b"BZh") and start[4:10] not in (b"1AY&SY", b"\x17rE8P\x90"):
        return None
    return next((kind for magic, kind in _COMPRESSED.items() if start.startswith(magic)), None)


@contextmanager
def unpacking(
    path: str, compression: str | None, on_open: Callable[[BinaryIO], None] | None = None
) -> Iterator[BinaryIO]:
    """Open a file to be decompressed as it is read. `on_open` is given the stored stream."""
    with reading(path) as raw:
        if on_open:
            on_open(raw)
        if compression is None:
            yield raw
            return
        from compression import zstd

        from isal import igzip, isal_zlib  # three times as fast as zlib

        codec: Any = {".gz": igzip, ".bz2": bz2, ".zst": zstd}[compression]
        damage: Any = (EOFError, igzip.BadGzipFile, isal_zlib.error, zstd.ZstdError)
        try:
            with codec.open(raw) as stream:
                yield stream
        except damage as error:
            raise DamagedError(f"{shown(path)} is damaged or cut short: {error}.") from error


@contextmanager
def writing(path: str) -> Iterator[BinaryIO]:
    """Open a file that appears whole when the block ends, or not at all."""
    with _explained("write", path), backend(path).writer(path) as file:
        yield file


def write_bytes(path: str, data: bytes | memoryview) -> None:
    """Write a file so that it appears whole or not at all."""
    with writing(path) as file:
        file.write(data)


def names_in(folder: str) -> list[str]:
    """List the files and folders directly inside a folder, or none if it does not exist."""
    with _explained("list", folder):
        return sorted(backend(folder).names_in(folder))


def sizes_under(folder: str) -> dict[str, int]:
    """Return the size of every file below a folder, by its path from there."""
    folder = absolute(folder).rstrip("/")
    with _explained("list", folder):
        found = backend(folder).walk(folder)
        return {file.path[len(folder) + 1 :].replace(os.sep, "/"): file.size for file in found}


def remove(folder: str, names: Sequence[str]) -> None:
    """Remove these files from a folder, passing over any that are missing."""
    with _explained("remove files in", folder):
        if names:
            backend(folder).remove([join(folder, name) for name in names])


def copy(source: str, path: str) -> None:
    """Copy a file, within one store or between two."""
    with reading(source) as old, writing(path) as new:
        shutil.copyfileobj(old, new, 4 << 20)


def move(source: str, path: str) -> None:
    """Give a file another name in the same store. The new name never holds a part of it."""
    if is_local(path):
        with _explained("write", path):
            os.replace(system_path(source), system_path(path))
    else:
        copy(source, path)
        with _explained("remove", source):
            backend(source).remove([source])


def remove_folder(folder: str) -> None:
    """Remove a folder and all below it, if it exists."""
    with _explained("remove", folder):
        backend(folder).remove_folder(folder)


@contextmanager
def lock(folder: str, on_wait: Callable[[], None] = lambda: None) -> Iterator[Lock]:
    """Keep other writers out of a folder."""
    with _explained("write to", folder), backend(folder).lock(folder, on_wait) as held:
        yield held
