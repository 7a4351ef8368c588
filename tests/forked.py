"""Run `relext` or `luigi` in a fork of a process that has imported the large libraries.

Importing those is half of a small command's time. Our own modules and Luigi are imported anew, in
the command's own folder and environment. A test of what is imported, of signals, or of another hash
seed needs a real process.
"""

import atexit
import gc
import importlib.util
import json
import os
import runpy
import subprocess
import sys
import tempfile
import warnings
from functools import cache
from pathlib import Path

_LIBRARIES = (
    "apache_beam", "gensim.models", "numba", "pyarrow.compute", "pyarrow.parquet", "rdflib",
    "torch", "torch._dynamo",
)  # fmt: skip
_STREAMS = "stdout", "stderr"


@cache
def _server():
    env = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    # Luigi refuses to run beside a process with the same command line.
    command = sys.executable, __file__, str(os.getpid())
    server = subprocess.Popen(command, env=env, text=True, **pipes)
    atexit.register(server.communicate)
    return server


def run(command, cwd="."):
    """Return what `subprocess.run` does with `capture_output` and `text`."""
    words, server = list(map(str, command)), _server()
    with tempfile.TemporaryDirectory() as folder:
        request = words, os.path.abspath(cwd), dict(os.environ), folder
        print(json.dumps(request), file=server.stdin, flush=True)
        status = int(server.stdout.readline())
        said = (Path(folder, name).read_text("utf-8") for name in _STREAMS)
        return subprocess.CompletedProcess(words, status, *said)


def _become(words, cwd, env, folder):
    """Set this process up as Python would a new one, run the script, and return its status."""
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    for number, name in enumerate(_STREAMS, 1):
        os.dup2(os.open(Path(folder, name), os.O_WRONLY | os.O_CREAT), number)
    os.chdir(cwd)
    os.environ.clear()
    os.environ.update(env)
    paths = filter(None, env.get("PYTHONPATH", "").split(os.pathsep))
    sys.argv, sys.path[:1] = words, [os.path.dirname(words[0]), *paths]
    sys.modules.pop("sitecustomize", None)
    if importlib.util.find_spec("sitecustomize"):
        importlib.import_module("sitecustomize")
    try:
        runpy.run_path(words[0], run_name="__main__")
    except SystemExit as stop:
        if isinstance(stop.code, str):
            print(stop.code, file=sys.stderr)
            return 1
        return stop.code or 0
    return 0


def _serve():
    status = 1

    # This runs last of all. Taking the libraries apart would cost as much as a small command.
    @atexit.register
    def leave():
        sys.stdout.flush()
        os._exit(status)

    for name in _LIBRARIES:
        importlib.import_module(name)
    gc.freeze()
    for line in sys.stdin:
        with warnings.catch_warnings(action="ignore"):  # the other thread is Arrow's allocator's
            child = os.fork()
        if not child:
            status = _become(*json.loads(line))
            return
        print(os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]), flush=True)


if __name__ == "__main__":
    _serve()
