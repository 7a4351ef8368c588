"""Classify a shard, and store its evidence, its unrelated pairs and its rejects."""

from contextlib import ExitStack
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import orjson
import pyarrow as pa
import pyarrow.compute as pc
from numpy import ndarray

from kb.buckets import Spread, bits_for, by_range, load_of, spread_writer
from kb.parquet import parquet_writer
from kb.schemas import EVIDENCE, UNRELATED
from kb.settings import Build
from kb.shards import Shard
from relext_core import storage, strings
from relext_core.identity import entity_ids, entity_keys, pair_hashes
from relext_core.models.decisions import Decisions
from relext_core.models.model import Model
from relext_core.reading.formats import read_pairs
from relext_core.reading.pairs import Batch, Tally
from relext_core.schemas import REJECTS, batch_of
from relext_core.threads import in_order

_RECORD = "shard.json"
_LEAST_RANGE_BYTES = 128 << 10


@dataclass(frozen=True, kw_only=True)
class Classified:
    """A finished shard. It is written last, and counts come from it, so a retry adds nothing."""

    order: tuple[int, int]
    folder: str  # where the classifier wrote it
    source: str
    evidence: Spread
    unrelated: Spread
    rejects: str | None
    first_reject: str
    tally: Tally
    unknown_types: list[str]


class _Ranged(NamedTuple):
    rows: pa.RecordBatch
    starts: ndarray


def _by_role(pairs: pa.RecordBatch, decisions: Decisions, detail: str) -> list[pa.Array]:
    """The subjects' and the objects' types or ids."""
    first, second = (pairs[f"{mention}_{detail}"].take(decisions.pairs) for mention in ("e1", "e2"))
    if first.null_count == second.null_count == len(first):
        return [first, second]
    return [
        pc.if_else(decisions.e2_is_subject, *both) for both in ((second, first), (first, second))
    ]


def _classify(batch: Batch, model: Model, source: str, bits: int, related: bool) -> list[_Ranged]:
    pairs = batch.pairs
    decisions = model.classify(pairs, assume_related=related)
    found = model.predictions(pairs, decisions)
    columns = dict(zip(found.schema.names, found.columns, strict=True))
    types, ids = _by_role(pairs, decisions, "type"), _by_role(pairs, decisions, "id")
    for side, kind, given in zip(("subject", "object"), types, ids, strict=True):
        columns[f"{side}_type"], columns[f"{side}_id"] = kind, entity_ids(found[side], kind, given)
    first, second = entity_keys(columns["subject_id"]), entity_keys(columns["object_id"])
    both = pair_hashes(first, second)
    texts, sentences = pairs["text"].dictionary, pairs["text"].indices.to_numpy()[decisions.pairs]
    sentence_hashes = strings.hashes(pc.ascii_trim_whitespace(texts))[sentences]

    def ranged(chosen: ndarray) -> tuple[ndarray, ndarray]:
        rows = np.flatnonzero(chosen)
        order, starts = by_range(both[rows], bits)
        return rows[order], starts

    rows, starts = ranged(decisions.relations >= 0)
    taken, origins = pa.array(rows), pa.array(decisions.pairs[rows])
    evidence = batch_of(
        EVIDENCE,
        **{name: column.take(taken) for name, column in columns.items()},
        **{name: pairs[name].take(origins) for name in ("line", "document")},
        pair_hash=both[rows],
        sentence_hash=sentence_hashes[rows],
        sentence=texts.take(sentences[rows]),
        source=pa.repeat(source, len(rows)),
    )
    rows, other_starts = ranged(decisions.relations < 0)
    unrelated = batch_of(
        UNRELATED,
        first_key=first[rows],
        second_key=second[rows],
        sentence_hash=sentence_hashes[rows],
    )
    return [_Ranged(evidence, starts), _Ranged(unrelated, other_starts)]


def unrelated_pair_hashes(unrelated: pa.RecordBatch) -> ndarray:
    return pair_hashes(unrelated["first_key"].to_numpy(), unrelated["second_key"].to_numpy())


def finished(folder: str, order: tuple[int, int], build: Build) -> Classified | None:
    path = build.path(f"{folder}/{_RECORD}")
    if storage.stat(path) is None:
        return None
    try:
        content = orjson.loads(storage.read_bytes(path))
    except orjson.JSONDecodeError:
        return None
    spreads = {name: Spread(**content[name]) for name in ("evidence", "unrelated")}
    record = Classified(**content | spreads | {"tally": Tally(**content["tally"])})
    paths = filter(None, [record.evidence.path, record.unrelated.path, record.rejects])
    whole = all(storage.is_filled(build.path(path)) for path in paths)
    return replace(record, order=order) if whole else None


def finish(record: Classified, folder: str, build: Build) -> Classified:
    storage.write_bytes(build.path(f"{folder}/{_RECORD}"), orjson.dumps(record))
    return record


def classify_shard(shard: Shard, build: Build, model: Model, threads: int) -> Classified:
    if record := finished(shard.folder, shard.order, build):
        return record
    # A guess at the buckets to come: evidence takes about twice the room of its text. A wrong
    # guess costs only time, as would cutting a small shard into tiny row groups.
    bits = min(bits_for(2 * build.corpus_bytes), (shard.size // _LEAST_RANGE_BYTES).bit_length())
    name = shard.source.name
    rejects_path, rejects = f"{shard.folder}/rejects.parquet", None
    tally, first_reject, unknown = Tally(), "", set()

    def work(batch: Batch) -> tuple[Batch, list[_Ranged]]:
        return batch, _classify(batch, model, name, bits, build.options.assume_related)

    with ExitStack() as stack:
        writers = [
            stack.enter_context(
                spread_writer(build.out, f"{shard.folder}/{table}.parquet", schema, bits)
            )
            for table, schema in (("evidence", EVIDENCE), ("unrelated", UNRELATED))
        ]
        for batch, results in in_order(work, read_pairs(shard.source), threads):
            for writer, result in zip(writers, results, strict=True):
                writer.add(*result)
            if len(batch.rejects):
                rejects = rejects or stack.enter_context(
                    parquet_writer(build.path(rejects_path), REJECTS)
                )
                rejects.write_batch(batch.rejects)
            tally, first_reject = tally + batch.tally, first_reject or batch.first_reject
            unknown |= model.unknown_types(batch.pairs)
        load = (
            load_of(writers[0].bytes, writers[1].bytes) * build.stored_bytes // max(shard.size, 1)
        )
        for writer in writers:
            writer.coarsen(bits_for(load + load // 8))  # a better guess, if this shard is typical
        evidence, unrelated = (writer.flush() for writer in writers)
    record = Classified(
        order=shard.order,
        folder=shard.folder,
        source=name,
        evidence=evidence,
        unrelated=unrelated,
        rejects=rejects_path if rejects else None,
        first_reject=first_reject,
        tally=tally,
        unknown_types=sorted(unknown)[:100],
    )
    return finish(record, shard.folder, build)
