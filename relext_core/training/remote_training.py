"""--train-on runs a task on another machine, through any command that passes its input on."""

import os
import shlex
import subprocess
import sysconfig
import time
import uuid
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import asdict, replace

from relext_core import storage
from relext_core.errors import RelextError
from relext_core.models.card import UNFINISHED
from relext_core.request import TrainRequest, flag_of

_MARKER = "RELEXT_REMOTE_TRAINING"
_SHOWING_SECONDS = 70
_LOST, _NOT_FOUND = 97, 127

# A shell reads this from its input. ssh would split a command line again, and srun would not.
# The input then stays open, and when it closes because we are gone, the work is stopped.
_SCRIPT = """{{
cd {folder} 2>/dev/null
[ -e {landmark} ] || exit {lost}
export PATH="$PATH":{scripts} {marker}=1
exec 3<&0
{command} </dev/null 3<&- &
work=$!
(cat <&3; kill $work) >/dev/null 2>&1 &
wait $work
exit $?
}}
"""


def is_remote() -> bool:
    """Return whether --train-on started this process, whose Luigi configuration may set it too."""
    return _MARKER in os.environ


def run_remotely(prefix: str, command: Sequence[str], landmark: str = "/") -> None:
    """Run a command through `prefix`, in this folder if it is there, with our scripts on PATH.

    It does not run unless the machine sees the path `landmark`.
    """
    script = _SCRIPT.format(
        folder=shlex.quote(os.getcwd()),
        landmark=shlex.quote(landmark),
        lost=_LOST,
        marker=_MARKER,
        scripts=shlex.quote(sysconfig.get_path("scripts")),
        command=shlex.join(command),
    )
    try:
        words = shlex.split(prefix)
        process = subprocess.Popen([*words, "sh"], stdin=subprocess.PIPE, bufsize=0)
    except (ValueError, OSError) as error:
        raise RelextError(f"Cannot run --train-on: {error}.") from None
    assert process.stdin
    with process, suppress(BrokenPipeError):
        process.stdin.write(os.fsencode(script))
        process.wait()
    if process.returncode == _LOST:
        raise RelextError(
            f"The machine of --train-on does not see {landmark}. Put --out in a folder that both "
            "machines mount at the same path, or on s3:// or gs://."
        )
    if process.returncode == _NOT_FOUND:
        raise RelextError(
            f"{command[0]} was not found by --train-on. Install relext there, and put it on the "
            'PATH, as in --train-on="ssh gpu1 env PATH=/opt/relext/bin:/usr/bin:/bin".'
        )
    if process.returncode:
        raise RelextError(
            f"Training through {words[0]} failed with status {process.returncode}. "
            "Its finished stages are kept for the next run."
        )


def train_remotely(request: TrainRequest, task: str, is_done: Callable[[], bool]) -> None:
    """Run a Luigi task of training through --train-on, and wait until its result shows here."""
    out, landmark = str(request.out), "/"
    if storage.is_local(out):
        landmark = storage.join(storage.system_path(out), UNFINISHED, uuid.uuid4().hex)
        storage.write_bytes(landmark, b"")
    command = ["luigi", "--module", "workflows", task, "--local-scheduler"]
    for name, value in asdict(replace(request, train_on="")).items():
        if value is not False:
            command.append(flag_of(name) if value is True else f"{flag_of(name)}={value}")
    run_remotely(request.train_on, command, landmark)
    # A network file system can be slow to show what another machine wrote.
    deadline = time.monotonic() + (_SHOWING_SECONDS if storage.is_local(out) else 0)
    while not is_done():
        if time.monotonic() > deadline:
            raise RelextError(
                f"--train-on ended, but its result is not in {storage.shown(out)}. Both machines "
                "need that folder, the same data and the same relext, and the command must pass "
                "its input on (as docker run does only with -i)."
            )
        time.sleep(1)
