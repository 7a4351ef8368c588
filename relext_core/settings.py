"""Every option of reading and training, declared once. Luigi and `relext` both take them here."""

from dataclasses import dataclass, field
from typing import Any

from relext_core.errors import RelextError


def option(default: Any, help: str, *, location: bool = False) -> Any:
    """A field that users set. A `location` may name a file, whose content then matters."""
    return field(default=default, metadata={"help": help, "location": location})


def require_choice(name: str, value: str, choices: Any) -> None:
    if value not in choices:
        raise RelextError(f'--{name} cannot be "{value}". Choose from: {", ".join(choices)}.')


@dataclass(frozen=True, kw_only=True)
class ReadOptions:
    format: str = option("", "The input's format, if its content does not tell.")
    columns: str = option(
        "",
        "A table's columns, as text=Satz,label=Typ, or as subject,object,text in order "
        "for a file with no header.",
    )
    entities: str = option(
        "", "What finds entities in untagged text: a file of names or a spaCy model.", location=True
    )
    noun_chunks: bool = option(False, "Also take spaCy's noun chunks as entities.")
    max_pairs: int = option(100, "The most pairs to form in an untagged sentence, nearest first.")
    max_distance: int = option(40, "The most words between the entities of an untagged pair.")

    def __post_init__(self) -> None:
        if self.max_pairs < 1 or self.max_distance < 0:
            raise RelextError("--max-pairs must be at least 1, and --max-distance at least 0.")


@dataclass(frozen=True, kw_only=True)
class Shape:
    """The sizes of a MixCNN. Lengths are in word pieces."""

    pattern_filters: int = 256
    pattern_width: int = 3
    entity_filters: int = 128
    entity_scales: int = 2  # scale n reads n tokens on each side of a mention
    hidden: int = 0  # units between the filters and the classes; 0 for none
    context: int = 2  # tokens kept outside the two mentions
    longest_mention: int = 8
    longest_gap: int = 40

    def __post_init__(self) -> None:
        if self.context < max(self.entity_scales, (self.pattern_width - 1) // 2):
            raise RelextError("A shape's context must hold its entity scales and pattern width.")
        if max(self.longest_mention, self.pattern_width, 2 * self.entity_scales + 1) > 9:
            raise RelextError("A folded sum of more than 9 tokens could overflow 16 bits.")

    @property
    def features(self) -> int:
        return self.pattern_filters + 2 * self.entity_filters

    @property
    def entity_taps(self) -> list[tuple[int, int]]:
        """Each (scale, distance from the mention) at which the entity filters read a vector."""
        scales = range(1, self.entity_scales + 1)
        return [(scale - 1, step) for scale in scales for step in range(-scale, scale + 1)]


@dataclass(frozen=True, kw_only=True)
class Recipe:
    """How a model is trained."""

    shape: Shape = Shape()
    epochs: int = 25
    most_examples: int = 400_000  # over all epochs; a large set gets fewer of them
    patience: int = 5  # epochs with a held-out F1 that is
    tolerance: float = 1.0  # this far below the best
    batch_size: int = 64
    learning_rate: float = 1e-3
    weight_decay: float = 0.05
    vector_dropout: float = 0.3
    word_dropout: float = 0.05
    feature_dropout: float = 0.5
    hidden_dropout: float = 0.1
    type_dropout: float = 0.3
    adversarial: float = 0.5  # the length of the worst-case nudge to a window's vectors
    held_out: float = 0.1


PRESETS = {"quick": Recipe()}


@dataclass(frozen=True, kw_only=True)
class TrainOptions:
    preset: str = option("quick", f"The model's shape and training: {', '.join(PRESETS)}.")
    seed: int = option(0, "The seed of every random choice in training.")
    vectors: str = option(
        "sentence-transformers/all-MiniLM-L6-v2",
        "A Hugging Face model, a word2vec or GloVe file, or 'corpus' to train on your own text.",
        location=True,
    )
    seed_facts: str = option(
        "", "Known facts (CSV or RDF) that label the text, in place of labels.", location=True
    )

    def __post_init__(self) -> None:
        require_choice("preset", self.preset, PRESETS)
        if not 0 <= self.seed < 2**32:
            raise RelextError("--seed must be between 0 and 4294967295.")
