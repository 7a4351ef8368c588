"""Close a build: describe it, and draft its manifest from its parts' own records."""

import os
from collections import Counter
from collections.abc import Iterable
from dataclasses import asdict
from itertools import groupby

from kb.build import layout
from kb.build.describing import Described
from kb.build.fusing import Fused
from kb.build.judging import record_judgements
from kb.build.linking import Linked
from kb.build.manifest import Manifest, write_manifest
from kb.build.parsing import write_parse_index
from kb.build.records import Classified
from kb.build.settings import Build
from kb.judgements.resolving import Bearer
from kb.rdf.description import write_description
from kb.schemas import TABLES
from kb.shuffle.parquet import write_table
from relext_core import storage
from relext_core.errors import RelextError
from relext_core.mentions.tally import Account
from relext_core.progress import counted, listed
from relext_core.schemas import batch_of
from relext_core.text.entity_types import unknown_types_remarks


def _account(shards: Iterable[Classified], source: str, *, alone: bool) -> Account:
    account = sum((shard.account for shard in shards), Account())
    account.require_sound_rows(source, alone=alone)
    return account


def _crowded_remarks(described: list[Described]) -> list[str]:
    ids = listed(sorted(f'"{one}"' for part in described for one in part.crowded_ids))
    advice = 'If one stands for "no id", leave it empty in the input.'
    return [f"Each of these ids joins many unlike names: {ids}. {advice}"] if ids else []


def _linking_remarks(counts: dict[str, int]) -> list[str]:
    merged, split = (
        counted(counts["acronyms_merged"], "acronym"),
        counted(counts["names_split"], "name"),
    )
    remark = f"Merged {merged} and split {split} across documents; their ids follow the corpus."
    return [remark] if counts["acronyms_merged"] or counts["names_split"] else []


def _model_folder(build: Build) -> str:
    models, model = (
        os.path.realpath(path) if storage.is_local(path) else path
        for path in (build.path(layout.MODELS), build.model)
    )
    return model[len(models) + 1 :].partition("/")[0] if model.startswith(f"{models}/") else ""


def draft_manifest(
    build: Build,
    shards: list[Classified],
    linked: list[Linked],
    fused: list[Fused],
    described: list[Described],
    bearers: Iterable[frozenset[Bearer]] = (),  # Beam checks this, and 2.77 cannot read an alias
) -> None:
    """Write the build's description and its own manifest, which publishing then copies."""
    shards = sorted(shards, key=lambda shard: shard.order)
    fused = sorted(fused, key=lambda part: part.bucket)
    described = sorted(described, key=lambda part: part.bucket)
    for source, of_file in groupby((one for one in shards if one.part_of), lambda one: one.part_of):
        _account((one for one in of_file if not build.has_documents), source, alone=False)
    account = _account(shards, build.corpus, alone=True)
    if not account.tally.rows_read:
        raise RelextError("The corpus is empty: its files hold no rows.")
    evidence = [file for shard in shards for file in shard.evidence]
    judged = record_judgements(shards, bearers, build)
    tables = {
        "facts": [part.table for part in fused],
        "entities": [part.table for part in described],
        "evidence": [file.path for file in evidence],
        "documents": [shard.documents for shard in shards if shard.documents],
        "rejects": [shard.rejects for shard in shards if shard.rejects],
        "judgements": judged.tables,
    }
    for name, schema in TABLES.items():
        if not tables[name]:  # readers still need the columns
            tables[name].append(layout.table_part(build.fingerprint, name, 0))
            write_table(build.path(tables[name][0]), batch_of(schema))
    merged = build.relations.merged
    facts = Counter({name: 0 for name in build.relations if name not in merged})
    types = Counter[str]()
    for bucket in fused:
        facts.update(bucket.facts_by_relation)
    for part in described:
        types.update(part.entities_by_type)
    entities = sum(part.entities for part in described)
    description = layout.in_build(build.fingerprint, layout.DESCRIPTION)
    write_description(
        build.path(description), build.options.base_iri, build.relations, facts, types, entities
    )
    counts = asdict(account.tally) | {
        "files": sum(shard.files for shard in shards),
        "documents": sum(shard.document_count for shard in shards),
        "evidence": sum(file.rows for file in evidence),
        "facts": facts.total(),
        "facts_below_min_confidence": sum(bucket.below_threshold for bucket in fused),
        "facts_of_wrong_types": sum(bucket.wrong_types for bucket in fused),
        "facts_ruled_out": sum(bucket.ruled_out for bucket in fused),
        "entities": entities,
        "judgements_applied": judged.applied,
        "acronyms_merged": sum(bucket.merged for bucket in linked),
        "names_split": sum(bucket.split for bucket in linked),
    }
    unknown = {name for shard in shards for name in shard.unknown_types}
    manifest = Manifest(
        fingerprint=build.fingerprint,
        model=build.model_fingerprint,
        corpus=build.corpus,
        base_iri=build.options.base_iri,
        min_confidence=build.options.min_confidence,
        counts=counts,
        relations=dict(facts.most_common()),
        remarks=account.reject_remarks()
        + account.remarks()
        + unknown_types_remarks(unknown)
        + _crowded_remarks(described)
        + _linking_remarks(counts)
        + judged.remarks,
        tables=tables,
        shards=[shard.folder for shard in shards],
        steps=[folder for shard in shards for folder in shard.steps],
        mentions=[shard.mentions for shard in shards if shard.mentions],
        parsed=[shard.parsed for shard in shards if shard.parsed],
        properties=build.relations.properties,
        symmetric=build.relations.symmetric,
        merged=merged,
        model_folder=_model_folder(build),
        training=build.training,
        rdf=sorted(
            [
                description,
                *judged.rdf,
                *(p for one in (fused, described) for part in one for p in part.rdf),
            ]
        ),
    )
    write_parse_index(shards, build)
    write_manifest(manifest, build.path(build.folder))
