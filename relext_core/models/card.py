"""model.json: what a model is, readable without loading it."""

from dataclasses import asdict, dataclass

import orjson

from relext_core import storage
from relext_core.errors import RelextError
from relext_core.fingerprints import fingerprint
from relext_core.settings import Shape
from relext_core.storage.versioned import read_versioned

FORMAT_VERSION = 1
CARD = "model.json"
FILES = ("weights.safetensors", "vocabulary.json")


@dataclass(frozen=True, kw_only=True)
class Classes:
    """Class 0 is "none". Relation r is 1 + 2r with the earlier mention as subject, else 2 + 2r."""

    relations: tuple[str, ...]
    has_none: bool  # whether training had unrelated pairs
    multi_label: bool  # one sigmoid a class, not a softmax
    scale: float = 1.0  # calibration: a score is multiplied by this,
    none_bias: float = 0.0  # and this is added to the score of "none"
    threshold: float = 0.5  # a relation this likely is predicted, even if "none" is likelier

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


@dataclass(frozen=True, kw_only=True)
class Card:
    shape: Shape
    classes: Classes
    types: tuple[str, ...]
    origin: Origin


def write_card(card: Card, digests: dict[str, str], folder: str) -> None:
    content = {
        "format_version": FORMAT_VERSION,
        "kind": "mixcnn",
        **asdict(card),
        "sha256": digests,
    }
    storage.write_bytes(
        storage.join(folder, CARD), orjson.dumps(content, option=orjson.OPT_INDENT_2)
    )


def read_card(folder: str) -> tuple[Card, dict[str, str]]:
    """The card, and the hash of each of the model's other files."""
    content = read_versioned(
        folder, CARD, FORMAT_VERSION, "model", "relext train FILE --out FOLDER"
    )
    try:
        classes = content["classes"] | {"relations": tuple(content["classes"]["relations"])}
        card = Card(
            shape=Shape(**content["shape"]),
            classes=Classes(**classes),
            types=tuple(content["types"]),
            origin=Origin(**content["origin"]),
        )
        return card, dict(content["sha256"])
    except (KeyError, TypeError) as error:
        raise RelextError(f"{storage.shown(folder)}: {CARD} is damaged ({error!r}).") from None


def model_fingerprint(folder: str) -> str:
    """Equal for two models that predict the same, wherever they are."""
    card, digests = read_card(folder)
    return fingerprint(card.shape, card.classes, card.types, digests)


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
