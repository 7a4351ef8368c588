"""Train a model from pairs."""

from dataclasses import replace

import numpy as np
import pyarrow as pa
import torch

from relext_core.labelled import merge_repeats
from relext_core.models.card import Card, Classes, Origin
from relext_core.models.folded import feature_steps
from relext_core.models.folder import Stored
from relext_core.models.mixcnn import MixCNN
from relext_core.progress import Reporter, listed
from relext_core.settings import Recipe
from relext_core.text.vectors import Vectors, coverage_advice
from relext_core.text.windows import windows_of
from relext_core.training.examples import Examples, classes_of, examples_of, held_out_rows, types_of
from relext_core.training.loop import fit, micro_f1, scores_of
from relext_core.training.losses import calibrate

_MOST_HELD_OUT = 20_000
_LEAST_THRESHOLD = 0.2
_SMALL_SET, _SMALL_SET_HELD_OUT = 2000, 0.25
_UNCALIBRATED_SCALE = 0.5  # about what models of 40 pairs turn out to need


def train_on(
    pairs: pa.RecordBatch, vectors: Vectors, recipe: Recipe, origin: Origin, reporter: Reporter
) -> Stored:
    pairs = merge_repeats(pairs)
    classes, types = classes_of(pairs), types_of(pairs)
    if advice := coverage_advice(vectors.vocabulary.coverage(pairs["text"].dictionary[:50_000])):
        reporter.remark(advice)
    everything = examples_of(
        pairs, windows_of(pairs, vectors.vocabulary, recipe.shape, types), classes
    )

    def fitted(examples: Examples, held_out: Examples | None) -> MixCNN:
        with torch.random.fork_rng():
            torch.manual_seed(origin.seed)
            network = MixCNN(recipe, vectors.rows, len(types), len(classes))
            network.start_from_priors(np.bincount(examples.targets[:, 0], minlength=len(classes)))
            network.to("cuda" if torch.cuda.is_available() else "cpu")
            return fit(network, examples, held_out, classes, recipe, reporter)

    # A small set can spare no rows for good, and is quick to train on twice.
    small = len(pairs) < _SMALL_SET
    share = _SMALL_SET_HELD_OUT if small else recipe.held_out
    mask = held_out_rows(everything, share, _MOST_HELD_OUT, origin.seed)
    origin = replace(origin, pairs=len(pairs))
    if mask.any():
        held_out = everything.take(np.flatnonzero(mask))
        network = fitted(everything.take(np.flatnonzero(~mask)), held_out)
        classes, f1 = _calibrated(scores_of(network, held_out), held_out, classes, reporter)
        origin = replace(origin, held_out_pairs=len(held_out), held_out_f1=f1, calibrated=True)
    else:
        classes = replace(classes, scale=_UNCALIBRATED_SCALE)
        reporter.remark(
            f"Could not calibrate: too few of the {len(pairs)} pairs can be held out, so "
            "confidences are a cautious guess. It takes at least 80 pairs."
        )
    if small or not mask.any():
        network = fitted(everything, None)
    card = Card(shape=recipe.shape, classes=classes, types=types, origin=origin)
    return Stored(card, vectors.vocabulary, _arrays(network, everything))


def _calibrated(
    scores: torch.Tensor, held_out: Examples, classes: Classes, reporter: Reporter
) -> tuple[Classes, float]:
    """The classes with their scale and threshold, and the held-out F1 that those give."""
    classes = calibrate(scores, held_out, classes)
    for _ in range(3):
        # Honest confidences give their best F1 at a threshold of half that F1.
        half = micro_f1(scores, held_out, classes) / 200
        classes = replace(classes, threshold=round(max(half, _LEAST_THRESHOLD), 3))
    tested = {(number - 1) // 2 for number in np.unique(held_out.targets)}
    if rare := [name for at, name in enumerate(classes.relations) if at not in tested]:
        reporter.remark(f"Could not calibrate on these, with no example held out: {listed(rare)}.")
    return classes, round(micro_f1(scores, held_out, classes), 2)


def _arrays(network: MixCNN, examples: Examples) -> dict[str, np.ndarray]:
    """The weights, and the ranges that folding needs."""
    arrays = network.arrays()
    arrays["feature_steps"] = feature_steps(arrays)
    if network.hidden is not None:
        peaks = [1e-3]
        with network.hidden.register_forward_hook(
            lambda _, __, out: peaks.append(out.max().item())
        ):
            scores_of(
                network, examples.take(np.arange(0, len(examples), len(examples) // 5000 + 1))
            )
        arrays["largest_hidden"] = np.array([2 * max(peaks)], np.float32)
    return arrays
