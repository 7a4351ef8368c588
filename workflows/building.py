"""A build's work goes in this order: check, train, plan, run the pipeline, publish."""

from contextlib import suppress
from dataclasses import fields, replace
from functools import cached_property, partial
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING

from kb.build import layout, plan, publish
from kb.build.corpus_listing import count_gone
from kb.build.settings import Build, BuildOptions
from pipelines.settings import RunOptions
from relext_core import storage
from relext_core.errors import ColumnsError, RelextError
from relext_core.models.card import WIKIDATA, locate, read_card
from relext_core.models.kinds import KINDS
from relext_core.reading.corpus import has_documents, triage
from relext_core.request import Request, TrainRequest
from relext_core.settings import ModelOptions, ReadOptions
from relext_core.storage.inputs import input_files
from relext_core.training.job import Training
from relext_core.training.stages import is_trained, run_training
from workflows import reports
from workflows.settings import BuildRequest

if TYPE_CHECKING:
    from pipelines.runners import Runner

EXAMPLE = Path(__file__).parent / "example"


class BuildJob:
    """This is one requested build. It looks at its files once, so make a new one to look again."""

    def __init__(self, request: BuildRequest) -> None:
        self.request, self.reporter = request, request.reporter
        self.corpus = storage.unshared(str(request.corpus)) or str(EXAMPLE / "corpus.txt")
        self.out = storage.unshared(str(request.out))
        if request.model and request.trains:
            raise RelextError(
                "Pass --model, or else --train, --describe or --seed-facts, not both. To teach a "
                "model more, name it with --start-from."
            )
        # The GPU of --train-on is not this machine's.
        device = "auto" if request.train_on and request.device != "cpu" else request.device
        self.inputs = plan.Inputs(
            corpus=self.corpus,
            out=self.out,
            reading=request.reading("corpus"),
            options=request.part(BuildOptions),
            using=replace(request.part(ModelOptions), device=device),
            sample_reading=request.reading("train"),
            judgements=request.judgements,
        )

    @cached_property
    def _files(self) -> list[storage.File]:
        there = None if self.request.corpus else publish.published(self.out)
        if there and not there.corpus.endswith("example/corpus.txt"):
            raise RelextError(
                f"{storage.shown(self.out)} was built from {there.corpus}. Pass --corpus to "
                "build it again, or another --out for the bundled example."
            )
        return input_files(self.corpus)

    @cached_property
    def _given_model(self) -> str:
        """Return --model, or the ready model if that is the default. Else one must be trained."""
        request = self.request
        if request.model or request.trains or request.entities:
            return str(request.model)
        paths = [file.path for file in self._files]
        sources = map(
            partial(triage, options=self.inputs.reading, among_documents=has_documents(paths)),
            paths,
        )
        first = list(islice((source for source in sources if source.format), 20))
        return "" if first and all(source.mentions != "none" for source in first) else WIKIDATA

    @cached_property
    def _training(self) -> TrainRequest:
        """Return the training that the options ask for, before its folder is chosen."""
        request, data, reading = self.request, self.request.train, self.request.reading("train")
        if not data and request.trains:
            data, reading = self.corpus, self.inputs.reading
        elif not data:
            data, reading = EXAMPLE / "train.tsv", ReadOptions()
        shared = {one.name: getattr(request, one.name) for one in fields(Request)}
        # Training takes a file that is also its corpus for text alone, and ignores its labels.
        corpus = "" if request.adapts and request.train == self.corpus else self.corpus
        return replace(
            TrainRequest(data, out=self.out, corpus=corpus, **shared),
            calibrate_on="",  # the build calibrates, so that another sample trains nothing again
            judgements=request.judgements if request.adapts else "",
            format="",
            columns="",
            train_format=reading.format,
            train_columns=reading.columns,
            corpus_format=self.inputs.reading.format,
            corpus_columns=self.inputs.reading.columns,
        )

    @cached_property
    def _model(self) -> tuple[str, str]:
        """Return the model's folder, and the `Build.training` to record."""
        if self._given_model:
            return self._given_model, ""
        return plan.model_of(Training.of(self._training), self.inputs)

    @cached_property
    def training(self) -> TrainRequest | None:
        """Return the training that makes the build's model, or None if that is given or kept."""
        if self._given_model:
            return None
        job, folder = Training.of(self._training), self._model[0]
        is_own = folder == job.folder_among(storage.join(self.out, layout.MODELS))
        return replace(self._training, out=folder) if is_own else None

    def _plan(self) -> Build:
        return plan.plan_build(self.inputs, self._files, *self._model)

    def is_done(self) -> bool:
        """Return whether this very build is published. A fault in the inputs shows in `check`."""
        with suppress(RelextError):
            return publish.is_published(self._plan())
        return False

    @cached_property
    def _runner(self) -> Runner:
        from pipelines.graph import runner_of

        return runner_of(self.request.part(RunOptions))

    def check(self) -> int:
        """Fail now on what would fail later. Return how many of the corpus's files are gone."""
        from pipelines.runners import Places

        request = self.request
        kind = (
            read_card(locate(self._given_model))[0].kind
            if self._given_model
            else Training.of(self._training).kind
        )
        places = Places(
            corpus=str(request.corpus) or self.corpus,
            out=str(request.out),
            entities=request.entities,
            parses=KINDS[kind].parses,
        )
        with self._runner.quiet_beam():
            self._runner.check(places)
        files, previous = self._files, publish.published(self.out)
        gone = (
            count_gone(self.corpus, files, self.out, previous, allow=request.allow_missing)
            if previous
            else 0
        )
        if self.training and not is_trained(self.training):
            plan.check_before_training(self.inputs, Training.of(self.training))
        return gone

    def run(self) -> None:
        """Do all that is left to do, and tell the user what came of it."""
        try:
            self._run()
        except ColumnsError as error:
            if not self.request.train:
                raise
            raise ColumnsError(
                f"{error} Here --columns is for both inputs; for one, pass --train-columns or "
                "--corpus-columns."
            ) from None

    def _run(self) -> None:
        if self._given_model and not self.request.model and self.request.runner == "local":
            from relext_core.text.language import load_identifier_early

            load_identifier_early()  # the corpus is raw text, and importing Beam uses one core
        from pipelines.graph import run_pipeline

        request, reporter, gone = self.request, self.reporter, self.check()
        if self.training:
            run_training(self.training)
        build, previous = plan.prepared(self._plan(), reporter), publish.published(self.out)
        pipeline = partial(run_pipeline, build, self._files, self._runner, reporter)
        manifest = publish.build_and_publish(build, self._files, pipeline, reporter)
        model = self._given_model
        for remark in reports.defaults_used(request, model, is_kept=not (model or self.training)):
            reporter.remark(remark)
        judged = bool(request.judgements)
        reporter.remark(reports.built(manifest, previous, self.out, gone, has_judgements=judged))
