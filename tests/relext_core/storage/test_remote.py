import functools
import gc
import gzip
import itertools
import threading
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from types import SimpleNamespace
from urllib.parse import parse_qs, urlsplit

import pytest
from servers import serving
from support import BORN, EXAMPLE, Remarks, build, rows_of

import kb
from kb.build import publish
from relext_core import RelextError, storage
from relext_core.mentions.dataset import read_dataset
from relext_core.settings import ReadOptions
from relext_core.storage import objects, s3
from relext_core.threads import in_order

CORPUS = EXAMPLE / "corpus.txt"


def tables(base):
    found = base.facts(), base.evidence(), base.rejects()
    return [rows_of(table, ["source"]) for table in found], rows_of(base.entities())


def test_a_build_in_a_bucket_equals_a_local_one_and_reruns_in_part(
    bucket, write, model_folder, tmp_path
):
    def add(name, content):
        storage.write_bytes(f"{bucket}/corpus/{name}", content)
        write(content, f"corpus/{name}")

    def rerun():
        bucket.proxy.asked.clear()
        base = build(f"{bucket}/corpus/*", f"{bucket}/model", f"{bucket}/kb", shard_bytes=15_000)
        assert tables(base) == tables(build(tmp_path / "corpus", model_folder, tmp_path / "kb"))
        return base

    for file in Path(model_folder).iterdir():
        storage.copy(str(file), f"{bucket}/model/{file.name}")
    add("a.txt", CORPUS.read_bytes())
    first = rerun()
    assert len(first.manifest.shards) > 1
    stamp = storage.stat(f"{bucket}/kb/manifest.json")
    rerun()
    assert storage.stat(f"{bucket}/kb/manifest.json") == stamp
    add("b.gz", gzip.compress(BORN.format("Zed", "Oslo").encode()))
    second = rerun()
    assert not [path for _, path in bucket.proxy.asked if "a.txt" in path]
    assert len(set(second.manifest.shards) - set(first.manifest.shards)) == 1
    count = "SELECT (COUNT(*) AS ?n) { ?s ?p ?o }"
    assert second.query(count) == kb.open(tmp_path / "kb").query(count)


def test_older_builds_leave_a_bucket_and_other_files_stay(bucket, write, model_folder):
    storage.write_bytes(f"{bucket}/kb/builds/notes.txt", b"mine")
    kept = [
        build(write(BORN.format(name, "Oslo"), name), model_folder, f"{bucket}/kb").manifest
        for name in ("One", "Two", "Three")
    ][1:]
    assert set(storage.names_in(f"{bucket}/kb/builds")) == {
        "notes.txt",
        *(one.fingerprint for one in kept),
    }
    assert len(storage.names_in(f"{bucket}/kb/shards")) == 2


def test_passing_errors_are_retried(bucket, model_folder, tmp_path):
    storage.copy(str(CORPUS), f"{bucket}/a.txt")
    count, failed = itertools.count(), set()

    def meddle(method, path, headers, body):
        if next(count) % 9 == 0 and (method, path) not in failed:
            failed.add((method, path))
            return 503, {}, b""
        return None

    bucket.proxy.meddle = meddle
    remote = build(f"{bucket}/*.txt", model_folder, f"{bucket}/kb")
    bucket.proxy.meddle = None
    assert len(failed) > 3
    assert tables(remote) == tables(build(CORPUS, model_folder, tmp_path / "kb"))


def test_a_download_that_breaks_off_goes_on(bucket):
    storage.copy(str(CORPUS), f"{bucket}/a.txt")

    def meddle(*request):
        status, headers, body = bucket.proxy.forward(*request)
        if len(body) > 10_000:
            bucket.proxy.meddle = None
            return status, headers | {"Content-Length": len(body)}, body[:5000]
        return None

    bucket.proxy.meddle = meddle
    assert storage.read_bytes(f"{bucket}/a.txt") == CORPUS.read_bytes()
    assert bucket.proxy.meddle is None


def test_a_refused_write_keeps_the_last_build_and_shows_no_key(bucket, write, model_folder):
    old = build(write(BORN.format("Ada", "Oslo"), "a.txt"), model_folder, f"{bucket}/kb").manifest
    refusal = b"<Error><Code>AccessDenied</Code><Message>key hunter2</Message></Error>"
    bucket.proxy.meddle = lambda method, path, headers, body: (
        method in ("PUT", "POST")
        and b"kb/manifest.json" in path.encode() + body[:500]
        and (403, {}, refusal)
    )
    with pytest.raises(RelextError, match=r"Cannot write \S+/kb/manifest.json") as raised:
        build(CORPUS, model_folder, f"{bucket}/kb")
    assert "hunter2" not in str(raised.value)
    del raised
    bucket.proxy.meddle = None
    gc.collect()
    base = kb.open(f"{bucket}/kb")
    assert (base.manifest, base.facts()["subject"].to_pylist()) == (old, ["Ada"])


def test_listings_go_past_their_first_page(bucket, monkeypatch):
    monkeypatch.setenv("MOTO_S3_DEFAULT_MAX_KEYS", "10")
    monkeypatch.setattr(s3, "_MOST_REMOVED", 10)
    bucket.proxy.page_size = 10
    names = [f"{number:04}.txt" for number in range(25)]
    list(in_order(lambda name: storage.write_bytes(f"{bucket}/c/{name}", b"x"), names, 4))
    bucket.proxy.asked.clear()
    assert [file.path[-8:] for file in storage.find(f"{bucket}/c/*.txt")] == names
    assert any("token=" in path.lower() for _, path in bucket.proxy.asked)
    assert storage.names_in(f"{bucket}/c") == names
    storage.remove_folder(f"{bucket}/c")
    assert storage.names_in(f"{bucket}/c") == []


def test_writers_take_turns_and_a_dead_one_is_outwaited(bucket, monkeypatch):
    monkeypatch.setattr(objects, "LEASE_SECONDS", 1.5)
    storage.write_bytes(f"{bucket}/kb/.lock", b"a process that was killed")
    events, waiting = [], threading.Event()

    def second():
        with storage.lock(f"{bucket}/kb", waiting.set):
            events.append("second")

    with storage.lock(f"{bucket}/kb") as hold:
        (thread := threading.Thread(target=second)).start()
        assert waiting.wait(30)
        thread.join(2 * objects.LEASE_SECONDS)  # it would take over a lease that was not renewed
        hold.confirm()
        events.append("first")
    thread.join()
    assert events == ["first", "second"]


def test_a_build_that_lost_its_turn_does_not_publish(bucket):
    with storage.lock(f"{bucket}/kb") as hold:
        storage.write_bytes(f"{bucket}/kb/.lock", b"another")
        with pytest.raises(RelextError, match="Another build took"):
            hold.confirm()
    assert storage.read_bytes(f"{bucket}/kb/.lock") == b"another"


def test_a_build_that_lost_its_turn_removes_nothing(s3_bucket, write, model_folder, monkeypatch):
    theirs, remarks = f"{s3_bucket}/kb/builds/{'0' * 20}/facts/part-00000.parquet", Remarks()

    def stall(_):
        storage.write_bytes(f"{s3_bucket}/kb/.lock", b"another")
        storage.write_bytes(theirs, b"facts")

    monkeypatch.setattr(publish, "link_current", stall)
    build(write(BORN.format("Ada", "Oslo")), model_folder, f"{s3_bucket}/kb", reporter=remarks)
    assert storage.stat(theirs)
    assert "older builds are left" in remarks.text


def test_a_lock_that_is_renewed_as_it_is_read_is_read_again(gcs_bucket):
    storage.write_bytes(path := f"{gcs_bucket}/kb/.lock", b"another")

    def release(method, url, headers, body):
        if "alt=media" in url:
            gcs_bucket.proxy.meddle = None
            storage.write_bytes(path, b"")
            return 404, {}, b"{}"
        return None

    gcs_bucket.proxy.meddle = release
    with storage.lock(f"{gcs_bucket}/kb") as hold:
        assert (hold.alone, gcs_bucket.proxy.meddle) == (True, None)


def test_a_wrong_bucket_is_named(bucket):
    scheme = bucket.url[:5]
    for name in ("", "ends-"):
        with pytest.raises(RelextError, match="the name of a bucket"):
            kb.open(f"{scheme}{name}/kb")
    with pytest.raises(RelextError, match=r"answered (NoSuchBucket|404)"):
        kb.open(f"{scheme}absent/kb")


@pytest.mark.parametrize(("name", "value"), [("AWS_PROFILE", "typo"), ("AWS_ENDPOINT_URL", "a b")])
def test_wrong_aws_settings_are_named(s3_bucket, monkeypatch, name, value):
    monkeypatch.setenv(name, value)
    s3.client.cache_clear()
    with pytest.raises(RelextError, match=f"AWS settings.*{value}"):
        kb.open(f"{s3_bucket}/kb")


def test_nothing_is_removed_where_the_store_cannot_lock(s3_bucket, write, model_folder):
    s3_bucket.proxy.meddle = lambda method, path, headers, body: (
        {"If-Match", "If-None-Match"} & set(headers) and method == "PUT" and (501, {}, b"")
    )
    for name in ("One", "Two", "Three"):
        build(write(BORN.format(name, "Oslo"), name), model_folder, f"{s3_bucket}/kb")
    assert len(storage.names_in(f"{s3_bucket}/kb/builds")) == 3


@pytest.mark.parametrize(
    "pattern", ["c", "c/", "c/*.txt", "c/**/*.txt", "c/[ab].txt", "c/a.txt", "c/*"]
)
def test_globs_mean_the_same_in_a_bucket(bucket, tmp_path, pattern):
    found = []
    for root in (bucket.url, str(tmp_path)):
        for name in ("c/a.txt", "c/d/b.txt", "c/e.gz", "c/_SUCCESS", "c/.hidden", "cc/a.txt"):
            storage.write_bytes(f"{root}/{name}", b"x")
        found.append([file.path.removeprefix(root) for file in storage.find(f"{root}/{pattern}")])
    assert found[0] == found[1]


def test_a_failed_write_leaves_nothing(bucket, tmp_path):
    def write_half(root):
        with storage.writing(f"{root}/out/a") as file:
            file.write(b"half")
            raise KeyError

    for root in (bucket.url, str(tmp_path)):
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
            read_dataset(f"http://me:secret@{host}/t.csv?token=secret", ReadOptions())
        server.shutdown()
    assert set(base.facts()["source"].to_pylist()) == {f"http://{host}/a.gz"}
    assert not any(b"secret" in file.read_bytes() for file in (tmp_path / "kb").rglob("*.json"))


def test_a_role_that_is_limited_to_its_prefixes_can_build(s3_bucket, model_folder):
    storage.copy(str(CORPUS), f"{s3_bucket}/corpus/a.txt")
    storage.copy(str(CORPUS), f"{s3_bucket}/secret.txt")

    def limited(method, path, headers, body):
        url = urlsplit(path)
        key = url.path.split("/", 2)[2:] or parse_qs(url.query).get("prefix") or ["kb/"]
        answer = key[0].startswith(("kb/", "corpus/")) and s3_bucket.proxy.forward(method, path, headers, body)  # fmt: skip
        return answer if answer and answer[0] != 404 else (403, {}, b"")

    s3_bucket.proxy.meddle = limited
    assert len(build(f"{s3_bucket}/corpus", model_folder, f"{s3_bucket}/kb").facts()) > 50
    with pytest.raises(RelextError, match="403"):
        storage.stat(f"{s3_bucket}/secret.txt")


def test_throttling_is_outlasted_unless_the_user_says_otherwise(s3_bucket, monkeypatch):
    refusal = 503, {}, b"<Error><Code>SlowDown</Code></Error>"
    refusals = [refusal] * 6
    s3_bucket.proxy.meddle = lambda *_: refusals and refusals.pop()
    monkeypatch.setattr("botocore.endpoint.time", SimpleNamespace(sleep=lambda _: None))
    assert storage.names_in(s3_bucket.url) == []
    monkeypatch.setenv("AWS_MAX_ATTEMPTS", "1")
    s3.client.cache_clear()
    refusals.append(refusal)
    with pytest.raises(RelextError, match="SlowDown"):
        storage.names_in(s3_bucket.url)


def test_a_web_server_s_passing_errors_are_retried(model_folder, tmp_path):
    answers = itertools.cycle([(503, {}, b""), (200, {"ETag": "1"}, BORN.format("Ada", "Oslo").encode())])  # fmt: skip
    with serving(lambda *_: next(answers)) as port:
        assert len(build(f"http://127.0.0.1:{port}/a.txt", model_folder, tmp_path).facts()) == 1
