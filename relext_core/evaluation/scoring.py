"""Compute precision, recall and F1 of directed relations, and SemEval's official score."""

from collections import Counter
from collections.abc import Iterable, Set
from dataclasses import dataclass

Answer = Set[tuple[str, bool]]  # a pair's relations, each with whether e2 is its subject


@dataclass(frozen=True)
class Score:
    """A score is in per cent, and `support` counts the true relations."""

    precision: float
    recall: float
    f1: float
    support: int


@dataclass(frozen=True)
class Scores:
    """These scores are in per cent. "None" counts towards accuracy only."""

    pairs: int
    accuracy: float
    macro_f1: float
    micro: Score
    relations: dict[str, Score]


def score_of(right: int, predicted: int, actual: int) -> Score:
    return Score(
        100 * right / max(predicted, 1),
        100 * right / max(actual, 1),
        200 * right / max(predicted + actual, 1),
        actual,
    )


def score(answers: Iterable[tuple[Answer, Answer | None]]) -> Scores:
    """Score (true, predicted) answers; None is a pair left unanswered.

    `macro_f1` is the official score of SemEval-2010 task 8: the mean F1 of the relations that the
    key has, where the wrong direction is a wrong answer.
    """
    right, predicted, actual = Counter[str](), Counter[str](), Counter[str]()
    pairs = exact = 0
    for truth, guess in answers:
        pairs += 1
        exact += truth == guess
        for counter, found in (
            (actual, truth),
            (predicted, guess),
            (right, guess and guess & truth),
        ):
            for relation, _ in found or ():
                counter[relation] += 1
    relations = {
        name: score_of(right[name], predicted[name], actual[name]) for name in sorted(actual)
    }
    return Scores(
        pairs=pairs,
        accuracy=100 * exact / max(pairs, 1),
        macro_f1=sum(one.f1 for one in relations.values()) / max(len(relations), 1),
        micro=score_of(right.total(), predicted.total(), actual.total()),
        relations=relations,
    )
