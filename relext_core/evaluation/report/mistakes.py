"""A model's wrong answers are counted by relation here, and the surest of each kind are chosen."""

from collections import Counter
from itertools import zip_longest
from typing import NamedTuple

import numpy as np

from relext_core.evaluation.evaluator import Evaluation, predicted_answers
from relext_core.evaluation.scoring import Score, score_of
from relext_core.mentions.dataset import true_answers
from relext_core.models.model import Model, sides_of
from relext_core.text.highlight import highlighted

NONE, REST, TURNED = "(none)", "(others)", "(wrong direction)"
KINDS = {
    "False facts": "A relation was predicted, and the pair has none.",
    "Wrong relations": "The pair has another relation than the one predicted.",
    "Wrong directions": "The relation is right, but its subject and object are exchanged.",
    "Missed facts": "None was predicted, and the pair has a relation.",
    "Incomplete answers": "What was predicted is right, but the pair has more relations.",
}
_OF_EACH_KIND, _MATRIX_RELATIONS, _CONFUSED_WITH = 15, 30, 3

type Confusions = Counter[tuple[str, str]]  # by true and predicted label


class Mistake(NamedTuple):
    """A mistake is a wrong answer as the report shows it, with its highlighted sentence."""

    line: int
    stretches: list[tuple[str, str]]
    predicted: str
    confidence: float
    truth: list[str]


class RelationRow(NamedTuple):
    """This holds a relation's score, and the labels that it is most often confused with."""

    name: str
    score: Score
    taken_for: list[tuple[str, int]]  # what was predicted where it is true
    given_to: list[tuple[str, int]]  # what is true where it was predicted


def confusions_of(result: Evaluation, model: Model) -> Confusions:
    """Count the answers by their true and their predicted label."""
    counts = Counter[tuple[str, str]]()
    for truth, guess in zip(
        true_answers(result.pairs, model.relations),
        predicted_answers(result.decisions, model.relations),
        strict=True,
    ):
        missed, wrong = (
            sorted(name for name, _ in each) for each in (truth - guess, guess - truth)
        )
        cells = [(name, name) for name, _ in truth & guess]
        cells += [(name, TURNED) for name in missed if name in wrong]
        rest = [name for name in missed if name not in wrong], [n for n in wrong if n not in missed]
        cells += zip_longest(*rest, fillvalue=NONE)
        counts.update(cells or [(NONE, NONE)])
    return counts


def worst_first(result: Evaluation, confusions: Confusions) -> list[RelationRow]:
    """Return every relation that is true or predicted, by rising F1 and then by its mistakes."""
    predicted = {guess for _, guess in confusions} - {NONE, TURNED}
    scores = dict.fromkeys(predicted, score_of(0, 0, 0)) | result.scores.relations
    taken, given = ({name: Counter[str]() for name in scores} for _ in range(2))
    for (truth, guess), count in sorted(confusions.items()):
        if truth != guess:
            taken.get(truth, Counter())[guess] = given.get(guess, Counter())[truth] = count

    def rank(name: str) -> tuple[bool, float, int, str]:
        # A relation that is never true has no F1, and must not crowd out those that have.
        mistakes = taken[name].total() + given[name].total()
        return not scores[name].support, scores[name].f1, -mistakes, name

    return [
        RelationRow(
            name, scores[name], *(one[name].most_common(_CONFUSED_WITH) for one in (taken, given))
        )
        for name in sorted(scores, key=rank)
    ]


def matrix_of(relations: list[RelationRow], confusions: Confusions) -> tuple[list[str], Confusions]:
    """Return the worst relations' labels and their matrix. The rest share a row and a column."""
    shown = [one.name for one in relations[:_MATRIX_RELATIONS]]
    named, cells = {*shown, NONE, TURNED}, Counter[tuple[str, str]]()
    for (truth, guess), count in confusions.items():
        if truth in named or truth != guess:  # so that the cell of the rest holds only mistakes
            cells[truth if truth in named else REST, guess if guess in named else REST] += count
    used = {name for cell in cells for name in cell}
    return [*shown, *(name for name in (REST, NONE) if name in used)], cells


def _shown(result: Evaluation, model: Model, rows: list[int]) -> list[Mistake]:
    decisions = result.decisions.take(np.array(rows))
    pairs = result.pairs.take(decisions.pairs)
    subjects, objects = sides_of(result.pairs, decisions)
    mistakes = []
    for at, (pair, truth) in enumerate(
        zip(pairs.to_pylist(), true_answers(pairs, model.relations), strict=True)
    ):
        names = [side.names[at].as_py() for side in (subjects, objects)]
        relation, reverse = decisions.relations[at], decisions.e2_is_subject[at]

        def statement(name: str, turned: bool, names: list[str] = names) -> str:
            return f"{names[turned]} → {name} → {names[not turned]}"

        spans = [(side.starts[at], side.ends[at]) for side in (subjects, objects)]
        mistakes.append(
            Mistake(
                pair["line"],
                highlighted(pair["text"], *spans),
                statement(model.relations[relation], False) if relation >= 0 else "none",
                decisions.confidences[at],
                [statement(name, bool(side != reverse)) for name, side in sorted(truth)]
                or ["none"],
            )
        )
    return mistakes


def surest_mistakes(result: Evaluation, model: Model) -> dict[str, tuple[int, list[Mistake]]]:
    """Return, for each of KINDS that occurs, how many there are and the most confident of them."""
    truths, decisions = true_answers(result.pairs, model.relations), result.decisions
    guesses = predicted_answers(decisions, model.relations)
    by_kind: dict[str, list[int]] = {kind: [] for kind in KINDS}
    false, wrong, turned, missed, incomplete = by_kind.values()
    seen = set[int]()
    for row in np.argsort(-decisions.confidences, kind="stable").tolist():
        pair, relation = int(decisions.pairs[row]), decisions.relations[row]
        if result.outcomes.right[row]:
            if guesses[pair] < truths[pair] and pair not in seen:
                incomplete.append(row)
                seen.add(pair)
        elif relation < 0:
            missed.append(row)
        elif not truths[pair]:
            false.append(row)
        elif model.relations[relation] in (name for name, _ in truths[pair]):
            turned.append(row)
        else:
            wrong.append(row)
    return {
        kind: (len(rows), _shown(result, model, rows[:_OF_EACH_KIND]))
        for kind, rows in by_kind.items()
        if rows
    }
