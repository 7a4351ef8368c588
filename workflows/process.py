"""Settings of a whole process, made only where it is one of our commands."""

import atexit
import gc
import os

from relext_core import progress
from workflows import console


def set_up_process() -> None:
    # Imports make a million objects and no garbage. Searching them took a quarter of a start.
    gc.set_threshold(200_000)
    atexit.register(gc.freeze)
    # PyTorch's idle threads otherwise spin, which slows training tenfold on a busy machine.
    os.environ.setdefault("OMP_WAIT_POLICY", "PASSIVE")
    progress.on_compiling = lambda: console.say_if_watched(
        "Compiling for this processor. Later runs start sooner."
    )
