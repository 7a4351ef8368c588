"""Training on another machine, here an sshd on loopback, and under a central scheduler."""

import contextlib
import getpass
import os
import shutil
import signal
import subprocess

import forked
import psutil
import pytest
import requests
import torch
from servers import free_port, is_listening, wait_for
from support import BIN, EXAMPLE, LUIGI, train

from relext_core import RelextError
from relext_core.training.remote_training import run_remotely

SSHD = shutil.which("sshd", path=f"{os.defpath}:/usr/sbin")
TRAINING = ["--train", "my data's $HOME.tsv", "--vectors", "corpus"]


@contextlib.contextmanager
def listening(command, port):
    with subprocess.Popen(command, stderr=subprocess.DEVNULL, stdout=subprocess.DEVNULL) as server:
        try:
            wait_for(lambda: is_listening(port))
            yield
        finally:
            server.terminate()


@pytest.fixture(scope="module")
def ssh(tmp_path_factory):
    """The command that reaches it."""
    if not (SSHD and shutil.which("ssh")):
        pytest.skip("OpenSSH is not installed")
    folder, port = tmp_path_factory.mktemp("ssh"), free_port()
    for name in ("host", "user"):
        subprocess.run(["ssh-keygen", "-qt", "ed25519", "-N", "", "-f", folder / name], check=True)
    (folder / "known").write_text(f"[127.0.0.1]:{port} {(folder / 'host.pub').read_text()}")
    (folder / "config").write_text(
        f"ListenAddress 127.0.0.1:{port}\nHostKey {folder}/host\nPidFile none\nStrictModes no\n"
        f"AuthorizedKeysFile {folder}/user.pub\nAuthenticationMethods publickey\n"
    )
    if os.getuid() == 0:
        os.makedirs("/run/sshd", exist_ok=True)  # which only the system's own service makes
    with listening([SSHD, "-D", "-e", "-f", folder / "config"], port):
        yield (
            f"ssh -F none -p {port} -i {folder}/user -o BatchMode=yes "
            f"-o UserKnownHostsFile={folder}/known {getpass.getuser()}@127.0.0.1"
        )


@pytest.fixture
def luigi(write, tmp_path, hasty):
    write("\n".join((EXAMPLE / "train.tsv").read_text("utf-8").split("\n")[:150]), TRAINING[1])

    def run(*words, status=0):
        done = forked.run([*LUIGI, *words], tmp_path)
        assert (done.returncode, "Traceback" in done.stderr) == (status, False), done.stderr
        return done.stderr

    return run


def test_a_build_trains_through_ssh_under_a_central_scheduler(ssh, luigi, tmp_path):
    port = free_port()
    scheduler = [BIN / "luigid", "--address=127.0.0.1", f"--port={port}"]
    there = f"env TOKEN=hunter2 OMP_NUM_THREADS=1 PYTHONPATH={os.environ['PYTHONPATH']}"
    with listening([*scheduler, f"--state-path={tmp_path}/state"], port):
        said = luigi(
            "BuildKB", *TRAINING, f"--train-on={ssh} {there}",
            "--scheduler-host=127.0.0.1", f"--scheduler-port={port}",
        )  # fmt: skip
        tasks = requests.get(f"http://127.0.0.1:{port}/api/graph", timeout=30)
    assert "Trained" in said
    assert "Built" in said
    states = {(task["name"], task["status"]) for task in tasks.json()["response"].values()}
    assert states == {("BuildKB", "DONE"), ("TrainModel", "DONE")}
    assert "hunter2" not in tasks.text + said
    assert "up to date" in luigi("BuildKB", *TRAINING)


def test_a_model_trained_on_another_machine_is_complete_here(luigi, write, tmp_path):
    write("\n".join((EXAMPLE / "corpus.txt").read_text("utf-8").split("\n")[:20]), "corpus.txt")
    there = shutil.copytree(tmp_path, tmp_path / "other-mount")
    luigi(
        "TrainModel", "--train", there / TRAINING[1], "--corpus", there / "corpus.txt",
        "--vectors", "corpus", "--device", "cpu", "--out", "out/models/from-gpu",
    )  # fmt: skip
    said = luigi("BuildKB", *TRAINING, "--corpus", "corpus.txt", "--train-on", "false")
    assert ("Built" in said, "Trained" in said) == (True, False)


def test_words_reach_the_other_machine_as_they_are(ssh, tmp_path):
    word = "a b; $(touch x) `y` 'z' \"\n*"
    run_remotely(ssh, ["sh", "-c", 'printf %s "$1" > "$0"', str(tmp_path / "got"), word])
    assert (tmp_path / "got").read_text() == word


def test_the_other_machine_stops_when_we_are_killed(ssh, tmp_path):
    work = ["sh", "-c", f"echo $$ > {tmp_path}/pid; exec sleep 100"]
    script = f"from relext_core.training.remote_training import run_remotely; run_remotely({ssh!r}, {work!r})"
    with subprocess.Popen([BIN / "python", "-c", script]) as process:
        there = psutil.Process(wait_for(lambda: int((tmp_path / "pid").read_text())))
        process.send_signal(signal.SIGKILL)
    assert wait_for(lambda: not there.is_running(), 20)


@pytest.mark.parametrize(
    ("prefix", "command", "message"),
    [
        ("env", "false", "through env failed with status 1"),
        ("env", "no-such-program", "no-such-program was not found"),
        ("no-such-program", "true", "Cannot run --train-on"),
        ("ssh 'open", "true", "Cannot run --train-on"),
    ],
)
def test_a_failure_there_is_said_here(prefix, command, message):
    with pytest.raises(RelextError, match=message):
        run_remotely(prefix, [command])


def test_nothing_runs_where_the_output_is_not_shared(tmp_path):
    with pytest.raises(RelextError, match="does not see"):
        run_remotely("env", ["touch", str(tmp_path / "ran")], str(tmp_path / "absent"))
    assert not os.listdir(tmp_path)


def test_a_configured_machine_does_not_pass_the_work_on(luigi, write):
    write("[TrainModel]\ntrain_on=env\n", "luigi.cfg")
    write("no table", "bad.csv")
    said = luigi("TrainModel", "--train", "bad.csv", "--out", "m", status=1)
    assert (said.count("Training through env"), "already running" in said) == (1, False)


@pytest.mark.skipif(torch.cuda.is_available(), reason="there is a GPU")
def test_cuda_without_a_gpu_is_refused_before_any_work(tmp_path):
    with pytest.raises(RelextError, match="--device cuda"):
        train(EXAMPLE / "train.tsv", tmp_path, device="cuda")
    assert not os.listdir(tmp_path)
