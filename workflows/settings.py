"""These are all options of a build, as `workflows.build`, `relext build` and BuildKB take them."""

from dataclasses import dataclass

from kb.build.settings import BuildOptions
from pipelines.settings import RunOptions
from relext_core.request import Location, Request
from relext_core.settings import ModelOptions, option


@dataclass(frozen=True, kw_only=True)
class BuildRequest(Request, BuildOptions, ModelOptions, RunOptions):
    """These say what to build from, and where."""

    corpus: Location = option("", "The text: a file, folder, glob or URL.")
    model: Location = option("", "A model's folder, or general or wikidata, in place of --train.")
    train: Location = option("", "Labelled sentences to train a model on.")
    out: Location = option("out", "The knowledge base's folder.")

    @property
    def trains(self) -> bool:
        """Return whether the options give anything to train a model on."""
        return bool(self.train or self.seed_facts or self.adapts)
