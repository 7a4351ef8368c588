"""The queue holds the facts whose verdicts would teach the model the most."""

from collections import Counter
from collections.abc import Iterable

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy import ndarray

from relext_core.kernels.ranges import counting
from relext_core.text import strings

MOST_QUEUED = 5000
_DOUBTFUL = 0.55  # the confidence at which a verdict is least foreseeable
_CROWDING = 0.5  # the power of its facts by which a relation gets more turns


def _fact_keys(evidence: pa.RecordBatch) -> ndarray:
    return strings.hashes(
        evidence["relation"],
        strings.hashes(evidence["subject_id"], evidence["pair_hash"].to_numpy()),
    )


def _ranks(groups: ndarray, costs: ndarray) -> ndarray:
    """Return each row's place in its group, from the least cost on."""
    order, ranks = np.lexsort((costs, groups)), np.empty(len(groups), np.int64)
    ranks[order] = counting(np.unique(groups, return_counts=True)[1])
    return ranks


def _costs(evidence: pa.RecordBatch) -> ndarray:
    """A row costs less the more doubtful it is. A hash orders equals the same way every time."""
    luck = (_fact_keys(evidence) >> 40) / (1 << 24)
    return np.abs(evidence["confidence"].to_numpy() - _DOUBTFUL) + 0.02 * luck


def _doubtful(evidence: pa.RecordBatch, most: int) -> pa.RecordBatch:
    """Keep one row of a fact and of a sentence, and the most doubtful of each relation."""
    evidence = evidence.filter(
        _ranks(_fact_keys(evidence), -evidence["confidence"].to_numpy()) == 0
    )
    relations = strings.hashes(evidence["relation"])
    sentences = relations + evidence["sentence_hash"].to_numpy()
    evidence = evidence.filter(_ranks(sentences, _costs(evidence)) == 0)
    return evidence.filter(_ranks(strings.hashes(evidence["relation"]), _costs(evidence)) < most)


def queue_of(batches: Iterable[pa.RecordBatch], most: int = MOST_QUEUED) -> pa.RecordBatch | None:
    """Return a row of evidence for each fact to ask about, in order, or None if there is none.

    The relations take turns, each with the facts that the model is least sure of, kept or not.
    """
    held, sizes = None, Counter[str]()
    for batch in batches:
        is_near = batch["later_sentence_start"].is_null()
        is_open = pc.and_(batch["counted"].fill_null(True), batch["verdict"].is_null())
        batch = batch.filter(pc.and_(is_near, is_open))
        sizes += strings.counts(batch["relation"])
        if len(batch):
            held = pa.concat_batches([held, batch]) if held else batch
            held = _doubtful(held, most // 5) if len(held) > 40 * most else held
    if not held:
        return None
    held = _doubtful(held, most)
    turns = np.array([sizes[one] for one in held["relation"].to_pylist()]) ** _CROWDING
    ranks = _ranks(strings.hashes(held["relation"]), _costs(held))
    return held.take(np.lexsort((_costs(held), (ranks + 1) / turns))[:most])
