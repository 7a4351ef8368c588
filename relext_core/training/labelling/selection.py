"""The labeller is slow, so a cheap guess, which its answers improve, chooses what it is asked."""

from collections.abc import Callable

import numpy as np
import pyarrow as pa
from numpy import ndarray

from relext_core.kernels.ranges import counting
from relext_core.models.loading import scorer_of
from relext_core.models.raw_text import vocabulary_of
from relext_core.models.stored import Stored
from relext_core.text.language import FUNCTION_WORDS
from relext_core.text.windows import BETWEEN, SECOND, windows_of
from relext_core.training.labelling.descriptions import PLACEHOLDER, Descriptions
from relext_core.training.labelling.questions import Questions

_ROUNDS = 0.15, 0.2, 0.3, 0.35  # shares of the budget
_RIDGE, _LEAST_CHANCE, _AMPLE_CHANCE = 1.0, 0.004, 0.3
_EMPTY_WORDS = FUNCTION_WORDS | {"a", "an", "in", "is", "was", "on", "as"}
_FAVOUR = 5.0  # in log odds
_AT_ONCE = 50_000  # pairs


def sigmoid(scores: ndarray) -> ndarray:
    """Return log odds as chances."""
    return 1 / (1 + np.exp(-scores.clip(-30, 30)))


class Guesser:
    """This guesses answers from the words round a pair, and from what a ready model makes of it."""

    def __init__(self, pairs: pa.RecordBatch, descriptions: Descriptions, ready: Stored) -> None:
        assert ready.card.shape
        vocabulary, scorer = vocabulary_of(ready), scorer_of(ready)
        windows = windows_of(pairs, vocabulary, ready.card.shape, ready.card.types)
        self._bounds, self._pieces = windows.bounds[:, 0], windows.pieces.copy()
        for first, last in ((BETWEEN - 1, BETWEEN), (SECOND, SECOND + 1)):  # the two mentions
            lengths = windows.bounds[:, last] - windows.bounds[:, first]
            self._pieces[windows.bounds[:, first].repeat(lengths) + counting(lengths)] = 0
        self._owners = np.arange(len(pairs)).repeat(windows.bounds[:, -1] - self._bounds)
        self._closeness = 4 / (4 + windows.bounds[:, SECOND] - windows.bounds[:, BETWEEN])
        parts = (scorer(pairs[at : at + _AT_ONCE]) for at in range(0, len(pairs), _AT_ONCE))
        self._known = np.concatenate(
            [sigmoid((s[:, 1:] - s[:, :1]) / 2).astype("e") for s in parts]
        )
        vectors = ready.arrays["vectors"].astype(np.float32)
        vectors /= np.linalg.norm(vectors, axis=1, keepdims=True) + 1e-9
        self._likeness, self._size = [], len(vectors)
        for patterns in descriptions.patterns:
            words = PLACEHOLDER.sub(" ", " ".join(patterns)).lower().split()
            words = [word for word in words if word not in _EMPTY_WORDS] or words
            own = vectors[vocabulary.tokenise(pa.array([" ".join(words)])).pieces]
            self._likeness.append((vectors @ own.T).max(axis=1, initial=0))

    def _best(self, by_piece: ndarray, rows: ndarray) -> ndarray:
        """Return the highest value of any word round each of these pairs."""
        values = np.where(self._pieces > 0, by_piece[self._pieces], 0)
        return np.maximum.reduceat(values, self._bounds)[rows]

    def _features(self, questions: Questions, likeness: ndarray) -> ndarray:
        rows, is_later = questions.pairs, (questions.classes - 1) & 1
        known = self._known[rows].reshape(len(rows), -1, 2)
        known = np.where(is_later[:, None, None], known[:, :, ::-1], known).reshape(len(rows), -1)
        closeness = self._closeness[rows]
        own = [np.ones(len(rows)), is_later, likeness**2, closeness, likeness**2 * closeness]
        return np.column_stack([*own, known]).astype(np.float32)

    def chances(self, questions: Questions, answers: ndarray) -> ndarray:
        """Guess at one relation's questions, from the answers to those that were asked."""
        likeness = self._best(self._likeness[questions.relations[0]], questions.pairs)
        prior = _AMPLE_CHANCE * likeness**2 * self._closeness[questions.pairs] ** 0.5
        if not (asked := np.flatnonzero(~np.isnan(answers))).size:
            return prior
        targets, known = (
            sigmoid(answers[asked]),
            self._features(questions.take(asked), likeness[asked]),
        )
        gram = known.T @ known + _RIDGE * np.eye(known.shape[1])
        weights = np.linalg.solve(gram, known.T @ (targets - prior[asked]))
        parts = np.array_split(np.arange(len(answers)), len(answers) // _AT_ONCE + 1)
        fitted = [self._features(questions.take(at), likeness[at]) @ weights for at in parts]
        # The words that the labeller's yeses had may be ones that no model and no pattern knows.
        best = np.full(len(self._bounds), -1.0)
        np.maximum.at(best, questions.pairs[asked], targets)
        is_seen = (seen := best[self._owners]) >= 0
        yes, all_ = (
            np.bincount(self._pieces[is_seen], w, self._size) for w in (seen[is_seen], None)
        )
        by_words = (
            self._best(yes / (all_ + 3), questions.pairs) * self._closeness[questions.pairs] ** 0.5
        )
        return (0.75 * (prior + np.concatenate(fitted)).clip(0, 1) + 0.25 * by_words**2).clip(0, 1)


def _chosen(merits: ndarray, relations: ndarray, count: int) -> ndarray:
    """Return the best of the open questions: half of them by relation, and the rest over all."""
    order = np.argsort(-merits, kind="stable")[: np.count_nonzero(merits > -np.inf)]
    ranks, by_relation = np.empty(len(order)), np.argsort(relations[order], kind="stable")
    ranks[by_relation] = counting(sizes := np.unique(relations[order], return_counts=True)[1])
    return order[np.argsort(ranks >= count / (2 * max(len(sizes), 1)), kind="stable")[:count]]


def ask_in_rounds(
    questions: Questions,
    guesser: Guesser,
    ask: Callable[[ndarray], ndarray],
    budget: int,
    random: np.random.Generator,
    variety: float,
    favoured: ndarray,
) -> tuple[ndarray, ndarray]:
    """Ask the likely questions. Return all answers, NaN where none was asked for, and the guesses.

    With a `variety` of 0 the likeliest are asked; with 1, they are drawn by their chances.
    """
    answers, relations = np.full(len(questions.pairs), np.nan, np.float32), questions.relations
    groups = [np.flatnonzero(relations == one) for one in np.unique(relations)]
    chances = np.zeros(len(answers))
    for number, share in enumerate([*_ROUNDS, 0]):
        for rows in groups:
            chances[rows] = guesser.chances(questions.take(rows), answers[rows])
        merits = np.log(chances.clip(max=_AMPLE_CHANCE if variety else 1) + _LEAST_CHANCE)
        merits += (variety if number else 1) * random.gumbel(size=len(merits))
        merits[favoured] += _FAVOUR
        merits[~np.isnan(answers)] = -np.inf
        rows = _chosen(merits, relations, int(share * budget))
        answers[rows] = ask(rows)
    return answers, chances
