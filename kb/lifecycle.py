"""What comes before and after the pipeline: planning a build, publishing it, and tidying up."""

import os
import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace

from kb.manifest import MANIFEST, Manifest, read_manifest, write_manifest
from kb.settings import Build, BuildOptions
from relext_core import fingerprints, storage
from relext_core.errors import RelextError
from relext_core.models.card import locate, model_fingerprint, read_card
from relext_core.progress import Reporter
from relext_core.settings import ModelOptions, ReadOptions
from relext_core.training.job import Training, require_readable

_PACKED = re.compile(r"\.(gz|bz2|zst|parquet)$")

# What we put in each kind of folder. A folder that holds anything else is never removed.
_CONTENTS = {
    "shards": {"shard.json", "evidence.parquet", "unrelated.parquet", "rejects.parquet"},
    "builds": {MANIFEST, "facts", "entities", "rejects", "namings", "graph", "statements", "store"},
}


def plan_build(
    corpus: str,
    files: Sequence[storage.File],
    model: str,
    out: str,
    reading: ReadOptions,
    options: BuildOptions,
    using: ModelOptions = ModelOptions(),  # noqa: B008
    sample_reading: ReadOptions = ReadOptions(),  # noqa: B008
) -> Build:
    model = locate(model)
    _require_none_class(read_card(model)[0].classes.has_none, options)
    sample = using.calibrate_on and (
        fingerprints.by_content(using.calibrate_on),
        sample_reading.format,
        sample_reading.columns,
    )
    stored = model_fingerprint(model)
    classifier = fingerprints.fingerprint(
        stored, fingerprints.of_options(reading), options.assume_related, using.escalate, sample
    )
    versions = [fingerprints.by_version(file) for file in files]
    return Build(
        out=storage.absolute(out),
        model=storage.absolute(model),
        corpus=storage.shown(corpus),
        reading=reading,
        options=options,
        using=using,
        sample_reading=sample_reading,
        model_fingerprint=stored,
        classifier_fingerprint=classifier,
        fingerprint=fingerprints.fingerprint(versions, classifier, options, using.precision),
        corpus_bytes=sum(file.size * (3 if _PACKED.search(file.path) else 1) for file in files),
    )


def tuned(build: Build, reporter: Reporter) -> Build:
    """--precision acts on facts, so that all evidence is kept whatever it is."""
    from relext_core.models.loading import tune

    tuning = tune(build.model, build.using, build.sample_reading, reporter)
    options = replace(build.options, min_confidence=max(build.options.min_confidence, tuning.floor))
    return replace(build, options=options, tuning=tuning._replace(floor=0))


def check_before_training(
    training: Training,
    corpus: str,
    out: str,
    reading: ReadOptions,
    options: BuildOptions,
    using: ModelOptions,
) -> None:
    """Fail now on what would fail the build after minutes of training."""
    from relext_core.calibration.sample import read_sample
    from relext_core.labelled import merge_repeats
    from relext_core.training.examples import classes_of

    published(out)
    require_readable(corpus, reading)
    if using.escalate and not training.recipe.teaching:
        raise RelextError("--escalate needs a teacher. Pass --preset standard or best.")
    if not training.options.seed_facts:
        classes = classes_of(merge_repeats(training.labelled().pairs))
        _require_none_class(classes.has_none, options)
        if using.calibrate_on:
            read_sample(using.calibrate_on, training.reading, classes, Reporter())


def _require_none_class(has_none: bool, options: BuildOptions) -> None:
    if not has_none and not options.assume_related:
        raise RelextError(
            "The training data has no unrelated pair, so the model would find a relation in every "
            "pair. Add examples labelled none and train again, or pass --assume-related if every "
            "pair in the corpus does hold a relation."
        )


def published(out: str) -> Manifest | None:
    """The current manifest. Refuses a place where a build would overwrite someone's file."""
    if storage.stat(out):
        raise RelextError(f"--out {storage.shown(out)} is a file. A knowledge base needs a folder.")
    if storage.stat(storage.join(out, MANIFEST)) is None:
        return None
    try:
        return read_manifest(out)
    except RelextError as error:
        raise RelextError(f"{error} Choose another --out, or remove that file.") from None


def is_published(build: Build) -> bool:
    manifest = published(build.out)
    if manifest is None or manifest.fingerprint != build.fingerprint:
        return False
    return all(storage.is_filled(build.path(path)) for path in manifest.paths)


def build_and_publish(build: Build, run_pipeline: Callable[[], None]) -> Manifest:
    with storage.lock(build.out) as alone:
        previous = published(build.out)
        if previous and is_published(build):  # by a build that held the lock before us
            return previous
        run_pipeline()
        manifest = read_manifest(build.path(build.folder))
        write_manifest(manifest, build.out)
        if alone:  # elsewhere, another build may be using what looks superseded
            with suppress(RelextError):
                _remove_superseded(build, [manifest, *filter(None, [previous])])
        return manifest


def _remove_superseded(build: Build, kept: list[Manifest]) -> None:
    """The previous build stays, for readers that have it open."""
    storage.remove_folder(build.path(f"{build.folder}/namings"))
    used = {"/".join(path.split("/")[:2]) for manifest in kept for path in manifest.paths}
    for kind, contents in _CONTENTS.items():
        for name in storage.names_in(build.path(kind)):
            folder = build.path(f"{kind}/{name}")
            if f"{kind}/{name}" in used or not fingerprints.FINGERPRINT.fullmatch(name):
                continue
            names = storage.names_in(folder) if os.path.isdir(folder) else ["a file"]
            if all(inner in contents or inner.endswith(".tmp") for inner in names):
                storage.remove_folder(folder)
