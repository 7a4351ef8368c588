"""Train a teacher or its student on examples."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pkgutil import resolve_name
from typing import Any, NamedTuple

import numpy as np
import orjson
import pyarrow as pa
import torch
from numpy import ndarray
from torch import Tensor

from relext_core.evaluation.calibration import calibrate, measured
from relext_core.models.card import Card, Origin
from relext_core.models.devices import device_named
from relext_core.models.kinds import ENCODER, KINDS, Compute
from relext_core.models.loading import scorer_of
from relext_core.models.losses import distillation_loss, loss_of
from relext_core.models.network import Network
from relext_core.models.stored import Stored
from relext_core.progress import Reporter, listed
from relext_core.settings import Recipe, Schedule, Teaching
from relext_core.text.vectors import Vectors
from relext_core.text.windows import Windows, join_windows, spaced_windows, take_windows, windows_of
from relext_core.training.examples import Examples, Trainer
from relext_core.training.loop import Loss, fit, steps_of

_UNCALIBRATED_SCALE = 0.5  # about what models of 40 pairs turn out to need
_MINILM_SIZE = 384 * 6  # width times depth
_LABELLED_SHARE = 0.08  # of a student's examples
_BENEFIT = 0.5  # the least at which listing each pair both ways round costs no confidence


class SoftLabels(NamedTuple):
    """Soft labels are a student's windows with the teacher's scores of them."""

    windows: Windows
    scores: ndarray  # the teacher's


class Run(NamedTuple):
    """A run says where a network trains, reports and keeps checkpoints, and its origin."""

    origin: Origin
    reporter: Reporter
    checkpoint: str = ""  # what the paths of its checkpoints start with
    device: str = "auto"


class Setup(NamedTuple):
    """A setup holds all that a kind of model is trained from."""

    card: Card  # of the model to come, which its trainer may change
    examples: Examples
    vectors: Vectors
    recipe: Recipe
    run: Run
    method: Any = None  # the kind's own settings, as --variant left them
    soft_labels: SoftLabels | None = None


@contextmanager
def seeded(run: Run) -> Iterator[None]:
    """Seed PyTorch for a run, and restore the caller's random state afterwards."""
    device = device_named(run.device)
    with torch.random.fork_rng([device] if device.type == "cuda" else []):
        torch.manual_seed(run.origin.seed)
        yield


def fitted[N: Network](
    network: N,
    examples: Examples,
    windows: Windows,
    schedule: Schedule,
    run: Run,
    *,
    name: str,
    hold_out: bool,
    extra: tuple[Windows, Loss] | None = None,
) -> N:
    """Train a network on the examples' `windows`, and on the windows and loss in `extra`."""
    mask, classes = examples.held_out & hold_out, examples.classes
    rows = np.flatnonzero(~mask)
    # Begin at each class's frequency, which spares the first epochs from learning it.
    logs = np.log(np.bincount(examples.targets.classes[rows, 0], minlength=len(classes)) + 1)
    network.output.bias.data = torch.tensor(logs - logs.mean()).float()
    network.to(device_named(run.device))
    if extra:
        rows = np.tile(rows, max(1, round(_LABELLED_SHARE * len(extra[0].bounds) / len(rows))))
    inputs = join_windows([take_windows(windows, rows), *([extra[0]] if extra else [])])

    def loss(scores: Tensor, batch: ndarray) -> Tensor:
        own = batch < len(rows)
        labelled = torch.as_tensor(own, device=scores.device)
        targets = examples.targets.take(rows[batch[own]])
        total = loss_of(scores[labelled], targets, classes, _BENEFIT)
        if extra:
            total = total + extra[1](scores[~labelled], batch[~own] - len(rows))
        return total / len(batch)

    held_out, pairs = take_windows(windows, np.flatnonzero(mask)), examples.pairs.filter(mask)

    def f1(network: N) -> float:
        return measured(network.scores(held_out), pairs, classes).f1

    epochs, batches = steps_of(len(inputs.bounds), schedule)
    checkpoint = run.checkpoint and f"{run.checkpoint}-{'split' if hold_out else 'all'}.safetensors"
    with run.reporter.task(name, epochs * batches) as advance:
        return fit(network, inputs, loss, f1 if mask.any() else None, schedule, advance, checkpoint)


def calibrated(
    model: Stored, pairs: pa.RecordBatch, device: str = "auto", *, keep_answers: bool = False
) -> Stored:
    """Calibrate a model on labelled pairs by its scores as it is run, in 8 bits."""
    card = model.card
    if not len(pairs):
        classes = replace(card.classes, scale=_UNCALIBRATED_SCALE)
        return replace(model, card=replace(card, classes=classes))
    found = calibrate(
        scorer_of(model, Compute(device))(pairs), pairs, card.classes, keep_answers=keep_answers
    )
    origin = replace(card.origin, held_out_pairs=len(pairs), held_out_f1=found.f1, calibrated=True)
    card = replace(card, classes=found.classes, origin=origin)
    return replace(model, card=card, outcomes={"own": found.outcomes})


def calibration_remarks(examples: Examples) -> list[str]:
    """Return remarks on what the held-out pairs could not calibrate."""
    if not examples.held_out.any():
        return [
            f"Could not calibrate: too few of the {len(examples.pairs)} pairs can be held out, so "
            "confidences are a cautious guess. It takes at least 80 pairs."
        ]
    tested = set((examples.targets.classes[examples.held_out].ravel() - 1) // 2)
    rare = [name for at, name in enumerate(examples.classes.relations) if at not in tested]
    remark = f"Could not calibrate on these, with no example held out: {listed(rare)}."
    return [remark] if rare else []


def train_teacher(examples: Examples, teaching: Teaching, run: Run) -> Stored:
    """Fine-tune an encoder on the examples, and calibrate it on those held out."""
    from relext_core.models.teacher.encoder import arrays_of, description_of, pretrained
    from relext_core.models.teacher.markers import Marker
    from relext_core.models.teacher.network import MarkedEncoder

    with seeded(run):
        with run.reporter.task("Loading the teacher"):
            encoder, tokeniser = pretrained(teaching.encoder)
            windows = Marker(tokeniser).windows_of(examples.pairs, examples.types)
        size = max(encoder.config.hidden_size * encoder.config.num_hidden_layers / _MINILM_SIZE, 1)
        schedule = replace(teaching.schedule, learning_rate=teaching.schedule.learning_rate / size)
        network = MarkedEncoder(encoder, len(examples.types), len(examples.classes))
        network = fitted(
            network, examples, windows, schedule, run, name="Training the teacher", hold_out=True
        )
    card = Card(kind=ENCODER, classes=examples.classes, origin=run.origin)
    model = Stored(
        card, arrays_of(network, spaced_windows(windows, 200)), description_of(network, tokeniser)
    )
    return calibrated(model, examples.pairs.filter(examples.held_out), run.device)


def student_trainer(setup: Setup) -> Trainer:
    """Return the trainer of a MixCNN or a deep student. It learns from any soft labels too."""
    card, examples, vectors, recipe, run, _, soft_labels = setup
    classes, types = examples.classes, examples.types
    windows = windows_of(examples.pairs, vectors.vocabulary, recipe.shape, types)
    origin = replace(card.origin, soft_labels=len(soft_labels.scores) if soft_labels else 0)
    card = replace(card, shape=recipe.shape, origin=origin)
    kind, extra = resolve_name(KINDS[card.kind].student), None
    if soft_labels and recipe.teaching:
        temperature = recipe.teaching.temperature

        def loss(scores: Tensor, rows: ndarray) -> Tensor:
            taught = torch.tensor(soft_labels.scores[rows], device=scores.device).float()
            return distillation_loss(scores, taught, classes, temperature)

        extra = soft_labels.windows, loss

    def trained(name: str, hold_out: bool) -> Stored:
        with seeded(run):
            network = fitted(
                kind(recipe, vectors.rows, len(types), len(classes)),
                examples,
                windows,
                recipe.schedule,
                run,
                name=name,
                hold_out=hold_out,
                extra=extra,
            )
        arrays = network.stored_arrays(windows)
        arrays["characters"] = vectors.vocabulary.characters
        return Stored(card, arrays, orjson.dumps(vectors.vocabulary.pieces))

    return trained


def train(
    trained: Trainer, examples: Examples, sample: pa.RecordBatch | None = None, device: str = "auto"
) -> Stored:
    """Train a model and calibrate it, on `sample` if given, or else on the held-out pairs."""
    if sample is not None:
        return calibrated(trained("Training", not examples.is_small), sample, device)
    model, pairs = trained("Training", True), examples.pairs.filter(examples.held_out)
    model = calibrated(model, pairs, device, keep_answers=KINDS[model.card.kind].keeps_answers)
    if examples.is_small and examples.held_out.any():
        # A small set can spare no rows for good, and is quick to train on twice.
        whole = trained("Training on all pairs", False)
        model = replace(whole, card=model.card, outcomes=model.outcomes)
    return model
