"""A model's folder becomes a `Model` here."""

from pkgutil import resolve_name

from relext_core import storage
from relext_core.errors import RelextError
from relext_core.models.card import (
    CARD,
    TEACHER,
    UNFINISHED,
    WEIGHTS,
    Card,
    read_card,
)
from relext_core.models.kinds import KINDS, Compute
from relext_core.models.model import Model, Scorer, Tuning
from relext_core.models.raw_text import RawText
from relext_core.models.stored import Stored, load
from relext_core.settings import ReadOptions


def scorer_of(stored: Stored, compute: Compute = Compute()) -> Scorer:  # noqa: B008
    """Return the function with which a stored model scores pairs."""
    return resolve_name(KINDS[stored.card.kind].scorer)(stored, compute)


def teacher_of(folder: str, card: Card) -> str:
    """Return the folder of the teacher that a model's card names, or raise RelextError."""
    name, inner = storage.shown(folder), storage.join(folder, TEACHER)
    if not card.escalation:
        raise RelextError(
            f"{name} has no teacher to escalate to. Train a model with --preset standard or best."
        )
    unfinished = storage.join(folder, UNFINISHED)  # has it if saving was cut short
    for place in [inner, *(storage.join(unfinished, one) for one in storage.names_in(unfinished))]:
        is_model = storage.stat(storage.join(place, CARD))
        if is_model and read_card(place)[1].get(WEIGHTS) == card.escalation.weights:
            return place
    raise RelextError(
        f"{storage.shown(inner)} is missing or belongs to another model. "
        "Copy the model's whole folder, or train it again."
    )


def load_tuned(folder: str, tuning: Tuning | None, compute: Compute, caps: ReadOptions) -> Model:
    """Load a model with a tuning, and its teacher too if that tuning escalates."""
    stored, teacher = load(folder), None
    if tuning and tuning.cut_off:
        teacher = scorer_of(load(teacher_of(folder, stored.card)), compute)
    return Model(
        stored.card,
        scorer_of(stored, compute),
        tuning,
        teacher,
        RawText(stored, tuning.for_pairs if tuning else "", caps),
    )
