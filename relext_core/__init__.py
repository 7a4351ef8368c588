"""This package reads text, and trains and runs models. Start at `train` and `load_model`."""

from __future__ import annotations  # so that inspect.signature needs no late import

import os
from typing import TYPE_CHECKING

from relext_core.errors import RelextError
from relext_core.request import Location, TrainRequest, takes

if TYPE_CHECKING:
    from relext_core.models.model import Model

__all__ = ["RelextError", "load_model", "train"]


def load_model(
    path: Location,
    *,
    escalate: float = 0,
    precision: float = 0,
    calibrate_on: Location = "",
    sample_columns: str = "",
    device: str = "auto",
) -> Model:
    """Open a model's folder, local or remote, or a ready model: "general" or "wikidata".

    `escalate` is the share of pairs to pass to the teacher, `precision` the share of predicted
    relations that must be right, and `calibrate_on` a labelled sample of the text to come.
    `device` is where a teacher runs.
    """
    from relext_core.evaluation.tuning import open_model
    from relext_core.progress import Reporter
    from relext_core.settings import ModelOptions, ReadOptions

    options = ModelOptions(
        escalate=escalate,
        precision=precision,
        calibrate_on=os.fspath(calibrate_on),
        sample_columns=sample_columns,
        device=device,
    )
    return open_model(os.fspath(path), options, ReadOptions(), Reporter())


@takes(TrainRequest)
def train(request: TrainRequest) -> Model:
    """Train a model on `file` into the folder `out`, and return it.

    The keywords are the options of `relext train`. If the folder's model came of the same data and
    options, it is returned at once. A fault that the caller can mend raises RelextError.
    """
    from relext_core.training.stages import run_training

    run_training(request)
    return load_model(request.out, device=request.device if not request.train_on else "auto")
