"""These are the options of `relext export`."""

from collections.abc import Sequence
from dataclasses import MISSING, dataclass

from relext_core.errors import RelextError
from relext_core.settings import option, require_choice

FORMATS = ("neo4j", "graphml", "gexf", "graphrag", "csv")


@dataclass(frozen=True, kw_only=True)
class ExportOptions:
    """These say which facts are exported, in what format, and where to."""

    to: str = option(MISSING, f"The format: {', '.join(FORMATS)}.")
    out: str = option(MISSING, "The file to write, or for neo4j and graphrag the folder.")
    min_confidence: float = option(0.0, "Keep the facts with at least this confidence.")
    relation: Sequence[str] = option(
        (), "Keep only this relation: a label, or a property such as P19. Repeat it for several."
    )

    def __post_init__(self) -> None:
        names = [self.relation] if isinstance(self.relation, str) else self.relation or ()
        object.__setattr__(self, "relation", tuple(names))
        require_choice("to", self.to, FORMATS)
        if self.out in ("", "-"):
            raise RelextError("--out must name a file or a folder. An export is not printed.")
        if not 0 <= self.min_confidence <= 1:
            raise RelextError(f"--min-confidence must be from 0 to 1, not {self.min_confidence}.")
