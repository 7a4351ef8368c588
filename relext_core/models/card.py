"""A model's card, model.json, says what the model is without loading it."""

from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import orjson

from relext_core import storage
from relext_core.errors import RelextError
from relext_core.models.kinds import KINDS
from relext_core.models.relations import Relations
from relext_core.settings import Shape
from relext_core.storage.fingerprints import fingerprint, of_location
from relext_core.storage.versioned import read_versioned

FORMAT_VERSION = 5
CARD = "model.json"
WEIGHTS, OUTCOMES = "weights.safetensors", "held_out.safetensors"
RELATIONS = "relations.tsv"  # if a model has one, --relations adds to it
TEACHER = "teacher"  # the folder inside a taught model's
STAGED = ".staged"  # holds a new model's files, by their hashes, until they have their own names
UNFINISHED = ".unfinished"  # holds the results of training's stages until the model is saved
READY = Path(__file__).parents[1] / "ready"
WIKIDATA = "wikidata"  # the ready model that reads raw text


@dataclass(frozen=True, kw_only=True)
class Classes:
    """Class 0 is "none". Relation r is 1 + 2r with the earlier mention as subject, else 2 + 2r."""

    relations: Relations
    has_none: bool  # whether training had unrelated pairs
    multi_label: bool  # one sigmoid a class, not a softmax
    scale: float = 1.0  # calibration: a score is multiplied by this,
    none_bias: float = 0.0  # and this is added to the score of "none"
    threshold: float = 0.5  # a relation this likely is predicted, even if "none" is likelier
    false_alarms: tuple[float, ...] = ()  # the share of other pairs that each relation is given to
    guess: float = 0.0  # evidence with no more confidence is not stated, so it never adds up

    def __len__(self) -> int:
        return 1 + 2 * len(self.relations)


@dataclass(frozen=True, kw_only=True)
class Origin:
    """An origin says how a model was made. Nothing here changes a pair's prediction."""

    fingerprint: str  # of the training data and options
    preset: str
    seed: int
    vectors: str
    pairs: int = 0
    held_out_pairs: int = 0
    held_out_f1: float | None = None
    calibrated: bool = False
    teacher: str = ""
    of_names: bool | None = None  # whether most mentions were names, and not common nouns
    soft_labels: int = 0  # pairs that the teacher scored
    text: str = ""  # the fingerprint of the text that a labeller read


@dataclass(frozen=True, kw_only=True)
class Escalation:
    """An escalation names the teacher that a model may pass pairs to."""

    weights: str  # their SHA-256
    classes: Classes  # calibrated on the same pairs as the model's own


@dataclass(frozen=True, kw_only=True)
class DocumentPart:
    """This part of a model reads raw text. It has the model's relations, in their order."""

    types: tuple[str, ...]
    scale: float = 0.5  # calibration: a fact's log odds are multiplied by this,
    bias: float = 0.0  # and this is added
    # If it checks that facts are stated: the weights of both log odds, of two sentences, and of 1.
    stated: tuple[float, ...] = ()
    within_sentences: bool = False  # whether it pairs only these, and so never guesses
    held_out_f1: float | None = None


@dataclass(frozen=True, kw_only=True)
class Usage:
    """A usage says how a model's training data used one relation."""

    subject_types: tuple[str, ...] = ()  # empty allows any
    object_types: tuple[str, ...] = ()
    modalities: tuple[str, ...] = ()  # those that do not undo it, such as "supposed"
    has_dates: bool = False  # as its objects, where those are times


@dataclass(frozen=True, kw_only=True)
class Card:
    """A card holds a model's kind, classes, calibration and origin."""

    kind: str = "mixcnn"
    shape: Shape | None = None  # only a MixCNN or a deep student has one
    classes: Classes
    origin: Origin
    escalation: Escalation | None = None
    document: DocumentPart | None = None
    language: str = ""  # of the training data, if that is known
    usages: tuple[Usage, ...] = ()  # of each relation
    # Their SHA-256, if they are not stored but come from `origin.vectors`.
    external_vectors: str = ""

    @property
    def types(self) -> tuple[str, ...]:
        """Return the entity types that the model reads."""
        return self.classes.relations.entity_types


def model_files() -> list[str]:
    """Return the names of all files that a model of any kind may have beside its card."""
    return [WEIGHTS, OUTCOMES, *dict.fromkeys(kind.description for kind in KINDS.values())]


def _stored_classes(classes: Classes) -> dict[str, Any]:
    return vars(classes) | {"relations": list(classes.relations)}


def write_card(
    card: Card, digests: dict[str, str], curve: list[dict[str, float]], folder: str
) -> None:
    """Write model.json, with the other files' hashes and the precision-recall table."""
    origin, teacher = asdict(card.origin), card.escalation
    origin["lessons"] = origin.pop("soft_labels")
    content = {
        "format_version": FORMAT_VERSION,
        "kind": card.kind,
        "shape": card.shape,
        "classes": _stored_classes(card.classes),
        "types": card.types,
        "origin": origin,
        "escalation": teacher and vars(teacher) | {"classes": _stored_classes(teacher.classes)},
        "document": card.document,
        "language": card.language,
        "usages": card.usages,
        "borrowed_vectors": card.external_vectors,
        "precision_recall": curve,
        "sha256": digests,
    }
    storage.write_bytes(
        storage.join(folder, CARD), orjson.dumps(content, option=orjson.OPT_INDENT_2)
    )


def _with_tuples(content: dict[str, Any]) -> Any:
    return {k: tuple(v) if isinstance(v, list) else v for k, v in content.items()}


def _classes(content: dict[str, Any], types: list[str]) -> Classes:
    return Classes(
        **_with_tuples(content) | {"relations": Relations.of(content["relations"], types)}
    )


def read_card(folder: str) -> tuple[Card, dict[str, str]]:
    """Return a model's card, and the hash of each of its other files."""
    command = "relext train FILE --out FOLDER. The ready models are general and wikidata."
    content = read_versioned(folder, CARD, FORMAT_VERSION, "model", command)
    try:
        teacher, origin, types = content.get("escalation"), content["origin"], content["types"]
        part = content.get("document")
        if content["kind"] not in KINDS:
            raise RelextError(
                f"{storage.shown(folder)} holds a kind of model that this relext does not know, "
                f'"{content["kind"]}". Upgrade relext.'
            )
        card = Card(
            kind=content["kind"],
            shape=Shape(**content["shape"]) if content.get("shape") else None,
            classes=_classes(content["classes"], types),
            origin=Origin(soft_labels=origin.pop("lessons", 0), **origin),
            escalation=teacher
            and Escalation(weights=teacher["weights"], classes=_classes(teacher["classes"], types)),
            document=part and DocumentPart(**_with_tuples(part)),
            language=content.get("language", ""),
            usages=tuple(Usage(**_with_tuples(one)) for one in content.get("usages", ())),
            external_vectors=content.get("borrowed_vectors", ""),
        )
        return card, {
            name: content["sha256"][name] for name in model_files() if name in content["sha256"]
        }
    except (KeyError, TypeError, AttributeError) as error:
        raise RelextError(f"{storage.shown(folder)}: {CARD} is damaged ({error!r}).") from None


def locate(model: str) -> str:
    """Return a model's folder. A ready model's name stands for it, unless a model is there."""
    if model in storage.names_in(str(READY)) and not storage.stat(storage.join(model, CARD)):
        return str(READY / model)
    return model


def paths_of(folder: str, name: str, digest: str) -> tuple[str, str]:
    """Return where to look for a model's file: first where a save that was cut short left it."""
    return storage.join(folder, STAGED, digest), storage.join(folder, name)


def own_relations_table(folder: str) -> str:
    """Return the path of a model's relations table, or nothing if it has none."""
    return path if storage.stat(path := storage.join(folder, RELATIONS)) else ""


def holds_model(folder: str, wanted: str) -> bool:
    """Return whether a folder has a whole model whose training had this fingerprint."""
    if not storage.stat(storage.join(folder, CARD)):
        return False
    card, digests = read_card(folder)
    whole = all(any(map(storage.is_filled, paths_of(folder, *file))) for file in digests.items())
    return whole and card.origin.fingerprint == wanted


def model_fingerprint(folder: str) -> str:
    """Return a hash that is equal for two models that predict the same, wherever they are."""
    card, digests = read_card(folder)
    parts = card.escalation, card.document, card.language, card.usages
    return fingerprint(card.shape, card.classes, digests, *parts)


def parser_of(folder: str) -> object:
    """Describe the spaCy model that a feature classifier parses with, if that is the model."""
    card, digests = read_card(folder)
    if not KINDS[card.kind].parses:
        return None
    name = KINDS[card.kind].description
    path = next(filter(storage.stat, paths_of(folder, name, digests[name])), folder)
    return of_location(orjson.loads(storage.read_bytes(path))["method"]["parser"])


def require_model_folder(folder: str) -> None:
    """Refuse a place where saving would overwrite another program's files."""
    if storage.stat(folder):
        raise RelextError(f"{storage.shown(folder)} is a file. A model needs a folder.")
    names = storage.names_in(folder)
    if CARD in names:
        read_card(folder)
    elif taken := set(model_files()) & set(names):
        raise RelextError(
            f"{storage.shown(folder)} holds a {min(taken)} but no model of ours. "
            "Choose another folder."
        )
