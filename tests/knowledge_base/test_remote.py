import functools
import gzip
import threading
import uuid
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import boto3
import pytest
from moto.server import ThreadedMotoServer
from support import EXAMPLE, build, rows_of

from relext_core import RelextError, storage
from relext_core.labelled import read_labelled
from relext_core.settings import ReadOptions
from relext_core.storage import backends

CORPUS = EXAMPLE / "corpus.txt"


@pytest.fixture
def bucket(monkeypatch, tmp_path):
    server = ThreadedMotoServer("127.0.0.1", 0, verbose=False)
    server.start()
    monkeypatch.setenv("AWS_ENDPOINT_URL", "http://{}:{}".format(*server.get_host_and_port()))
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    backends._s3_client.cache_clear()
    name = f"bucket-{uuid.uuid4().hex}"
    boto3.session.Session().client("s3").create_bucket(Bucket=name)
    yield f"s3://{name}"
    server.stop()


def test_a_build_on_s3_equals_a_local_one(bucket, model_folder, tmp_path):
    for file in Path(model_folder).iterdir():
        storage.write_bytes(f"{bucket}/model/{file.name}", file.read_bytes())
    storage.write_bytes(f"{bucket}/corpus/a.txt", CORPUS.read_bytes())
    remote = build(f"{bucket}/corpus/*.txt", f"{bucket}/model", f"{bucket}/kb", shard_bytes=15_000)
    local = build(CORPUS, model_folder, tmp_path / "kb")
    assert len(remote.manifest.tables["evidence"]) > 1
    assert rows_of(remote.facts(), ["source"]) == rows_of(local.facts(), ["source"])
    count = "SELECT (COUNT(*) AS ?n) { ?s ?p ?o }"
    assert remote.query(count) == local.query(count)
    stamp = storage.stat(f"{bucket}/kb/manifest.json")
    build(f"{bucket}/corpus/*.txt", f"{bucket}/model", f"{bucket}/kb")
    assert storage.stat(f"{bucket}/kb/manifest.json") == stamp


@pytest.mark.parametrize(
    "pattern", ["c", "c/", "c/*.txt", "c/**/*.txt", "c/[ab].txt", "c/a.txt", "c/*"]
)
def test_globs_mean_the_same_on_s3(bucket, tmp_path, pattern):
    found = []
    for root in (bucket, str(tmp_path)):
        for name in ("c/a.txt", "c/d/b.txt", "c/e.gz", "c/_SUCCESS", "c/.hidden", "cc/a.txt"):
            storage.write_bytes(f"{root}/{name}", b"x")
        found.append([file.path.removeprefix(root) for file in storage.find(f"{root}/{pattern}")])
    assert found[0] == found[1]


def test_a_failed_write_leaves_nothing(bucket, tmp_path):
    def write_half(root):
        with storage.writing(f"{root}/out/a") as file:
            file.write(b"half")
            raise KeyError

    for root in (bucket, str(tmp_path)):
        with pytest.raises(KeyError):
            write_half(root)
        assert storage.names_in(f"{root}/out") == []


def test_a_url_is_read_and_its_secrets_are_not_kept(write, model_folder, tmp_path):
    write(gzip.compress(CORPUS.read_bytes()), "site/a.gz")
    handler = functools.partial(SimpleHTTPRequestHandler, directory=tmp_path / "site")
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        host = f"127.0.0.1:{server.server_port}"
        base = build(f"http://me:secret@{host}/a.gz?token=secret", model_folder, tmp_path / "kb")
        with pytest.raises(RelextError, match=rf"No file matches http://{host}/b\. "):
            storage.find(f"http://me:secret@{host}/b?token=secret")
        write("text,label\n<e1>open,r", "site/t.csv")
        with pytest.raises(RelextError, match=rf"^http://{host}/t\.csv holds no usable pair"):
            read_labelled(f"http://me:secret@{host}/t.csv?token=secret", ReadOptions())
        server.shutdown()
    assert set(base.facts()["source"].to_pylist()) == {f"http://{host}/a.gz"}
    assert not any(b"secret" in file.read_bytes() for file in (tmp_path / "kb").rglob("*.json"))
