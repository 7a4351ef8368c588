"""Reading keeps counts, which batches of pairs and rejects carry with them."""

from dataclasses import dataclass
from typing import Any

import pyarrow as pa

from relext_core.errors import RelextError


@dataclass(frozen=True)
class Tally:
    """A tally counts the rows, sentences and pairs that were read or left out."""

    rows_read: int = 0
    rows_classified: int = 0
    rows_rejected: int = 0
    sentences: int = 0
    pairs: int = 0
    pairs_too_far: int = 0  # dropped by --max-distance
    pairs_too_many: int = 0  # dropped by --max-pairs
    relations_across_sentences: int = 0

    def __add__(self, other: Tally) -> Tally:
        return Tally(
            *(a + b for a, b in zip(vars(self).values(), vars(other).values(), strict=True))
        )

    def remarks(self) -> list[str]:
        """Describe what was left out of rows that were sound."""
        counts = {
            "relations whose entities share no sentence": self.relations_across_sentences,
            "pairs further apart than --max-distance": self.pairs_too_far,
            "pairs beyond a sentence's --max-pairs": self.pairs_too_many,
        }
        return [f"Left out {count:,} {what}." for what, count in counts.items() if count]


@dataclass(frozen=True)
class Batch:
    """A batch holds the pairs, the rejects and the counts of some rows."""

    pairs: pa.RecordBatch
    rejects: pa.RecordBatch
    tally: Tally
    untagged: pa.RecordBatch | None = None  # SENTENCES that the model must still pair
    acronyms: pa.RecordBatch | None = None

    @property
    def first_reject(self) -> str:
        """Describe the first rejected row, or return "" if there is none."""
        return "".join(map(describe_reject, self.rejects[:1].to_pylist()))


def describe_reject(reject: dict[str, Any]) -> str:
    """Return a row of REJECTS as a message with its file, line and reason."""
    return f"{reject['source']}, line {reject['line']}: {reject['reason']}."


def require_sound_rows(source: str, tally: Tally, first_reject: str, *, alone: bool) -> None:
    """Refuse a file with only bad rows: it is the wrong file, or is read the wrong way.

    Among other files, a file of one row is just a bad row.
    """
    if tally.rows_read > (0 if alone else 1) and not tally.rows_classified:
        raise RelextError(f"Every row of {source} was rejected. The first: {first_reject}")
