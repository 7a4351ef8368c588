"""Reading keeps counts, which batches of pairs and rejects carry with them."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from relext_core.errors import RelextError
from relext_core.progress import counted, listed
from relext_core.reading.document_files import WHOLE_FILE

_LISTED = 10  # rejected files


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
    foreign_sentences: int = 0
    files_rejected: int = 0  # each is also a rejected row
    files_skipped: int = 0  # or records of an archive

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
        remarks = [f"Left out {count:,} {what}." for what, count in counts.items() if count]
        if self.foreign_sentences:
            sentences = counted(self.foreign_sentences, "sentence")
            remarks.append(f"Left out {sentences} in another language than the model's.")
        return remarks


@dataclass(frozen=True)
class Batch:
    """A batch holds the pairs, the rejects and the counts of some rows."""

    pairs: pa.RecordBatch
    rejects: pa.RecordBatch
    tally: Tally
    untagged: pa.RecordBatch | None = None  # SENTENCES that the model must still pair
    acronyms: pa.RecordBatch | None = None
    skipped: frozenset[str] = frozenset()  # the types of the files that were


def describe_reject(reject: dict[str, Any]) -> str:
    """Return a row of REJECTS as a message with its file, line and reason."""
    line = "" if reject["line"] == WHOLE_FILE else f", line {reject['line']}"
    return f"{reject['source']}{line}: {reject['reason']}."


@dataclass(frozen=True)
class Account:
    """An account adds the first rejects and the skipped types to a tally."""

    tally: Tally = Tally()
    first_reject: str = ""  # of a row
    rejected_files: Sequence[str] = ()
    skipped: Sequence[str] = ()

    @classmethod
    def of(cls, batch: Batch) -> Account:
        """Return the account of one batch."""
        rows, files = batch.rejects, []
        if batch.tally.files_rejected:
            is_file = pc.equal(rows["line"], WHOLE_FILE)
            files, rows = (
                rows.filter(is_file)[:_LISTED].to_pylist(),
                rows.filter(pc.invert(is_file)),
            )
        first = "".join(map(describe_reject, rows[:1].to_pylist()))
        return cls(batch.tally, first, list(map(describe_reject, files)), sorted(batch.skipped))

    def __add__(self, other: Account) -> Account:
        return Account(
            self.tally + other.tally,
            self.first_reject or other.first_reject,
            [*self.rejected_files, *other.rejected_files][:_LISTED],
            sorted({*self.skipped, *other.skipped})[:100],
        )

    def reject_remarks(self) -> list[str]:
        """Name the first rejected row, and the first rejected files."""
        remarks = [f"First rejected row: {self.first_reject}"] if self.first_reject else []
        remarks += [f"Rejected {one}" for one in self.rejected_files]
        if more := self.tally.files_rejected - len(self.rejected_files):
            remarks.append(f"Rejected {counted(more, 'more file')}, as the table of rejects shows.")
        return remarks

    def remarks(self) -> list[str]:
        """Describe what was skipped or left out."""
        files = counted(self.tally.files_skipped, "file")
        skipped = f"Skipped {files} of types that are not read: {listed(list(self.skipped))}."
        return ([skipped] if self.skipped else []) + self.tally.remarks()

    def require_sound_rows(self, source: str, *, alone: bool) -> None:
        """Refuse a file with only bad rows: it is the wrong file, or is read the wrong way.

        Among other files, a file of one row is just a bad row.
        """
        tally = self.tally
        if tally.rows_classified or not (alone or tally.rows_read > 1):
            return
        if self.first_reject:
            raise RelextError(f"Every row of {source} was rejected. The first: {self.first_reject}")
        if self.rejected_files or self.skipped:
            reasons = [*self.rejected_files, *self.remarks()]
            raise RelextError("\n  ".join([f"No document in {source} could be read.", *reasons]))
