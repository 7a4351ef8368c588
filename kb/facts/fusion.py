"""Fuse one bucket's evidence into facts."""

from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy import ndarray

from kb.facts.aggregate import UNITS, Aggregated, best_rows
from kb.facts.confidence import UNKNOWN_FALSE_ALARMS, Aggregates, fused_confidence
from kb.schemas import FACTS
from kb.shuffle.grouping import Groups, group
from relext_core.models.card import Classes
from relext_core.models.evidence import WRONG_TYPES
from relext_core.reading.judgements import RIGHT
from relext_core.schemas import batch_of
from relext_core.text import strings


class Fusion(NamedTuple):
    """This holds a bucket's kept facts, their evidence rows, and counts of the dropped ones."""

    facts: pa.RecordBatch
    best: ndarray  # the evidence row of each one's best sentence
    supporting: ndarray  # the evidence rows behind those facts
    below_threshold: int
    wrong_types: int
    ruled_out: int  # for any other reason


def aggregates_of(aggregated: Aggregated, classes: Classes) -> tuple[Groups, ndarray, Aggregates]:
    """Return the evidence grouped by fact, each fact's best row, and its sentences' sums."""
    evidence = aggregated.evidence
    facts = group(evidence["fact"].to_numpy())
    best = best_rows(evidence, facts)
    support, total = (facts.sums(evidence[name].to_numpy()) for name in ("support", "total"))
    by_pair = group(np.concatenate([evidence["pair_hash"].to_numpy()[best], aggregated.pairs]))
    seen = by_pair.sums(np.concatenate([np.zeros(len(best)), aggregated.sightings]))
    known = dict(zip(classes.relations, classes.false_alarms, strict=False))
    relations = evidence["relation"].dictionary_encode()
    rates = np.array(
        [known.get(name, UNKNOWN_FALSE_ALARMS) for name in relations.dictionary.to_pylist()]
    )
    sums = Aggregates(
        best=evidence["confidence"].to_numpy()[best] * (support > 0),
        total=total / UNITS,
        support=support,
        sightings=seen[by_pair.of_row[: len(best)]],
        false_alarms=rates[relations.indices.to_numpy()[best]],
    )
    return facts, best, sums


def fuse(aggregated: Aggregated, classes: Classes, min_confidence: float) -> Fusion:
    """Keep the facts that reach `min_confidence`. Rows that do not count are silent."""
    evidence, (facts, best, sums) = aggregated.evidence, aggregates_of(aggregated, classes)
    fused, typed = fused_confidence(sums), sums.support > 0
    fused = np.where(sums.best <= classes.guess, np.minimum(fused, sums.best), fused)
    is_right = np.zeros(len(best), bool)
    if evidence["verdict"].null_count < len(evidence):
        is_right = np.asarray(pc.equal(evidence["verdict"].take(best), RIGHT).fill_null(False))
    fused, typed = np.where(is_right, 1.0, fused), typed | is_right
    reasons = evidence["reason"].take(best[~typed])
    wrong_types = pc.equal(reasons.fill_null(WRONG_TYPES), WRONG_TYPES).true_count
    passed = (fused >= min_confidence) & typed
    kept = np.flatnonzero(passed)
    kept = kept[np.argsort(best[kept])]  # reading the evidence in order is kinder to the cache
    rows = pa.array(best[kept])
    shared = {
        n: strings.take(evidence[n], rows)
        for n in FACTS.names
        if n not in ("confidence", "support")
    }
    supports = evidence["mentions"].to_numpy() > 0
    supports[best[is_right]] = True  # so that its entities are there
    return Fusion(
        batch_of(FACTS, **shared, confidence=fused[kept], support=sums.support[kept]),
        best[kept],
        np.flatnonzero(passed[facts.of_row] & supports),
        int(typed.sum()) - len(kept),
        wrong_types,
        len(reasons) - wrong_types,
    )
