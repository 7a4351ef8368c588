"""The labeller reads a sample of the text for the described relations here."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa
from numpy import ndarray

from relext_core import storage
from relext_core.errors import RelextError
from relext_core.mentions.literals import DATE_TYPES
from relext_core.mentions.tally import Account
from relext_core.models.card import Usage
from relext_core.models.stored import Stored
from relext_core.progress import Reporter, counted, listed
from relext_core.reading.labels import relation_key
from relext_core.schemas import PAIRS, concat
from relext_core.settings import ReadOptions, TrainOptions
from relext_core.text import strings
from relext_core.text.modality import ASSERTED, MODALITIES, wording_in
from relext_core.training.adapting.labels import UNKNOWN, Labels, both_ways, of_examples
from relext_core.training.corpus_sample import sentence_pairs
from relext_core.training.distant import Matcher
from relext_core.training.labelling.answers import answers_of, labeller_of
from relext_core.training.labelling.descriptions import Descriptions
from relext_core.training.labelling.questions import NO, Questions, questions_of, scores_of
from relext_core.training.labelling.selection import Guesser, ask_in_rounds, sigmoid
from relext_core.training.seed_facts import read_seed_facts

_POOL, _MOST_PAIRS = 50, 500_000  # questions for each that is asked, and pairs, of a large text
_SMALL = 2  # questions for each that may be asked, up to which the labeller reads all the text
_UNLIKELY = 0.03  # a guess below this is taken for a no without asking
_SEED_ODDS = 2.5  # what a known fact adds to the log odds of a sentence with both its names
_MOST_CHECKS = 1000  # of people's labels that the labeller is asked about
_FEW = 10  # sentences of a relation


class Pool(NamedTuple):
    """A pool holds the pairs of a text, or of a part of a large one, and their questions."""

    pairs: pa.RecordBatch
    questions: Questions
    is_small: bool
    is_raw: bool


def usages_of(descriptions: Descriptions) -> list[Usage]:
    """Return each relation's types and wordings: "may cause" is not undone by being supposed."""
    usages = []
    for relation, patterns in zip(descriptions.relations.each, descriptions.patterns, strict=True):
        texts = [
            one.replace("{subject}", "Ada").replace("{object}", "Bob") + "." for one in patterns
        ]
        starts = np.array(
            [[text.encode().index(name) for text in texts] for name in (b"Ada", b"Bob")]
        )
        spans = np.stack([starts[0], starts[0] + 3, starts[1], starts[1] + 3])
        found = set(wording_in(pa.array(texts), np.arange(len(texts)), spans).modalities) - {
            ASSERTED
        }
        types = relation.subject_types, relation.object_types
        usages.append(
            Usage(
                subject_types=types[0],
                object_types=types[1],
                modalities=tuple(MODALITIES[at - 1] for at in sorted(found)),
                has_dates=bool(types[1]) and set(types[1]) <= set(DATE_TYPES),
            )
        )
    return usages


def pool_of(
    text: str, reading: ReadOptions, language: str, descriptions: Descriptions, budget: int
) -> Pool:
    """Read enough of a text to choose `budget` questions from."""
    kept, size, account, is_whole = [], 0, Account(), True
    for batch in sentence_pairs(text, reading, language):
        kept.append(batch.pairs)
        size, account = (
            size + len(questions_of(batch.pairs, descriptions.relations).pairs),
            account + Account.of(batch),
        )
        if size > _POOL * budget or account.tally.pairs > _MOST_PAIRS:
            is_whole = False
            break
    account.require_sound_rows(storage.shown(text), alone=True)
    pairs = concat(PAIRS, kept)
    if not size:
        types = strings.counts(pairs["e1_type"]) + strings.counts(pairs["e2_type"])
        raise RelextError(
            f"No sentence of {storage.shown(text)} has two entities of the described types. "
            f"It has: {listed(list(types)) or 'none'}. Other types need --entities."
        )
    is_raw = not reading.entities and pairs["document_line"].null_count < len(pairs)
    return Pool(
        pairs,
        questions_of(pairs, descriptions.relations),
        is_whole and size <= _SMALL * budget,
        is_raw,
    )


class Reading:
    """This is what the labeller made of a pool, after people's labels have corrected its bias."""

    def __init__(
        self,
        pool: Pool,
        descriptions: Descriptions,
        known: Sequence[Labels],
        ready: Stored,
        options: TrainOptions,
        reporter: Reporter,
    ) -> None:
        self._pool, self._descriptions, self._reporter = pool, descriptions, reporter
        self._labeller, self._random = labeller_of(options), np.random.default_rng(options.seed)
        questions, budget, self._asked = pool.questions, budget_of(descriptions, options), 0
        self.shifts = self._shifts(known, min(_MOST_CHECKS, budget // 4))
        budget -= self._asked
        seeded = self._seeded(options.seed_facts)

        def ask(rows: ndarray) -> ndarray:
            some = questions.take(rows)
            return (
                self._ask(some, pool.pairs)
                + self.shifts[some.relations]
                + _SEED_ODDS * seeded[rows]
            )

        if len(questions.pairs) <= budget:
            self._answers = ask(np.arange(len(questions.pairs)))
            self._guesses = sigmoid(self._answers)
        else:
            guesser, variety = Guesser(pool.pairs, descriptions, ready), 0 if pool.is_small else 0.7
            self._answers, self._guesses = ask_in_rounds(
                questions, guesser, ask, budget, self._random, variety, seeded
            )
        self._report()

    def _ask(self, questions: Questions, pairs: pa.RecordBatch) -> ndarray:
        self._asked += len(questions.pairs)
        return answers_of(questions, pairs, self._descriptions, self._labeller, self._reporter)

    def _shifts(self, known: Sequence[Labels], most: int) -> ndarray:
        """Return what to add to each relation's log odds, so that people's labels are likeliest."""
        count, shifts = (
            len(self._descriptions.relations),
            np.zeros(len(self._descriptions.relations), np.float32),
        )
        if known:
            labels = Labels.joined(known)
            questions = questions_of(labels.pairs, self._descriptions.relations)
            targets = labels.targets[questions.pairs, questions.classes - 1]
            rows = self._random.permutation(np.flatnonzero(targets >= 0))[:most]
            questions, targets = questions.take(rows), targets[rows]
            answers, relations = self._ask(questions, labels.pairs), questions.relations
            for _ in range(100):  # under a standard normal prior, by a bound on the curvature
                errors = np.bincount(
                    relations, targets - sigmoid(answers + shifts[relations]), count
                )
                shifts += (errors - shifts) / (np.bincount(relations, minlength=count) / 4 + 1)
        return shifts

    def _seeded(self, path: str) -> ndarray:
        """Return which questions a known fact answers. Other pairs are left to the labeller."""
        pairs, questions = self._pool[:2]
        seeded = np.zeros((len(pairs), 2 * len(self._descriptions.relations)), bool)
        if path:
            facts, relations = read_seed_facts(path), self._descriptions.relations
            names = {relation_key(name): label for name, label in relations.names.items()}
            if others := {one.relation for one in facts if relation_key(one.relation) not in names}:
                self._reporter.remark(
                    f"These seed relations have no description: {listed(sorted(others))}."
                )
            facts = [
                one._replace(relation=names[key])
                for one in facts
                if (key := relation_key(one.relation)) in names
            ]
            labelled = Matcher(facts).label(pairs)
            if (rows := np.flatnonzero(labelled["labels"].value_lengths())).size:
                seeded[rows] = of_examples(labelled.take(rows), relations).targets > 0
        return seeded[questions.pairs, questions.classes - 1]

    def _report(self) -> None:
        relations, asked = self._descriptions.relations, self._asked
        found = np.bincount(
            self._pool.questions.relations[self._answers > 0], minlength=len(relations)
        )
        self._reporter.remark(
            f"The labeller said yes to {found.sum():,} of {counted(asked, 'question')}."
        )
        least = 1 if self._pool.is_small else _FEW
        if rare := [
            f"{name} ({count})"
            for name, count in zip(relations, found, strict=True)
            if count < least
        ]:
            self._reporter.remark(
                f"It found few of these, so check their types or add wordings: {listed(rare)}."
            )

    def scores(self) -> ndarray:
        """Return a score for each of the pool's pairs and classes, NaN where none was asked for."""
        return scores_of(
            self._pool.questions, self._answers, len(self._pool.pairs), self._descriptions.relations
        )

    def labels(self) -> Labels:
        """Return the answers as labels, with some unlikely pairs that were not asked about."""
        pairs, questions = self._pool[:2]
        asked = np.unique(questions.pairs[~np.isnan(self._answers)])
        rows = np.union1d(
            asked, self._random.choice(len(pairs), min(len(asked) // 2, len(pairs)), replace=False)
        )
        is_kept = np.isin(questions.pairs, rows)
        answers = np.where(np.isnan(self._answers) & (self._guesses < _UNLIKELY), NO, self._answers)
        some = Questions(
            np.searchsorted(rows, questions.pairs[is_kept]), questions.classes[is_kept]
        )
        relations = self._descriptions.relations
        scores = scores_of(some, answers[is_kept], len(rows), relations)
        targets = both_ways(sigmoid(scores), relations)
        return Labels.of(pairs.take(rows), np.nan_to_num(targets, nan=UNKNOWN))


def budget_of(descriptions: Descriptions, options: TrainOptions) -> int:
    """Return how many pairs and relations may be asked about, each in all its wordings."""
    return max(
        1, options.questions * len(descriptions.patterns) // sum(map(len, descriptions.patterns))
    )
