"""Training has three stages: the teacher, its soft labels, the model. Each can be resumed.

Luigi imports this to build with a finished model too, so what is slow to import comes late.
"""

from collections.abc import Callable
from dataclasses import replace
from itertools import chain
from pkgutil import resolve_name
from typing import TYPE_CHECKING, NamedTuple

from relext_core import storage
from relext_core.errors import RelextError
from relext_core.models.card import (
    CARD,
    TEACHER,
    UNFINISHED,
    WEIGHTS,
    Card,
    Escalation,
    Origin,
    model_files,
    read_card,
    require_model_folder,
)
from relext_core.models.kinds import KINDS, Compute
from relext_core.progress import Reporter, counted, listed
from relext_core.request import TrainRequest
from relext_core.settings import STUDENTS
from relext_core.text.entity_types import is_usual
from relext_core.training.job import SAVING, SOFT_LABELS_DONE, Training
from relext_core.training.remote_training import is_remote, train_remotely

if TYPE_CHECKING:
    import pyarrow as pa

    from relext_core.models.stored import Stored
    from relext_core.reading.annotated import Annotated
    from relext_core.text.vectors import Vectors
    from relext_core.training.examples import Examples
    from relext_core.training.trainers import Run


class Inputs(NamedTuple):
    """These are the inputs that all stages of one training share."""

    examples: Examples
    vectors: Vectors
    sample: pa.RecordBatch | None  # of --calibrate-on
    texts: list[Annotated]  # for the document part


# By fingerprint. Stages that follow each other in one process read their inputs once.
_latest: dict[str, Inputs] = {}


def inputs_of(job: Training, folder: str, reporter: Reporter) -> Inputs:
    """Read and check all inputs. Each stage starts here, so a fault shows before the first."""
    from relext_core.evaluation.sample import read_sample
    from relext_core.mentions.stages import corpus_texts, require_readable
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
        data = job.dataset()
    for remark in data.remarks():
        reporter.remark(remark)
    examples, sample = examples_of(data.pairs, job.recipe.held_out, options.seed), None
    if 0 < (most := KINDS[job.kind].most_pairs) < len(examples.pairs):
        raise RelextError(
            f"--preset {job.preset} trains on at most {most:,} pairs, not "
            f"{len(examples.pairs):,}. Pass a sample, or --preset quick."
        )
    if repeats := len(data.pairs) - len(examples.pairs):
        reporter.remark(f"Pairs that repeat an earlier one, and are joined with it: {repeats:,}.")
    if options.calibrate_on:
        sample = read_sample(options.calibrate_on, job.reading, examples.classes, reporter)
    if options.transfer:
        require_readable(options.transfer, job.corpus_reading)
    with reporter.task("Loading the vectors"):
        texts = examples.pairs["text"].dictionary
        more = corpus_texts(job.corpus, job.corpus_reading) if job.corpus else ()
        vectors = load_vectors(options.vectors, chain([texts], more), options.seed)
    if advice := coverage_advice(vectors.vocabulary.coverage(texts[:50_000])):
        reporter.remark(advice)
    whole = data.annotated(examples.classes.relations) if job.kind in STUDENTS else []
    _latest.clear()
    return _latest.setdefault(key, Inputs(examples, vectors, sample, whole))


def _run(
    job: Training, examples: Examples, fingerprint: str, folder: str, reporter: Reporter
) -> Run:
    from relext_core.training.trainers import Run

    origin = Origin(
        fingerprint=fingerprint,
        preset=job.preset,
        seed=job.options.seed,
        pairs=len(examples.pairs),
        of_names=examples.are_names,
        vectors=storage.shown(job.options.vectors),
        teacher=storage.shown(job.recipe.teaching.encoder) if job.recipe.teaching else "",
    )
    checkpoint = storage.join(folder, UNFINISHED, fingerprint, "checkpoint")
    return Run(origin, reporter, checkpoint, job.options.device)


def make_teacher(job: Training, folder: str, reporter: Reporter) -> None:
    """Train the teacher and store it among the folder's unfinished work."""
    examples = inputs_of(job, folder, reporter).examples
    from relext_core.models.stored import save
    from relext_core.training.trainers import train_teacher

    assert job.recipe.teaching
    run = _run(job, examples, job.teacher_fingerprint, folder, reporter)
    teacher = train_teacher(examples, job.recipe.teaching, run)
    save(teacher, job.teacher_folder(folder))
    if teacher.card.origin.calibrated:
        reporter.remark(f"The teacher's held-out F1 is {teacher.card.origin.held_out_f1:.1f}.")


def make_soft_labels(job: Training, folder: str, reporter: Reporter) -> None:
    """Have the teacher score augmented pairs and those of --transfer, and store the scores."""
    examples, vectors, *_ = inputs_of(job, folder, reporter)
    from relext_core.mentions.stages import corpus_pairs
    from relext_core.models.loading import scorer_of
    from relext_core.models.stored import load
    from relext_core.training.soft_labels import Distiller, choose_context, recipe_of_soft_labels

    soft_labels = job.soft_labels_folder(folder)
    teacher = scorer_of(load(job.teacher_folder(folder)), Compute(job.options.device))
    choose_context(examples, job.recipe, teacher, soft_labels)
    recipe = recipe_of_soft_labels(job.recipe, soft_labels)
    distiller, transfer = Distiller(examples, vectors, recipe, job.options.seed), []
    if pattern := job.options.transfer:
        with reporter.task("Reading the --transfer text"):
            transfer = distiller.sample(
                batch.pairs for batch in corpus_pairs(pattern, job.corpus_reading)
            )
        if not transfer:
            raise RelextError(
                f"--transfer {storage.shown(pattern)} holds no pair. Try: relext check FILE"
            )
    distiller.label_pairs(teacher, transfer, soft_labels, reporter)
    storage.write_bytes(storage.join(soft_labels, SOFT_LABELS_DONE), b"")


def make_model(job: Training, folder: str, reporter: Reporter) -> None:
    """Train, calibrate and save the model with its teacher, then remove the unfinished work."""
    if job.options.adapts:
        from relext_core.training.adapting.adapt import adapt

        adapt(job, folder, reporter)
        return
    examples, vectors, sample, texts = inputs_of(job, folder, reporter)
    from relext_core.models.stored import copy, save
    from relext_core.training.document_part import add_document_part
    from relext_core.training.soft_labels import read_soft_labels, recipe_of_soft_labels
    from relext_core.training.trainers import (
        Setup,
        calibration_remarks,
        seeded,
        student_trainer,
        train,
    )
    from relext_core.training.usage import with_usages

    recipe, soft_labels = job.recipe, None
    if recipe.teaching:
        taught = job.soft_labels_folder(folder)
        recipe, soft_labels = recipe_of_soft_labels(recipe, taught), read_soft_labels(taught)
    run = _run(job, examples, job.fingerprint, folder, reporter)
    card = Card(kind=job.kind, classes=examples.classes, origin=run.origin)
    trainer_of = student_trainer if job.kind in STUDENTS else resolve_name(KINDS[job.kind].trainer)
    trainer = trainer_of(Setup(card, examples, vectors, recipe, run, job.method, soft_labels))
    model = train(trainer, examples, sample, job.options.device)
    model = replace(model, card=with_usages(model.card, examples))
    if texts:
        with seeded(run):
            model = add_document_part(
                model, texts, vectors, recipe.documents, reporter, job.options.device
            )
    for remark in calibration_remarks(examples) if sample is None else []:
        reporter.remark(remark)
    if unknown := [name for name in model.card.types if not is_usual(name)]:
        reporter.remark(f"Learned these entity types as they are written: {listed(unknown)}.")
    own = storage.join(folder, TEACHER)
    source, had_teacher = soft_labels and job.teacher_folder(folder), _has_own_teacher(folder)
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
    reporter.remark(_summary(model.card, folder))


def _summary(card: Card, folder: str) -> str:
    origin = card.origin
    held_out = f" Held-out F1: {origin.held_out_f1:.1f}." if origin.held_out_f1 is not None else ""
    if card.document and card.document.held_out_f1 is not None:
        held_out += f" From raw text: {card.document.held_out_f1:.1f}."
    return (
        f"Trained {counted(len(card.classes.relations), 'relation')} on "
        f"{counted(origin.pairs, 'pair')}.{held_out} The model is in {storage.shown(folder)}"
    )


def _with_teacher(model: Stored, source: str, sample: pa.RecordBatch | None, device: str) -> Stored:
    from relext_core.models.stored import load
    from relext_core.training.trainers import calibrated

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
        *model_files(),
    }


class Stage(NamedTuple):
    """A stage is one step of training, whose result is kept in the model's folder."""

    is_done: Callable[[Training, str], bool]
    make: Callable[[Training, str, Reporter], None]


# In order, by the names of their Luigi tasks.
STAGES = {
    "TrainTeacher": Stage(Training.has_teacher, make_teacher),
    "LabelPairs": Stage(Training.has_soft_labels, make_soft_labels),
    "TrainModel": Stage(Training.is_done, make_model),
}


def run_stages(job: Training, folder: str, reporter: Reporter, last: str = "TrainModel") -> None:
    """Run each earlier stage that is not done, and the `last` in any case."""
    for name, stage in STAGES.items():
        if name == last or not stage.is_done(job, folder):
            stage.make(job, folder, reporter)
        if name == last:
            return


def is_trained(request: TrainRequest, last: str = "TrainModel") -> bool:
    """Return whether the requested folder holds a stage's result, or needs it no more."""
    job, folder = Training.of(request), str(request.out)
    is_needless = last == "LabelPairs" and job.is_done(folder)
    return is_needless or STAGES[last].is_done(job, folder)


def run_training(request: TrainRequest, last: str = "TrainModel", *, again: bool = False) -> None:
    """Train up to a stage, here or through --train-on, unless it is done and not asked `again`."""
    if not again and is_trained(request, last):
        return
    job = Training.of(request)
    if request.judgements and not request.adapts:
        raise RelextError("Training on --judgements needs --start-from MODEL or --describe.")
    if not request.train_on or is_remote():
        run_stages(job, str(request.out), request.reporter, last)
    elif is_trained(request, last):  # Luigi would do nothing there, after the wait for a GPU
        folder = storage.shown(str(request.out))
        request.reporter.remark(f"{folder} holds this model already. To train again, remove it.")
    else:
        _ = job.fingerprint  # a fault in the inputs shows here, not after the wait for a GPU
        train_remotely(request, last, lambda: is_trained(request, last))
