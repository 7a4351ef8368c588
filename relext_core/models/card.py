"""model.json: what a model is, readable without loading it."""

from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import orjson

from relext_core import storage
from relext_core.errors import RelextError
from relext_core.fingerprints import fingerprint, of_location
from relext_core.settings import Shape
from relext_core.storage.versioned import read_versioned

FORMAT_VERSION = 2
CARD = "model.json"
WEIGHTS, VOCABULARY, OUTCOMES = "weights.safetensors", "vocabulary.json", "held_out.safetensors"
# For each kind of model, the file with what it needs besides its weights.
DESCRIPTIONS = {
    "mixcnn": VOCABULARY,
    "encoder": "encoder.json",
    "paper": "paper.json",
    "features": "features.json",
}
FILES = WEIGHTS, OUTCOMES, *DESCRIPTIONS.values()
RELATIONS = "relations.tsv"  # if a model has one, it is the default of --relations
TEACHER = "teacher"  # the folder inside a taught model's
STAGED = ".staged"  # holds a new model's files, by their hashes, until they have their own names
UNFINISHED = ".unfinished"  # holds the results of training's stages until the model is saved
READY = Path(__file__).parents[1] / "ready"


@dataclass(frozen=True, kw_only=True)
class Classes:
    """Class 0 is "none". Relation r is 1 + 2r with the earlier mention as subject, else 2 + 2r."""

    relations: tuple[str, ...]
    has_none: bool  # whether training had unrelated pairs
    multi_label: bool  # one sigmoid a class, not a softmax
    scale: float = 1.0  # calibration: a score is multiplied by this,
    none_bias: float = 0.0  # and this is added to the score of "none"
    threshold: float = 0.5  # a relation this likely is predicted, even if "none" is likelier
    false_alarms: tuple[float, ...] = ()  # the share of other pairs that each relation is given to

    def __len__(self) -> int:
        return 1 + 2 * len(self.relations)


@dataclass(frozen=True, kw_only=True)
class Origin:
    """How the model was made. Nothing here changes a prediction."""

    fingerprint: str  # of the training data and options
    preset: str
    seed: int
    vectors: str
    pairs: int = 0
    held_out_pairs: int = 0
    held_out_f1: float | None = None
    calibrated: bool = False
    teacher: str = ""
    lessons: int = 0


@dataclass(frozen=True, kw_only=True)
class Escalation:
    """The teacher that a model may pass pairs to."""

    weights: str  # their SHA-256
    classes: Classes  # calibrated on the same pairs as the model's own


@dataclass(frozen=True, kw_only=True)
class Card:
    kind: str = "mixcnn"
    shape: Shape | None = None  # only a MixCNN has one
    classes: Classes
    types: tuple[str, ...]
    origin: Origin
    escalation: Escalation | None = None
    # Their SHA-256, if they are not stored but come from `origin.vectors`.
    borrowed_vectors: str = ""


def write_card(
    card: Card, digests: dict[str, str], curve: list[dict[str, float]], folder: str
) -> None:
    content = {
        "format_version": FORMAT_VERSION,
        **asdict(card),
        "precision_recall": curve,
        "sha256": digests,
    }
    storage.write_bytes(
        storage.join(folder, CARD), orjson.dumps(content, option=orjson.OPT_INDENT_2)
    )


def _classes(content: dict[str, Any]) -> Classes:
    fields: Any = {k: tuple(v) if isinstance(v, list) else v for k, v in content.items()}
    return Classes(**fields)


def read_card(folder: str) -> tuple[Card, dict[str, str]]:
    """The card, and the hash of each of the model's other files."""
    command = "relext train FILE --out FOLDER. The ready models are general and wikidata."
    content = read_versioned(folder, CARD, FORMAT_VERSION, "model", command)
    try:
        teacher = content.get("escalation")
        if content["kind"] not in DESCRIPTIONS:
            raise RelextError(
                f"{storage.shown(folder)} holds a kind of model that this relext does not know, "
                f'"{content["kind"]}". Upgrade relext.'
            )
        card = Card(
            kind=content["kind"],
            shape=Shape(**content["shape"]) if content["kind"] == "mixcnn" else None,
            classes=_classes(content["classes"]),
            types=tuple(content["types"]),
            origin=Origin(**content["origin"]),
            escalation=teacher
            and Escalation(weights=teacher["weights"], classes=_classes(teacher["classes"])),
            borrowed_vectors=content.get("borrowed_vectors", ""),
        )
        return card, {name: content["sha256"][name] for name in FILES if name in content["sha256"]}
    except (KeyError, TypeError, AttributeError) as error:
        raise RelextError(f"{storage.shown(folder)}: {CARD} is damaged ({error!r}).") from None


def locate(model: str) -> str:
    """A model's folder. The name of a ready model stands for it, unless a model is there."""
    if model in storage.names_in(str(READY)) and not storage.stat(storage.join(model, CARD)):
        return str(READY / model)
    return model


def paths_of(folder: str, name: str, digest: str) -> tuple[str, str]:
    """Return where to look for a model's file: first where a save that was cut short left it."""
    return storage.join(folder, STAGED, digest), storage.join(folder, name)


def holds_model(folder: str, wanted: str) -> bool:
    """Whether a folder has a whole model whose training had this fingerprint."""
    if not storage.stat(storage.join(folder, CARD)):
        return False
    card, digests = read_card(folder)
    whole = all(any(map(storage.is_filled, paths_of(folder, *file))) for file in digests.items())
    return whole and card.origin.fingerprint == wanted


def model_fingerprint(folder: str) -> str:
    """Equal for two models that predict the same, wherever they are."""
    card, digests = read_card(folder)
    return fingerprint(card.shape, card.classes, card.types, digests, card.escalation)


def parser_of(folder: str) -> object:
    """Describe the spaCy model that a feature classifier parses with, if that is the model."""
    card, digests = read_card(folder)
    if card.kind != "features":
        return None
    name = DESCRIPTIONS[card.kind]
    path = next(filter(storage.stat, paths_of(folder, name, digests[name])), folder)
    return of_location(orjson.loads(storage.read_bytes(path))["method"]["parser"])


def require_model_folder(folder: str) -> None:
    """Refuse a place where saving would overwrite another program's files."""
    if storage.stat(folder):
        raise RelextError(f"{storage.shown(folder)} is a file. A model needs a folder.")
    names = storage.names_in(folder)
    if CARD in names:
        read_card(folder)
    elif taken := set(FILES) & set(names):
        raise RelextError(
            f"{storage.shown(folder)} holds a {min(taken)} but no model of ours. "
            "Choose another folder."
        )
