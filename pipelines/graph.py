"""The one graph that every runner runs."""

from collections.abc import Sequence

from kb.settings import Build
from kb.shards import stretches
from kb.summary import draft_manifest
from pipelines.lean_beam import beam
from pipelines.runners import beam_pipeline, plain_errors
from pipelines.settings import RunOptions
from pipelines.transforms import (
    ClassifyShards,
    CountBuckets,
    DescribeEntities,
    FuseFacts,
    MergeAliases,
    PlanShards,
)
from relext_core.storage import File


def run_pipeline(build: Build, files: Sequence[File], options: RunOptions) -> None:
    """Write the build's files and a draft of its manifest. Nothing is published."""
    pipeline, threads = beam_pipeline(options, [build.out, build.model, *(f.path for f in files)])
    with plain_errors(), pipeline:
        classified = (
            pipeline
            | beam.Create(list(stretches(files, build.shard_bytes)))
            | PlanShards(build, threads)
            | ClassifyShards(build, threads)
            | MergeAliases(build, threads)
        )
        bits = beam.pvalue.AsSingleton(classified | CountBuckets())
        fused = classified | FuseFacts(build, threads, bits)
        described = fused | DescribeEntities(build, threads, bits)
        parts = (classified, fused, described) | beam.Flatten() | beam.combiners.ToList()
        _ = parts | beam.Map(draft_manifest, build)
