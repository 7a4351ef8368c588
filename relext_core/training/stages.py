"""The stages of training: the teacher, its lessons, the MixCNN. Each can be resumed.

Luigi imports this to build with a finished model too, so what is slow to import comes late.
"""

from dataclasses import replace
from itertools import chain
from typing import TYPE_CHECKING, NamedTuple

from relext_core import storage
from relext_core.entity_types import is_usual
from relext_core.errors import RelextError
from relext_core.models.card import (
    CARD,
    FILES,
    TEACHER,
    UNFINISHED,
    WEIGHTS,
    Card,
    Escalation,
    Origin,
    read_card,
    require_model_folder,
)
from relext_core.progress import Reporter, listed
from relext_core.training.job import (
    LESSONS_DONE,
    SAVING,
    Training,
    corpus_pairs,
    corpus_texts,
    require_readable,
)

if TYPE_CHECKING:
    import pyarrow as pa

    from relext_core.models.folder import Stored
    from relext_core.text.vectors import Vectors
    from relext_core.training.examples import Examples
    from relext_core.training.train import Run


class Inputs(NamedTuple):
    examples: Examples
    vectors: Vectors
    sample: pa.RecordBatch | None  # of --calibrate-on


# By fingerprint. Stages that follow each other in one process read their inputs once.
_latest: dict[str, Inputs] = {}


def inputs_of(job: Training, folder: str, reporter: Reporter) -> Inputs:
    """Every stage starts here, so that a fault in any input shows before the first one."""
    from relext_core.calibration.sample import read_sample
    from relext_core.models.devices import device_named
    from relext_core.text.vectors import coverage_advice, load_vectors
    from relext_core.training.examples import examples_of

    options, key = job.options, job.fingerprint
    device_named(options.device)
    require_model_folder(folder)
    if job.recipe.teaching:
        require_model_folder(storage.join(folder, TEACHER))
    if key in _latest:
        return _latest[key]
    with reporter.task("Reading the training data"):
        data = job.labelled()
    for remark in data.remarks():
        reporter.remark(remark)
    examples, sample = examples_of(data.pairs, job.recipe.held_out, options.seed), None
    if repeats := len(data.pairs) - len(examples.pairs):
        reporter.remark(f"Pairs that repeat an earlier one, and are joined with it: {repeats:,}.")
    if options.calibrate_on:
        known = {label: label for label in examples.classes.relations}
        sample = read_sample(options.calibrate_on, job.reading, examples.classes, known, reporter)
    if options.transfer:
        require_readable(options.transfer, job.corpus_reading)
    with reporter.task("Loading the vectors"):
        texts = examples.pairs["text"].dictionary
        more = corpus_texts(job.corpus, job.corpus_reading) if job.corpus else ()
        vectors = load_vectors(options.vectors, chain([texts], more), options.seed)
    if advice := coverage_advice(vectors.vocabulary.coverage(texts[:50_000])):
        reporter.remark(advice)
    _latest.clear()
    return _latest.setdefault(key, Inputs(examples, vectors, sample))


def _run(job: Training, fingerprint: str, folder: str, reporter: Reporter) -> Run:
    from relext_core.training.train import Run

    origin = Origin(
        fingerprint=fingerprint,
        preset=job.preset,
        seed=job.options.seed,
        vectors=storage.shown(job.options.vectors),
        teacher=storage.shown(job.recipe.teaching.encoder) if job.recipe.teaching else "",
    )
    checkpoint = storage.join(folder, UNFINISHED, fingerprint, "checkpoint")
    return Run(origin, reporter, checkpoint, job.options.device)


def make_teacher(job: Training, folder: str, reporter: Reporter) -> None:
    examples = inputs_of(job, folder, reporter).examples
    from relext_core.models.folder import save
    from relext_core.training.train import train_teacher

    assert job.recipe.teaching
    run = _run(job, job.teacher_fingerprint, folder, reporter)
    teacher = train_teacher(examples, job.recipe.teaching, run)
    save(teacher, job.teacher_folder(folder))
    if teacher.card.origin.calibrated:
        reporter.remark(f"The teacher's held-out F1 is {teacher.card.origin.held_out_f1:.1f}.")


def make_lessons(job: Training, folder: str, reporter: Reporter) -> None:
    examples, vectors, _ = inputs_of(job, folder, reporter)
    from relext_core.models.folder import load
    from relext_core.models.loading import scorer_of
    from relext_core.training.lessons import Classroom, choose_context, recipe_of_lessons

    lessons = job.lessons_folder(folder)
    teacher = scorer_of(load(job.teacher_folder(folder)), job.options.device)
    choose_context(examples, job.recipe, teacher, lessons)
    recipe = recipe_of_lessons(job.recipe, lessons)
    room, transfer = Classroom(examples, vectors, recipe, job.options.seed), []
    if pattern := job.options.transfer:
        with reporter.task("Reading the --transfer text"):
            transfer = room.sample(
                batch.pairs for batch in corpus_pairs(pattern, job.corpus_reading)
            )
        if not transfer:
            raise RelextError(
                f"--transfer {storage.shown(pattern)} holds no pair. Try: relext check FILE"
            )
    room.give_lessons(teacher, transfer, lessons, reporter)
    storage.write_bytes(storage.join(lessons, LESSONS_DONE), b"")


def make_model(job: Training, folder: str, reporter: Reporter) -> Card:
    examples, vectors, sample = inputs_of(job, folder, reporter)
    from relext_core.models.folder import copy, save
    from relext_core.training.lessons import read_lessons, recipe_of_lessons
    from relext_core.training.train import calibration_remarks, mixcnn_trainer, train

    recipe, lessons = job.recipe, None
    if recipe.teaching:
        taught = job.lessons_folder(folder)
        recipe, lessons = recipe_of_lessons(recipe, taught), read_lessons(taught)
    run = _run(job, job.fingerprint, folder, reporter)
    if job.method:
        from relext_core.papers.training import trainer_of

        trainer = trainer_of(job.method, examples, vectors, run)
    else:
        trainer = mixcnn_trainer(examples, vectors, recipe, lessons, run)
    model = train(trainer, examples, sample, job.options.device)
    for remark in calibration_remarks(examples) if sample is None else []:
        reporter.remark(remark)
    if unknown := [name for name in model.card.types if not is_usual(name)]:
        reporter.remark(f"Learned these entity types as they are written: {listed(unknown)}.")
    own = storage.join(folder, TEACHER)
    source, had_teacher = lessons and job.teacher_folder(folder), _has_own_teacher(folder)
    if source:
        model = _with_teacher(model, source, sample, job.options.device)
    storage.write_bytes(storage.join(folder, SAVING), b"")
    # The old model keeps its teacher to the last, and the new one finds its own where it lies.
    save(model, folder)
    if source and source != own:
        copy(source, own)
    elif had_teacher and not source:
        storage.remove_folder(own)
    _latest.clear()
    storage.remove_folder(storage.join(folder, UNFINISHED))
    return model.card


def _with_teacher(model: Stored, source: str, sample: pa.RecordBatch | None, device: str) -> Stored:
    from relext_core.models.folder import load
    from relext_core.training.train import calibrated

    teacher = load(source)
    if sample is not None:
        teacher = calibrated(teacher, sample, device)
    escalation = Escalation(weights=read_card(source)[1][WEIGHTS], classes=teacher.card.classes)
    outcomes = model.outcomes and model.outcomes | {"teacher": teacher.outcomes["own"]}
    return replace(model, card=replace(model.card, escalation=escalation), outcomes=outcomes)


def _has_own_teacher(folder: str) -> bool:
    """Return whether the model in a folder was taught, and nothing else lies with its teacher."""
    was_taught = storage.stat(storage.join(folder, CARD)) and read_card(folder)[0].escalation
    return bool(was_taught) and set(storage.names_in(storage.join(folder, TEACHER))) <= {
        CARD,
        *FILES,
    }
