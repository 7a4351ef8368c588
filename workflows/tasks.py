"""The Luigi graph: TrainTeacher, LabelPairs, TrainModel, BuildKB.

Each task yields the one before it when it runs, where Luigi reports a fault in the inputs plainly.
"""

import time
import uuid
from collections.abc import Iterator
from dataclasses import fields, replace
from pathlib import Path
from typing import Any

from kb import lifecycle
from kb.corpus_listing import count_gone
from kb.settings import Build, BuildOptions
from pipelines.settings import RunOptions
from relext_core import storage
from relext_core.errors import RelextError
from relext_core.inputs import input_files
from relext_core.models.card import CARD, UNFINISHED, locate, read_card
from relext_core.settings import ModelOptions, ReadOptions, TrainOptions
from relext_core.training import stages
from relext_core.training.job import Training
from workflows import console, reports
from workflows.elsewhere import is_elsewhere, run_elsewhere
from workflows.luigi_setup import (
    CommandLine,
    PlainTask,
    Text,
    command_of,
    parameters_of,
    set_defaults,
)

EXAMPLE = Path(__file__).parent / "example"
SHOWING_SECONDS = 70

set_defaults()


def train_on_parameter() -> CommandLine:
    return CommandLine(
        "A command to train through, such as 'ssh gpu1' or 'srun --gpus=1'.", significant=False
    )


class _Task(parameters_of(ReadOptions, TrainOptions), PlainTask):  # type: ignore[misc]
    corpus_format = Text("--format for the corpus alone.")
    corpus_columns = Text("--columns for the corpus alone.")
    train_format = Text("--format for the training data alone.")
    train_columns = Text("--columns for the training data alone.")
    train_on = train_on_parameter()

    def options[T](self, kind: type[T]) -> T:
        return kind(**{field.name: getattr(self, field.name) for field in fields(kind)})  # type: ignore[arg-type]

    def reading(self, role: str) -> ReadOptions:
        own = {
            name: getattr(self, f"{role}_{name}") or getattr(self, name)
            for name in ("format", "columns")
        }
        return replace(self.options(ReadOptions), **own)


class _Stage(_Task):
    train = Text("Labelled sentences: a file, folder, glob or URL.")
    out = Text("The model's folder.")
    corpus = Text("More text for --vectors corpus.")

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

    def earlier(self) -> _Stage | None:
        return None

    def work(self, job: Training) -> None:
        raise NotImplementedError

    def complete(self) -> bool:
        try:
            return self.is_done(self.job())
        except RelextError:  # `run` will meet it again, and Luigi reports failures only there
            return False

    def run(self) -> Iterator[Any]:
        job = self.job()
        if self.train_on and not is_elsewhere():
            self._run_elsewhere(job)
            return
        if (earlier := self.earlier()) and not earlier.is_done(job):
            yield earlier
        self.work(job)

    def _run_elsewhere(self, job: Training) -> None:
        _ = job.fingerprint  # a fault in the inputs shows here, not after the wait for a GPU
        landmark = "/"
        if storage.is_local(self.out):
            landmark = storage.join(storage.system_path(self.out), UNFINISHED, uuid.uuid4().hex)
            storage.write_bytes(landmark, b"")
        run_elsewhere(self.train_on, command_of(self.clone(train_on="")), landmark)
        # A network file system can be slow to show what another machine wrote.
        deadline = time.monotonic() + SHOWING_SECONDS * storage.is_local(self.out)
        while not self.is_done(job):
            if time.monotonic() > deadline:
                raise RelextError(
                    f"--train-on ended, but its result is not in {storage.shown(self.out)}. Both "
                    "machines need that folder, the same data and the same relext, and the command "
                    "must pass its input on (as docker run does only with -i)."
                )
            time.sleep(1)


class TrainTeacher(_Stage):
    """Fine-tune the teacher."""

    def is_done(self, job: Training) -> bool:
        return not job.recipe.teaching or job.has_teacher(self.out)

    def work(self, job: Training) -> None:
        stages.make_teacher(job, self.out, console.Terminal())


class LabelPairs(_Stage):
    """Have the teacher label pairs for the MixCNN to learn from."""

    def is_done(self, job: Training) -> bool:
        return not job.recipe.teaching or job.has_lessons(self.out) or job.is_done(self.out)

    def earlier(self) -> _Stage:
        return self.clone(TrainTeacher)

    def work(self, job: Training) -> None:
        stages.make_lessons(job, self.out, console.Terminal())


class TrainModel(_Stage):
    """Train a model into a folder, unless the model there came of the same data and options."""

    def is_done(self, job: Training) -> bool:
        return job.is_done(self.out)

    def earlier(self) -> _Stage:
        return self.clone(LabelPairs)

    def work(self, job: Training) -> None:
        console.say(reports.trained(stages.make_model(job, self.out, console.Terminal()), self.out))


class BuildKB(parameters_of(BuildOptions, ModelOptions, RunOptions), _Task):  # type: ignore[misc]
    """Build a knowledge base from a corpus. With no options, from the bundled example."""

    train = Text("Labelled sentences to train a model on.")
    model = Text("A model's folder, or general or wikidata, in place of --train.")
    corpus = Text("The text: a file, folder, glob or URL.")
    out = Text("The knowledge base's folder.", "out")

    @property
    def corpus_pattern(self) -> str:
        return storage.unshared(self.corpus) or str(EXAMPLE / "corpus.txt")

    @property
    def folder(self) -> str:
        return storage.unshared(self.out)

    def corpus_files(self) -> list[storage.File]:
        there = None if self.corpus else lifecycle.published(self.folder)
        if there and not there.corpus.endswith("example/corpus.txt"):
            raise RelextError(
                f"{storage.shown(self.folder)} was built from {there.corpus}. Pass --corpus to "
                "build it again, or another --out for the bundled example."
            )
        return input_files(self.corpus_pattern)

    def trainer(self) -> TrainModel | None:
        if self.model and (self.train or self.seed_facts):
            raise RelextError("Pass --model, or else --train or --seed-facts, not both.")
        if self.model:
            return None
        data, reading = str(self.train), self.reading("train")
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
        return task.clone(out=task.job().folder_among(storage.join(self.folder, "models")))

    def model_and_training(self, trainer: TrainModel | None) -> tuple[str, str]:
        """Return the model to use, which a change to the corpus alone does not replace."""
        if not trainer:
            return self.model, ""
        training = replace(job := trainer.job(), growing=self.corpus_pattern).fingerprint
        last = lifecycle.published(self.folder)
        if training != job.fingerprint and not self.retrain and last and last.training == training:
            folder = storage.join(self.folder, "models", last.model_folder or "")
            if storage.stat(storage.join(folder, CARD)):
                return folder, training
        return trainer.out, training

    def using(self) -> ModelOptions:
        """Return how the model is used. The GPU of --train-on is not this machine's."""
        device = "auto" if self.train_on and self.device != "cpu" else self.device
        return replace(self.options(ModelOptions), device=device)

    def plan(self, files: list[storage.File]) -> Build:
        model, training = self.model_and_training(self.trainer())
        return lifecycle.plan_build(
            self.corpus_pattern,
            files,
            model,
            self.folder,
            self.reading("corpus"),
            self.options(BuildOptions),
            self.using(),
            self.reading("train"),
            training,
        )

    def on_failure(self, exception: BaseException) -> str:
        if isinstance(exception, RelextError) and self.train and "--columns" in str(exception):
            exception = RelextError(
                f"{exception} Here --columns is for both inputs; for one, pass --train-columns or "
                "--corpus-columns."
            )
        return super().on_failure(exception)

    def complete(self) -> bool:
        try:
            done = lifecycle.is_published(self.plan(self.corpus_files()))
        except RelextError:
            return False
        if done:
            console.say_once(reports.up_to_date(self.folder))
        return done

    def run(self) -> Iterator[Any]:
        from pipelines.graph import run_pipeline, runner_of
        from pipelines.runners import Places

        runner, terminal = runner_of(self.options(RunOptions)), console.Terminal()
        corpus = self.corpus or self.corpus_pattern
        kind = read_card(locate(self.model))[0].kind if self.model else self.preset
        with runner.quiet_beam():
            runner.check(
                Places(
                    corpus=corpus, out=self.out, entities=self.entities, parses=kind == "features"
                )
            )
        files, trainer = self.corpus_files(), self.trainer()
        previous, gone = lifecycle.published(self.folder), 0
        if previous:
            allow = self.allow_missing
            gone = count_gone(self.corpus_pattern, files, self.folder, previous, allow=allow)
        if not trainer and self.train_on:
            console.say("--train-on is for training, so --model ignores it.")
        if trainer and self.model_and_training(trainer)[0] != trainer.out:
            console.say(
                "Kept the model that learnt from the corpus as it was. To train again: --retrain"
            )
        elif trainer and not trainer.complete():
            lifecycle.check_before_training(
                trainer.job(),
                self.corpus_pattern,
                self.folder,
                self.reading("corpus"),
                self.options(BuildOptions),
                self.options(ModelOptions),
            )
            yield trainer
        build = lifecycle.prepared(self.plan(files), terminal)
        manifest = lifecycle.build_and_publish(
            build, files, lambda: run_pipeline(build, files, runner, terminal), terminal
        )
        if not (self.train or self.seed_facts or self.model):
            console.say(
                "The model was trained on the bundled example. For your own: --train or --model."
            )
        if not self.corpus:
            console.say("The corpus was the bundled example. For your own: --corpus.")
        console.say(reports.built(manifest, previous, self.folder, gone))
