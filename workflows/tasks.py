"""The Luigi graph: TrainTeacher, LabelPairs, TrainModel, BuildKB.

Each task yields the one before it when it runs, where Luigi reports a fault in the inputs plainly.
"""

from collections.abc import Iterator
from dataclasses import fields, replace
from pathlib import Path
from typing import Any, TypeVar

import luigi

from kb import lifecycle
from kb.settings import Build, BuildOptions
from pipelines.settings import RunOptions
from relext_core import storage
from relext_core.errors import RelextError
from relext_core.inputs import input_files
from relext_core.settings import ModelOptions, ReadOptions, TrainOptions
from relext_core.training import stages
from relext_core.training.job import Training
from workflows import console, reports
from workflows.luigi_setup import parameters_of, set_defaults

T = TypeVar("T")
EXAMPLE = Path(__file__).parent / "example"

set_defaults()


class _Task(parameters_of(ReadOptions, TrainOptions), luigi.Task):  # type: ignore[misc]
    corpus_format = luigi.Parameter(default="", description="--format for the corpus alone.")
    corpus_columns = luigi.Parameter(default="", description="--columns for the corpus alone.")
    train_format = luigi.Parameter(default="", description="--format for the training data alone.")
    train_columns = luigi.Parameter(
        default="", description="--columns for the training data alone."
    )

    def options(self, kind: type[T]) -> T:
        return kind(**{field.name: getattr(self, field.name) for field in fields(kind)})  # type: ignore[arg-type]

    def reading(self, role: str) -> ReadOptions:
        own = {
            name: getattr(self, f"{role}_{name}") or getattr(self, name)
            for name in ("format", "columns")
        }
        return replace(self.options(ReadOptions), **own)

    def on_failure(self, exception: BaseException) -> str:
        if not isinstance(exception, RelextError):
            return super().on_failure(exception)
        console.fail(str(exception))
        return str(exception)


class _Stage(_Task):
    train = luigi.Parameter(
        default="", description="Labelled sentences: a file, folder, glob or URL."
    )
    out = luigi.Parameter(default="", description="The model's folder.")
    corpus = luigi.Parameter(default="", description="More text for --vectors corpus.")

    def job(self) -> Training:
        if not (self.train and self.out):
            raise RelextError(f"{self.task_family} needs --train FILE and --out FOLDER.")
        return Training(
            data=self.train,
            reading=self.reading("train"),
            options=self.options(TrainOptions),
            corpus=self.corpus,
            corpus_reading=self.reading("corpus"),
        )

    def is_done(self, job: Training) -> bool:
        raise NotImplementedError

    def complete(self) -> bool:
        try:
            return self.is_done(self.job())
        except RelextError:  # `run` will meet it again, and Luigi reports failures only there
            return False


class TrainTeacher(_Stage):
    """Fine-tune the teacher."""

    def is_done(self, job: Training) -> bool:
        return not job.recipe.teaching or job.has_teacher(self.out)

    def run(self) -> None:
        stages.make_teacher(self.job(), self.out, console.Terminal())


class LabelPairs(_Stage):
    """Have the teacher label pairs for the MixCNN to learn from."""

    def is_done(self, job: Training) -> bool:
        return not job.recipe.teaching or job.has_lessons(self.out) or job.is_done(self.out)

    def run(self) -> Iterator[Any]:
        job = self.job()
        if not job.has_teacher(self.out):
            yield self.clone(TrainTeacher)
        stages.make_lessons(job, self.out, console.Terminal())


class TrainModel(_Stage):
    """Train a model into a folder, unless the model there came of the same data and options."""

    def is_done(self, job: Training) -> bool:
        return job.is_done(self.out)

    def run(self) -> Iterator[Any]:
        job = self.job()
        if job.recipe.teaching and not job.has_lessons(self.out):
            yield self.clone(LabelPairs)
        console.say(reports.trained(stages.make_model(job, self.out, console.Terminal()), self.out))


class BuildKB(parameters_of(BuildOptions, ModelOptions, RunOptions), _Task):  # type: ignore[misc]
    """Build a knowledge base from a corpus. With no options, from the bundled example."""

    train = luigi.Parameter(default="", description="Labelled sentences to train a model on.")
    model = luigi.Parameter(
        default="", description="A model's folder, or general or wikidata, in place of --train."
    )
    corpus = luigi.Parameter(default="", description="The text: a file, folder, glob or URL.")
    out = luigi.Parameter(default="out", description="The knowledge base's folder.")

    @property
    def corpus_pattern(self) -> str:
        return self.corpus or str(EXAMPLE / "corpus.txt")

    def corpus_files(self) -> list[storage.File]:
        there = None if self.corpus else lifecycle.published(self.out)
        if there and not there.corpus.endswith("example/corpus.txt"):
            raise RelextError(
                f"{storage.shown(self.out)} was built from {there.corpus}. Pass --corpus to build "
                "it again, or another --out for the bundled example."
            )
        return input_files(self.corpus_pattern)

    def trainer(self) -> TrainModel | None:
        if self.model and (self.train or self.seed_facts):
            raise RelextError("Pass --model, or else --train or --seed-facts, not both.")
        if self.model:
            return None
        data, reading = self.train, self.reading("train")
        if not data and self.seed_facts:
            data, reading = self.corpus_pattern, self.reading("corpus")
        elif not data:
            data, reading = str(EXAMPLE / "train.tsv"), ReadOptions()
        corpus = self.reading("corpus")
        task = self.clone(
            TrainModel,
            calibrate_on="",  # the build calibrates, so that another sample trains nothing again
            **{"train": data, "corpus": self.corpus_pattern, "format": "", "columns": ""},
            **{"train_format": reading.format, "train_columns": reading.columns},
            **{"corpus_format": corpus.format, "corpus_columns": corpus.columns},
        )
        return task.clone(out=storage.join(self.out, "models", task.job().fingerprint))

    def plan(self, files: list[storage.File]) -> Build:
        trainer = self.trainer()
        model = trainer.out if trainer else self.model
        return lifecycle.plan_build(
            self.corpus_pattern,
            files,
            model,
            self.out,
            self.reading("corpus"),
            self.options(BuildOptions),
            self.options(ModelOptions),
            self.reading("train"),
        )

    def complete(self) -> bool:
        try:
            done = lifecycle.is_published(self.plan(self.corpus_files()))
        except RelextError:
            return False
        if done:
            console.say_once(reports.up_to_date(self.out))
        return done

    def run(self) -> Iterator[Any]:
        files, running = self.corpus_files(), self.options(RunOptions)
        trainer = self.trainer()
        if trainer and not trainer.complete():
            lifecycle.check_before_training(
                trainer.job(),
                self.corpus_pattern,
                self.out,
                self.reading("corpus"),
                self.options(BuildOptions),
                self.options(ModelOptions),
            )
            yield trainer
        build = lifecycle.prepared(self.plan(files), console.Terminal())
        with console.Terminal().task("Building the knowledge base"):
            from pipelines.graph import run_pipeline

            manifest = lifecycle.build_and_publish(
                build, lambda: run_pipeline(build, files, running)
            )
        if not (self.train or self.seed_facts or self.model):
            console.say(
                "The model was trained on the bundled example. For your own: --train or --model."
            )
        if not self.corpus:
            console.say("The corpus was the bundled example. For your own: --corpus.")
        console.say(reports.built(manifest, self.out))
