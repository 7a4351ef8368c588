"""The options of a build, and everything that its workers need to know."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

from kb.manifest import FORMAT_VERSION
from relext_core import storage
from relext_core.errors import RelextError
from relext_core.fingerprints import by_version, fingerprint
from relext_core.settings import ModelOptions, ReadOptions, option

if TYPE_CHECKING:
    from relext_core.models.model import Tuning
    from relext_core.relations import Relation

SHARD_BYTES = 64 << 20


@dataclass(frozen=True, kw_only=True)
class BuildOptions:
    min_confidence: float = option(0.5, "Keep the facts with at least this confidence.")
    assume_related: bool = option(False, "Every pair in the corpus holds a relation.")
    base_iri: str = option("http://example.org/kb/", "What the graph's own IRIs start with.")
    aliases: str = option("", "A table of alias and name, which merges entities.", location=True)
    relations: str = option(
        "", "A table that gives relations their property, types and symmetry.", location=True
    )
    allow_missing: bool = option(
        False, "Build even if much of the last build's corpus is gone.", significant=False
    )
    retrain: bool = option(
        False,
        "Train again if the model learns from the corpus, and that changed.",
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


@dataclass(frozen=True, kw_only=True)
class Build:
    out: str
    model: str
    corpus: str  # as it may be shown
    reading: ReadOptions
    options: BuildOptions
    using: ModelOptions
    sample_reading: ReadOptions  # for --calibrate-on
    model_fingerprint: str
    classifier_fingerprint: str  # of all that decides what evidence a text gives
    fingerprint: str  # of all inputs and options
    aliases_fingerprint: str
    stored_bytes: int  # of the corpus
    corpus_bytes: int  # an estimate, uncompressed
    shard_bytes: int = SHARD_BYTES
    # What `using` and --relations come to, once the build starts.
    tuning: Tuning | None = None
    relations: tuple[Relation, ...] = ()
    copy_fingerprint: str = ""  # of `model`, if that is a copy made for remote workers
    training: str = ""  # the fingerprint of the model's training, apart from the corpus's content
    arithmetic: str = ""  # a teacher's, which every worker must use
    revision: int  # of the code that planned the build

    @property
    def folder(self) -> str:
        """Relative to `out`, as every stored path is."""
        return f"builds/{self.fingerprint}"

    def path(self, relative: str) -> str:
        return storage.join(self.out, relative)

    def shard_folder(self, files: Sequence[storage.File], start: int, end: int) -> str:
        classifier = self.classifier_fingerprint, FORMAT_VERSION
        return f"shards/{fingerprint(list(map(by_version, files)), start, end, classifier)}"
