"""A model as it is stored: JSON and safetensors, with nothing pickled."""

import hashlib
from dataclasses import dataclass

import orjson
import safetensors.numpy
from numpy import ndarray

from relext_core import storage
from relext_core.errors import RelextError
from relext_core.models.card import FILES, Card, read_card, write_card
from relext_core.text.pieces import Vocabulary


@dataclass(frozen=True)
class Stored:
    card: Card
    vocabulary: Vocabulary
    arrays: dict[str, ndarray]


def save(model: Stored, folder: str) -> None:
    """The card goes last and holds the other files' hashes, so a half-written model never loads."""
    arrays = model.arrays | {"characters": model.vocabulary.characters}
    files = {
        "weights.safetensors": safetensors.numpy.save(arrays),
        "vocabulary.json": orjson.dumps(model.vocabulary.pieces),
    }
    for name, data in files.items():
        storage.write_bytes(storage.join(folder, name), data)
    write_card(model.card, {name: _digest(data) for name, data in files.items()}, folder)


def _digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()


def load(folder: str) -> Stored:
    card, digests = read_card(folder)
    files = {}
    for name in FILES:
        files[name] = storage.read_bytes(storage.join(folder, name))
        if _digest(files[name]) != digests.get(name):
            raise RelextError(
                f"{storage.shown(folder)}: {name} is damaged or belongs to another model. "
                "Copy or train the model again."
            )
    arrays = safetensors.numpy.load(files["weights.safetensors"])
    vocabulary = Vocabulary(orjson.loads(files["vocabulary.json"]), arrays.pop("characters"))
    return Stored(card, vocabulary, arrays)
