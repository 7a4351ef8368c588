"""Close a build: describe it, and draft its manifest from its parts' own records."""

import os
from collections import Counter
from dataclasses import asdict
from itertools import groupby

from kb.description import write_description
from kb.entities import Described
from kb.fusion import Fused
from kb.manifest import Manifest, write_manifest
from kb.parquet import write_table
from kb.records import Classified
from kb.schemas import ENTITIES, EVIDENCE, FACTS
from kb.settings import Build
from relext_core import storage
from relext_core.entity_types import unknown_types_remarks
from relext_core.errors import RelextError
from relext_core.models.card import read_card
from relext_core.progress import listed
from relext_core.reading.pairs import Tally, require_sound_rows
from relext_core.relations import merged_of, properties_of, symmetric_of
from relext_core.schemas import REJECTS, batch_of


def _tally(shards: list[Classified], source: str, *, alone: bool) -> Tally:
    tally = sum((shard.tally for shard in shards), Tally())
    first = next(filter(None, (shard.first_reject for shard in shards)), "")
    require_sound_rows(source, tally, first, alone=alone)
    return tally


def _crowded_remarks(described: list[Described]) -> list[str]:
    ids = listed(sorted(f'"{one}"' for part in described for one in part.crowded_ids))
    advice = 'If one stands for "no id", leave it empty in the input.'
    return [f"Each of these ids joins many unlike names: {ids}. {advice}"] if ids else []


def _model_folder(build: Build) -> str:
    models, model = (
        os.path.realpath(path) if storage.is_local(path) else path
        for path in (build.path("models"), build.model)
    )
    return model[len(models) + 1 :].partition("/")[0] if model.startswith(f"{models}/") else ""


def draft_manifest(
    build: Build, shards: list[Classified], fused: list[Fused], described: list[Described]
) -> None:
    shards = sorted(shards, key=lambda shard: shard.order)
    fused = sorted(fused, key=lambda part: part.bucket)
    described = sorted(described, key=lambda part: part.bucket)
    for source, of_file in groupby((one for one in shards if one.part_of), lambda one: one.part_of):
        _tally(list(of_file), source, alone=False)
    tally = _tally(shards, build.corpus, alone=True)
    if not tally.rows_read:
        raise RelextError("The corpus is empty: its files hold no rows.")
    evidence = [spread for shard in shards for spread in shard.evidence]
    tables = {
        "facts": [part.table for part in fused],
        "entities": [part.table for part in described],
        "evidence": [spread.path for spread in evidence],
        "rejects": [shard.rejects for shard in shards if shard.rejects],
    }
    for name, schema in zip(tables, (FACTS, ENTITIES, EVIDENCE, REJECTS), strict=True):
        if not tables[name]:  # readers still need the columns
            tables[name].append(f"{build.folder}/{name}/part-00000.parquet")
            write_table(build.path(tables[name][0]), batch_of(schema))
    merged = merged_of(build.relations)
    facts = Counter(
        {name: 0 for name in read_card(build.model)[0].classes.relations if name not in merged}
    )
    types = Counter[str]()
    for bucket in fused:
        facts.update(bucket.facts_by_relation)
    for part in described:
        types.update(part.entities_by_type)
    entities = sum(part.entities for part in described)
    description = f"{build.folder}/graph/description.ttl.gz"
    write_description(build.path(description), build, facts, types, entities)
    counts = asdict(tally) | {
        "files": sum(shard.files for shard in shards),
        "evidence": sum(spread.rows for spread in evidence),
        "facts": facts.total(),
        "facts_below_min_confidence": sum(bucket.below_threshold for bucket in fused),
        "facts_of_wrong_types": sum(bucket.wrong_types for bucket in fused),
        "entities": entities,
    }
    first_reject = [f"First rejected row: {s.first_reject}" for s in shards if s.first_reject][:1]
    unknown = {name for shard in shards for name in shard.unknown_types}
    manifest = Manifest(
        fingerprint=build.fingerprint,
        model=build.model_fingerprint,
        corpus=build.corpus,
        base_iri=build.options.base_iri,
        min_confidence=build.options.min_confidence,
        counts=counts,
        relations=dict(facts.most_common()),
        remarks=first_reject
        + tally.remarks()
        + unknown_types_remarks(unknown)
        + _crowded_remarks(described),
        tables=tables,
        shards=[shard.folder for shard in shards],
        properties=properties_of(build.relations),
        symmetric=symmetric_of(build.relations),
        merged=merged,
        model_folder=_model_folder(build),
        training=build.training,
        rdf=sorted(
            [description, *(p for one in (fused, described) for part in one for p in part.rdf)]
        ),
    )
    write_manifest(manifest, build.path(build.folder))
