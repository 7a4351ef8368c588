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
from relext_core.models.document.reader import DocumentReader
from relext_core.reading.annotated import Annotated
from relext_core.text.spelling import plain_text

_USUAL = np.array([DocumentPart.scale, DocumentPart.bias])
_PRIOR = 4.0  # keeps a small sample from moving the calibration far from that


class EndToEnd(NamedTuple):
    """How the mentions and facts that were found in raw text compare with its annotations."""

    mentions: Score
    confidences: ndarray  # of each fact that was found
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
    for (row, start, end), entity in zip(spans, found.entities.tolist(), strict=True):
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
        : np.count_nonzero(found.relations >= 0)
    ]:
        subject, target = found.entities[[found.subjects[row], found.objects[row]]].tolist()
        at, label = owners[found.sentences[subject]], relations[found.relations[row]]
        read_for = texts[at].read_for
        if (subject, label, target) not in seen and (read_for is None or label in read_for):
            seen.add((subject, label, target))
            hits = {
                (label, *both)
                for both in wanted.get((at, label), ())
                if known[both[0]] & names[subject] and known[both[1]] & names[target]
            }
            judged.append((found.confidences[row], bool(hits - covered)))
            covered |= hits
    confidences, right = np.array(judged).reshape(-1, 2).T
    mentions = score_of(len(marked.intersection(spans)), len(spans), len(marked))
    return EndToEnd(mentions, confidences, right > 0, sum(map(len, wanted.values())))


def calibrated_part(part: DocumentPart, result: EndToEnd) -> DocumentPart:
    """Fit the scale and the bias under which a part's results on raw text are likeliest."""
    chances = result.confidences.clip(1e-4, 1 - 1e-4)
    scores = (np.log(chances / (1 - chances)) - part.bias) / part.scale
    inputs, fitted = np.column_stack([scores, np.ones(len(scores))]), _USUAL
    # Newton's method diverges on very sure scores. With Böhning's bound on the curvature it cannot.
    steps = np.linalg.inv(inputs.T @ inputs / 4 + _PRIOR * np.eye(2))
    for _ in range(500):
        chances = 1 / (1 + np.exp(-inputs @ fitted))
        fitted = fitted + steps @ (inputs.T @ (result.right - chances) - _PRIOR * (fitted - _USUAL))
    scale, bias = max(fitted[0].item(), 0.05), fitted[1].item()
    f1 = result._replace(confidences=chances).facts_from(0.5).f1
    return replace(part, scale=round(scale, 4), bias=round(bias, 4), held_out_f1=round(f1, 2))
