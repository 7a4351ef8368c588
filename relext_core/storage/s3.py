"""This module reaches s3:// locations through boto3."""

import os
from collections.abc import Iterator, Sequence
from functools import cache
from typing import Any, BinaryIO, cast

from relext_core.errors import RelextError, missing_extra
from relext_core.storage.backends import File
from relext_core.storage.objects import NoConditions, ObjectStore

_ATTEMPTS = 8
_MOST_REMOVED = 1000  # keys in one request


def _library() -> Any:
    try:
        import boto3
    except ImportError:
        raise missing_extra("An s3:// location", "s3") from None
    return boto3


@cache
def client() -> Any:
    """Return this process's S3 client, which retries for long enough to outlast throttling."""
    library = _library()
    import botocore.session
    from botocore.config import Config
    from botocore.exceptions import BotoCoreError

    try:
        settings = botocore.session.get_session()
        # boto3's three attempts end within seconds, and throttling lasts longer.
        retries = {"total_max_attempts": settings.get_config_variable("max_attempts") or _ATTEMPTS}
        config = Config(max_pool_connections=64, retries=retries)
        return library.session.Session(botocore_session=settings).client("s3", config=config)
    except (BotoCoreError, ValueError) as error:
        raise RelextError(f"The AWS settings cannot be used: {error}") from None


if hasattr(os, "register_at_fork"):  # Luigi's workers must not share connections
    os.register_at_fork(after_in_child=client.cache_clear)


def _status(error: Any) -> int:
    return error.response["ResponseMetadata"]["HTTPStatusCode"]


class S3(ObjectStore):
    """This backend serves S3 and compatible stores. An object's version is its ETag."""

    def errors(self) -> tuple[type[Exception], ...]:
        _library()
        from botocore.exceptions import BotoCoreError, ClientError
        from urllib3.exceptions import HTTPError

        return (OSError, BotoCoreError, ClientError, HTTPError)

    def reason(self, error: Exception) -> str:
        # A refusal's own message can quote the access key and the signed request.
        answer = getattr(getattr(error, "backend_error", error), "response", None)
        if isinstance(answer, dict) and (code := answer.get("Error", {}).get("Code")):
            return f"the store answered {code}"
        return super().reason(error)

    def _pages(self, prefix: str, **options: str) -> Iterator[Any]:
        bucket, key = self.split(prefix)
        pages = client().get_paginator("list_objects_v2")
        return iter(pages.paginate(Bucket=bucket, Prefix=key, **options))

    def under(self, prefix: str) -> Iterator[File]:
        for page in self._pages(prefix):
            for item in page.get("Contents", ()):
                yield File(f"s3://{page['Name']}/{item['Key']}", item["Size"], item["ETag"])

    def children(self, prefix: str) -> Iterator[str]:
        for page in self._pages(prefix, Delimiter="/"):
            yield from (item["Key"] for item in page.get("Contents", ()))
            yield from (item["Prefix"] for item in page.get("CommonPrefixes", ()))

    def is_denial(self, error: Exception) -> bool:
        return isinstance(error, client().exceptions.ClientError) and _status(error) == 403

    def head(self, path: str) -> File | None:
        bucket, key = self.split(path)
        try:
            head = client().head_object(Bucket=bucket, Key=key)
        except client().exceptions.ClientError as error:
            if _status(error) == 404:
                return None
            raise
        return File(path, head["ContentLength"], head["ETag"])

    def _open(self, path: str, mode: str) -> BinaryIO:
        import smart_open.s3

        try:
            return cast(BinaryIO, smart_open.s3.open(*self.split(path), mode, client=client()))
        except ValueError as error:  # which is how smart_open passes on a refusal to write
            raise error.__cause__ or error from None

    def reader(self, path: str) -> BinaryIO:
        return self._open(path, "rb")

    def writer(self, path: str) -> BinaryIO:
        return self._open(path, "wb")

    def put_if(self, path: str, data: bytes, version: str | None) -> bool:
        bucket, key = self.split(path)
        condition = {"IfMatch": version} if version else {"IfNoneMatch": "*"}
        try:
            client().put_object(Bucket=bucket, Key=key, Body=data, **condition)
        except client().exceptions.ClientError as error:
            if _status(error) == 501:
                raise NoConditions from None
            if _status(error) in (409, 412) or error.response["Error"]["Code"] == "NoSuchKey":
                return False
            raise
        return True

    def remove(self, paths: Sequence[str]) -> None:
        for start in range(0, len(paths), _MOST_REMOVED):
            keys = [{"Key": self.split(path)[1]} for path in paths[start : start + _MOST_REMOVED]]
            done = client().delete_objects(Bucket=self.split(paths[0])[0], Delete={"Objects": keys})
            for refusal in done.get("Errors", ()):
                raise OSError(f"the store answered {refusal['Code']}")
