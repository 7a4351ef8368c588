"""Score a model on labelled pairs."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from relext_core.evaluation.scoring import Scores, score
from relext_core.mentions.dataset import Dataset, merge_repeats, true_answers
from relext_core.models.decisions import Decisions
from relext_core.models.model import Model
from relext_core.models.outcomes import Outcomes, calibration_error, first_rows
from relext_core.text import strings
from relext_core.text.windows import spans_in_order


@dataclass(frozen=True)
class Slice:
    """A slice says how some of the pairs fared, in per cent."""

    pairs: int
    accuracy: float
    answered_none: float


SLICES = {
    "none": "Labelled none (Other)",
    "related": "Labelled with a relation",
    "adjacent": "Adjacent entities",
    "apart": "Words between them",
}


@dataclass(frozen=True)
class Evaluation:
    """An evaluation holds a model's decisions on labelled pairs, and how they scored."""

    pairs: pa.RecordBatch
    decisions: Decisions
    scores: Scores
    outcomes: Outcomes
    unseen_labels: list[str]  # that training never saw; their pairs count as misses
    slices: dict[str, Slice]  # those of SLICES that have pairs

    @property
    def calibration_error(self) -> float:
        """Return the mean gap between stated confidence and the share right."""
        return calibration_error(self.outcomes)


def predicted_answers(
    decisions: Decisions, relations: Sequence[str]
) -> list[set[tuple[str, bool]]]:
    """Return each pair's predicted relations, each with whether e2 is its subject."""
    answers: list[set[tuple[str, bool]]] = [set() for _ in range(decisions.pairs[-1] + 1)]
    for pair, relation, reverse, _ in zip(*(column.tolist() for column in decisions), strict=True):
        if relation >= 0:
            answers[pair].add((relations[relation], reverse))
    return answers


def judge(
    decisions: Decisions, pairs: pa.RecordBatch, relations: Sequence[str]
) -> tuple[Scores, Outcomes]:
    """Compare decisions with the pairs' labels, and return the scores and each row's outcome."""
    truths = true_answers(pairs, relations)
    right = [
        (relations[relation], reverse) in truths[pair] if relation >= 0 else not truths[pair]
        for pair, relation, reverse, _ in zip(*(c.tolist() for c in decisions), strict=True)
    ]
    labels = np.array([len(truth) for truth in truths])[decisions.pairs]
    return score(zip(truths, predicted_answers(decisions, relations), strict=True)), Outcomes(
        pairs=decisions.pairs.astype(np.int32),
        related=decisions.relations >= 0,
        confidences=decisions.confidences,
        right=np.array(right),
        labels=(labels * first_rows(decisions.pairs)).astype(np.int16),
    )


def _adjacent(pairs: pa.RecordBatch) -> np.ndarray:
    """Return a mask of the pairs with no letter or digit between their mentions."""
    _, end, start, _ = spans_in_order(pairs)[1]
    texts, rows = pairs["text"].dictionary, pairs["text"].indices.to_numpy()
    between = strings.slices(texts, rows, end, np.maximum(end, start))
    return ~np.asarray(pc.match_substring_regex(between, r"[\pL\pN]"))


def _slices(outcomes: Outcomes, pairs: pa.RecordBatch) -> dict[str, Slice]:
    """Score the weak spots that Zheng et al. name, each beside the rest."""
    found, right, labels = (
        np.bincount(outcomes.pairs, each)
        for each in (outcomes.related, outcomes.related & outcomes.right, outcomes.labels)
    )
    exact, adjacent = (found == right) & (right == labels), _adjacent(pairs)
    return {
        name: Slice(
            int(mask.sum()), 100 * exact[mask].mean().item(), 100 * np.mean(found[mask] == 0).item()
        )
        for name, mask in zip(SLICES, (labels == 0, labels > 0, adjacent, ~adjacent), strict=True)
        if mask.any()
    }


def evaluate(model: Model, data: Dataset) -> Evaluation:
    """Classify labelled pairs and score the answers. A multi-label model sees repeats merged."""
    pairs = merge_repeats(data.pairs) if model.card.classes.multi_label else data.pairs
    decisions = model.classify(pairs)
    scores, outcomes = judge(decisions, pairs, model.relations)
    unseen = sorted(scores.relations.keys() - set(model.relations))
    return Evaluation(pairs, decisions, scores, outcomes, unseen, _slices(outcomes, pairs))
