"""In the processes of test_docs.py: every preset trains in a moment."""

from dataclasses import replace

from relext_core import settings

_quick = settings.PRESETS["quick"]
settings.PRESETS["standard"] = replace(
    _quick,
    shape=settings.Shape(pattern_filters=32, entity_filters=16),
    schedule=settings.Schedule(epochs=6, least_steps=1, learning_rate=0.01, adversarial=0),
)
