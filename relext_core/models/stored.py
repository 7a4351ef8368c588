"""A model is stored as JSON and safetensors, with nothing pickled."""

import hashlib
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field

import safetensors.numpy
from numpy import ndarray

from relext_core import storage
from relext_core.errors import RelextError
from relext_core.models.card import (
    CARD,
    OUTCOMES,
    STAGED,
    WEIGHTS,
    Card,
    paths_of,
    read_card,
    write_card,
)
from relext_core.models.kinds import KINDS
from relext_core.models.outcomes import Outcomes, curve_table


@dataclass(frozen=True)
class Stored:
    """This holds the contents of a model's files, for any kind of model."""

    card: Card
    arrays: dict[str, ndarray]
    # JSON, such as a MixCNN's pieces or a teacher's tokeniser. A ready model stores none.
    description: bytes
    # On the pairs that it was calibrated on: its "own", and its "teacher"'s.
    outcomes: dict[str, Outcomes] = field(default_factory=dict)


def save(model: Stored, folder: str) -> None:
    """Store a model. Whenever this is cut short, the folder holds the old model or the new."""
    outcomes = {
        f"{who}.{name}": column
        for who, table in model.outcomes.items()
        for name, column in table._asdict().items()
    }
    files = {
        WEIGHTS: safetensors.numpy.save(model.arrays),
        KINDS[model.card.kind].description: model.description,
        OUTCOMES: safetensors.numpy.save(outcomes) if outcomes else b"",
    }
    files = {name: data for name, data in files.items() if data}
    digests = {name: _digest(data) for name, data in files.items()}
    curve = curve_table(model.outcomes["own"]) if outcomes else []
    _replace(folder, files, digests, lambda: write_card(model.card, digests, curve, folder))


def copy(source: str, folder: str) -> None:
    """Store the model of one folder in another, as `save` would."""
    digests = read_card(source)[1]
    files = {name: _read(source, name, digests) for name in digests}
    cards = (storage.join(one, CARD) for one in (source, folder))
    _replace(folder, files, digests, lambda: storage.copy(*cards))


def _replace(
    folder: str, files: dict[str, bytes], digests: dict[str, str], commit: Callable[[], None]
) -> None:
    """Replace a model's files, touching none of the old before `commit` has written the card."""
    replaced: dict[str, str] = {}
    with suppress(RelextError):
        replaced = read_card(folder)[1]
    paths = {name: paths_of(folder, name, digests[name]) for name in files}
    for name, data in files.items():
        storage.write_bytes(paths[name][0], data)
    commit()
    for staged, path in paths.values():
        storage.move(staged, path)
    storage.remove(folder, sorted(replaced.keys() - files.keys()))
    storage.remove_folder(storage.join(folder, STAGED))


def _digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()


def _read(folder: str, name: str, digests: dict[str, str]) -> bytes:
    staged, path = paths_of(folder, name, digests.get(name, name))
    data = b""
    with suppress(RelextError):
        data = storage.read_bytes(staged) if storage.stat(staged) else b""
    if _digest(data := data or storage.read_bytes(path)) != digests.get(name):
        raise RelextError(
            f"{storage.shown(folder)}: {name} is damaged or belongs to another model. "
            "Copy or train the model again."
        )
    return data


def load_outcomes(folder: str) -> dict[str, Outcomes]:
    """Return the stored held-out results of the model ("own") and of its "teacher", if any."""
    if OUTCOMES not in (digests := read_card(folder)[1]):
        return {}
    columns = safetensors.numpy.load(_read(folder, OUTCOMES, digests))
    return {
        who: Outcomes(*(columns[f"{who}.{name}"] for name in Outcomes._fields))
        for who in {key.partition(".")[0] for key in columns}
    }


def load(folder: str) -> Stored:
    """Read a model's files and check their hashes. A ready model's vectors are fetched."""
    card, digests = read_card(folder)
    arrays = safetensors.numpy.load(_read(folder, WEIGHTS, digests))
    if not card.external_vectors:
        description = _read(folder, KINDS[card.kind].description, digests)
        return Stored(card, arrays, description, load_outcomes(folder))
    from relext_core.models.external_vectors import external_vectors

    pieces, rows = external_vectors(card.origin.vectors, card.external_vectors)
    arrays = {name: one.astype("f") if one.dtype == "e" else one for name, one in arrays.items()}
    return Stored(card, arrays | {"vectors": rows}, pieces, load_outcomes(folder))
