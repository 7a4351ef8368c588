"""All file access, local or remote. Only whole-file writes, which object stores have too."""

import bz2
import os
import re
import shutil
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, BinaryIO
from urllib.parse import urlsplit

from relext_core.errors import RelextError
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
    if is_local(path):
        return Local()
    if found := _REMOTE.get(urlsplit(path).scheme):
        return found
    raise RelextError(
        f"Cannot reach {shown(path)}. Use a local path, file:///, s3://, gs:// or https://."
    )


def shown_in(text: str) -> str:
    """A message with every URL in it as it may be shown."""
    return re.sub(r"\b[a-z][a-z0-9]+://[^\s'\"]+", lambda url: shown(url[0]), text)


def join(folder: str, *names: str) -> str:
    if not folder:
        raise RelextError("A folder's name is empty. For the current folder, write a dot.")
    return "/".join([folder.rstrip("/"), *names])


def absolute(path: str) -> str:
    return os.path.abspath(system_path(path)) if is_local(path) else path


@contextmanager
def _explained(action: str, path: str) -> Iterator[None]:
    try:
        yield
    except BrokenPipeError:
        raise
    except backend(path).errors() as error:
        reason = backend(path).reason(error)
        raise RelextError(f"Cannot {action} {shown(path)}: {reason}.") from None


def stat(path: str) -> File | None:
    with _explained("read", path):
        return backend(path).stat(path)


def is_filled(path: str) -> bool:
    """Whether a file is there and not empty, as one can be after a power cut."""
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
    """The bytes as they are stored."""
    with _explained("read", path), backend(path).reader(path) as file:
        yield file


def read_bytes(path: str) -> bytes:
    with reading(path) as file:
        return file.read()


def compression_of(path: str) -> str | None:
    with reading(path) as file:
        start = file.read(10)
    if start.startswith(b"BZh") and start[4:] not in (b"1AY&SY", b"\x17rE8P\x90"):
        return None
    return next((kind for magic, kind in _COMPRESSED.items() if start.startswith(magic)), None)


@contextmanager
def unpacking(
    path: str, compression: str | None, on_open: Callable[[BinaryIO], None] | None = None
) -> Iterator[BinaryIO]:
    """The bytes of a file, decompressed as they are read. `on_open` is given the stored ones."""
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
            raise RelextError(f"{shown(path)} is damaged or cut short: {error}.") from error


@contextmanager
def writing(path: str) -> Iterator[BinaryIO]:
    """A file that appears whole when the block ends, or not at all."""
    with _explained("write", path), backend(path).writer(path) as file:
        yield file


def write_bytes(path: str, data: bytes | memoryview) -> None:
    with writing(path) as file:
        file.write(data)


def names_in(folder: str) -> list[str]:
    """The files and folders directly inside a folder; none if it does not exist."""
    with _explained("list", folder):
        return sorted(backend(folder).names_in(folder))


def sizes_under(folder: str) -> dict[str, int]:
    """Every file below a folder, by its path from there."""
    folder = absolute(folder).rstrip("/")
    with _explained("list", folder):
        found = backend(folder).walk(folder)
        return {file.path[len(folder) + 1 :].replace(os.sep, "/"): file.size for file in found}


def remove(folder: str, names: Sequence[str]) -> None:
    with _explained("remove files in", folder):
        if names:
            backend(folder).remove([join(folder, name) for name in names])


def copy(source: str, path: str) -> None:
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
    with _explained("remove", folder):
        backend(folder).remove_folder(folder)


@contextmanager
def lock(folder: str, on_wait: Callable[[], None] = lambda: None) -> Iterator[Lock]:
    """Keep other writers out of a folder."""
    with _explained("write to", folder), backend(folder).lock(folder, on_wait) as held:
        yield held
