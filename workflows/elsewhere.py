"""--train-on: run a task on another machine, through any command that passes its input on."""

import os
import shlex
import subprocess
import sysconfig
from collections.abc import Sequence
from contextlib import suppress

from relext_core.errors import RelextError

_MARKER = "RELEXT_ELSEWHERE"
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


def is_elsewhere() -> bool:
    """Luigi's configuration may name a machine to train on, also on that machine."""
    return _MARKER in os.environ


def run_elsewhere(prefix: str, command: Sequence[str], landmark: str = "/") -> None:
    """The command runs in this folder if that machine has it, and is sought in this Python too.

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
