"""The two teachers are trained here, and label all the text that the model learns from."""

import random
from dataclasses import replace
from typing import NamedTuple

import torch

from relext_core.evaluation.end_to_end import end_to_end
from relext_core.reading.annotated import Annotated
from scripts.wikidata import gum, sources, verifier
from scripts.wikidata.properties import PROPERTIES, RELATIONS
from scripts.wikidata.teacher import Teacher
from scripts.wikidata.wordings import Filler, partly_joined

ROUNDS = 2, 3, 5  # the first teacher's epochs: for names, for anaphors, for all together
FILLS = 16  # of each wording


class Texts(NamedTuple):
    """These are the labelled texts, by their source."""

    sparse: list[Annotated]
    revised: list[Annotated]
    passages: list[Annotated]
    coreference: list[Annotated]
    wikipedia: list[Annotated]
    wordings: list[Annotated]
    held_out_wikipedia: list[Annotated]
    held_out: list[Annotated]  # only these have none of the teachers' labels


def by_the_teacher(data, encoder, vocabulary, reporter):
    """Train the first teacher, and return the texts with its names, anaphors and chances."""
    sparse, revised, held_out = sources.docred(data)
    filler = Filler(sparse + revised, random.Random(0))
    teacher = Teacher(encoder, vocabulary, sparse + revised + filler.texts(1))
    teacher.learn(sparse + revised, ROUNDS[0], reporter)
    coreference = gum.with_coreference(gum.read_gum(data / "gum/train.conllu.gz"), teacher.tag)
    coreference += sources.gap(data, teacher.tag)
    passages, later = (
        sources.knowledgenet(one, teacher.tag) for one in sources.knowledgenet_records(data)
    )
    teacher.learn(coreference + revised, ROUNDS[1], reporter)
    texts = teacher.label(sparse + 3 * revised + passages + filler.texts(2), relate=False)
    teacher.learn(texts + coreference, ROUNDS[2], reporter)
    with torch.no_grad():
        for some in (held_out, later):
            result = end_to_end(teacher.reader, some, RELATIONS)
            reporter.remark(f"Held out: {result.mentions}, {result.facts_from(0.5)}")
        pronouns = gum.pronoun_score(teacher.reader, gum.read_gum(data / "gum/dev.conllu.gz"))
    reporter.remark(f"Pronouns: {pronouns}")
    last = sources.WIKIPEDIA_FILES - 1
    raw = sources.wikipedia(data, range(last)) + [
        sources.plain(one[:1]) for one in sources.wiki80(data)
    ]
    return Texts(
        *map(teacher.label, (sparse, revised, passages, coreference, teacher.tag(raw))),
        teacher.label(filler.texts(FILLS), relate=False),
        teacher.label(teacher.tag(sources.wikipedia(data, [last]))),
        held_out + later,
    )


def trained_verifier(data, encoder, reporter):
    """Train the second teacher."""
    sparse, revised, _ = sources.docred(data)
    judged, held_out = verifier.judged_examples(data)
    passages = sources.knowledgenet(sources.knowledgenet_records(data)[0], lambda texts: texts)
    examples = 2 * judged + verifier.knowledgenet_examples(passages)
    examples += verifier.worded_examples(Filler(sparse + revised, random.Random(1)), 3)
    examples += [
        (text, verifier.statement(*fact), True)
        for text, *fact in sources.wiki80(data)[::3]
        if fact[1] in PROPERTIES
    ]
    judge = verifier.Verifier(encoder)
    judge.learn(examples)
    chances = judge.chances(held_out)
    agreed = sum((chances[one[:2]] > 0.5) == one[2] for one in held_out) / len(held_out)
    reporter.remark(f"The verifier agrees with {agreed:.1%} of the held-out verdicts.")
    return judge


def with_claims(texts, judge):
    """Return the texts with the chance of each claim. A wording's own facts are those stated."""
    open_ = [
        text
        for name in Texts._fields
        if name not in ("wordings", "held_out")
        for text in getattr(texts, name)
    ]
    asked = [(text, claim) for text in open_ for claim in verifier.claims_in(text)]
    chances = judge.chances([claim[3] for _, claim in asked])
    for text, (couple, _, key, question) in asked:
        text.claims[couple][key] = chances[question]
    wordings = [replace(text) for text in texts.wordings]
    for text in wordings:
        for couple, _, key, _ in verifier.claims_in(text, unrelated_share=1):
            text.claims[couple][key] = 1.0
    return texts._replace(wordings=partly_joined(wordings, random))
