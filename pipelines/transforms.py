"""A build's steps are Beam transforms. Their elements are shards and references, never rows."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from operator import attrgetter
from typing import Any

from kb.build import describing, fusing, judging, linking, shards
from kb.build.classifying import classify_shard
from kb.build.merging import merge_aliases
from kb.build.records import Classified
from kb.build.settings import Build
from kb.build.staging import load_model
from kb.shuffle import partitions
from kb.shuffle.exchange import Bucket, Exchange, passes_for
from kb.shuffle.partitions import Rows
from pipelines.beam_internals import ModelHandler, RunInference, beam
from relext_core.models.model import Model
from relext_core.threads import in_order

_WHOLE_BUNDLE = 1 << 20


def _batch_sizes(threads: int) -> dict[str, int]:
    """Return batch limits: many workers take single elements, but local threads share a bundle."""
    size = 1 if threads == 1 else _WHOLE_BUNDLE
    return {"min_batch_size": size, "max_batch_size": size}


def _on_threads(function: Callable[[Any], Any], batch: Sequence[Any], threads: int) -> list[Any]:
    results = in_order(function, batch, min(threads, len(batch)), ahead=len(batch))
    return [result for result in results if result is not None]


class MapOnThreads(beam.PTransform):
    """This is a `Map` that runs on threads and drops None."""

    def __init__(self, function: Callable[..., Any], threads: int, *arguments: Any) -> None:
        super().__init__()
        self._function, self._threads, self._arguments = function, threads, arguments

    def expand(self, elements: Any) -> Any:
        function, threads = self._function, self._threads

        def apply(batch: Sequence[Any], *arguments: Any) -> list[Any]:
            return _on_threads(lambda element: function(element, *arguments), batch, threads)

        batches = elements | beam.BatchElements(**_batch_sizes(threads))
        return batches | beam.FlatMap(apply, *self._arguments)


class ShardHandler(ModelHandler):
    """With this, Beam loads the model once a worker. An example is a whole shard, streamed."""

    def __init__(self, build: Build, threads: int) -> None:
        super().__init__()
        self._build, self._threads = build, threads

    def load_model(self) -> Model:
        return load_model(self._build)

    def run_inference(
        self, batch: Sequence[shards.Shard], model: Model, inference_args: Any = None
    ) -> list[Classified]:
        size = max(sum(shard.size for shard in batch), 1)

        def classify(shard: shards.Shard) -> Classified:
            # A file that cannot be cut gets threads to match its share of the work.
            threads = max(1, round(self._threads * shard.size / size))
            return classify_shard(shard, self._build, model, threads)

        with model.replicated(self._threads) as model:
            largest_first = sorted(batch, key=lambda shard: -shard.size)
            return _on_threads(classify, largest_first, self._threads)

    def batch_elements_kwargs(self) -> dict[str, int]:
        return _batch_sizes(self._threads)


@dataclass(eq=False)
class _Step(beam.PTransform):
    build: Build
    threads: int

    def __post_init__(self) -> None:
        super().__init__()


class PlanShards(_Step):
    """Drop the shards in which no record starts, and give the others their first lines."""

    def expand(self, cut: Any) -> Any:
        return (
            cut
            | MapOnThreads(shards.measure, self.threads, self.build)
            | beam.WithKeys(lambda shard: shard.number)
            | beam.GroupByKey()
            | beam.Values()
            | beam.FlatMap(shards.number_lines)
            | beam.Reshuffle()
        )


class ClassifyShards(_Step):
    """Turn each shard into the record of its stored evidence."""

    def expand(self, planned: Any) -> Any:
        return planned | RunInference(ShardHandler(self.build, self.threads))


class MergeAliases(_Step):
    """Apply --aliases, if given, to each classified shard."""

    def expand(self, classified: Any) -> Any:
        if not self.build.options.aliases:
            return classified
        return classified | MapOnThreads(merge_aliases, self.threads, self.build)


class ProfileNames(_Step):
    """Store what each shard says of its names."""

    def expand(self, classified: Any) -> Any:
        return classified | MapOnThreads(linking.profile_shard, self.threads, self.build)


class CountBuckets(beam.PTransform):
    """Work out the number of hash bits that keeps each bucket small."""

    def expand(self, classified: Any) -> Any:
        return (
            classified
            | beam.Map(lambda shard: shard.load)
            | beam.CombineGlobally(sum)
            | "Bits" >> beam.Map(partitions.bits_for)
        )


@dataclass(eq=False)
class _Shuffle(_Step):
    bits: Any  # a side input
    rewrites_first: bool = False

    def _passes(self) -> int:
        """Return how many passes the graph must have. One that turns out needless moves no row."""
        if 1 < self.threads <= 1 << partitions.MOST_RANGE_BITS:
            return 1  # these threads are all the workers, and the first pass keeps them busy
        return passes_for(self.build.largest_load)

    def through(
        self,
        parts: Any,
        exchange: Exchange,
        files_of: Callable[[Any], Any],
        write: Callable[[int, Sequence[Rows], int, Build], Any],
    ) -> Any:
        """Shuffle the parts' files, and return what `write` makes of each final bucket."""

        def grouped(routed: Any, passes: int) -> Any:
            return (
                routed
                | f"Group{passes}" >> beam.GroupByKey()
                | f"Bucket{passes}" >> beam.MapTuple(lambda at, to: Bucket(at, passes, list(to)))
            )

        def gather(bucket: Bucket, bits: int, build: Build) -> list[Any]:
            each = exchange.gathered(bucket, bits, build.space)
            return [made for at, tables in each if (made := write(at, tables, bits, build))]

        first = 0 if self.rewrites_first else 1
        routed = parts | "Route" >> beam.FlatMap(
            lambda part, bits: exchange.routed(files_of(part), first, bits), self.bits
        )
        for done in range(first, passes := self._passes()):
            routed = (
                grouped(routed, done)
                | f"Slice{done}" >> beam.FlatMap(exchange.slices)
                | f"Reshuffle{done}" >> beam.Reshuffle()
                | f"Split{done}"
                >> MapOnThreads(exchange.split, self.threads, self.bits, self.build.space)
                | f"Route{done}" >> beam.FlatMap(list)
            )
        return (
            grouped(routed, passes)
            | MapOnThreads(gather, self.threads, self.bits, self.build)
            | "Parts" >> beam.FlatMap(list)
        )


class LinkNames(_Shuffle):
    """Shuffle the profiles by name, and decide which entities merge or split."""

    def expand(self, profiled: Any) -> Any:
        return self.through(
            profiled, linking.BY_NAME, lambda shard: [shard.profiles], linking.link_bucket
        )


@dataclass(eq=False)
class ApplyLinks(_Step):
    """Give each shard's evidence its final ids."""

    linked: Any  # a side input

    def expand(self, profiled: Any) -> Any:
        return profiled | MapOnThreads(linking.link_shard, self.threads, self.linked, self.build)


class FindJudged(_Step):
    """Find the entities of each shard that --judgements may speak of."""

    def expand(self, classified: Any) -> Any:
        return classified | MapOnThreads(judging.find_bearers, self.threads, self.build)


@dataclass(eq=False)
class ApplyJudgements(_Step):
    """Apply the verdicts to each shard's evidence; if `early`, only those on facts."""

    bearers: Any  # a side input
    early: bool = False

    def expand(self, classified: Any) -> Any:
        arguments = self.bearers, self.build, self.early
        return classified | MapOnThreads(judging.judge_shard, self.threads, *arguments)


class FuseFacts(_Shuffle):
    """Shuffle the evidence by pair, and write each bucket's facts."""

    def expand(self, classified: Any) -> Any:
        files_of = attrgetter("evidence", "unrelated")
        return self.through(classified, fusing.BY_PAIR, files_of, fusing.fuse_bucket)


class DescribeEntities(_Shuffle):
    """Shuffle the namings by entity, and write each bucket's entities."""

    def expand(self, fused: Any) -> Any:
        return self.through(
            fused, describing.BY_ENTITY, lambda part: [part.namings], describing.describe_bucket
        )
