"""A text that is too small to learn from is read by the labeller, whose answers are the model."""

import threading
from dataclasses import replace

import numpy as np
import orjson
import pyarrow as pa
from numpy import ndarray

from relext_core.errors import RelextError
from relext_core.models.card import Card
from relext_core.models.kinds import ANSWERS, Compute
from relext_core.models.relations import Relation, Relations
from relext_core.models.stored import Stored
from relext_core.progress import Reporter
from relext_core.text import strings
from relext_core.training.labelling.answers import answers_of
from relext_core.training.labelling.descriptions import Descriptions
from relext_core.training.labelling.entailment import Entailment
from relext_core.training.labelling.questions import NO, questions_of, scores_of


def _keys(pairs: pa.RecordBatch) -> ndarray:
    """Return a hash of all that a pair's answers depend on."""
    keys = strings.hashes(pairs["text"].dictionary)[pairs["text"].indices.to_numpy()]
    for name in ("directed", *(f"{s}_{d}" for s in ("e1", "e2") for d in ("start", "end", "type"))):
        keys = strings.hashes(pairs[name].cast(pa.string()), keys)
    return keys


def answered(
    card: Card,
    pairs: pa.RecordBatch,
    scores: ndarray,
    descriptions: Descriptions,
    shifts: ndarray,
    labeller: str,
) -> Stored:
    """Return a model that holds the pairs' scores. For other pairs, it asks a local `labeller`."""
    keys, firsts = np.unique(_keys(pairs), return_index=True)
    arrays = {
        "keys": keys,
        "scores": np.nan_to_num(scores[firsts], nan=NO).astype("e"),
        "shifts": shifts,
    }
    about = {
        "relations": descriptions.relations.each,
        "patterns": descriptions.patterns,
        "labeller": labeller,
    }
    return Stored(replace(card, kind=ANSWERS), arrays, orjson.dumps(about))


class AnswerScorer:
    """This scores pairs by the stored answers, and asks the labeller about any others."""

    def __init__(self, stored: Stored, compute: Compute) -> None:
        about = orjson.loads(stored.description)
        each = (Relation(**one) for one in about["relations"])
        self._descriptions = Descriptions(Relations(tuple(each)), about["patterns"])
        self._labeller = about["labeller"] and Entailment(about["labeller"], compute.device)
        self._arrays, self._asking = stored.arrays, threading.Lock()

    def _ask(self, pairs: pa.RecordBatch) -> ndarray:
        questions, answers = questions_of(pairs, self._descriptions.relations), np.zeros(0)
        if len(questions.pairs) and not self._labeller:
            raise RelextError(
                "This model holds only a server's answers for one text. Build the new text with "
                "--describe and --labeller."
            )
        if self._labeller:
            with self._asking:
                answers = answers_of(
                    questions, pairs, self._descriptions, self._labeller, Reporter()
                )
        answers = answers + self._arrays["shifts"][questions.relations]
        return scores_of(questions, answers, len(pairs), self._descriptions.relations)

    def __call__(self, pairs: pa.RecordBatch) -> ndarray:
        known, keys = self._arrays["keys"], _keys(pairs)
        rows = np.searchsorted(known, keys).clip(max=len(known) - 1)
        scores = self._arrays["scores"][rows].astype(np.float32)
        if (is_new := known[rows] != keys).any():
            scores[is_new] = self._ask(pairs.filter(is_new))
        return np.pad(scores, [(0, 0), (1, 0)])
