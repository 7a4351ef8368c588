"""In the processes that the fixture `hasty` starts, every preset trains in a moment."""

import runpy
import sys
from dataclasses import replace
from pathlib import Path

from relext_core.settings import PRESETS, Schedule, Shape

_recipe = replace(
    PRESETS["quick"],
    shape=Shape(pattern_filters=32, entity_filters=16),
    schedule=Schedule(epochs=6, least_steps=40, learning_rate=0.01, adversarial=0),
)
HASTY_PRESETS = {"quick": _recipe, "standard": _recipe}

if __name__ == "sitecustomize":
    PRESETS.update(HASTY_PRESETS)
    if str(guard := Path(__file__).parents[1] / "guard") in sys.path:  # this file hides its own
        runpy.run_path(guard / "sitecustomize.py", run_name=__name__)
