"""Classify a shard, and store its evidence, its unrelated pairs and its rejects."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import replace
from itertools import chain
from typing import Any, BinaryIO, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy import ndarray

from kb.build import layout, progress
from kb.build.parsing import ShardParser
from kb.build.records import Classified, finish, finished
from kb.build.settings import Build
from kb.build.shards import Shard, sources_of
from kb.build.tagging import ShardTagger
from kb.facts.aggregate import load_of
from kb.schemas import EVIDENCE, UNRELATED
from kb.shuffle.parquet import parquet_writer
from kb.shuffle.partitions import PartitionWriter, bits_for, by_range, range_bits
from relext_core import storage
from relext_core.mentions.identity import entity_ids, entity_keys, pair_hashes
from relext_core.mentions.stages import Tag, read_files
from relext_core.mentions.tally import Account, Batch
from relext_core.models.evidence import by_role, checked
from relext_core.models.model import Model
from relext_core.reading.merging import Read
from relext_core.reading.source import LINE_BITS, Source, own_lines
from relext_core.schemas import ORIGIN, batch_of
from relext_core.storage.fingerprints import fingerprint
from relext_core.text import strings
from relext_core.threads import in_order

_LEAST_RANGE_BYTES = 128 << 10
_LEAST_BATCH_BYTES = 1 << 20


class _Ranged(NamedTuple):
    rows: pa.RecordBatch
    starts: ndarray


def _classify(
    named: Sequence[tuple[Source, Batch]], model: Model, bits: int, related: bool
) -> tuple[list[Batch], list[_Ranged]]:
    batches, pairs, decisions = model.answer([batch for _, batch in named], assume_related=related)
    names = [source.merged or [source.name] for source, _ in named]
    files = np.repeat(np.cumsum([0, *map(len, names[:-1])]), [len(one.pairs) for one in batches])
    files += pairs["line"].to_numpy() >> LINE_BITS
    found = model.predictions(pairs, decisions)
    columns = dict(zip(found.schema.names, found.columns, strict=True))
    types, ids = by_role(pairs, decisions, "type"), by_role(pairs, decisions, "id")
    for side, kind, given in zip(("subject", "object"), types, ids, strict=True):
        columns[f"{side}_type"], columns[f"{side}_id"] = kind, entity_ids(found[side], kind, given)
    columns["subject_name"], columns["object_name"] = by_role(pairs, decisions, "name")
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
    reasons, is_past = checked(model.card, pairs, decisions.take(rows))
    places = {
        name: strings.take(pairs[name], origins) for name in (*ORIGIN, "later_sentence_start")
    }
    places |= {name: own_lines(places[name]) for name in ("line", "document_line")}
    evidence = batch_of(
        EVIDENCE,
        **{name: strings.take(column, taken) for name, column in columns.items()},
        **places,
        counted=reasons.is_null(),
        reason=reasons,
        past=is_past,
        pair_hash=both[rows],
        sentence_hash=sentence_hashes[rows],
        sentence=texts.take(sentences[rows]),
        source=pa.array(list(chain.from_iterable(names))).take(files[decisions.pairs[rows]]),
    )
    rows, other_starts = ranged(decisions.relations < 0)
    unrelated = batch_of(
        UNRELATED,
        first_key=first[rows],
        second_key=second[rows],
        sentence_hash=sentence_hashes[rows],
    )
    return batches, [_Ranged(evidence, starts), _Ranged(unrelated, other_starts)]


def _batches(
    shard: Shard, build: Build, model: Model, read: Read, tag: Tag
) -> Iterator[tuple[Source, Batch]]:
    """Yield a shard's batches of pairs, each with its source."""
    opened: list[BinaryIO] = []
    done = 0

    def reach(position: int) -> None:
        nonlocal done
        before, done = done, min(max(position, done), shard.size)
        progress.advance(build, progress.CLASSIFYING, build.share_of(done - before))

    def sources() -> Iterator[Source]:
        for source in sources_of(shard, build):
            if source.mentions == "none" and not build.reading.entities:
                model.raw_text.check(source)
            yield source if source.is_small else replace(source, on_open=opened.append)

    reach(0)
    for named in read_files(sources(), read, tag, for_facts=True):
        yield named
        if opened and not opened[-1].closed:
            reach(opened[-1].tell() - shard.start)
    reach(shard.size)


def _gathered(batches: Iterable[tuple[Source, Batch]]) -> Iterator[list[tuple[Source, Batch]]]:
    """Put small batches together, because a batch costs as much as several hundred pairs."""
    held, size = [], 0
    for named in batches:
        held.append(named)
        tables = named[1].pairs, named[1].rejects, named[1].untagged
        size += sum(table.get_total_buffer_size() for table in tables if table is not None)
        if size >= _LEAST_BATCH_BYTES:
            yield held
            held, size = [], 0
    if held:
        yield held


def classify_shard(shard: Shard, build: Build, model: Model, threads: int) -> Classified:
    """Classify a shard and store the results, unless an earlier run did. Return its record."""
    folder = shard.folder(build.stages.classifying)
    if record := finished(folder, shard.order, build):
        progress.advance(build, progress.CLASSIFYING, build.share_of(shard.size), skipped=True)
        return record
    # A wrong guess at the buckets costs only time, as would cutting a small shard into tiny groups.
    bits = min(bits_for(build.likely_load), (shard.size // _LEAST_RANGE_BYTES).bit_length())
    bits = range_bits(bits)
    # Another build may cut the same shard otherwise, and a record must never meet its files.
    variant = fingerprint(bits, build.stored_bytes)
    paths = {
        "rejects": f"{folder}/{layout.REJECTS_FILE}",
        "acronyms": f"{folder}/{layout.ACRONYMS_FILE}",
    }
    opened: dict[str, Any] = {}
    account, unknown = Account(), set()

    def work(named: list[tuple[Source, Batch]]) -> tuple[list[Batch], list[_Ranged]]:
        return _classify(named, model, bits, build.options.assume_related)

    with ExitStack() as stack:
        writers = [
            stack.enter_context(
                PartitionWriter(build.space, layout.partition_stem(folder, table, variant), bits)
            )
            for table in ("evidence", "unrelated")
        ]
        parser = stack.enter_context(ShardParser(shard, build))
        tagger = stack.enter_context(ShardTagger(shard, build))
        for batches, results in in_order(
            work, _gathered(_batches(shard, build, model, parser, tagger)), threads
        ):
            for writer, result in zip(writers, results, strict=True):
                writer.add(*result)
            for batch in batches:
                for name, path in paths.items():
                    if rows := getattr(batch, name):
                        if name not in opened:
                            opened[name] = stack.enter_context(
                                parquet_writer(build.path(path), rows.schema)
                            )
                        opened[name].write_batch(rows)
                account += Account.of(batch)
                unknown |= model.unknown_types(batch.pairs)
        load = (
            load_of(writers[0].bytes, writers[1].bytes) * build.stored_bytes // max(shard.size, 1)
        )
        for writer in writers:
            writer.coarsen(bits_for(load + load // 8))  # a better guess, if this shard is typical
        evidence, unrelated = (writer.finish() for writer in writers)
    record = Classified(
        order=shard.order,
        folder=folder,
        part_of="" if shard.is_whole else storage.shown(shard.files[0].path),
        files=0 if shard.start else len(shard.files),
        size=shard.size,
        lines=shard.lines,
        evidence=evidence,
        unrelated=unrelated,
        rejects=paths["rejects"] if "rejects" in opened else None,
        acronyms=paths["acronyms"] if "acronyms" in opened else None,
        document_count=tagger.documents,
        documents=tagger.documents_path if tagger.documents else None,
        mentions=tagger.mentions_path if tagger.documents and build.reading.entities else None,
        parsed=parser.path if parser.keys else None,
        parsed_files=parser.keys,
        account=account,
        unknown_types=sorted(unknown)[:100],
    )
    return finish(record, folder, build)
