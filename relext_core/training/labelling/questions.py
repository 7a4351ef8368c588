"""A question asks whether a sentence states one relation between two of its mentions."""

import re
from typing import NamedTuple

import numpy as np
import pyarrow as pa
from numpy import ndarray

from relext_core.mentions.literals import DATE_TYPES, NUMBER_TYPES
from relext_core.models.decisions import EITHER, allowed_sides
from relext_core.models.relations import Relations
from relext_core.text.entity_types import fits
from relext_core.text.windows import e2_comes_first
from relext_core.training.labelling.descriptions import PLACEHOLDER

NO, _WEAKER = -30.0, -2.0  # log odds
_BEFORE, _BETWEEN, _AFTER = 12, 36, 6  # words of a long sentence that are shown
_NOMINATIVE = {"his": "he", "him": "he", "her": "she", "its": "it", "their": "they", "them": "they"}


class Questions(NamedTuple):
    """Each of these is a pair, and a class as a model numbers them."""

    pairs: ndarray
    classes: ndarray

    @property
    def relations(self) -> ndarray:
        """Return each question's relation."""
        return (self.classes - 1) >> 1

    def take(self, rows: ndarray) -> Questions:
        """Return some of the questions."""
        return Questions(self.pairs[rows], self.classes[rows])


class Claim(NamedTuple):
    """A labeller says whether the text states the hypothesis."""

    text: str
    hypothesis: str


def _fitting(types: pa.Array, allowed: tuple[str, ...], *, is_subject: bool) -> ndarray:
    """Return which types a relation takes. With none named, it is any but a value as subject."""

    def takes(name: str | None) -> bool:
        if allowed:
            return not name or fits(name, allowed)
        return not (is_subject and name in (*DATE_TYPES, *NUMBER_TYPES))

    encoded = types.dictionary_encode(null_encoding="encode")
    return np.array(list(map(takes, encoded.dictionary.to_pylist())), bool)[encoded.indices]


def questions_of(pairs: pa.RecordBatch, relations: Relations) -> Questions:
    """Return each relation that each pair's types and direction allow."""
    is_swapped, sides, found = e2_comes_first(pairs), allowed_sides(pairs), []
    for number, relation in enumerate(relations.each):
        subjects, objects = (
            [_fitting(pairs[f"{side}_type"], allowed, is_subject=role) for side in ("e1", "e2")]
            for allowed, role in ((relation.subject_types, True), (relation.object_types, False))
        )
        ways = subjects[0] & objects[1], subjects[1] & objects[0]
        earlier, later = (
            np.where(is_swapped, ways[1 - side], ways[side]) & np.isin(sides, (EITHER, side))
            for side in range(2)
        )
        for side, fit in enumerate((earlier, later & ~earlier if relation.symmetric else later)):
            rows = np.flatnonzero(fit)
            found.append((rows, np.full(len(rows), 1 + 2 * number + side)))
    return Questions(*map(np.concatenate, zip(*found, strict=True)))


def parts_of(pairs: pa.RecordBatch) -> list[tuple[str, ...]]:
    """Return each pair's text before its mentions, the first, between, the second, and after."""
    columns = (
        pairs[f"{side}_{end}"].to_pylist() for side in ("e1", "e2") for end in ("start", "end")
    )
    parts = []
    for text, *ends in zip(pairs["text"].to_pylist(), *columns, strict=True):
        data, ((a, b), (c, d)) = text.encode(), sorted([ends[:2], ends[2:]])
        cuts = data[:a], data[a:b], data[b:c], data[c:d], data[max(b, d) :]
        parts.append(tuple(one.decode() for one in cuts))
    return parts


def _shown(before: str, first: str, between: str, second: str, after: str) -> str:
    """Return a sentence, or of a long one the words round the pair."""
    early, inner, late = (re.findall(r"\s*\S+\s*|\s+", one) for one in (before, between, after))
    if len(inner) > _BETWEEN:
        inner[_BETWEEN // 2 : -_BETWEEN // 2] = ["… "]
    return "".join([*early[-_BEFORE:], first, *inner, second, *late[:_AFTER]]).strip()


def claim_of(parts: tuple[str, ...], later_is_subject: bool, pattern: str) -> Claim:
    """Fill a pattern in with a pair's mentions."""
    subject, target = (parts[3], parts[1]) if later_is_subject else (parts[1], parts[3])
    names = {"subject": _NOMINATIVE.get(subject.lower(), subject), "object": target}
    if pattern.startswith("{object}"):
        names["object"] = _NOMINATIVE.get(target.lower(), target)
    hypothesis = PLACEHOLDER.sub(lambda found: names[found[1]], pattern).rstrip(".")
    return Claim(_shown(*parts), f"{hypothesis[0].upper()}{hypothesis[1:]}.")


def scores_of(questions: Questions, answers: ndarray, pairs: int, relations: Relations) -> ndarray:
    """Return a score for each pair and class but "none". What is no question scores NO.

    A labeller often grants a relation both ways round, so the weaker way is taken for a no.
    """
    scores = np.full((pairs, len(relations), 2), NO, np.float32)
    scores.reshape(pairs, 2 * len(relations))[questions.pairs, questions.classes - 1] = answers
    lead = np.nan_to_num(scores[:, :, ::-1] - scores)
    scores = np.where((lead > 0) & (scores > _WEAKER), _WEAKER, scores)
    return scores.reshape(pairs, 2 * len(relations))
