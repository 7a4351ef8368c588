"""Readers, tokens, models, training and storage. `load_model` is the way in."""

from __future__ import annotations

import os
from typing import TYPE_CHECKING

from relext_core.errors import RelextError

if TYPE_CHECKING:
    from relext_core.models.model import Model

__all__ = ["RelextError", "load_model"]


def load_model(path: str | os.PathLike[str]) -> Model:
    """Open a model folder, local or remote."""
    from relext_core.models.folder import load
    from relext_core.models.model import Model

    return Model(load(os.fspath(path)))
