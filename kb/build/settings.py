"""These are the options of a build, and everything that its workers need to know."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple

from kb.build import layout
from relext_core import storage
from relext_core.errors import RelextError
from relext_core.settings import ModelOptions, ReadOptions, option

if TYPE_CHECKING:
    from kb.shuffle.partitions import Workspace
    from relext_core.models.model import Tuning
    from relext_core.models.relations import Relations
    from relext_core.reading.judgements import Judgement

SHARD_BYTES = 64 << 20


@dataclass(frozen=True, kw_only=True)
class BuildOptions:
    """These say what becomes a fact, and what a rerun may do."""

    min_confidence: float = option(0.5, "Keep the facts with at least this confidence.")
    assume_related: bool = option(False, "Every pair in the corpus holds a relation.")
    base_iri: str = option("http://example.org/kb/", "What the graph's own IRIs start with.")
    aliases: str = option("", "A table of alias and name, which merges entities.", location=True)
    relations: str = option(
        "", "A table that gives relations their property, types and other rules.", location=True
    )
    allow_missing: bool = option(
        False, "Build even if much of the last build's corpus is gone.", significant=False
    )
    retrain: bool = option(
        False,
        "Train again if the model learns from the corpus or from verdicts, and they changed.",
        significant=False,
    )

    def __post_init__(self) -> None:
        import pyoxigraph

        if not 0 <= self.min_confidence <= 1:
            raise RelextError(f"--min-confidence must be from 0 to 1, not {self.min_confidence:g}.")
        if not self.base_iri.endswith(("/", "#", ":")):
            object.__setattr__(self, "base_iri", self.base_iri + "/")
        try:
            pyoxigraph.NamedNode(self.base_iri + "entity/x")
        except ValueError as error:
            raise RelextError(
                f"--base-iri must be an absolute IRI such as https://example.org/kb/ ({error})."
            ) from None


class Stages(NamedTuple):
    """This holds, for each stage, the fingerprint of all but the text that decides its result."""

    parsing: str
    reading: str
    tagging: str
    resolving: str
    classifying: str


@dataclass(frozen=True, kw_only=True)
class Build:
    """This is a planned build, with all that a worker needs to know of it."""

    out: str
    model: str
    corpus: str  # as it may be shown
    reading: ReadOptions
    options: BuildOptions
    using: ModelOptions
    sample_reading: ReadOptions  # for --calibrate-on
    model_fingerprint: str
    stages: Stages
    fingerprint: str  # of all inputs and options
    aliases_fingerprint: str
    stored_bytes: int  # of the corpus
    corpus_bytes: int  # an estimate, uncompressed
    has_documents: bool = False  # beside which a table that cannot be read is only a reject
    shard_bytes: int = SHARD_BYTES
    # What `using` and --relations come to, once the build starts.
    tuning: Tuning | None = None
    judgements: tuple[Judgement, ...] = ()  # as they stood when it was planned
    copy_fingerprint: str = ""  # of `model`, if that is a copy made for remote workers
    training: str = ""  # the fingerprint of the model's training, apart from the corpus's content
    arithmetic: str = ""  # a teacher's, which every worker must use
    revisions: dict[str, int]  # of the code that planned the build

    @property
    def folder(self) -> str:
        """Return the build's folder relative to `out`, as every stored path is."""
        return layout.in_build(self.fingerprint)

    def path(self, relative: str) -> str:
        """Return the whole path of one that is relative to `out`."""
        return storage.join(self.out, relative)

    @property
    def likely_load(self) -> int:
        """Return the bytes of evidence to expect if every sentence is a tagged, related pair."""
        return 3 * self.corpus_bytes

    @property
    def largest_load(self) -> int:
        """Return the most bytes of evidence to plan for. Past that, a task cuts its own bucket."""
        return 8 * self.corpus_bytes

    def share_of(self, size: int) -> float:
        """Return what share of the corpus this many stored bytes are."""
        return size / max(self.stored_bytes, 1)

    @property
    def space(self) -> Workspace:
        """Return where the shuffles read and write."""
        from kb.shuffle.partitions import Workspace

        return Workspace(self.out, layout.in_build(self.fingerprint, layout.SCRATCH))

    @property
    def relations(self) -> Relations:
        """Return the model's relations, with what --relations says of them."""
        assert self.tuning
        return self.tuning.classes.relations
