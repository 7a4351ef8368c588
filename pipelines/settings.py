"""These options say where a build runs. Importing them does not import Beam."""

from dataclasses import dataclass

from relext_core.settings import option, require_choice

RUNNERS = "local", "flink", "dataflow"


@dataclass(frozen=True, kw_only=True)
class RunOptions:
    """These say where the build runs."""

    runner: str = option("local", f"Where Beam runs: {', '.join(RUNNERS)}.")
    beam_args: str = option("", "More options for Beam, as on its command line.", secret=True)

    def __post_init__(self) -> None:
        require_choice("runner", self.runner, RUNNERS)
