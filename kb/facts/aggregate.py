"""Work out what each row of a bucket's evidence counts for, in bounded memory whatever the skew."""

from collections.abc import Iterator
from itertools import chain
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy import ndarray

from kb.facts.constraints import apply_relations
from kb.schemas import UNRELATED
from kb.shuffle import partitions
from kb.shuffle.grouping import Groups, combined, group, leaders
from kb.shuffle.partitions import Rows, Workspace, bits_for, size_of, subdivide
from relext_core import schemas
from relext_core.mentions.identity import pair_hashes
from relext_core.models.relations import Relations
from relext_core.text import strings

UNITS = 10_000  # of confidence. Whole numbers add up to the same in any order.
_NAMING = "subject", "object", "subject_type", "object_type"


class Aggregated(NamedTuple):
    """This is evidence with four more columns. The last three count only summed over a fact.

    `fact` is a hash; `mentions` counts the rows that support it; `support` counts their
    distinct sentences, and `total` adds up those sentences' confidences.
    """

    evidence: pa.RecordBatch
    pairs: ndarray  # hashes, which may repeat
    sightings: ndarray  # how many distinct sentences mention each


def load_of(evidence_bytes: int, unrelated_bytes: int) -> int:
    """Return the memory that fusing takes. Unrelated pairs are small, but sorted several times."""
    return evidence_bytes + 4 * unrelated_bytes


def unrelated_pair_hashes(unrelated: pa.RecordBatch) -> ndarray:
    """Return each unrelated pair's hash, which evidence stores as `pair_hash`."""
    return pair_hashes(unrelated["first_key"].to_numpy(), unrelated["second_key"].to_numpy())


def as_stated(evidence: pa.RecordBatch, relations: Relations) -> pa.RecordBatch:
    """Return evidence with the relations' rules applied, and the columns `fact` and `mentions`."""
    if evidence["subject_name"].null_count < len(evidence):
        names = {
            side: pc.coalesce(evidence[f"{side}_name"], evidence[side])
            for side in ("subject", "object")
        }
        evidence = schemas.replace(evidence, **names)
    evidence, usable = apply_relations(evidence, relations)
    if evidence["verdict"].null_count < len(evidence):
        usable |= np.asarray(evidence["verdict"].is_valid())  # whatever its types
    if evidence["counted"].false_count:
        usable &= np.asarray(evidence["counted"].fill_null(True))
    directed = strings.hashes(evidence["subject_id"], evidence["pair_hash"].to_numpy())
    evidence = evidence.append_column(
        "fact", pa.array(strings.hashes(evidence["relation"], directed))
    )
    return evidence.append_column("mentions", pa.array(usable.astype(np.int64)))


def _merits(evidence: pa.RecordBatch) -> ndarray:
    """Return 0 for a row that does not count, and else one more than its confidence."""
    units = np.rint(evidence["confidence"].to_numpy() * UNITS).astype(np.int64)
    return (units + 1) * (evidence["mentions"].to_numpy() > 0)


def _with_naming(evidence: pa.RecordBatch, keys: ndarray) -> ndarray:
    for name in _NAMING:
        keys = strings.hashes(evidence[name], keys)
    return keys


def _sentence_hashes(batch: pa.RecordBatch) -> ndarray:
    return batch["sentence_hash"].to_numpy()


def best_rows(evidence: pa.RecordBatch, groups: Groups) -> ndarray:
    """Return each group's surest row; of equals, the earliest in the corpus, in any row order."""
    best = np.empty(len(groups.members), np.int64)
    tied = leaders(groups, np.arange(len(evidence)), _merits(evidence), best)
    rows = evidence.select(["source", "line"]).take(tied)
    sources = rows["source"].dictionary_encode()
    files = pc.rank(sources.dictionary).to_numpy().astype(np.int64)[sources.indices.to_numpy()]
    tied = leaders(groups, tied, -(files << 40 | rows["line"].to_numpy()), best)
    rows = evidence.select([*_NAMING, "sentence_hash"]).take(tied)
    leaders(groups, tied, _with_naming(rows, _sentence_hashes(rows)).view(np.int64), best)
    return best


def aggregate(evidence: pa.RecordBatch, unrelated: pa.RecordBatch) -> Aggregated:
    """Count each distinct sentence once. All copies of a sentence must be among these rows."""
    copies = group(combined(evidence["fact"].to_numpy(), _sentence_hashes(evidence)))
    surest = np.zeros(len(evidence), np.int64)
    np.maximum.at(surest, copies.members[copies.of_row], _merits(evidence))
    evidence = evidence.append_column("support", pa.array(np.sign(surest)))
    evidence = evidence.append_column("total", pa.array(np.maximum(surest - 1, 0)))
    pairs = np.concatenate([evidence["pair_hash"].to_numpy(), unrelated_pair_hashes(unrelated)])
    sentences = np.concatenate([_sentence_hashes(evidence), _sentence_hashes(unrelated)])
    pairs = pairs[group(combined(pairs, sentences)).members]
    return Aggregated(evidence, pairs, np.ones(len(pairs), np.int64))


def _collapsed(evidence: pa.RecordBatch, keys: ndarray, *summed: str) -> pa.RecordBatch:
    """Keep one row, the best, of all that have the same key, names and types."""
    alike = group(_with_naming(evidence, keys))
    sums = {name: alike.sums(evidence[name].to_numpy()) for name in summed}
    return schemas.replace(evidence.take(best_rows(evidence, alike)), **sums)


def _aggregate_in_parts(
    evidence: Rows, unrelated: Rows, relations: Relations, space: Workspace
) -> Aggregated:
    """Aggregate a pair with too many sentences in parts, each of which leaves only its sums."""

    def without_copies(batch: pa.RecordBatch) -> pa.RecordBatch:
        batch = as_stated(batch, relations)
        keys = combined(batch["fact"].to_numpy(), _sentence_hashes(batch))
        return _collapsed(batch, keys, "mentions")

    def distinct(batch: pa.RecordBatch) -> pa.RecordBatch:
        keys = combined(unrelated_pair_hashes(batch), _sentence_hashes(batch))
        return batch.take(group(keys).members)

    first = without_copies(next(evidence.batches))
    tables = [
        Rows(chain([first], map(without_copies, evidence.batches)), _sentence_hashes, 0),
        Rows(map(distinct, unrelated.batches), _sentence_hashes, 0),
    ]
    bits = bits_for(load_of(evidence.most_bytes, unrelated.most_bytes))
    schema, parts = first.schema, []
    for _, (stated, silent) in subdivide(space, tables, 0, 0, bits):
        part = aggregate(
            schemas.concat(schema, list(stated.batches)),
            schemas.concat(UNRELATED, list(silent.batches)),
        )
        keys, by_pair = part.evidence["fact"].to_numpy(), group(part.pairs)
        rows = _collapsed(part.evidence, keys, "mentions", "support", "total")
        parts.append(Aggregated(rows, part.pairs[by_pair.members], by_pair.sums(part.sightings)))
    batches, pairs, sightings = zip(*parts, strict=True)
    return Aggregated(pa.concat_batches(batches), np.concatenate(pairs), np.concatenate(sightings))


def _drain(held: list[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
    while held:
        yield held.pop()


def aggregate_bucket(
    evidence: Rows, unrelated: Rows, relations: Relations, space: Workspace
) -> Aggregated | None:
    """Aggregate a bucket, in parts if it is too large. Return None if it has no evidence."""
    held: tuple[list[pa.RecordBatch], list[pa.RecordBatch]] = [], []
    sizes = [0, 0]
    for at, table in enumerate((evidence, unrelated)):
        for batch in filter(len, table.batches):
            held[at].append(batch)
            sizes[at] += size_of(batch)
            if load_of(*sizes) > 1.5 * partitions.BUCKET_BYTES:
                evidence, unrelated = (
                    rows._replace(batches=chain(_drain(some), rows.batches))
                    for rows, some in zip((evidence, unrelated), held, strict=True)
                )
                return _aggregate_in_parts(evidence, unrelated, relations, space)
        if not held[0]:
            return None
    stated = as_stated(pa.concat_batches(list(_drain(held[0]))), relations)
    return aggregate(stated, schemas.concat(UNRELATED, held[1]))
