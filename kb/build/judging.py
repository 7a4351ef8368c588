"""A build applies --judgements to its shards' evidence here, with no need to classify again."""

import hashlib
from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import lru_cache
from typing import NamedTuple

import pyarrow as pa

from kb.build import layout
from kb.build.records import Classified, finish, finished
from kb.build.rewriting import Hashed, batches_of, rewritten, with_pair_hashes
from kb.build.settings import Build
from kb.judgements.resolving import NAMING, Bearer, Party, bearers_in, parties_of
from kb.judgements.verdicts import COLUMNS, Verdicts
from kb.rdf.judgements import write_judgements
from kb.shuffle.parquet import write_table
from relext_core.models.relations import Relations
from relext_core.progress import counted
from relext_core.reading.judgements import Judgement
from relext_core.storage.fingerprints import of_stage
from relext_core.text import strings

_LISTED = 5

type Found = Iterable[frozenset[Bearer]]  # in each shard


@lru_cache(maxsize=2)
def _parties(judgements: tuple[Judgement, ...], base_iri: str) -> list[tuple[Party, Party]]:
    return parties_of(judgements, base_iri)


def find_bearers(shard: Classified, build: Build) -> frozenset[Bearer]:
    """Return the shard's entities that the judgements may speak of."""
    parties = [one for both in _parties(build.judgements, build.options.base_iri) for one in both]
    return frozenset(bearers_in(batches_of(shard.evidence, build, NAMING), parties))


@lru_cache(maxsize=2)
def _verdicts(
    judgements: tuple[Judgement, ...],
    bearers: frozenset[Bearer],
    base_iri: str,
    relations: Relations,
) -> Verdicts:
    return Verdicts(judgements, _parties(judgements, base_iri), bearers, relations)


def _verdicts_of(found: Found, build: Build, *, early: bool = False) -> Verdicts:
    """Before linking, only verdicts on facts count: a wrong fact must not outvote others."""
    judgements = build.judgements
    if early:
        judgements = tuple(one for one in judgements if not one.is_of_entities)
    return _verdicts(judgements, frozenset().union(*found), build.options.base_iri, build.relations)


def judge_shard(shard: Classified, found: Found, build: Build, early: bool) -> Classified:
    """Write a shard's evidence again if any verdict is of it."""
    verdicts, applied, changes = _verdicts_of(found, build, early=early), set[int](), []
    for batch in batches_of(shard.evidence, build, COLUMNS):
        judged = verdicts.judged(batch, applied).items()
        changes.append(
            {name: hashlib.sha256(strings.hashes(one)).hexdigest() for name, one in judged}
        )
    if any(changes):
        folder = layout.in_shard(of_stage("judging", shard.evidence, changes))
        if not (record := finished(folder, shard.order, build)):

            def change(evidence: pa.RecordBatch) -> Hashed:
                return with_pair_hashes(verdicts.applied(evidence))

            evidence = rewritten(shard.evidence, "evidence", change, folder, build)
            record = finish(replace(shard, evidence=evidence), folder, build)
        shard = replace(shard, evidence=record.evidence, steps=[*shard.steps, folder])
    return shard if early else replace(shard, judged=sorted(applied))


class Judged(NamedTuple):
    """This holds the files that record a build's judgements, and what the user is told of them."""

    tables: list[str]
    rdf: list[str]
    applied: int
    remarks: list[str]


def record_judgements(shards: Sequence[Classified], found: Found, build: Build) -> Judged:
    """Write the judgements as Parquet and RDF, and name those that matched nothing."""
    if not build.judgements:
        return Judged([], [], 0, [])
    table = _verdicts_of(found, build).table({at for shard in shards for at in shard.judged})
    path = layout.table_part(build.fingerprint, "judgements", 0)
    rdf = layout.rdf_part(build.fingerprint, layout.STATEMENTS, "judgements", 0)
    is_applied = table["problem"].is_null()
    write_table(build.path(path), table)
    write_judgements(
        table.filter(is_applied), build.path(rdf), build.options.base_iri, build.relations
    )
    remarks = [f"Applied {is_applied.true_count:,} of {counted(len(table), 'judgement')}."]
    for row in table.filter(table["problem"].is_valid())[:_LISTED].to_pylist():
        remarks.append("Not applied: {subject}, {relation}, {object}: {problem}.".format(**row))
    if is_applied.false_count > _LISTED:
        remarks.append("The table of judgements has the others, each with its problem.")
    return Judged([path], [rdf], is_applied.true_count, remarks)
