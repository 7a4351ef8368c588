"""Readers, tokens, models, training and storage. `load_model` is the way in."""

import os
from typing import TYPE_CHECKING

from relext_core.errors import RelextError

if TYPE_CHECKING:
    from relext_core.models.model import Model

__all__ = ["RelextError", "load_model"]


def load_model(
    path: str | os.PathLike[str],
    *,
    escalate: float = 0,
    precision: float = 0,
    calibrate_on: str | os.PathLike[str] = "",
    sample_columns: str = "",
    device: str = "auto",
) -> Model:
    """Open a model's folder, local or remote, or a ready model: "general" or "wikidata".

    `escalate` is the share of pairs to pass to the teacher, `precision` the share of predicted
    relations that must be right, and `calibrate_on` a labelled sample of the text to come.
    `device` is where a teacher runs.
    """
    from relext_core.models.loading import open_model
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
