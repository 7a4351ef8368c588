import os
import signal
import subprocess
import sys
from contextlib import closing
from functools import partial

import psutil
import pytest
from servers import wait_for

from relext_core.processes import Replicas

PID = "__import__('os').getpid()"


@pytest.fixture
def replicas():
    """Each call evaluates some code, in one child if that is free."""
    with closing(Replicas(partial(eval, globals={}))) as replicas:
        replicas.grow_to(1)
        wait_for(lambda: replicas(PID) != os.getpid())
        yield replicas


def test_closing_ends_the_children(replicas):
    child = psutil.Process(replicas(PID))
    replicas.close()
    assert not child.is_running()


def test_an_error_is_raised_here_as_it_is(replicas):
    with pytest.raises(ZeroDivisionError):
        replicas("1 / 0")
    assert replicas("1 + 1") == 2


def test_a_killed_child_loses_no_work_and_is_not_started_again(replicas):
    os.kill(replicas(PID), signal.SIGKILL)
    replicas.grow_to(1)
    assert [replicas(PID) for _ in range(3)] == [os.getpid()] * 3


def test_children_end_when_their_parent_is_killed():
    script = (
        "import os, time; from relext_core.processes import Replicas\n"
        "replicas = Replicas(os.getpid); replicas.grow_to(1)\n"
        "while replicas() == os.getpid(): time.sleep(0.01)\n"
        "print(replicas(), flush=True); time.sleep(100)"
    )
    with subprocess.Popen([sys.executable, "-c", script], stdout=subprocess.PIPE) as parent:
        child = psutil.Process(int(parent.stdout.readline()))
        parent.kill()
    assert wait_for(lambda: not child.is_running() or child.status() == psutil.STATUS_ZOMBIE)
