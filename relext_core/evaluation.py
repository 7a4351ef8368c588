"""Score a model on labelled pairs."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from relext_core.labelled import Labelled, merge_repeats, true_answers
from relext_core.models.decisions import Decisions
from relext_core.models.model import Model
from relext_core.scoring import Scores, score


@dataclass(frozen=True)
class Evaluation:
    scores: Scores
    calibration_error: float
    unseen_labels: list[str]  # that training never saw; their pairs count as misses


def predicted_answers(
    decisions: Decisions, relations: Sequence[str]
) -> list[set[tuple[str, bool]]]:
    answers: list[set[tuple[str, bool]]] = [set() for _ in range(decisions.pairs[-1] + 1)]
    for pair, relation, reverse, _ in zip(*(column.tolist() for column in decisions), strict=True):
        if relation >= 0:
            answers[pair].add((relations[relation], reverse))
    return answers


def evaluate(model: Model, data: Labelled) -> Evaluation:
    pairs = merge_repeats(data.pairs) if model.card.classes.multi_label else data.pairs
    decisions = model.classify(pairs)
    truths = true_answers(pairs, model.relations)
    scores = score(zip(truths, predicted_answers(decisions, model.relations), strict=True))
    right = [
        (model.relations[relation], reverse) in truths[pair] if relation >= 0 else not truths[pair]
        for pair, relation, reverse, _ in zip(*decisions, strict=True)
    ]
    tenths = np.minimum(decisions.confidences * 10, 9).astype(int)
    error = np.abs(np.bincount(tenths, decisions.confidences - right)).sum() / len(right)
    return Evaluation(scores, float(error), sorted(scores.relations.keys() - set(model.relations)))
