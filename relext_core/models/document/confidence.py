"""A fact's confidence comes from the document model's two scores for it, and its sentences."""

import numpy as np
from numpy import ndarray

from relext_core.models.card import DocumentPart

GUESS = 0.45  # the most confidence of a fact that is likely, but not stated
_LEAST_STATED = 0.62  # from this chance on, 86% of held-out facts were right
_MOST_STATED = 0.89  # more takes as much from the calibration on people's labels too
_LEAST_LOG_ODDS = np.log(0.2 / 0.8)
# Calibration sees only the scores in this range, so it says nothing of others.
_LOWEST_SCORE, _HIGHEST_SCORE = _LEAST_LOG_ODDS / DocumentPart.scale, 16


def least_score(part: DocumentPart) -> float:
    """Return the log odds that a fact must pass to be reported."""
    return max((_LEAST_LOG_ODDS - part.bias) / part.scale, _LOWEST_SCORE)


def features_of(holding: ndarray, *others: ndarray) -> ndarray:
    """Return the columns that a calibration weighs: the scores, and then ones."""
    scores = np.column_stack([holding, *others]).astype(float).clip(max=_HIGHEST_SCORE)
    return np.column_stack([scores, np.ones(len(scores))])


def chances_of(features: ndarray, weights: tuple[float, ...]) -> ndarray:
    """Return each row's probability under a calibration."""
    return 1 / (1 + np.exp(-(features * weights).sum(axis=1).clip(-60)))


def confidences_of(
    part: DocumentPart, holding: ndarray, stating: ndarray, is_far: ndarray
) -> ndarray:
    """Return the chance that each fact is right and, if the model checks that, stated."""
    holds = chances_of(features_of(holding), (part.scale, part.bias))
    if part.stated:
        stated = chances_of(features_of(holding, stating, is_far), part.stated)
        if part.within_sentences:
            return stated.round(4)
        stated = np.minimum(stated, np.maximum(holds, _MOST_STATED))
        holds = np.where(stated >= _LEAST_STATED, stated, np.maximum(holds, stated).clip(max=GUESS))
    return holds.round(4)
