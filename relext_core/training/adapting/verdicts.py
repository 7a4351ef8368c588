"""Verdicts on facts become labels: on their own sentences, or on those that a model finds."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import product

import numpy as np
import pyarrow as pa

from relext_core.mentions.identity import TYPE_PREFIX, entity_ids
from relext_core.mentions.keys import name_keys
from relext_core.mentions.literals import value_id
from relext_core.mentions.pairing import form_pairs
from relext_core.models.decisions import Decisions
from relext_core.models.evidence import by_role
from relext_core.models.model import sides_of
from relext_core.models.relations import Relations
from relext_core.reading.judgements import RIGHT, Judgement
from relext_core.reading.labels import relation_key
from relext_core.reading.source import Lines
from relext_core.reading.tags import TAG
from relext_core.reading.text_files import tagged_sentences
from relext_core.schemas import PAIRS, concat
from relext_core.text.windows import e2_comes_first
from relext_core.training.adapting.labels import UNKNOWN, Labels, both_ways

_SENTENCES_A_FACT = 3  # of a wrong one; of a right one, only the surest need be right too
_ANCHORS, _ANCHOR_WEIGHT = 3000, 0.3  # beside a verdict's

type Found = tuple[pa.RecordBatch, Decisions]


def _spellings(name: str, given: str) -> set[str]:
    """Return the ids and the name's key by which a verdict's entity is known."""
    if given and not re.match(TYPE_PREFIX, given):  # it was not made of the name
        return {given}
    dates = f"date:{name}", value_id(f"DATE:{name.lower()}")
    return {given or name, *dates, name_keys(pa.array([name]))[0].as_py()}


class VerdictLabels:
    """This makes labels of the verdicts on a model's relations."""

    def __init__(self, judgements: Sequence[Judgement], relations: Relations) -> None:
        self._relations = relations
        self._numbers = {
            relation_key(n): relations.index(one) for n, one in relations.names.items()
        }
        self.verdicts = [one for one in judgements if relation_key(one.relation) in self._numbers]
        self.used: Counter[int] = Counter()  # sentences, by the verdict's position

    def _labels(self, pairs: pa.RecordBatch, numbers: list[int], e2_is_subject: object) -> Labels:
        targets = np.full((len(pairs), 2 * len(self._relations)), UNKNOWN)
        for row, (at, is_later) in enumerate(
            zip(numbers, e2_comes_first(pairs) != e2_is_subject, strict=True)
        ):
            one = self.verdicts[at]
            targets[row, 2 * self._numbers[relation_key(one.relation)] + is_later] = (
                one.verdict == RIGHT
            )
        return Labels.of(pairs, both_ways(targets, self._relations))

    def of_sentences(self) -> Iterator[Labels]:
        """Yield the labels of the verdicts that hold their tagged sentences."""
        if rows := [at for at, one in enumerate(self.verdicts) if TAG.search(one.sentence)]:
            texts = pa.array([self.verdicts[at].sentence for at in rows])
            for batch in form_pairs(tagged_sentences(Lines(np.array(rows), texts, {})), ""):
                self.used.update(numbers := batch.pairs["line"].to_pylist())
                yield self._labels(batch.pairs, numbers, False)

    def _matches(
        self,
        pairs: pa.RecordBatch,
        decisions: Decisions,
        wanted: dict[tuple[str, int, str], list[int]],
    ) -> Iterator[tuple[int, int]]:
        sides = zip(
            by_role(pairs, decisions, "name"),
            sides_of(pairs, decisions),
            by_role(pairs, decisions, "id"),
            strict=True,
        )
        known = [
            zip(
                name_keys(name.fill_null("")).to_pylist(),
                name_keys(side.names).to_pylist(),
                entity_ids(side.names, pa.nulls(len(ids), pa.string()), ids).to_pylist(),
                strict=True,
            )
            for name, side, ids in sides
        ]
        for row, (relation, *both) in enumerate(
            zip(decisions.relations.tolist(), *known, strict=True)
        ):
            keys = ((subject, relation, target) for subject, target in product(*both))
            yield from ((row, at) for at in {at for key in keys for at in wanted.get(key, ())})

    def of_text(self, found: Iterable[Found]) -> Iterator[Labels]:
        """Yield the labels of the other verdicts, on the sentences where the model finds them."""
        rest, wanted = (
            [at for at in range(len(self.verdicts)) if not self.used[at]],
            defaultdict(list),
        )
        for at in rest:
            one = self.verdicts[at]
            relation = self._numbers[relation_key(one.relation)]
            for ends in product(
                _spellings(one.subject, one.subject_id), _spellings(one.object, one.object_id)
            ):
                for subject, target in [ends, ends[::-1]][
                    : 1 + self._relations.each[relation].symmetric
                ]:
                    wanted[subject, relation, target].append(at)
        for pairs, decisions in found if rest else ():
            is_near = np.asarray(pairs["later_sentence_start"].is_null())[decisions.pairs]
            decisions = decisions.take(
                is_near & np.isin(decisions.relations, [key[1] for key in wanted])
            )
            decisions, chosen = (
                decisions.take(np.argsort(-decisions.confidences, kind="stable")),
                {},
            )
            for row, at in self._matches(pairs, decisions, wanted):
                is_sure = self.verdicts[at].verdict != RIGHT or not self.used[at]
                if is_sure and self.used[at] < _SENTENCES_A_FACT:
                    self.used[at] += 1
                    chosen[row] = at
            if chosen:
                some = decisions.take(np.array(list(chosen)))
                yield self._labels(
                    pairs.take(some.pairs), list(chosen.values()), some.e2_is_subject
                )
            if all(self.used[at] for at in rest):
                return


def anchors_of(found: Iterable[Found], classes: int, seed: int) -> Labels:
    """Return some pairs of a text with no labels: half with a relation, and half with none."""
    kept, size, random = [], 0, np.random.default_rng(seed)
    for pairs, decisions in found:
        is_near = np.asarray(pairs["later_sentence_start"].is_null())[decisions.pairs]
        for is_kind in (decisions.relations >= 0, decisions.relations < 0):
            rows = np.unique(decisions.pairs[is_near & is_kind])
            kept.append(pairs.take(np.sort(random.permutation(rows)[: _ANCHORS // 2])))
        if (size := size + len(kept[-1]) + len(kept[-2])) >= _ANCHORS:
            break
    pairs = concat(PAIRS, kept)
    return Labels.of(pairs, np.full((len(pairs), classes), UNKNOWN), _ANCHOR_WEIGHT)
