"""A build's steps are Beam transforms. Their elements are shards and references, never rows."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any

from kb.build import describing, fusing, judging, linking, shards
from kb.build.classifying import classify_shard
from kb.build.merging import merge_aliases
from kb.build.records import Classified
from kb.build.settings import Build
from kb.build.staging import load_model
from kb.shuffle.partitions import Reference, bits_for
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

        return _on_threads(classify, sorted(batch, key=lambda shard: -shard.size), self._threads)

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
            | "Bits" >> beam.Map(bits_for)
        )


def _namings_by_bucket(fused: fusing.Fused, bits: int) -> Iterable[tuple[int, Reference]]:
    return describing.namings_by_bucket(fused.namings, bits)


@dataclass(eq=False)
class _Shuffle(_Step):
    bits: Any  # a side input

    def through(self, parts: Any, route: Callable[..., Any], gather: Callable[..., Any]) -> Any:
        return (
            parts
            | beam.FlatMap(route, self.bits)
            | beam.GroupByKey()
            | beam.MapTuple(lambda bucket, references: (bucket, list(references)))
            | MapOnThreads(
                lambda keyed, *rest: gather(*keyed, *rest), self.threads, self.bits, self.build
            )
            | "Parts" >> beam.FlatMap(list)
        )


class LinkNames(_Shuffle):
    """Shuffle the profiles by name, and decide which entities merge or split."""

    def expand(self, profiled: Any) -> Any:
        return self.through(profiled, linking.profiles_by_bucket, linking.link_bucket)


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
        return self.through(classified, fusing.evidence_by_bucket, fusing.fuse_bucket)


class DescribeEntities(_Shuffle):
    """Shuffle the namings by entity, and write each bucket's entities."""

    def expand(self, fused: Any) -> Any:
        return self.through(fused, _namings_by_bucket, describing.describe_bucket)
