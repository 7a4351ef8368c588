"""A build is planned here: its inputs are checked, and each stage gets its fingerprint."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace

from kb.build import layout
from kb.build.manifest import FORMAT_VERSION
from kb.build.publish import published
from kb.build.settings import Build, BuildOptions, Stages
from relext_core import storage
from relext_core.errors import RelextError
from relext_core.mentions.stages import require_readable
from relext_core.models.card import (
    CARD,
    READY,
    WIKIDATA,
    locate,
    model_fingerprint,
    own_relations_table,
    parser_of,
    read_card,
)
from relext_core.models.kinds import ANSWERS, KINDS
from relext_core.progress import Reporter
from relext_core.reading.corpus import has_documents
from relext_core.reading.judgements import read_judgements
from relext_core.settings import LABELLED_READING, ModelOptions, ReadOptions
from relext_core.storage.fingerprints import (
    REVISIONS,
    by_content,
    by_version,
    fingerprint,
    of_location,
    of_options,
    of_stage,
)
from relext_core.training.job import Training

_PACKED = re.compile(r"\.(gz|bz2|zst|parquet)$")


@dataclass(frozen=True, kw_only=True)
class Inputs:
    """This holds all that a user gave a build, but for the model."""

    corpus: str
    out: str
    reading: ReadOptions
    options: BuildOptions
    using: ModelOptions
    sample_reading: ReadOptions  # for --calibrate-on
    judgements: str = ""


def plan_build(
    inputs: Inputs, files: Sequence[storage.File], model: str, training: str = ""
) -> Build:
    """Work out a build's fingerprints, which tell what of it is done already."""
    model, options, using = locate(model), inputs.options, inputs.using
    options = replace(options, relations=options.relations or own_relations_table(model))
    card, arithmetic = read_card(model)[0], ""
    _require_none_class(card.classes.has_none, options)
    if KINDS[card.kind].has_arithmetic or (using.escalate and card.escalation):
        from relext_core.models.devices import fast_arithmetic

        arithmetic = fast_arithmetic(using.device)
    sample = using.calibrate_on and (
        by_content(using.calibrate_on),
        of_options(inputs.sample_reading, LABELLED_READING),
        using.sample_columns,
        of_location(options.relations),  # its labels pass through that table
    )
    stored = model_fingerprint(model)
    classifier = (
        stored,
        parser_of(model),
        not card.document and model_fingerprint(str(READY / WIKIDATA)),  # it may lend its tagger
        arithmetic,
        using.escalate,
        sample,
        options.assume_related,
    )
    stages = _stages(inputs.reading, classifier)
    versions = [by_version(file) for file in files]
    own_table = (path := own_relations_table(model)) and by_content(path)
    judgements = (
        tuple(read_judgements(path, withdrawals=True)) if (path := inputs.judgements) else ()
    )
    facts = of_options(options), using.precision, own_table, list(map(list, judgements))
    return Build(
        out=storage.absolute(inputs.out),
        model=storage.absolute(model),
        corpus=storage.shown(inputs.corpus),
        reading=inputs.reading,
        options=options,
        using=using,
        sample_reading=inputs.sample_reading,
        model_fingerprint=stored,
        stages=stages,
        fingerprint=of_stage("fusing", versions, stages.classifying, facts),
        judgements=judgements,
        aliases_fingerprint=fingerprint(of_location(options.aliases)),
        training=training,
        arithmetic=arithmetic,
        revisions=REVISIONS,
        has_documents=has_documents(file.path for file in files),
        stored_bytes=sum(file.size for file in files),
        corpus_bytes=sum(file.size * (3 if _PACKED.search(file.path) else 1) for file in files),
    )


def _stages(options: ReadOptions, classifier: object) -> Stages:
    """Fingerprint each stage by the one before it, and by its own options."""
    form = of_options(options, ("format", "columns", "document_unit")), bool(options.entities)
    parsing = of_stage("parsing", options.format)
    reading = of_stage("reading", parsing, form, FORMAT_VERSION)
    tagging = of_stage("tagging", reading, of_options(options, ("entities", "noun_chunks")))
    resolving = of_stage("resolving", tagging)
    caps = of_options(options, ("max_pairs", "max_distance"))
    classifying = of_stage("classifying", resolving, caps, classifier)
    return Stages(parsing, reading, tagging, resolving, classifying)


def prepared(build: Build, reporter: Reporter) -> Build:
    """Read the build's small inputs, so that a fault in one shows before any work."""
    from kb.entities.aliases import read_aliases
    from relext_core.evaluation.tuning import card_of, tune

    options = build.options
    if options.aliases:
        read_aliases(options.aliases, build.aliases_fingerprint)
    card = card_of(build.model, options.relations, reporter)
    tuning = tune(build.model, card, build.using, build.sample_reading, reporter)
    # --precision acts on facts, so that all evidence is kept whatever it is.
    options = replace(options, min_confidence=max(options.min_confidence, tuning.floor))
    return replace(build, options=options, tuning=tuning._replace(floor=0))


def check_before_training(inputs: Inputs, training: Training) -> None:
    """Fail now on what would fail the build after minutes of training."""
    from kb.entities.aliases import read_aliases
    from relext_core.evaluation.sample import sample_for
    from relext_core.mentions.dataset import merge_repeats
    from relext_core.models.relations_table import read_relations
    from relext_core.training.examples import classes_of

    options, using = inputs.options, inputs.using
    require_readable(inputs.corpus, inputs.reading, by_model=True)
    if options.aliases:
        read_aliases(options.aliases, by_content(options.aliases))
    if using.escalate and not training.recipe.teaching:
        raise RelextError("--escalate needs a teacher. Pass --preset standard or best.")
    if training.options.adapts and using.precision and not using.calibrate_on:
        raise RelextError("With --describe or --start-from, --precision needs --calibrate-on.")
    if not (training.options.seed_facts or training.options.adapts):
        classes = classes_of(merge_repeats(training.dataset().pairs))
        _require_none_class(classes.has_none, options)
        relations = read_relations(options.relations, classes.relations, Reporter())
        if using.calibrate_on:
            sample_for(using, training.reading, replace(classes, relations=relations), Reporter())


def model_of(training: Training, inputs: Inputs) -> tuple[str, str]:
    """Return the folder for the model that a build trains, and the `Build.training` to record.

    A change to the corpus or the verdicts alone keeps the last model, unless --retrain is given.
    """
    key, last = replace(training, growing=inputs.corpus).fingerprint, published(inputs.out)
    if key != training.fingerprint and not inputs.options.retrain and last and last.training == key:
        folder = storage.join(inputs.out, layout.model_folder(last.model_folder or ""))
        if storage.stat(storage.join(folder, CARD)):
            card = read_card(folder)[0]  # a labeller's own answers hold for their text alone
            if card.kind != ANSWERS or card.origin.text == training.text_fingerprint:
                return folder, key
    return training.folder_among(storage.join(inputs.out, layout.MODELS)), key


def _require_none_class(has_none: bool, options: BuildOptions) -> None:
    if not has_none and not options.assume_related:
        raise RelextError(
            "The training data has no unrelated pair, so the model would find a relation in every "
            "pair. Add examples labelled none and train again, or pass --assume-related if every "
            "pair in the corpus does hold a relation."
        )
