"""Every runner runs this one graph."""

from collections.abc import Sequence
from typing import Any

from kb.build.parsing import with_earlier_parses
from kb.build.settings import Build
from kb.build.shards import cut
from kb.build.summary import draft_manifest
from kb.shuffle.exchange import is_worth_rewriting
from pipelines.beam_internals import beam, not_interactive, remembering_signatures
from pipelines.dataflow import Dataflow
from pipelines.flink import Flink
from pipelines.runners import Runner
from pipelines.settings import RunOptions
from pipelines.transforms import (
    ApplyJudgements,
    ApplyLinks,
    ClassifyShards,
    CountBuckets,
    DescribeEntities,
    FindJudged,
    FuseFacts,
    LinkNames,
    MergeAliases,
    PlanShards,
    ProfileNames,
)
from relext_core.progress import Reporter
from relext_core.storage import File

_RUNNERS = {"local": Runner, "flink": Flink, "dataflow": Dataflow}


def runner_of(options: RunOptions) -> Runner:
    """Return the runner that --runner names, set up with --beam-args."""
    return _RUNNERS[options.runner](options.beam_args)


def run_pipeline(build: Build, files: Sequence[File], runner: Runner, reporter: Reporter) -> None:
    """Write the build's files and a draft of its manifest. Nothing is published."""

    def graph(pipeline: Any, build: Build, threads: int) -> None:
        shards = list(with_earlier_parses(cut(files, build), build))
        rewrites_first = is_worth_rewriting(build.likely_load, len(shards))
        classified = (
            pipeline
            | beam.Create(shards)
            | PlanShards(build, threads)
            | ClassifyShards(build, threads)
            | MergeAliases(build, threads)
        )
        if build.judgements and any(one.single for one in build.relations.each):
            found = beam.pvalue.AsList(classified | "FindWrong" >> FindJudged(build, threads))
            classified |= "DropWrong" >> ApplyJudgements(build, threads, found, early=True)
        classified |= ProfileNames(build, threads)
        bits = beam.pvalue.AsSingleton(classified | CountBuckets())
        linked = classified | LinkNames(build, threads, bits, rewrites_first)
        classified |= ApplyLinks(build, threads, beam.pvalue.AsList(linked))
        judged = []
        if build.judgements:
            judged.append(classified | FindJudged(build, threads))
            classified |= ApplyJudgements(build, threads, beam.pvalue.AsList(judged[0]))
        fused = classified | FuseFacts(build, threads, bits, rewrites_first)
        described = fused | DescribeEntities(build, threads, bits)
        # Side inputs, because Flink's runner loses a branch of a Flatten of these.
        parts = map(beam.pvalue.AsList, (classified, linked, fused, described, *judged))
        _ = pipeline | "Build" >> beam.Create([build]) | beam.Map(draft_manifest, *parts)

    with not_interactive(), remembering_signatures():
        runner.run(graph, build, [file.path for file in files], reporter)
