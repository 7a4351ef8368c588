"""The settings of both papers' methods, which --variant changes.

The sizes are ours, chosen on held-out training pairs: our copies of the papers give none.
"""

from contextlib import suppress
from dataclasses import dataclass, field, fields
from typing import Any, NamedTuple

from relext_core.errors import RelextError
from relext_core.settings import Schedule


def _choice(*choices: str) -> Any:
    return field(default=choices[0], metadata={"choices": choices})


def _number(default: float, least: float, most: float) -> Any:
    return field(default=default, metadata={"range": (least, most)})


class Optimiser(NamedTuple):
    learning_rate: float
    weight_decay: float
    tuning_scale: float  # a word's gradient is rare and small, and SGD does not make up for that


OPTIMISERS = {"sgd": Optimiser(0.05, 2e-4, 3), "adamw": Optimiser(1e-3, 0, 1)}
MOMENTUM = 0.9


@dataclass(frozen=True, kw_only=True)
class Paper:
    pattern: str = _choice("between", "sentence", "none")  # RPE, RPE1
    entities: str = _choice("context", "vector", "none")  # ESE, ESE1
    optimiser: str = _choice(*OPTIMISERS)
    pattern_filters: int = _number(300, 1, 4000)
    pattern_width: int = _number(5, 1, 9)
    entity_filters: int = _number(300, 1, 4000)
    entity_scales: int = _number(5, 1, 9)
    dropout: float = _number(0.25, 0, 0.9)
    vector_dropout: float = _number(0.4, 0, 0.9)
    epochs: int = _number(10, 1, 1000)
    least_steps: int = _number(300, 1, 100_000)  # a tiny set gets more epochs

    def __post_init__(self) -> None:
        if self.pattern == self.entities == "none":
            raise RelextError("--variant cannot leave out both the pattern and the entities.")

    @property
    def margin(self) -> int:
        """Empty words on each side of a sentence."""
        return self.entity_scales

    @property
    def schedule(self) -> Schedule:
        optimiser = OPTIMISERS[self.optimiser]
        return Schedule(
            epochs=self.epochs,
            most_examples=10**9,
            least_steps=self.least_steps,
            tolerance=3.0,  # few pairs are held out
            learning_rate=optimiser.learning_rate,
            weight_decay=optimiser.weight_decay,
            adversarial=0.0,
        )


@dataclass(frozen=True, kw_only=True)
class FeatureMethod:
    classifier: str = _choice("bayes", "tree", "forest")
    features: str = _choice("all", "cfs")
    parser: str = "en_core_web_sm"
    clusters: int = _number(60, 1, 10_000)
    smoothing: float = _number(0.03, 0.0001, 100)
    least_split: int = _number(10, 2, 10_000)
    trees: int = _number(100, 1, 2000)


Method = Paper | FeatureMethod


def _value(setting: Any, text: str) -> Any:
    if choices := setting.metadata.get("choices"):
        if text.lower() in choices:
            return text.lower()
        wanted = f"one of {', '.join(choices)}"
    elif setting.type is str:
        return text
    else:
        least, most = setting.metadata["range"]
        wanted = f"a {'whole ' * (setting.type is int)}number from {least} to {most}"
        with suppress(ValueError):
            if least <= (value := setting.type(text)) <= most:
                return value
    raise RelextError(f'In --variant, {setting.name} must be {wanted}, not "{text}".')


def method_of(preset: str, variant: str) -> Method:
    kind = Paper if preset == "paper" else FeatureMethod
    known, changes = {setting.name: setting for setting in fields(kind)}, {}
    for change in filter(str.strip, variant.split(",")):
        name, _, text = (part.strip() for part in change.partition("="))
        if (name := name.lower().replace("-", "_")) not in known:
            raise RelextError(
                f'--preset {preset} has no setting "{name}". Write --variant NAME=VALUE, with '
                f"commas between several, and choose from: {', '.join(known)}."
            )
        changes[name] = _value(known[name], text)
    return kind(**changes)
