"""Settings of a whole process are made only where it is one of our commands."""

import atexit
import gc
import os
import sys

from relext_core import console, progress


def _skip_last_collection() -> None:
    if "torch" not in sys.modules:  # whose compiler reports all that is left as leaks
        gc.freeze()


def set_up_process() -> None:
    """Tune garbage collection and PyTorch, and announce when kernels compile."""
    # Imports make a million objects and no garbage. Searching them took a quarter of a start.
    gc.set_threshold(200_000)
    atexit.register(_skip_last_collection)
    # PyTorch's idle threads otherwise spin, which slows training tenfold on a busy machine.
    os.environ.setdefault("OMP_WAIT_POLICY", "PASSIVE")
    # oneDNN keeps a thousand kernels for shapes that seldom recur, in most of a gigabyte.
    os.environ.setdefault("ONEDNN_PRIMITIVE_CACHE_CAPACITY", "64")
    os.environ.setdefault("LRU_CACHE_CAPACITY", "32")
    progress.on_compiling = lambda: console.say_if_watched(
        "Compiling for this processor. Later runs start sooner."
    )
