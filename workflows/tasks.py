"""The Luigi graph is TrainTeacher, LabelPairs, TrainModel and BuildKB, each round a function.

Luigi reports a fault plainly only in `run`. So `complete` and `requires` pass over one, and `run`
meets it again.
"""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import asdict
from typing import ClassVar

import luigi

from relext_core import console, storage
from relext_core.errors import RelextError
from relext_core.request import TrainRequest
from relext_core.training.job import Training
from relext_core.training.remote_training import is_remote
from relext_core.training.stages import STAGES, is_trained, run_training
from workflows import reports
from workflows.building import BuildJob
from workflows.luigi_setup import PlainTask, parameters_of, set_defaults
from workflows.settings import BuildRequest

set_defaults({"BuildKB": BuildRequest} | dict.fromkeys(STAGES, TrainRequest))


class Result(luigi.Target):
    """This is a task's folder. It exists once it holds what the task's inputs and options give."""

    def __init__(self, path: str, is_done: Callable[[], bool]) -> None:
        self.path, self._is_done = path, is_done

    def exists(self) -> bool:
        """Return whether the folder is up to date."""
        with suppress(RelextError):
            return self._is_done()
        return False


class _Stage(parameters_of(TrainRequest), PlainTask):  # type: ignore[misc]
    stage: ClassVar[str]
    earlier: ClassVar[type[luigi.Task] | None] = None

    def _request(self) -> TrainRequest:
        return TrainRequest(self.train, **self.options(TrainRequest))

    def requires(self) -> list[luigi.Task]:
        """Return the stage before, if there is a teacher and it is trained on this machine."""
        with suppress(RelextError):
            is_here = not self.train_on or is_remote()
            if self.earlier and is_here and Training.of(self._request()).recipe.teaching:
                return [self.clone(self.earlier)]
        return []

    def output(self) -> Result:
        """Return the model's folder."""
        return Result(self.out, lambda: is_trained(self._request(), self.stage))

    def run(self) -> None:
        """Run this stage."""
        run_training(self._request(), self.stage)


class TrainTeacher(_Stage):
    """Fine-tune the teacher."""

    stage = "TrainTeacher"


class LabelPairs(_Stage):
    """Have the teacher label pairs for the MixCNN to learn from."""

    stage, earlier = "LabelPairs", TrainTeacher


class TrainModel(_Stage):
    """Train a model into a folder, unless the model there came of the same data and options."""

    stage, earlier = "TrainModel", LabelPairs


class BuildKB(parameters_of(BuildRequest), PlainTask):  # type: ignore[misc]
    """Build a knowledge base from a corpus. With no options, from the bundled example."""

    _has_run = False

    def _job(self) -> BuildJob:
        return BuildJob(BuildRequest(**self.options(BuildRequest)))

    def requires(self) -> list[luigi.Task]:
        """Return the training, unless a fault in the build's inputs would waste it."""
        with suppress(RelextError):
            if training := (job := self._job()).training:
                if not is_trained(training):
                    job.check()
                options = asdict(training)
                return [TrainModel(train=options.pop("file"), **options)]
        return []

    def output(self) -> Result:
        """Return the knowledge base's folder."""
        return Result(self.out, lambda: self._job().is_done())

    def complete(self) -> bool:
        """Return whether the build is up to date, and tell the user if there was nothing to do."""
        if (done := self.output().exists()) and not (self.quiet or self._has_run):
            console.say_once(reports.up_to_date(storage.unshared(self.out)))
        return done

    def run(self) -> None:
        """Build and publish."""
        self._has_run = True
        self._job().run()
