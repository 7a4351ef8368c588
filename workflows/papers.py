"""This Luigi graph reproduces two papers, with a TrainModel and a Study for each figure."""

from contextlib import suppress

import luigi

from relext_core import console, storage
from relext_core.errors import RelextError
from relext_core.papers.experiments import FULL, SMALL, Plan, require_libraries
from relext_core.request import TrainRequest
from workflows.luigi_setup import PlainTask, Text, parameters_of
from workflows.tasks import Result, TrainModel


class _Experiments(parameters_of(TrainRequest, ("vectors", "device", "train_on")), PlainTask):  # type: ignore[misc]
    data = Text("A folder with SemEval-2010 task 8: TRAIN_FILE.TXT and TEST_FILE_FULL.TXT.")
    out = Text("The folder for the models, the results and the report.", "papers")
    small = luigi.BoolParameter(description="Tiny models and one seed, to see that it all runs.")

    def plan(self) -> Plan:
        if not self.data:
            raise RelextError(f"{self.task_family} needs --data FOLDER, with SemEval-2010 task 8.")
        effort = SMALL if self.small else FULL
        return Plan(
            data=self.data, out=self.out, vectors=self.vectors, device=self.device, effort=effort
        )


class Study(_Experiments):
    """Measure one thing on one model."""

    number = luigi.IntParameter(description="Its place among the studies of ReproducePapers.")

    @property
    def priority(self) -> int:
        """Return a priority that makes Luigi run the studies in their order."""
        return -self.number

    def requires(self) -> TrainModel:
        """Return the training of the model that is measured."""
        trial = self.plan().studies[self.number][1]
        options = trial.job.options
        changes = {name: getattr(options, name) for name in ("preset", "variant", "seed")}
        return self.clone(TrainModel, train=trial.job.data, out=trial.folder, **changes)

    def output(self) -> Result:
        """Return the file with the study's figures."""
        plan = self.plan()
        path = plan.result_path(*plan.studies[self.number])
        return Result(path, lambda: storage.is_filled(path))

    def run(self) -> None:
        """Measure, and store the figures."""
        from relext_core.papers.studies import run_study

        plan = self.plan()
        study, trial = plan.studies[self.number]
        run_study(plan, study, trial, console.Terminal())


class ReproducePapers(_Experiments):
    """Run both papers' experiments, and write one report with their figures beside ours."""

    _written = False

    def complete(self) -> bool:
        """Return whether this run wrote the report. That takes seconds, so every run does."""
        return self._written

    def _checked_plan(self) -> Plan:
        from relext_core.evaluation.report import require_report_folder

        plan = self.plan()
        require_libraries()
        require_report_folder(plan.out)
        _ = plan.studies, plan.test
        return plan

    def requires(self) -> list[Study]:
        """Return every study. After a fault in the inputs there are none, and `run` reports it."""
        with suppress(RelextError):
            return [self.clone(Study, number=at) for at in range(len(self._checked_plan().studies))]
        return []

    def run(self) -> None:
        """Write the report."""
        plan = self._checked_plan()
        from relext_core.papers.comparison import write_comparison

        console.say(f"Wrote {storage.shown(write_comparison(plan))}")
        self._written = True
