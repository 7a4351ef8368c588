"""Builds submitted to a fake of Dataflow's API, with an emulator of GCS."""

import signal
import tomllib
import zipfile
from pathlib import Path

import pytest
from fake_dataflow import FakeDataflow
from servers import serving, wait_for
from support import EXAMPLE, ROOT, build, rows_of, run_build, start_build

import kb
from pipelines import worker
from pipelines.graph import runner_of
from pipelines.runners import Places
from pipelines.settings import RunOptions
from relext_core import RelextError, storage

CORPUS = EXAMPLE / "corpus.txt"
WHERE = "--project=my-project --region=us-central1"
CANCELLED = "JOB_STATE_CANCELLED", 5  # by name or by number


@pytest.fixture
def fake(tmp_path):
    (tmp_path / "worker").mkdir()
    with serving(fake := FakeDataflow(tmp_path / "worker")) as port:
        fake.flags = f"--no_auth --dataflow_endpoint=http://localhost:{port}"
        yield fake
        fake.answering.set()


@pytest.fixture
def submit(fake, gcs_bucket, model_folder):
    def submit(*more, text=None, flags="", start=run_build):
        if not storage.stat(corpus := f"{gcs_bucket}/corpus.txt"):
            storage.write_bytes(corpus, text or CORPUS.read_bytes())
        return start(
            corpus, model_folder, f"{gcs_bucket}/kb", "--runner", "dataflow",
            f"--beam-args={WHERE} {fake.flags} {flags}", *more,
        )  # fmt: skip

    return submit


def test_a_job_needs_only_what_was_staged(submit, fake, gcs_bucket, model_folder, write, tmp_path):
    fake.outages, aliases = 1, write("Intel,Intel Corporation\n", "aliases.csv")
    said = submit("--aliases", aliases).stderr
    assert "Built" in said, said
    assert "Traceback" not in said
    assert fake.polls > fake.outages
    assert [name[:11] for name in fake.packages if "extra_packages" not in name] == ["relext_kb-0"]
    local = build(CORPUS, model_folder, tmp_path / "kb", aliases=aliases)
    remote = kb.open(f"{gcs_bucket}/kb")
    assert rows_of(remote.facts(), ["source"]) == rows_of(local.facts(), ["source"])
    assert remote.manifest.counts == local.manifest.counts
    assert "up to date" in submit("--aliases", aliases, start=start_build).communicate()[1]
    assert len(fake.jobs) == 1


def test_a_failed_job_says_why_and_publishes_nothing(submit, gcs_bucket):
    process = submit(text=b"<e1>a\n<e1>b", flags="--s3_secret_access_key=hunter2")
    said = process.stderr
    assert process.returncode == 1
    assert said.splitlines()[-1].startswith("Error: Every row of gs://"), said
    assert "Traceback" not in said
    assert "hunter2" not in said
    assert not storage.stat(f"{gcs_bucket}/kb/manifest.json")


@pytest.mark.parametrize(("how", "answered"), [(signal.SIGINT, True), (signal.SIGTERM, False)])
def test_an_interrupt_cancels_the_job_even_before_its_id_is_known(submit, fake, how, answered):
    fake.works = False
    if not answered:
        fake.answering.clear()
    process = submit(start=start_build)
    wait_for(lambda: fake.polls if answered else fake.jobs)
    process.send_signal(how)
    said = process.communicate()[1]
    assert ("Cancelled" in said, "Traceback" in said) == (True, False), said
    assert fake.jobs[0]["currentState"] in CANCELLED
    assert process.returncode


@pytest.mark.parametrize(
    ("flags", "places", "message"),
    [
        ("--region=us-central1", {}, "it needs --project"),
        ("--project=my-project", {}, "it needs --region"),
        ("--project=my-project --region=us-central1-a", {}, "not the id of a region"),
        ("--project=other --region=us-central1", {}, "refuses project other.*Permission denied"),
        (f"{WHERE} --temp_location=/tmp", {}, "keeps its own files on gs://"),
        (f"{WHERE} --temp_location=gs://absent/tmp", {}, "Cannot write gs://absent"),
        (WHERE, {"out": "s3://b/kb"}, "--temp_location=gs://"),
        (WHERE, {"out": "kb"}, "cannot reach --out kb"),
        (WHERE, {"corpus": "file:///mnt/c"}, "cannot reach --corpus"),
        (WHERE, {"entities": "en_core_web_sm"}, "do not have the spaCy model"),
    ],
)
def test_faults_show_before_any_work(fake, gcs_bucket, flags, places, message):
    runner = runner_of(RunOptions(runner="dataflow", beam_args=f"{flags} {fake.flags}"))
    with pytest.raises(RelextError, match=message):
        runner.check(Places(**{"corpus": f"{gcs_bucket}/c", "out": f"{gcs_bucket}/kb"} | places))
    assert not fake.jobs


def test_workers_get_our_own_bounds_and_no_package_of_our_name(tmp_path):
    needed = Path(worker.__file__).with_name("requirements.txt").read_text().split()
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    assert set(needed) < set(project["dependencies"])
    with zipfile.ZipFile(worker.write_wheel(tmp_path, needed)) as wheel:
        about = wheel.read(next(n for n in wheel.namelist() if n.endswith("METADATA"))).decode()
    assert "Requires-Dist: numba" in about
    assert not any(f"Requires-Dist: {name}" in about for name in ("torch", "relext"))
