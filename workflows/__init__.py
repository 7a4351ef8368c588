"""This package builds knowledge bases: from Python, by the `relext` command, or in Luigi."""

from __future__ import annotations  # so that inspect.signature needs no late import

import sys
from typing import TYPE_CHECKING, Any

import kb
from relext_core.request import takes
from workflows.settings import BuildRequest

if TYPE_CHECKING:
    from kb.export.exportable import KnowledgeBase
    from workflows.papers import ReproducePapers
    from workflows.tasks import BuildKB, LabelPairs, TrainModel, TrainTeacher

__all__ = ["BuildKB", "LabelPairs", "ReproducePapers", "TrainModel", "TrainTeacher", "build"]
TASKS = __all__[:-1]


@takes(BuildRequest)
def build(request: BuildRequest) -> KnowledgeBase:
    """Build a knowledge base from `corpus` into the folder `out`, and return it opened.

    The keywords are the options of `relext build`. Only what changed since the last build is done
    again. A fault that the caller can mend raises RelextError.
    """
    from workflows import building, reports

    job = building.BuildJob(request)
    if job.is_done():
        job.reporter.remark(reports.up_to_date(job.out))
    else:
        job.run()
    return kb.open(job.out)


def __getattr__(name: str) -> Any:
    if name not in TASKS:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from workflows import papers, tasks

    return getattr(papers if name == "ReproducePapers" else tasks, name)


# `luigi --module workflows` needs the tasks at once; `relext` should not wait for Luigi.
if "luigi" in sys.modules:
    import workflows.papers  # noqa: F401
