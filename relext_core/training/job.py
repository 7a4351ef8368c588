"""A training run: its inputs, its recipe, and which of its stages a folder already holds."""

import os
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING

from relext_core import fingerprints, storage
from relext_core.errors import RelextError
from relext_core.inputs import input_files
from relext_core.models.card import TEACHER, UNFINISHED, Card, holds_model
from relext_core.progress import Reporter
from relext_core.settings import MINILM, PRESETS, PUBLISHED, ReadOptions, Recipe, TrainOptions

if TYPE_CHECKING:
    import pyarrow as pa

    from relext_core.labelled import Labelled
    from relext_core.papers.settings import Method
    from relext_core.reading.pairs import Batch

SAVING = f"{UNFINISHED}/saving"  # is there from before a model is saved until its teacher is too
_MOST_HASHED_BYTES = 64 << 20
LESSONS_DONE = "done"


def corpus_pairs(pattern: str, options: ReadOptions) -> Iterator[Batch]:
    from relext_core.reading.detect import detect
    from relext_core.reading.formats import read_pairs

    for file in input_files(pattern):
        yield from read_pairs(detect(file.path, options, labelled=False))


def corpus_texts(pattern: str, options: ReadOptions) -> Iterator[pa.Array]:
    from relext_core.reading.detect import identify
    from relext_core.reading.formats import FORMATS

    for file in input_files(pattern):
        source = identify(file.path, options, labelled=False)
        for sentences in FORMATS[source.format].read(source):
            yield sentences["text"].filter(sentences["problem"].is_null())


def _versions(pattern: str) -> object:
    """Describe unlabelled text in a way that holds for its copy on another machine too."""
    files = input_files(pattern)
    if sum(file.size for file in files) <= _MOST_HASHED_BYTES and storage.is_local(pattern):
        return fingerprints.by_content(pattern)
    names = (os.path.basename(storage.shown(file.path)) for file in files)
    return [f"{name} {file.size} {file.version}" for name, file in zip(names, files, strict=True)]


def require_readable(pattern: str, options: ReadOptions) -> None:
    """Fail now on text that would fail after minutes of training."""
    from relext_core.reading.detect import detect
    from relext_core.reading.untagged import entity_finder

    for file in input_files(pattern)[:20]:
        if detect(file.path, options, labelled=False).mentions == "none":
            entity_finder(options)


@dataclass(frozen=True, kw_only=True)
class Training:
    data: str
    reading: ReadOptions
    options: TrainOptions
    corpus: str = ""  # more text for --vectors corpus
    # How that text is read, and the text of --transfer.
    corpus_reading: ReadOptions = ReadOptions()  # noqa: RUF009
    growing: str = ""  # text that counts in the fingerprints by its location alone

    def _text(self, pattern: str) -> object:
        is_growing = self.growing and storage.absolute(pattern) == storage.absolute(self.growing)
        return storage.shown(storage.absolute(pattern)) if is_growing else _versions(pattern)

    @cached_property
    def preset(self) -> str:
        """Vectors of the user's own need no download, and a default teacher should add none."""
        options = self.options
        if options.preset or options.teacher or options.transfer or options.vectors == MINILM:
            return options.preset or "standard"
        return "standard" if self._vectors_are_an_encoder() else "quick"

    def _vectors_are_an_encoder(self) -> bool:
        from relext_core.text.vectors import is_encoder

        return is_encoder(self.options.vectors)

    @cached_property
    def recipe(self) -> Recipe:
        """Another encoder's vectors tell of another language or field, so it is the teacher too."""
        recipe, options = PRESETS[self.preset], self.options
        if options.context:
            recipe = recipe.with_context(options.context)
        encoder = options.teacher
        if not encoder and options.vectors != MINILM and self._vectors_are_an_encoder():
            encoder = options.vectors
        if recipe.teaching and encoder:
            return replace(recipe, teaching=replace(recipe.teaching, encoder=encoder))
        return recipe

    @cached_property
    def method(self) -> Method | None:
        """The settings of a preset that follows a paper."""
        if self.preset not in PUBLISHED:
            return None
        from relext_core.papers.settings import method_of

        return method_of(self.preset, self.options.variant)

    @cached_property
    def _examples_fingerprint(self) -> str:
        reading, distant = self.reading, self.options.seed_facts
        if not distant:  # labelled data has its mentions, so how they are found changes nothing
            kept = "format", "columns", "none_label", "label_names"
            reading = ReadOptions(**{name: getattr(reading, name) for name in kept})
        data = self._text(self.data) if distant else fingerprints.by_content(self.data)
        facts = distant and fingerprints.of_location(distant)
        split = self.options.seed, self.recipe.held_out
        return fingerprints.fingerprint(data, fingerprints.of_options(reading), facts, split)

    @cached_property
    def teacher_fingerprint(self) -> str:
        teaching = self.recipe.teaching
        teacher = teaching and (fingerprints.of_location(teaching.encoder), teaching.schedule)
        return fingerprints.fingerprint(self._examples_fingerprint, teacher)

    @cached_property
    def _lessons_fingerprint(self) -> str:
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
        """Of the inputs as they first were, so that an edit meanwhile cannot mix two runs."""
        sample = self.options.calibrate_on and fingerprints.by_content(self.options.calibrate_on)
        recipe = self.method or replace(self.recipe, teaching=None)
        parser = getattr(self.method, "parser", "")
        made_with = [fingerprints.of_location(parser)] if parser else []
        return fingerprints.fingerprint(self._lessons_fingerprint, recipe, sample, *made_with)

    def teacher_folder(self, folder: str) -> str:
        """One that is there, if it will do. A new one replaces the model's own only at the end."""
        parent, _, name = folder.rstrip("/").rpartition("/")
        models = [folder]
        if parent and fingerprints.FINGERPRINT.fullmatch(name):  # among a knowledge base's models
            others = filter(fingerprints.FINGERPRINT.fullmatch, storage.names_in(parent))
            models += [storage.join(parent, other) for other in others]
        teachers = (storage.join(model, TEACHER) for model in models)
        found = (teacher for teacher in teachers if holds_model(teacher, self.teacher_fingerprint))
        return next(found, storage.join(folder, UNFINISHED, self.teacher_fingerprint))

    def folder_among(self, parent: str) -> str:
        """A folder that holds this model already, or else one named by its fingerprint."""
        for name in storage.names_in(parent):
            with suppress(RelextError):  # not a model
                if self.is_done(storage.join(parent, name)):
                    return storage.join(parent, name)
        return storage.join(parent, self.fingerprint)

    def lessons_folder(self, folder: str) -> str:
        return storage.join(folder, UNFINISHED, self._lessons_fingerprint)

    def has_teacher(self, folder: str) -> bool:
        return holds_model(self.teacher_folder(folder), self.teacher_fingerprint)

    def has_lessons(self, folder: str) -> bool:
        done = storage.stat(storage.join(self.lessons_folder(folder), LESSONS_DONE))
        return done is not None and self.has_teacher(folder)

    def is_done(self, folder: str) -> bool:
        saving = storage.join(folder, SAVING)
        return holds_model(folder, self.fingerprint) and not storage.stat(saving)

    def labelled(self) -> Labelled:
        from relext_core.labelled import read_labelled
        from relext_core.training.distant import label_by_facts
        from relext_core.training.seed_facts import read_seed_facts

        if not self.options.seed_facts:
            return read_labelled(self.data, self.reading)
        facts = read_seed_facts(self.options.seed_facts)
        return label_by_facts(corpus_pairs(self.data, self.reading), facts, self.options.seed)

    def run(self, folder: str, reporter: Reporter) -> Card:
        """Every stage that is not done yet, and the last in any case."""
        from relext_core.training import stages

        if self.recipe.teaching and not self.has_lessons(folder):
            if not self.has_teacher(folder):
                stages.make_teacher(self, folder, reporter)
            stages.make_lessons(self, folder, reporter)
        return stages.make_model(self, folder, reporter)
