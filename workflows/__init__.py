"""Luigi tasks and the `relext` command."""

import sys
from typing import Any

__all__ = ["BuildKB", "LabelPairs", "ReproducePapers", "TrainModel", "TrainTeacher"]


def __getattr__(name: str) -> Any:
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from workflows import papers, tasks

    return getattr(papers if name == "ReproducePapers" else tasks, name)


# `luigi --module workflows` needs the tasks at once; `relext` should not wait for Luigi.
if "luigi" in sys.modules:
    import workflows.papers  # noqa: F401
