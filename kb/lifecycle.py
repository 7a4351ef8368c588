"""What comes before and after the pipeline: planning a build, publishing it, and tidying up."""

import re
from collections.abc import Callable, Sequence
from dataclasses import replace

from kb import tidying
from kb.corpus_listing import write_listing
from kb.manifest import FORMAT_VERSION, MANIFEST, Manifest, read_manifest, write_manifest
from kb.settings import Build, BuildOptions
from relext_core import fingerprints, storage
from relext_core.errors import RelextError
from relext_core.models.card import RELATIONS, locate, model_fingerprint, parser_of, read_card
from relext_core.progress import Reporter, listed
from relext_core.settings import ModelOptions, ReadOptions
from relext_core.training.job import Training, require_readable

_PACKED = re.compile(r"\.(gz|bz2|zst|parquet)$")


def plan_build(
    corpus: str,
    files: Sequence[storage.File],
    model: str,
    out: str,
    reading: ReadOptions,
    options: BuildOptions,
    using: ModelOptions = ModelOptions(),  # noqa: B008
    sample_reading: ReadOptions = ReadOptions(),  # noqa: B008
    training: str = "",
) -> Build:
    model = locate(model)
    if not options.relations and storage.stat(own := storage.join(model, RELATIONS)):
        options = replace(options, relations=own)
    card = read_card(model)[0]
    _require_none_class(card.classes.has_none, options)
    arithmetic = ""
    if card.kind == "encoder" or (using.escalate and card.escalation):
        from relext_core.models.devices import fast_arithmetic

        arithmetic = fast_arithmetic(using.device)
    sample = using.calibrate_on and (
        fingerprints.by_content(using.calibrate_on),
        sample_reading.format,
        using.sample_columns or sample_reading.columns,
        fingerprints.of_location(options.relations),  # its labels pass through that table
    )
    stored = model_fingerprint(model)
    classifier = fingerprints.fingerprint(
        stored,
        fingerprints.of_options(reading),
        options.assume_related,
        using.escalate,
        sample,
        arithmetic,
        parser_of(model),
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
        fingerprint=fingerprints.fingerprint(
            versions, classifier, fingerprints.of_options(options), using.precision, FORMAT_VERSION
        ),
        aliases_fingerprint=fingerprints.fingerprint(fingerprints.of_location(options.aliases)),
        training=training,
        arithmetic=arithmetic,
        revision=fingerprints.REVISION,
        stored_bytes=sum(file.size for file in files),
        corpus_bytes=sum(file.size * (3 if _PACKED.search(file.path) else 1) for file in files),
    )


def prepared(build: Build, reporter: Reporter) -> Build:
    """Read the build's small inputs, so that a fault in one shows before any work."""
    from kb.aliases import read_aliases
    from relext_core.models.loading import tune
    from relext_core.relations import labels_of, read_relations

    options = build.options
    if options.aliases:
        read_aliases(options.aliases, build.aliases_fingerprint)
    labels = read_card(build.model)[0].classes.relations
    relations = read_relations(options.relations, labels, reporter)
    known = labels_of(labels, relations)
    tuning = tune(build.model, build.using, build.sample_reading, reporter, known)
    # --precision acts on facts, so that all evidence is kept whatever it is.
    options = replace(options, min_confidence=max(options.min_confidence, tuning.floor))
    return replace(build, options=options, relations=relations, tuning=tuning._replace(floor=0))


def check_before_training(
    training: Training,
    corpus: str,
    out: str,
    reading: ReadOptions,
    options: BuildOptions,
    using: ModelOptions,
) -> None:
    """Fail now on what would fail the build after minutes of training."""
    from kb.aliases import read_aliases
    from relext_core.calibration.sample import sample_for
    from relext_core.labelled import merge_repeats
    from relext_core.relations import labels_of, read_relations
    from relext_core.training.examples import classes_of

    published(out)
    require_readable(corpus, reading)
    if options.aliases:
        read_aliases(options.aliases, fingerprints.by_content(options.aliases))
    if using.escalate and not training.recipe.teaching:
        raise RelextError("--escalate needs a teacher. Pass --preset standard or best.")
    if not training.options.seed_facts:
        classes = classes_of(merge_repeats(training.labelled().pairs))
        _require_none_class(classes.has_none, options)
        relations = read_relations(options.relations, classes.relations, Reporter())
        if using.calibrate_on:
            known = labels_of(classes.relations, relations)
            sample_for(using, training.reading, classes, known, Reporter())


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


def _is_whole(build: Build, manifest: Manifest | None) -> bool:
    if manifest is None or manifest.fingerprint != build.fingerprint:
        return False
    sizes = {
        f"{folder}/{name}": size
        for folder in (build.folder, "shards")
        for name, size in storage.sizes_under(build.path(folder)).items()
    }
    return all(sizes.get(path) or storage.is_filled(build.path(path)) for path in manifest.paths)


def is_published(build: Build) -> bool:
    return _is_whole(build, published(build.out)) and not tidying.current_is_stale(build)


def build_and_publish(
    build: Build,
    files: Sequence[storage.File],
    run_pipeline: Callable[[], None],
    reporter: Reporter,
) -> Manifest:
    waiting = f"Waiting for another build into {storage.shown(build.out)}."
    with storage.lock(build.out, lambda: reporter.remark(waiting)) as hold:
        manifest = previous = published(build.out)
        # It is whole if a build had the lock before us, or was killed just after it published.
        if manifest is None or not _is_whole(build, manifest):
            run_pipeline()
            manifest = _drafted(build)
            write_listing(files, build.path(build.folder))
            tidying.link_tables(build, manifest)
            hold.confirm()
            write_manifest(manifest, build.out)
        tidying.link_current(build)
        if not hold.alone:
            reporter.remark("This store cannot keep other builds out, so older files are kept.")
        elif manifest is not previous:
            try:
                tidying.remove_superseded(build.out, [manifest, *filter(None, [previous])], hold)
            except (OSError, RelextError) as error:  # it is published, so this cannot fail it
                reporter.remark(f"Some files of older builds are left. {error}")
        return manifest


def clean(out: str, reporter: Reporter) -> int:
    """Remove all of ours that the published build does not need. Return the bytes freed."""
    read_manifest(out)  # before a lock is left in a folder that is not ours
    out = storage.absolute(out)
    waiting = f"Waiting for a build into {storage.shown(out)}."
    with storage.lock(out, lambda: reporter.remark(waiting)) as hold:
        if not hold.alone:
            raise RelextError("This store cannot keep builds out, so nothing was removed.")
        manifest = read_manifest(out)
        freed = tidying.remove_superseded(out, [manifest], hold)
        older = set(storage.names_in(storage.join(out, "builds"))) - {manifest.fingerprint}
        if left := sorted(filter(fingerprints.FINGERPRINT.fullmatch, older)):
            reporter.remark(f"These builds are open, or hold files of yours: {listed(left)}.")
        return freed + tidying.remove_models(out, manifest, reporter)


def _drafted(build: Build) -> Manifest:
    folder = build.path(build.folder)
    manifest = read_manifest(folder) if storage.stat(storage.join(folder, MANIFEST)) else None
    if manifest is None or not _is_whole(build, manifest):
        raise RelextError(
            f"The job ended, but not all its files are in {storage.shown(build.out)}. "
            "Check that every worker writes to that same place."
        )
    return manifest
