"""This is the order in which --describe, --start-from, examples and verdicts make a model."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import pyarrow as pa

from relext_core import storage
from relext_core.errors import RelextError
from relext_core.evaluation.tuning import card_of
from relext_core.mentions.dataset import merge_repeats, read_dataset, usual_spellings
from relext_core.mentions.stages import read_files
from relext_core.models.card import (
    READY,
    RELATIONS,
    WIKIDATA,
    Origin,
    Usage,
    locate,
    require_model_folder,
)
from relext_core.models.decisions import Decisions
from relext_core.models.devices import device_named
from relext_core.models.evidence import by_role
from relext_core.models.kinds import MIXCNN, Compute
from relext_core.models.loading import scorer_of
from relext_core.models.model import Model
from relext_core.models.raw_text import RawText
from relext_core.models.relations import Relations
from relext_core.models.relations_table import table_of
from relext_core.models.stored import Stored, load, save
from relext_core.progress import Reporter, counted, listed
from relext_core.reading.corpus import corpus_sources
from relext_core.reading.judgements import read_judgements
from relext_core.reading.labels import relation_key
from relext_core.text.language import ENGLISH
from relext_core.text.windows import e2_comes_first
from relext_core.threads import cores, in_order
from relext_core.training.adapting.described import Pool, Reading, budget_of, pool_of, usages_of
from relext_core.training.adapting.labels import UNKNOWN, Labels, of_examples
from relext_core.training.adapting.learning import emptied, learn, with_relations
from relext_core.training.adapting.verdicts import Found, VerdictLabels, anchors_of
from relext_core.training.job import Training
from relext_core.training.labelling.answered import answered
from relext_core.training.labelling.descriptions import Descriptions, read_descriptions
from relext_core.training.usage import types_of

_LEAST_TAUGHT = 20
_EXAMPLE_WEIGHT = 3  # of a person's label, beside the labeller's


def _start(job: Training, reporter: Reporter) -> Stored:
    """Load --start-from, with the rules of its relations table in its card."""
    folder = locate(job.options.start_from)
    card = card_of(folder, "", reporter)
    if card.kind != MIXCNN:
        raise RelextError(
            f"--start-from takes a MixCNN, not {storage.shown(folder)}, which is of the kind "
            f'"{card.kind}". A described one learns from --judgements with --describe.'
        )
    return replace(load(folder), card=card)


def _examples(job: Training, known: Relations, reporter: Reporter) -> pa.RecordBatch | None:
    if not job.has_examples:
        return None
    data = read_dataset(job.data, job.reading, known.names)
    for remark in data.remarks():
        reporter.remark(remark)
    return merge_repeats(data.pairs)


def _found(model: Stored, job: Training) -> Iterator[Found]:
    """Yield what a model finds in the job's text."""
    reader = Model(
        model.card,
        scorer_of(model, Compute(job.options.device)),
        raw_text=RawText(model, "", job.text_reading),
    )
    sources = corpus_sources(job.text, job.text_reading, by_model=True)
    batches = (batch for _, batch in read_files(sources, for_facts=True, threads=cores()))
    yield from in_order(lambda batch: reader.answer([batch])[1:], batches, cores())


def _spread(labels: Labels, own: Relations, relations: Relations) -> Labels:
    """Return labels of some relations as those of more, of whose others they say nothing."""
    keys = list(map(relation_key, relations))
    targets = np.full((len(labels.pairs), len(relations), 2), UNKNOWN, np.float32)
    targets[:, [keys.index(relation_key(one)) for one in own]] = labels.targets.reshape(
        -1, len(own), 2
    )
    return labels._replace(targets=targets.reshape(len(targets), -1))


def _with_verdicts(
    model: Stored, job: Training, labels: list[Labels], reporter: Reporter
) -> Stored:
    """Fit a model's last layers to some labels and to the verdicts."""
    options, verdicts = job.options, _verdicts(job, model.card.classes.relations)
    if len(model.arrays["output.bias"]) < len(model.card.classes):  # it has new relations
        model = learn(
            model, Labels.joined(labels), options.device, options.seed, reporter, whole=False
        )
        labels = []
    if not (labels or options.judgements):
        return model
    with reporter.task("Finding the sentences of the verdicts"):
        labels = [*labels, *verdicts.of_sentences(), *verdicts.of_text(_found(model, job))]
    if options.judgements:
        used, all_ = sum(count > 0 for count in verdicts.used.values()), len(verdicts.verdicts)
        reporter.remark(f"Learning from {used:,} of {counted(all_, 'verdict')} on facts.")
    if not any(len(some.pairs) for some in labels):
        return model
    labels.append(anchors_of(_found(model, job), len(model.card.classes) - 1, options.seed))
    return learn(model, Labels.joined(labels), options.device, options.seed, reporter, whole=False)


def _verdicts(job: Training, relations: Relations) -> VerdictLabels:
    path = job.options.judgements
    return VerdictLabels(read_judgements(path) if path else [], relations)


def _read_by_labeller(
    job: Training,
    descriptions: Descriptions,
    known: list[Labels],
    ready: Stored,
    reporter: Reporter,
) -> tuple[Pool, Reading]:
    with reporter.task("Finding the pairs to ask about"):
        budget = budget_of(descriptions, job.options)
        pool = pool_of(job.text, job.text_reading, _language(job), descriptions, budget)
    known = [*known, *_verdicts(job, descriptions.relations).of_sentences()]
    return pool, Reading(pool, descriptions, known, ready, job.options, reporter)


def _language(job: Training) -> str:
    """Only the ready model's tagger is bound to English."""
    return "" if job.text_reading.entities else ENGLISH


def _described(job: Training, descriptions: Descriptions, reporter: Reporter) -> Stored:
    """Return a model of the described relations alone."""
    options, relations, known = job.options, descriptions.relations, []
    if (examples := _examples(job, relations, reporter)) is not None:
        if others := _new_labels(examples, relations):
            raise RelextError(
                f"These labels have no line in --describe: {listed(others)}. Add one."
            )
        known.append(of_examples(examples, relations))
    ready = load(str(READY / WIKIDATA))
    pool, reading = _read_by_labeller(job, descriptions, known, ready, reporter)
    model = emptied(ready, reads_raw_text=pool.is_raw and not pool.is_small)
    model = with_relations(model, relations, usages_of(descriptions))
    model = replace(model, card=replace(model.card, language=_language(job)))
    if pool.is_small:
        reporter.remark("The text is too small to learn from, so the labeller's answers are used.")
        card = replace(
            model.card, shape=None, classes=replace(model.card.classes, relations=relations)
        )
        local = "" if options.asks_a_server else options.labeller
        return answered(card, pool.pairs, reading.scores(), descriptions, reading.shifts, local)
    labels = [
        reading.labels(),
        *(one._replace(weights=one.weights * _EXAMPLE_WEIGHT) for one in known),
    ]
    model = learn(model, Labels.joined(labels), options.device, options.seed, reporter, whole=True)
    return _with_verdicts(model, job, [], reporter) if options.judgements else model


def _new_labels(examples: pa.RecordBatch, relations: Relations) -> list[str]:
    known = set(map(relation_key, relations))
    return [label for label in usual_spellings(examples) if relation_key(label) not in known]


def _continued(job: Training, descriptions: Descriptions | None, reporter: Reporter) -> Stored:
    """Return --start-from with any new relations, and with its last layers fitted."""
    model, labels = _start(job, reporter), []
    relations, usages = model.card.classes.relations, list[Usage]()
    if descriptions:
        known = set(map(relation_key, relations))
        for one, usage in zip(descriptions.relations.each, usages_of(descriptions), strict=True):
            if relation_key(one.label) not in known:
                relations, usages = Relations((*relations.each, one)), [*usages, usage]
        _, reading = _read_by_labeller(job, descriptions, [], load(str(READY / WIKIDATA)), reporter)
    if (examples := _examples(job, relations, reporter)) is not None:
        new = _new_labels(examples, relations)
        relations = Relations((*relations.each, *Relations.of(new).each))
        labels.append(of_examples(examples, relations))
        usages += [_usage(labels[0], relations.index(label)) for label in new]
    if descriptions:
        if np.count_nonzero(reading.scores() > 0) < _LEAST_TAUGHT * len(descriptions.relations):
            raise RelextError(
                "The labeller found too little in this text to teach --start-from, which takes "
                f"{_LEAST_TAUGHT} sentences a relation. Leave that option out, or add text."
            )
        labels.append(_spread(reading.labels(), descriptions.relations, relations))
    return _with_verdicts(with_relations(model, relations, usages), job, labels, reporter)


def _usage(labels: Labels, relation: int) -> Usage:
    """Return the types that some examples give a relation."""
    rows, is_later = np.nonzero(labels.targets[:, 2 * relation : 2 * relation + 2] > 0)
    e2_is_subject = e2_comes_first(labels.pairs)[rows] != is_later
    subjects, objects = by_role(labels.pairs, Decisions(rows, rows, e2_is_subject, rows), "type")
    return Usage(subject_types=types_of(subjects), object_types=types_of(objects))


def adapt(job: Training, folder: str, reporter: Reporter) -> None:
    """Make the job's model, and save it with the rules of its relations."""
    options = job.options
    device_named(options.device)
    require_model_folder(folder)
    descriptions = read_descriptions(options.describe) if options.describe else None
    _verdicts(job, Relations(()))  # a fault in them shows before the work
    if options.start_from:
        model = _continued(job, descriptions, reporter)
    else:
        assert descriptions
        model = _described(job, descriptions, reporter)
    card, relations = model.card, model.card.classes.relations
    origin = Origin(
        fingerprint=job.fingerprint,
        preset="adapted",
        seed=options.seed,
        vectors=card.origin.vectors,
        teacher=storage.shown(options.labeller) if descriptions else "",
        of_names=card.origin.of_names if options.start_from else True,
        text=job.text_fingerprint if descriptions else "",
    )
    if table := table_of(relations):
        storage.write_bytes(storage.join(folder, RELATIONS), table)
    save(
        replace(
            model,
            card=replace(card, origin=origin, escalation=None, external_vectors=""),
            outcomes={},
        ),
        folder,
    )
    reporter.remark(
        f"The model has {counted(len(relations), 'relation')}. It is in {storage.shown(folder)}"
    )
