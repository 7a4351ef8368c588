"""The document model is scored and calibrated from raw text here, against whole annotated texts."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pyarrow as pa
from numpy import ndarray

from relext_core.evaluation.scoring import Score, score_of
from relext_core.models.card import DocumentPart
from relext_core.models.document.confidence import chances_of, features_of
from relext_core.models.document.reader import DocumentReader
from relext_core.reading.annotated import Annotated
from relext_core.text.spelling import plain_text

_PRIOR = 4.0  # keeps a small sample from moving the calibration far from the usual


class EndToEnd(NamedTuple):
    """How the mentions and facts that were found in raw text compare with its annotations."""

    mentions: Score
    confidences: ndarray  # of each fact that was found
    scores: ndarray  # the network's log odds that each holds
    right: ndarray
    facts: int  # that were annotated

    def facts_from(self, confidence: float) -> Score:
        """Return the score of the facts with at least this confidence."""
        kept = self.confidences >= confidence
        return score_of(int(self.right[kept].sum()), int(kept.sum()), self.facts)


def _plain(name: str) -> str:
    return "".join(filter(str.isalnum, plain_text(name).casefold().removeprefix("the ")))


def end_to_end(
    reader: DocumentReader,
    texts: Sequence[Annotated],
    relations: Sequence[str],
) -> EndToEnd:
    """Read annotated texts as raw ones, and compare what is found with their annotations.

    A fact is right if each entity shares a name with an annotated fact's, and once only.
    """
    sentences = [one.encode() for text in texts for one in text.sentences]
    counts = [len(text.sentences) for text in texts]
    owners, firsts = np.repeat(np.arange(len(texts)), counts), np.cumsum([0, *counts])
    found = reader.read(pa.array(sentences, pa.string()), owners)
    spans = list(zip(*(column.tolist() for column in found[:3]), strict=True))
    names, known, marked = defaultdict(set), defaultdict(set), set()
    spans = [span for span, skip in zip(spans, found.is_anaphor, strict=True) if not skip]
    for (row, start, end), entity in zip(
        spans, found.entities[~found.is_anaphor].tolist(), strict=True
    ):
        names[entity].add(_plain(sentences[row][start:end].decode()))
    wanted = defaultdict(list)
    for at, text in enumerate(texts):
        for row, start, end, _, entity in text.mentions:
            marked.add((firsts[at] + row, start, end))
            known[at, entity].add(_plain(sentences[firsts[at] + row][start:end].decode()))
        for subject, label, target in text.facts:
            wanted[at, label].append(((at, subject), (at, target)))
    judged, seen, covered = [], set(), set[object]()
    for row in np.argsort(-found.confidences, kind="stable")[
        : np.count_nonzero(found.pairs.relations >= 0)
    ]:
        subject, target = found.entities[
            [found.pairs.subjects[row], found.pairs.objects[row]]
        ].tolist()
        at, label = owners[found.sentences[subject]], relations[found.pairs.relations[row]]
        read_for = texts[at].read_for
        if (subject, label, target) not in seen and (read_for is None or label in read_for):
            seen.add((subject, label, target))
            hits = {
                (label, *both)
                for both in wanted.get((at, label), ())
                if known[both[0]] & names[subject] and known[both[1]] & names[target]
            }
            judged.append((row, bool(hits - covered)))
            covered |= hits
    rows, right = np.array(judged, np.int64).reshape(-1, 2).T
    scores = found.pairs.holding[rows]
    mentions = score_of(len(marked.intersection(spans)), len(spans), len(marked))
    return EndToEnd(
        mentions, found.confidences[rows], scores, right > 0, sum(map(len, wanted.values()))
    )


def fitted_weights(
    features: ndarray, right: ndarray, usual: tuple[float, ...]
) -> tuple[float, ...]:
    """Return the weights of some features under which these outcomes are likeliest."""
    # Newton's method diverges on very sure scores. With Böhning's bound on the curvature it cannot.
    steps = np.linalg.inv(features.T @ features / 4 + _PRIOR * np.eye(len(usual)))
    fitted = np.array(usual)
    for _ in range(500):
        errors = right - chances_of(features, tuple(fitted))
        fitted = fitted + steps @ (features.T @ errors - _PRIOR * (fitted - usual))
    return tuple(fitted.round(4).tolist())


def calibrated_part(part: DocumentPart, result: EndToEnd) -> DocumentPart:
    """Fit the scale and the bias under which a part's results on raw text are likeliest."""
    features = features_of(result.scores)
    scale, bias = fitted_weights(features, result.right, (DocumentPart.scale, DocumentPart.bias))
    f1 = result._replace(confidences=chances_of(features, (scale, bias))).facts_from(0.5).f1
    return replace(part, scale=max(scale, 0.05), bias=bias, held_out_f1=round(f1, 2))
