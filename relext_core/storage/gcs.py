"""This module reaches gs:// locations through Google's client."""

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import cache
from typing import Any, BinaryIO

from relext_core.errors import missing_extra
from relext_core.storage.backends import File
from relext_core.storage.objects import ObjectStore
from relext_core.threads import in_order

_READ_BYTES, _WRITE_BYTES = 2 << 20, 16 << 20  # the client would fetch 40 MB for a footer


def _library() -> Any:
    try:
        import google.cloud.storage.fileio
    except ImportError:
        raise missing_extra("A gs:// location", "gcp") from None
    return google.cloud.storage


@cache
def client() -> Any:
    """Return this process's Cloud Storage client."""
    return _library().Client(project=None)


if hasattr(os, "register_at_fork"):  # Luigi's workers must not share connections
    os.register_at_fork(after_in_child=client.cache_clear)


class GCS(ObjectStore):
    """This backend serves Google Cloud Storage. An object's version is its generation."""

    def errors(self) -> tuple[type[Exception], ...]:
        own = _library().exceptions
        from google.api_core.exceptions import GoogleAPIError
        from google.auth.exceptions import GoogleAuthError

        return (OSError, GoogleAPIError, GoogleAuthError, own.InvalidResponse, own.DataCorruption)

    def reason(self, error: Exception) -> str:
        # The client's own message holds the request's URL, which for an upload is a credential.
        error = getattr(error, "cause", None) or error
        if status := getattr(getattr(error, "response", None), "status_code", None):
            return f"the store answered {status}"
        if type(error).__module__.startswith("google.auth"):
            return (
                "there are no valid Google credentials. Try: gcloud auth application-default login"
            )
        return f"the connection failed ({type(error).__name__})"

    def _blob(self, path: str) -> Any:
        bucket, key = self.split(path)
        return client().bucket(bucket).blob(key)

    def _listing(self, prefix: str, **options: str) -> Any:
        bucket, key = self.split(prefix)
        return client().list_blobs(bucket, prefix=key, **options)

    def under(self, prefix: str) -> Iterator[File]:
        return map(_file, self._listing(prefix))

    def children(self, prefix: str) -> Iterator[str]:
        listing = self._listing(prefix, delimiter="/")
        yield from (blob.name for blob in listing)
        yield from listing.prefixes

    def is_denial(self, error: Exception) -> bool:
        return getattr(error, "code", None) == 403

    def head(self, path: str) -> File | None:
        bucket, key = self.split(path)
        blob = client().bucket(bucket).get_blob(key)
        return blob and _file(blob)

    def reader(self, path: str) -> BinaryIO:
        blob = self._blob(path)
        blob.reload()  # fixes the generation, so that a file which is replaced is not mixed
        return blob.open("rb", chunk_size=_READ_BYTES, raw_download=True)

    @contextmanager
    def writer(self, path: str) -> Iterator[BinaryIO]:
        class Writer(_library().fileio.BlobWriter):  # type: ignore[misc]
            def __del__(self) -> None:
                pass  # after a failure, closing it here would write the file after all

        with Writer(self._blob(path), chunk_size=_WRITE_BYTES, ignore_flush=True) as file:
            yield file

    def put_if(self, path: str, data: bytes, version: str | None) -> bool:
        from google.api_core.exceptions import PreconditionFailed

        try:
            self._blob(path).upload_from_string(data, if_generation_match=int(version or 0))
        except PreconditionFailed:
            return False
        return True

    def remove(self, paths: Sequence[str]) -> None:
        from google.api_core.exceptions import NotFound

        def delete(path: str) -> None:
            with suppress(NotFound):
                self._blob(path).delete()

        list(in_order(delete, paths, 8))


def _file(blob: Any) -> File:
    return File(f"gs://{blob.bucket.name}/{blob.name}", blob.size, str(blob.generation))
