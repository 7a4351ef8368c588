"""--train-on: run a task on another machine, through any command that passes its input on."""

import os
import shlex
import subprocess
import sysconfig
from collections.abc import Sequence
from contextlib import suppress

from relext_core.errors import RelextError

# A shell reads this from its input. ssh would split a command line again, and srun would not.
# The input then stays open, and when it closes because we are gone, the work is stopped.
_SCRIPT = """{{
cd {folder} 2>/dev/null
PATH="$PATH":{scripts}
exec 3<&0
{command} </dev/null 3<&- &
work=$!
(cat <&3; kill $work) >/dev/null 2>&1 &
wait $work
exit $?
}}
"""


def run_elsewhere(prefix: str, command: Sequence[str]) -> None:
    """The command runs in this folder if that machine has it, and is sought in this Python too."""
    script = _SCRIPT.format(
        folder=shlex.quote(os.getcwd()),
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
    if process.returncode == 127:
        raise RelextError(
            f"{command[0]} was not found by --train-on. Install relext there, and put it on the "
            'PATH, as in --train-on="ssh gpu1 env PATH=/opt/relext/bin:/usr/bin:/bin".'
        )
    if process.returncode:
        raise RelextError(
            f"Training through {words[0]} failed with status {process.returncode}. "
            "Its finished stages are kept for the next run."
        )
