"""A plan lists the models and studies that reproduce the papers, and where their results go."""

import os
from dataclasses import dataclass
from functools import cached_property
from importlib.util import find_spec
from typing import NamedTuple

from relext_core import storage
from relext_core.errors import RelextError, missing_extra
from relext_core.settings import ReadOptions, TrainOptions
from relext_core.storage import fingerprints
from relext_core.training.job import Training

MODULES = {
    "RPE + ESE": "",
    "RPE": "entities=none",
    "RPE1": "pattern=sentence,entities=none",
    "ESE": "pattern=none",
    "ESE1": "pattern=none,entities=vector",
    "RPE + ESE1": "entities=vector",
    "RPE1 + ESE": "pattern=sentence",
    "RPE1 + ESE1": "pattern=sentence,entities=vector",
}
WHOLE, ADAMW = "RPE + ESE", "RPE + ESE, AdamW"
CLASSIFIERS = {"bayes": "Naive Bayes", "tree": "Decision tree", "forest": "Random forest"}
SUBSETS = {"all": "All 27 features", "cfs": "The CFS subset"}


class Effort(NamedTuple):
    """An effort says how thoroughly the experiments are run."""

    seeds: int
    clusterings: int
    points: int  # in a t-SNE plot
    ranked: int  # the pairs that ReliefF reads
    variants: dict[str, str]  # for each preset, what is added to its variants


FULL = Effort(seeds=3, clusterings=100, points=2000, ranked=4000, variants={})
SMALL = Effort(
    seeds=1,
    clusterings=3,
    points=100,
    ranked=250,
    variants={
        "paper": "pattern_filters=32,entity_filters=16,entity_scales=2,epochs=3,least_steps=20",
        "features": "trees=10,clusters=8",
    },
)


class Trial(NamedTuple):
    """A trial is one model to train and score."""

    name: str
    job: Training
    folder: str


@dataclass(frozen=True, kw_only=True)
class Plan:
    """A plan derives all trials and studies from the data's folder and an effort."""

    data: str
    out: str
    vectors: str
    device: str
    effort: Effort

    def _file(self, name: str) -> str:
        files = [file.path for file in storage.find(self.data)]
        found = [path for path in files if os.path.basename(path).upper() == name]
        if len(found) != 1:
            raise RelextError(
                f"--data {storage.shown(self.data)} holds {len(found)} files named {name}. "
                "Name the folder of one copy of SemEval-2010 task 8."
            )
        return found[0]

    @cached_property
    def train(self) -> str:
        """Return the path of SemEval's training file."""
        return self._file("TRAIN_FILE.TXT")

    @cached_property
    def test(self) -> str:
        """Return the path of SemEval's labelled test file."""
        return self._file("TEST_FILE_FULL.TXT")

    def _trial(self, name: str, preset: str, variant: str, seed: int = 0) -> Trial:
        variant = ",".join(filter(None, [variant, self.effort.variants.get(preset)]))
        options = TrainOptions(preset=preset, variant=variant, seed=seed, vectors=self.vectors)
        job = Training(data=self.train, reading=ReadOptions(), options=options)
        return Trial(name, job, storage.join(self.out, "models", job.fingerprint))

    @cached_property
    def trials(self) -> list[Trial]:
        """Return all trials, those that need spaCy first, so that its absence shows at once."""
        variants = {WHOLE: "", ADAMW: "optimiser=adamw"} | MODULES
        return [
            self._trial(f"{kind} {subset}", "features", f"classifier={kind},features={subset}")
            for subset in SUBSETS
            for kind in CLASSIFIERS
        ] + [
            self._trial(name, "paper", variant, seed)
            for name, variant in variants.items()
            for seed in range(self.effort.seeds)
        ]

    def first(self, name: str) -> Trial:
        """Return the trial of this name that has the first seed."""
        return next(trial for trial in self.trials if trial.name == name)

    def result_path(self, study: str, trial: Trial) -> str:
        """Return the path of a study's result, which is named by all that it depends on."""
        inputs = trial.job.fingerprint, fingerprints.by_content(self.test), tuple(self.effort)
        return storage.join(self.out, "results", f"{study}-{fingerprints.fingerprint(inputs)}.json")

    @property
    def studies(self) -> list[tuple[str, Trial]]:
        """Return each study's name with the trial that it measures."""
        scores = [("scores", trial) for trial in self.trials]
        return [*scores, ("clusters", self.first(WHOLE)), ("ranking", self.first("tree all"))]


def require_libraries() -> None:
    """Raise RelextError unless the libraries of the `papers` extra are installed."""
    if not all(map(find_spec, ("matplotlib", "sklearn", "skrebate", "spacy"))):
        raise missing_extra("ReproducePapers", "papers")
