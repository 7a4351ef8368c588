import os
import shutil
import signal
import subprocess
import sys
from contextlib import closing
from functools import partial

import psutil
import pytest
from servers import wait_for
from support import ROOT

from relext_core.processes import Replicas
from relext_core.threads import in_order

PID = "__import__('os').getpid()"


@pytest.fixture
def replicas():
    """Each call evaluates some code, here or in one child."""
    with closing(Replicas(partial(eval, globals={}))) as replicas:
        replicas.grow_to(1)
        yield replicas


def child_of(replicas):
    return psutil.Process(wait_for(lambda: (pid := replicas(PID)) != os.getpid() and pid))


def test_a_call_waits_for_a_child_while_another_runs_here(replicas, tmp_path):
    # Each call goes on until both have begun.
    folder = f"__import__('pathlib').Path({str(tmp_path)!r})"
    until = f"any(len(list({folder}.iterdir())) == 2 for _ in iter(int, 1))"
    calls = [f"({folder} / {name!r}).touch() or {until} and {PID}" for name in "ab"]
    assert len(set(in_order(replicas, calls, 2))) == 2


def test_closing_ends_the_children(replicas):
    child = child_of(replicas)
    replicas.close()
    assert not child.is_running()


def test_an_error_is_raised_here_as_it_is(replicas):
    child_of(replicas)
    for _ in range(3):
        with pytest.raises(ZeroDivisionError):
            replicas("1 / 0")
    assert replicas("1 + 1") == 2


def test_a_killed_child_loses_no_work_and_is_not_started_again(replicas):
    child_of(replicas).send_signal(signal.SIGKILL)
    replicas.grow_to(1)
    assert [replicas(PID) for _ in range(3)] == [os.getpid()] * 3


def test_a_child_runs_its_parents_copy_and_ends_when_that_is_killed(tmp_path):
    shutil.copytree(
        ROOT / "relext_core", tmp_path / "relext_core", ignore=shutil.ignore_patterns("ready", "__pycache__")
    )  # fmt: skip
    script = (
        "import os, time; from relext_core.processes import Replicas\n"
        "from functools import partial; run = Replicas(partial(eval, globals={})); run.grow_to(1)\n"
        f"code = \"{PID}, __import__('relext_core').__file__\"\n"
        "while (found := run(code))[0] == os.getpid(): time.sleep(0.01)\n"
        "print(*found, flush=True); time.sleep(100)"
    )
    command = [sys.executable, "-c", script]
    with subprocess.Popen(command, cwd=tmp_path, stdout=subprocess.PIPE, text=True) as parent:
        pid, path = parent.stdout.readline().split(maxsplit=1)
        child = psutil.Process(int(pid))
        parent.kill()
    assert path.startswith(str(tmp_path))
    assert wait_for(lambda: not child.is_running() or child.status() == psutil.STATUS_ZOMBIE)


def test_threads_work_after_the_main_one_has_ended():
    script = (
        "import threading; from relext_core.threads import in_order\n"
        "def work(): threading.main_thread().join(); print(list(in_order(abs, [-1, -2, -3], 2)))\n"
        "threading.Thread(target=work).start()"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "[1, 2, 3]\n"
