"""Examples a second in each stage of each preset, on one core, from a short part of each.

python benchmarks/training.py LABELLED_FILE [quick standard best paper features]
"""

import sys
import time
from contextlib import contextmanager
from dataclasses import replace
from pkgutil import resolve_name

import torch
from speed import one_core

from relext_core.mentions.dataset import read_dataset
from relext_core.models.card import Card, Origin
from relext_core.models.kinds import KINDS
from relext_core.models.loading import scorer_of
from relext_core.progress import Reporter
from relext_core.settings import MINILM, PRESETS, ReadOptions
from relext_core.text.vectors import load_vectors
from relext_core.training.augment import Augmenter, pairs_of
from relext_core.training.examples import examples_of
from relext_core.training.trainers import Run, Setup, student_trainer, train_teacher
from relext_core.training.variants import method_of

STEPS, WARMING = 24, 4


class Timer(Reporter):
    def __init__(self, name, batch):
        self.name, self.batch = name, batch

    @contextmanager
    def task(self, name, total=None):
        times = {}
        yield lambda step, _: times.setdefault(step, time.perf_counter())
        if total:
            show(self.name, (total - WARMING) * self.batch, times[total] - times[WARMING])


def show(name, examples, seconds):
    print(f"{name:32}{examples / seconds:8,.0f}", flush=True)


def run_of(name, batch=0):
    return Run(Origin(fingerprint="", preset="", seed=0, vectors=""), Timer(name, batch))


def setup_of(examples, vectors, recipe, run, method=None):
    card = Card(classes=examples.classes, origin=run.origin)
    return Setup(card, examples, vectors, recipe, run, method)


def short(schedule):
    return replace(schedule, epochs=1, least_steps=1, most_examples=STEPS * schedule.batch_size)


def time_teacher(preset, examples, vectors):
    teaching = PRESETS[preset].teaching
    run = run_of(f"{preset}: the teacher", teaching.schedule.batch_size)
    teacher = train_teacher(examples, replace(teaching, schedule=short(teaching.schedule)), run)
    augmenter = Augmenter(examples.pairs, examples.targets.classes[:, 0], vectors, context=4)
    scorer, pairs = scorer_of(teacher), pairs_of(augmenter.make(1000, "0"))
    start = time.perf_counter()
    scorer(pairs)
    show(f"{preset}: labelling", len(pairs), time.perf_counter() - start)


def main(file, *presets):
    torch.set_num_threads(1)
    examples = examples_of(read_dataset(file, ReadOptions()).pairs[:2560], 0.02, 0)
    many = examples_of(read_dataset(file, ReadOptions()).pairs, 0.01, 0)
    vectors = load_vectors(MINILM, [], 0)
    for preset in presets or [*PRESETS, "paper", "features"]:
        recipe = PRESETS.get(preset)
        if preset in KINDS:
            method = method_of(preset, "epochs=1,least_steps=1" if preset == "paper" else "")
            setup = setup_of(examples, vectors, recipe, run_of(preset, 64), method)
            start = time.perf_counter()
            resolve_name(KINDS[preset].trainer)(setup)("", False)
            if preset == "features":
                show(preset, len(examples.pairs), time.perf_counter() - start)
            continue
        if recipe.teaching:
            time_teacher(preset, many, vectors)
        run = run_of(f"{preset}: the MixCNN", recipe.schedule.batch_size)
        recipe = replace(recipe, schedule=short(recipe.schedule))
        student_trainer(setup_of(many, vectors, recipe, run))("", False)


if __name__ == "__main__":
    with one_core():
        main(*sys.argv[1:])
