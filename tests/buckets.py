"""Fixtures: S3 (moto) and GCS (an emulator) on loopback, each behind a proxy."""

import contextlib
import json
import logging
import re
import uuid
from typing import NamedTuple

import pytest
from gcp_storage_emulator.server import create_server
from moto.server import ThreadedMotoServer
from servers import Proxy, free_port, serving

from relext_core.storage import gcs, s3


class Bucket(NamedTuple):
    url: str
    proxy: Proxy

    def __str__(self):
        return self.url


class GcsProxy(Proxy):
    """The emulator ignores conditions and lists all keys at once, so this does both."""

    page_size = 1000

    def forward(self, method, path, headers, body):
        if wanted := re.search(r"/b/([^/]+)/o\?.*ifGenerationMatch=(\d+)", path):
            name = re.search(rb'"name": "(.*?)"', body)[1].decode().replace("/", "%2F")
            found = super().forward("GET", f"/storage/v1/b/{wanted[1]}/o/{name}", {}, b"")
            if (json.loads(found[2])["generation"] if found[0] == 200 else "0") != wanted[2]:
                return 412, {}, b"{}"
        status, headers, body = super().forward(method, path, headers, body)
        if method == "GET" and status == 200 and re.search(r"/b/[^/]+/o\?", path):
            listing, start = (
                json.loads(body),
                int("".join(re.findall(r"pageToken=(\d+)", path)) or 0),
            )
            if len(listing["items"]) > start + self.page_size:
                listing["nextPageToken"] = str(start + self.page_size)
            listing["items"] = listing["items"][start : start + self.page_size]
            return status, {"content-type": "application/json"}, json.dumps(listing).encode()
        return status, headers, body


@contextlib.contextmanager
def _before(proxy, variable, monkeypatch, tmp_path):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    with serving(proxy) as port:
        monkeypatch.setenv(variable, f"http://127.0.0.1:{port}")
        s3.client.cache_clear()
        gcs.client.cache_clear()
        yield f"bucket-{uuid.uuid4().hex}"


@pytest.fixture
def s3_bucket(monkeypatch, tmp_path):
    logging.getLogger("werkzeug").setLevel(logging.ERROR)
    server = ThreadedMotoServer("127.0.0.1", 0, verbose=False)
    server.start()
    proxy = Proxy(server.get_host_and_port()[1])
    with _before(proxy, "AWS_ENDPOINT_URL", monkeypatch, tmp_path) as name:
        s3.client().create_bucket(Bucket=name)
        yield Bucket(f"s3://{name}", proxy)
    server.stop()


@pytest.fixture
def gcs_bucket(monkeypatch, tmp_path):
    proxy = GcsProxy(port := free_port())
    with (
        _before(proxy, "STORAGE_EMULATOR_HOST", monkeypatch, tmp_path) as name,
        create_server("127.0.0.1", port, in_memory=True, default_bucket=name),
    ):
        yield Bucket(f"gs://{name}", proxy)


@pytest.fixture(params=["s3", "gcs"])
def bucket(request):
    return request.getfixturevalue(f"{request.param}_bucket")
