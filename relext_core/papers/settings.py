"""--variant changes these settings of both papers' methods.

The sizes are ours, chosen on held-out training pairs: our copies of the papers give none.
"""

from dataclasses import dataclass
from typing import NamedTuple

from relext_core.errors import RelextError
from relext_core.settings import Schedule
from relext_core.training.variants import choice, number


class Optimiser(NamedTuple):
    """These are the rates that suit one optimiser."""

    learning_rate: float
    weight_decay: float
    tuning_scale: float  # a word's gradient is rare and small, and SGD does not make up for that


OPTIMISERS = {"sgd": Optimiser(0.05, 2e-4, 3), "adamw": Optimiser(1e-3, 0, 1)}
MOMENTUM = 0.9


@dataclass(frozen=True, kw_only=True)
class Paper:
    """These are the settings of the preset `paper`, the MixCNN of Zheng et al."""

    pattern: str = choice("between", "sentence", "none")  # RPE, RPE1
    entities: str = choice("context", "vector", "none")  # ESE, ESE1
    optimiser: str = choice(*OPTIMISERS)
    pattern_filters: int = number(300, 1, 4000)
    pattern_width: int = number(5, 1, 9)
    entity_filters: int = number(300, 1, 4000)
    entity_scales: int = number(5, 1, 9)
    dropout: float = number(0.25, 0, 0.9)
    vector_dropout: float = number(0.4, 0, 0.9)
    epochs: int = number(10, 1, 1000)
    least_steps: int = number(300, 1, 100_000)  # a tiny set gets more epochs

    def __post_init__(self) -> None:
        if self.pattern == self.entities == "none":
            raise RelextError("--variant cannot leave out both the pattern and the entities.")

    @property
    def margin(self) -> int:
        """Return the number of empty words on each side of a sentence."""
        return self.entity_scales

    @property
    def schedule(self) -> Schedule:
        """Return the training schedule for these settings."""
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
    """These are the settings of the preset `features`, of Zhang, Guo and Zhang."""

    classifier: str = choice("bayes", "tree", "forest")
    features: str = choice("all", "cfs")
    parser: str = "en_core_web_sm"
    clusters: int = number(60, 1, 10_000)
    smoothing: float = number(0.03, 0.0001, 100)
    least_split: int = number(10, 2, 10_000)
    trees: int = number(100, 1, 2000)
