"""A training run knows its inputs, its recipe, and which of its stages a folder holds."""

import os
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import islice
from typing import TYPE_CHECKING, Any

from relext_core import storage
from relext_core.errors import RelextError
from relext_core.models.card import (
    TEACHER,
    UNFINISHED,
    holds_model,
    locate,
    model_fingerprint,
    own_relations_table,
)
from relext_core.models.kinds import KINDS, MIXCNN
from relext_core.request import TrainRequest, flag_of
from relext_core.settings import (
    LABELLED_READING,
    MINILM,
    OTHER_KINDS,
    PRESETS,
    STUDENTS,
    ReadOptions,
    Recipe,
    TrainOptions,
    require_choice,
)
from relext_core.storage import fingerprints
from relext_core.storage.inputs import input_files
from relext_core.training.variants import method_of

if TYPE_CHECKING:
    from relext_core.mentions.dataset import Dataset

SAVING = f"{UNFINISHED}/saving"  # is there from before a model is saved until its teacher is too
_MOST_HASHED_BYTES = 64 << 20
SOFT_LABELS_DONE = "done"


def _versions(pattern: str) -> object:
    """Describe unlabelled text in a way that holds for its copy on another machine too."""
    files = input_files(pattern)
    if sum(file.size for file in files) <= _MOST_HASHED_BYTES and storage.is_local(pattern):
        return fingerprints.by_content(pattern)
    names = (os.path.basename(storage.shown(file.path)) for file in files)
    return [f"{name} {file.size} {file.version}" for name, file in zip(names, files, strict=True)]


@dataclass(frozen=True, kw_only=True)
class Training:
    """A training holds the inputs and options of one model, and derives its fingerprints."""

    data: str
    reading: ReadOptions
    options: TrainOptions
    corpus: str = ""  # more text for --vectors corpus
    # How that text is read, and the text of --transfer.
    corpus_reading: ReadOptions = ReadOptions()  # noqa: RUF009
    growing: str = ""  # text that counts in the fingerprints by its location alone

    def __post_init__(self) -> None:
        options, kinds = self.options, [name for name, kind in KINDS.items() if kind.trainer]
        if options.preset:
            require_choice("preset", options.preset, [*PRESETS, *kinds])
        untaught = options.preset and not PRESETS.get(options.preset, OTHER_KINDS).teaching
        if untaught and (options.teacher or options.transfer):
            raise RelextError("--teacher and --transfer need --preset standard or best.")
        if options.student != MIXCNN and not (options.adapts or self.recipe.teaching):
            raise RelextError(f"--student {options.student} needs --preset standard or best.")
        if options.variant and not KINDS[self.kind].variant:
            choices = " or ".join(name for name in kinds if KINDS[name].variant)
            raise RelextError(f"--variant needs --preset {choices}.")
        if options.adapts:
            plain = TrainOptions()
            names = "preset", "student", "vectors", "teacher", "transfer", "context", "calibrate_on"
            if given := [flag_of(n) for n in names if getattr(options, n) != getattr(plain, n)]:
                raise RelextError(f"--describe and --start-from take no {' or '.join(given)}.")
            if options.seed_facts and not options.describe:
                raise RelextError("With --start-from, --seed-facts needs --describe.")
            if not (options.describe or options.judgements or self.has_examples):
                raise RelextError("--start-from needs --judgements, --describe or labelled data.")
        if options.context and self.kind not in STUDENTS:
            raise RelextError("--context needs --preset quick, standard or best.")

    @classmethod
    def of(cls, request: TrainRequest) -> Training:
        """Return the training that a request asks for."""
        if not (request.file and request.out):
            raise RelextError("Training needs --train FILE and --out FOLDER.")
        return cls(
            data=str(request.file),
            reading=request.reading("train"),
            options=request.part(TrainOptions),
            corpus=str(request.corpus),
            corpus_reading=request.reading("corpus"),
        )

    @property
    def kind(self) -> str:
        """Return the kind of model that is trained."""
        return self.options.preset if self.options.preset in KINDS else self.options.student

    @cached_property
    def has_examples(self) -> bool:
        """Return whether `data` is labelled, and not just the text to learn from."""
        from relext_core.reading.corpus import corpus_sources

        if self.corpus:
            return self.corpus != self.data
        return any(
            one.labelled
            for one in islice(
                corpus_sources(self.data, self.reading, labelled=True, by_model=True), 20
            )
        )

    @property
    def text(self) -> str:
        """Return the text that a labeller reads, and in which verdicts are looked for."""
        return self.corpus or self.data

    @property
    def text_reading(self) -> ReadOptions:
        """Return how that text is read."""
        return self.corpus_reading if self.corpus else self.reading

    @cached_property
    def text_fingerprint(self) -> str:
        """Return a hash of that text, and of how it is read."""
        return fingerprints.fingerprint(
            self._text(self.text), fingerprints.of_options(self.text_reading)
        )

    def _adapted_fingerprint(self) -> str:
        options, located = self.options, fingerprints.of_location
        start = options.start_from and locate(options.start_from)
        labeller = options.labeller if options.asks_a_server else located(options.labeller)
        described = located(options.describe), labeller, options.labeller_model, options.questions
        # Verdicts come all the time. A build learns from the new ones only when it is asked to.
        verdicts = (
            options.judgements and not self.growing and fingerprints.by_content(options.judgements)
        )
        return fingerprints.of_stage(
            "adapting",
            self.text_fingerprint,
            self.has_examples
            and (
                fingerprints.by_content(self.data),
                fingerprints.of_options(self.reading, LABELLED_READING),
            ),
            options.describe and (described, located(options.seed_facts)),
            start and (model_fingerprint(start), located(own_relations_table(start))),
            verdicts or None,
            options.seed,
        )

    def _text(self, pattern: str) -> object:
        is_growing = self.growing and storage.absolute(pattern) == storage.absolute(self.growing)
        return storage.shown(storage.absolute(pattern)) if is_growing else _versions(pattern)

    @cached_property
    def preset(self) -> str:
        """Return the preset. With the user's own vectors, the default downloads no teacher."""
        options = self.options
        if options.preset or options.teacher or options.transfer or options.vectors == MINILM:
            return options.preset or "standard"
        return "standard" if self._vectors_are_an_encoder() else "quick"

    def _vectors_are_an_encoder(self) -> bool:
        from relext_core.text.vectors import is_encoder

        return is_encoder(self.options.vectors)

    @cached_property
    def recipe(self) -> Recipe:
        """Return the preset's recipe, as the options change it.

        Another encoder's vectors tell of another language or field, so it is the teacher too.
        """
        recipe, options = PRESETS.get(self.preset, OTHER_KINDS), self.options
        if options.adapts:
            return OTHER_KINDS
        if options.context:
            recipe = recipe.with_context(options.context)
        encoder = options.teacher
        if not encoder and options.vectors != MINILM and self._vectors_are_an_encoder():
            encoder = options.vectors
        if recipe.teaching and encoder:
            return replace(recipe, teaching=replace(recipe.teaching, encoder=encoder))
        return recipe

    @cached_property
    def method(self) -> Any:
        """Return the settings that --variant changes, if the kind of model has any."""
        return KINDS[self.kind].variant and method_of(self.kind, self.options.variant)

    @cached_property
    def _examples_fingerprint(self) -> str:
        distant = self.options.seed_facts
        only = () if distant else LABELLED_READING
        data = self._text(self.data) if distant else fingerprints.by_content(self.data)
        facts = distant and (fingerprints.of_location(distant), fingerprints.REVISIONS["adapting"])
        split = self.options.seed, self.recipe.held_out
        return fingerprints.of_stage(
            "training", data, fingerprints.of_options(self.reading, only), facts, split
        )

    @cached_property
    def teacher_fingerprint(self) -> str:
        """Return a hash of all that the teacher depends on."""
        teaching = self.recipe.teaching
        teacher = teaching and (fingerprints.of_location(teaching.encoder), teaching.schedule)
        return fingerprints.fingerprint(self._examples_fingerprint, teacher)

    @cached_property
    def _soft_labels_fingerprint(self) -> str:
        options, reading, recipe = self.options, self.corpus_reading, self.recipe
        corpus = transfer = None
        if self.corpus and options.vectors == "corpus":
            corpus = self._text(self.corpus), reading.format, reading.columns
        if options.transfer:
            transfer = self._text(options.transfer), fingerprints.of_options(reading)
        return fingerprints.fingerprint(
            self.teacher_fingerprint,
            fingerprints.of_location(options.vectors),
            (
                corpus,
                transfer,
                recipe.shape,
                recipe.teaching and replace(recipe.teaching, encoder=""),
            ),
        )

    @cached_property
    def fingerprint(self) -> str:
        """Hash the inputs as they first were, so that an edit meanwhile cannot mix two runs."""
        if self.options.adapts:
            return self._adapted_fingerprint()
        sample = self.options.calibrate_on and fingerprints.by_content(self.options.calibrate_on)
        recipe = self.method or replace(self.recipe, teaching=None)
        parser = getattr(self.method, "parser", "")
        made_with = [fingerprints.of_location(parser)] if parser else []
        return fingerprints.fingerprint(
            self._soft_labels_fingerprint, self.kind, recipe, sample, *made_with
        )

    def teacher_folder(self, folder: str) -> str:
        """Return the folder of a teacher that will do, or else where to train one.

        A new one replaces the model's own only at the end.
        """
        parent, _, name = folder.rstrip("/").rpartition("/")
        models = [folder]
        if parent and fingerprints.FINGERPRINT.fullmatch(name):  # among a knowledge base's models
            others = filter(fingerprints.FINGERPRINT.fullmatch, storage.names_in(parent))
            models += [storage.join(parent, other) for other in others]
        teachers = (storage.join(model, TEACHER) for model in models)
        found = (teacher for teacher in teachers if holds_model(teacher, self.teacher_fingerprint))
        return next(found, storage.join(folder, UNFINISHED, self.teacher_fingerprint))

    def folder_among(self, parent: str) -> str:
        """Return a folder that holds this model already, or else one named by its fingerprint."""
        for name in storage.names_in(parent):
            with suppress(RelextError):  # not a model
                if self.is_done(storage.join(parent, name)):
                    return storage.join(parent, name)
        return storage.join(parent, self.fingerprint)

    def soft_labels_folder(self, folder: str) -> str:
        """Return where the soft labels lie until the model is saved."""
        return storage.join(folder, UNFINISHED, self._soft_labels_fingerprint)

    def has_teacher(self, folder: str) -> bool:
        """Return whether the teacher is trained, if the recipe has one."""
        return not self.recipe.teaching or holds_model(
            self.teacher_folder(folder), self.teacher_fingerprint
        )

    def has_soft_labels(self, folder: str) -> bool:
        """Return whether the soft labels and their teacher are there, if the recipe has them."""
        done = storage.stat(storage.join(self.soft_labels_folder(folder), SOFT_LABELS_DONE))
        return not self.recipe.teaching or (done is not None and self.has_teacher(folder))

    def is_done(self, folder: str) -> bool:
        """Return whether a folder holds this model, and its saving has ended."""
        saving = storage.join(folder, SAVING)
        return holds_model(folder, self.fingerprint) and not storage.stat(saving)

    def dataset(self) -> Dataset:
        """Read the labelled pairs, or label the text's pairs by --seed-facts."""
        from relext_core.mentions.dataset import read_dataset
        from relext_core.training.corpus_sample import sentence_pairs
        from relext_core.training.distant import label_by_facts
        from relext_core.training.seed_facts import read_seed_facts

        if not self.options.seed_facts:
            return read_dataset(self.data, self.reading)
        facts = read_seed_facts(self.options.seed_facts)
        return label_by_facts(sentence_pairs(self.data, self.reading), facts, self.options.seed)
