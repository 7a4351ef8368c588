"""A training run, from files to a model folder."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain
from typing import TYPE_CHECKING

from relext_core import fingerprints, storage
from relext_core.entity_types import is_usual
from relext_core.inputs import input_files
from relext_core.models.card import CARD, FILES, Card, Origin, read_card, require_model_folder
from relext_core.progress import Reporter, listed
from relext_core.settings import PRESETS, ReadOptions, TrainOptions

if TYPE_CHECKING:
    import pyarrow as pa

    from relext_core.labelled import Labelled
    from relext_core.reading.pairs import Batch


def _read(pattern: str, options: ReadOptions) -> "Iterator[Batch]":
    from relext_core.reading.detect import detect
    from relext_core.reading.formats import read_pairs

    for file in input_files(pattern):
        yield from read_pairs(detect(file.path, options, labelled=False))


def _texts(pattern: str, options: ReadOptions) -> "Iterator[pa.Array]":
    from relext_core.reading.detect import identify
    from relext_core.reading.formats import FORMATS

    for file in input_files(pattern):
        source = identify(file.path, options, labelled=False)
        for sentences in FORMATS[source.format].read(source):
            yield sentences["text"].filter(sentences["problem"].is_null())


def _versions(pattern: str) -> list[str]:
    return [fingerprints.by_version(file) for file in input_files(pattern)]


@dataclass(frozen=True, kw_only=True)
class Training:
    data: str
    reading: ReadOptions
    options: TrainOptions
    corpus: str = ""  # more text for --vectors corpus
    corpus_reading: ReadOptions = ReadOptions()  # noqa: RUF009

    def fingerprint(self) -> str:
        reading, distant = self.reading, self.options.seed_facts
        if not distant:  # labelled data has its mentions, so how they are found changes nothing
            reading = ReadOptions(format=reading.format, columns=reading.columns)
        data = _versions(self.data) if distant else fingerprints.by_content(self.data)
        settings = [fingerprints.of_options(options) for options in (reading, self.options)]
        corpus = None
        if self.corpus and self.options.vectors == "corpus":
            corpus = _versions(self.corpus), self.corpus_reading.format, self.corpus_reading.columns
        return fingerprints.fingerprint(data, settings, PRESETS[self.options.preset], corpus)

    def is_done(self, folder: str) -> bool:
        whole = all(storage.stat(storage.join(folder, name)) for name in (CARD, *FILES))
        return whole and read_card(folder)[0].origin.fingerprint == self.fingerprint()

    def labelled(self) -> "Labelled":
        from relext_core.labelled import read_labelled
        from relext_core.training.distant import label_by_facts
        from relext_core.training.seed_facts import read_seed_facts

        if not self.options.seed_facts:
            return read_labelled(self.data, self.reading)
        facts = read_seed_facts(self.options.seed_facts)
        return label_by_facts(_read(self.data, self.reading), facts, self.options.seed)

    def run(self, folder: str, reporter: Reporter) -> Card:
        from relext_core.models.folder import save
        from relext_core.text.vectors import load_vectors

        require_model_folder(folder)
        options = self.options
        origin = Origin(
            fingerprint=self.fingerprint(),
            preset=options.preset,
            seed=options.seed,
            vectors=storage.shown(options.vectors),
        )
        with reporter.task("Reading the training data"):
            data = self.labelled()
        for remark in data.remarks():
            reporter.remark(remark)
        with reporter.task("Loading the vectors"):
            more = _texts(self.corpus, self.corpus_reading) if self.corpus else ()
            texts = chain([data.pairs["text"].dictionary], more)
            vectors = load_vectors(options.vectors, texts, options.seed)
            from relext_core.training.train import train_on  # imports torch, so only now

        model = train_on(data.pairs, vectors, PRESETS[options.preset], origin, reporter)
        if unknown := [name for name in model.card.types if not is_usual(name)]:
            reporter.remark(f"Learned these entity types as they are written: {listed(unknown)}.")
        save(model, folder)
        return model.card
