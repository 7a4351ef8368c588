"""Every option of reading and training is declared once here, for both Luigi and `relext`."""

import re
from dataclasses import dataclass, field, replace
from typing import Any

from relext_core.errors import RelextError


def option(
    default: Any,
    help: str,
    *,
    location: bool = False,
    significant: bool = True,
    secret: bool = False,
) -> Any:
    """Declare a field that users set.

    A `location` may name a file, whose content then matters. Only what is `significant` can
    change a result, and so counts in fingerprints. A `secret` is never shown.
    """
    about = {"help": help, "location": location, "significant": significant, "secret": secret}
    return field(default=default, metadata=about)


def require_choice(name: str, value: str, choices: Any) -> None:
    """Raise an error that lists the choices unless an option's value is one of them."""
    if value not in choices:
        raise RelextError(f'--{name} cannot be "{value}". Choose from: {", ".join(choices)}.')


@dataclass(frozen=True, kw_only=True)
class ReadOptions:
    """These say how files are read."""

    format: str = option("", "The input's format, if its content does not tell.")
    columns: str = option(
        "",
        "A table's columns, as text=Satz,label=Typ, or as subject,object,text in order "
        "for a file with no header.",
    )
    none_label: str = option("", "More labels that mean no relation, separated by commas.")
    label_names: str = option(
        "", "Names for labels that are codes: 0=none,1=born_in, or a file of them.", location=True
    )
    entities: str = option(
        "", "What finds entities in untagged text: a file of names or a spaCy model.", location=True
    )
    document_unit: str = option(
        "auto", "What a document is in a plain text file: the file, each line, or auto by its look."
    )
    noun_chunks: bool = option(False, "Also take spaCy's noun chunks as entities.")
    max_pairs: int = option(100, "The most pairs to form in an untagged sentence, nearest first.")
    max_distance: int = option(40, "The most words between the entities of an untagged pair.")

    def __post_init__(self) -> None:
        require_choice("document-unit", self.document_unit, ("auto", "file", "line"))
        if self.max_pairs < 1 or self.max_distance < 0:
            raise RelextError("--max-pairs must be at least 1, and --max-distance at least 0.")


# Labelled data has its mentions, so only these options change how it is read.
LABELLED_READING = "format", "columns", "none_label", "label_names"


@dataclass(frozen=True, kw_only=True)
class Shape:
    """These are the sizes of a MixCNN. Lengths are in word pieces."""

    pattern_filters: int = 256
    pattern_width: int = 3
    entity_filters: int = 128
    entity_scales: int = 2  # scale n reads n tokens on each side of a mention
    hidden: int = 0  # units between the filters and the classes, or a deep student's width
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
        """Return how many values the pattern and entity filters give for a pair."""
        return self.pattern_filters + 2 * self.entity_filters

    @property
    def entity_taps(self) -> list[tuple[int, int]]:
        """List each (scale, distance from the mention) at which entity filters read a vector."""
        scales = range(1, self.entity_scales + 1)
        return [(scale - 1, step) for scale in scales for step in range(-scale, scale + 1)]


@dataclass(frozen=True, kw_only=True)
class Schedule:
    """These settings say how the training loop runs."""

    epochs: int = 25
    most_examples: int = 400_000  # over all epochs; a large set gets fewer of them
    enough_examples: int = 0  # if given, epochs beyond the third must fit in these
    least_steps: int = 300  # and a tiny set more
    patience: int = 5  # epochs with a held-out F1 that is
    tolerance: float = 1.0  # this far below the best
    batch_size: int = 64
    learning_rate: float = 1e-3
    weight_decay: float = 0.05
    adversarial: float = 0.1  # the worst-case perturbation of a window, in lengths of one vector
    longest_gradient: float = 0.0  # 0 for no limit


@dataclass(frozen=True, kw_only=True)
class Dropout:
    """These are the dropout rates of each part of a MixCNN."""

    vectors: float = 0.3
    words: float = 0.05
    features: float = 0.5
    hidden: float = 0.1
    types: float = 0.3


@dataclass(frozen=True, kw_only=True)
class Teaching:
    """These name the teacher, and how many pairs it soft-labels for the MixCNN to learn from."""

    encoder: str
    schedule: Schedule
    augmented_per_pair: int
    most_augmented: int  # made from the training pairs
    most_transfer: int  # taken from --transfer
    temperature: float = 2.0
    wide_context: int = 6  # the MixCNN's, where the teacher's answers depend on so much


@dataclass(frozen=True, kw_only=True)
class DocumentSchedule:
    """This says how long and how fast a model's document part learns."""

    epochs: int = 30
    most_bytes: int = 30_000_000  # of text, in all epochs together
    batch_bytes: int = 6000
    learning_rate: float = 2e-3
    weight_decay: float = 0.1
    relation_weight: float = 2.0  # of the relations' loss beside the tags'

    def for_bytes(self, size: int) -> DocumentSchedule:
        """Fit the schedule to a text: fewer epochs if it is long, smaller batches if short."""
        return replace(
            self,
            epochs=max(1, min(self.epochs, self.most_bytes // max(size, 1))),
            batch_bytes=max(500, min(self.batch_bytes, size // 60)),
        )


@dataclass(frozen=True, kw_only=True)
class Recipe:
    """A recipe holds all the settings by which a model is trained."""

    shape: Shape = Shape()
    schedule: Schedule = Schedule()
    dropout: Dropout = Dropout()
    teaching: Teaching | None = None
    held_out: float = 0.1
    documents: DocumentSchedule = DocumentSchedule()

    def with_context(self, context: int) -> Recipe:
        """Return the recipe with this context, and no wider one for the teacher to choose."""
        teaching = self.teaching and replace(self.teaching, wide_context=context)
        return replace(self, shape=replace(self.shape, context=context), teaching=teaching)


STUDENTS = "mixcnn", "deep"  # the kinds of model that a preset can train
MINILM = "sentence-transformers/all-MiniLM-L6-v2"
ENTAILMENT = "cross-encoder/nli-deberta-v3-xsmall"
_FINE_TUNING = Schedule(
    epochs=5,
    most_examples=80_000,
    least_steps=150,
    tolerance=2.0,
    batch_size=32,
    learning_rate=2e-4,  # for MiniLM; a larger encoder's is lower in proportion
    weight_decay=0.01,
    adversarial=0.0,
    longest_gradient=1.0,
)

_TEACHING = Teaching(
    encoder=MINILM,
    schedule=replace(_FINE_TUNING, enough_examples=20_000),
    augmented_per_pair=36,
    most_augmented=200_000,
    most_transfer=200_000,
)
_STANDARD = Recipe(
    shape=Shape(hidden=128),
    schedule=Schedule(
        epochs=4,
        most_examples=2_000_000,
        tolerance=2.0,
        batch_size=256,
        learning_rate=4e-3,
        weight_decay=0.2,
        adversarial=0.0,
    ),
    dropout=Dropout(vectors=0.15, words=0.02, features=0.15, hidden=0.0),
    teaching=_TEACHING,
)
_BEST = replace(
    _STANDARD,
    teaching=replace(
        _TEACHING,
        encoder="FacebookAI/roberta-base",
        schedule=replace(_FINE_TUNING, epochs=4, adversarial=0.1),
        most_augmented=260_000,
        most_transfer=60_000,
    ),
)
PRESETS = {
    "quick": Recipe(documents=DocumentSchedule(epochs=15, most_bytes=5_000_000)),
    "standard": _STANDARD,
    "best": _BEST,
}
OTHER_KINDS = Recipe(held_out=0.05)  # for a preset that names a kind of model


def _device() -> Any:
    about = "Where PyTorch runs: cpu, cuda, cuda:N, or auto for a GPU if one is usable."
    return option("auto", about, significant=False)


def _require_device(name: str) -> None:
    if not re.fullmatch("cuda:(0|[1-9][0-9]?)", name):
        require_choice("device", name, ("auto", "cpu", "cuda"))


def _calibrate_on() -> Any:
    return option("", "A labelled sample of your corpus, to fit confidence to.")


@dataclass(frozen=True, kw_only=True)
class TrainOptions:
    """These say how a model is trained."""

    preset: str = option(
        "",
        "quick (no teacher), standard (a MiniLM teacher) or best (RoBERTa). The default is "
        "standard, or quick where --vectors is a file or 'corpus'. For research: paper, features.",
    )
    student: str = option(
        STUDENTS[0], "What the teacher teaches: mixcnn, or deep, which is slower and more accurate."
    )
    variant: str = option("", "Changes to the preset paper or features, as optimiser=adamw.")
    seed: int = option(0, "The seed of every random choice in training.")
    vectors: str = option(
        MINILM,
        "A Hugging Face model, a word2vec or GloVe file, or 'corpus' to train on your own text.",
    )
    teacher: str = option("", "A Hugging Face encoder to fine-tune, in place of the preset's.")
    transfer: str = option("", "Unlabelled text for the teacher to label: a file, folder or glob.")
    seed_facts: str = option(
        "", "Known facts (CSV or RDF) that label the text, in place of labels."
    )
    describe: str = option("", "A table of relations and their patterns, in place of labels.")
    labeller: str = option(
        ENTAILMENT, "What reads the patterns: an entailment model, or an OpenAI-compatible URL."
    )
    labeller_model: str = option("", "The model to ask at that URL, if it serves several.")
    questions: int = option(12_000, "The most questions for the labeller. More text is sampled.")
    max_requests: int = option(
        1500, "The most requests to send to that URL in one run.", significant=False
    )
    judgements: str = option("", "A table of your verdicts on facts and entities.")
    start_from: str = option("", "A model to teach the labels and verdicts to, keeping the rest.")
    calibrate_on: str = _calibrate_on()
    context: int = option(
        0, "Word pieces to read on each side of a pair, 2 to 16. By default the teacher decides."
    )
    device: str = _device()

    def __post_init__(self) -> None:
        _require_device(self.device)
        require_choice("student", self.student, STUDENTS)
        if self.context and not 2 <= self.context <= 16:
            raise RelextError("--context must be from 2 to 16.")
        if not 0 <= self.seed < 2**32:
            raise RelextError("--seed must be between 0 and 4294967295.")
        if self.questions < 1 or self.max_requests < 0:
            raise RelextError("--questions must be at least 1, and --max-requests at least 0.")
        if not self.describe and (self.labeller != ENTAILMENT or self.labeller_model):
            raise RelextError("--labeller and --labeller-model need --describe.")
        if self.asks_a_server and re.match(r"[^/]*//[^/]*@|.*\?", self.labeller):
            raise RelextError(
                "--labeller takes no password or query in its URL. Put a key in "
                "RELEXT_LABELLER_KEY."
            )

    @property
    def asks_a_server(self) -> bool:
        """Return whether the labeller is behind a URL."""
        return self.labeller.lower().startswith(("http://", "https://"))

    @property
    def adapts(self) -> bool:
        """Return whether a model that is there already is taught, and no new one trained."""
        return bool(self.describe or self.start_from)


@dataclass(frozen=True, kw_only=True)
class ModelOptions:
    """These say how a trained model is used."""

    escalate: float = option(0.0, "The share of pairs, the least sure, to pass to the teacher.")
    precision: float = option(0.0, "Keep only relations sure enough for this precision, as 0.95.")
    calibrate_on: str = _calibrate_on()
    sample_columns: str = option("", "--columns for that sample alone.")
    device: str = _device()

    def __post_init__(self) -> None:
        _require_device(self.device)
        if not 0 <= self.escalate <= 1:
            raise RelextError(f"--escalate is a share from 0 to 1, as 0.2, not {self.escalate:g}.")
        if not 0 <= self.precision < 1:
            raise RelextError(f"--precision is a share below 1, as 0.95, not {self.precision:g}.")
