"""A build's workers get the model, the aliases and the names here."""

import os
from dataclasses import replace

from kb.build import layout
from kb.build.settings import Build
from relext_core import storage
from relext_core.errors import RelextError
from relext_core.models.card import TEACHER, model_fingerprint
from relext_core.models.kinds import Compute
from relext_core.models.loading import load_tuned, teacher_of
from relext_core.models.model import Model
from relext_core.models.stored import copy, load, save
from relext_core.storage import fingerprints


def staged(build: Build) -> Build:
    """Copy the model, aliases and names to `out`, the one place all workers are sure to reach."""

    def copied(path: str, role: str) -> str:
        if not (path and storage.stat(path)):  # as the name of a spaCy model
            return path
        name = os.path.basename(storage.shown(path))
        storage.copy(path, target := build.path(layout.staged_input(build.fingerprint, role, name)))
        return target

    return replace(
        _with_model(build),
        options=replace(build.options, aliases=copied(build.options.aliases, "aliases")),
        reading=replace(build.reading, entities=copied(build.reading.entities, "entities")),
    )


def _with_model(build: Build) -> Build:
    if build.model.startswith(build.path(layout.model_folder(""))):
        return build
    _require_unchanged(build)
    model, folder = load(build.model), build.path(layout.model_folder(build.model_fingerprint))
    # A ready model's vectors go with it, so that workers download nothing.
    # With no fingerprint, it is never taken for the result of training, which has a teacher.
    card = replace(
        model.card, external_vectors="", origin=replace(model.card.origin, fingerprint="")
    )
    save(replace(model, card=card), folder)
    if build.using.escalate:
        copy(teacher_of(build.model, model.card), storage.join(folder, TEACHER))
    return replace(build, model=folder, copy_fingerprint=model_fingerprint(folder))


def _require_unchanged(build: Build) -> None:
    if model_fingerprint(build.model) != (build.copy_fingerprint or build.model_fingerprint):
        raise RelextError("The model changed while the build ran. Run the build again.")


def load_model(build: Build) -> Model:
    """Load a worker's model, and refuse if the code or the model is not the one planned."""
    if build.revisions != fingerprints.REVISIONS:
        raise RelextError("A worker has another version of relext. Install the same on all.")
    model = load_tuned(
        build.model, build.tuning, Compute(build.using.device, build.arithmetic), build.reading
    )
    _require_unchanged(build)
    return model
