"""Find what reading a file gives, for `relext check`."""

import re
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from relext_core.errors import RelextError
from relext_core.mentions.dataset import relabelled
from relext_core.mentions.stages import read_pairs
from relext_core.mentions.tally import Account, Batch, Tally, describe_reject
from relext_core.reading.corpus import corpus_sources
from relext_core.reading.label_meanings import meanings_of
from relext_core.reading.labels import relation_key
from relext_core.reading.source import Source
from relext_core.schemas import PAIRS, batch_of
from relext_core.settings import ReadOptions
from relext_core.text import strings
from relext_core.text.entity_types import is_usual
from relext_core.text.vectors import coverage_advice, load_vectors
from relext_core.threads import cores, in_order

_SHOWN = 3
_COVERAGE_SENTENCES = 20_000


@dataclass
class Problem:
    """A problem counts the rejects of one kind, and describes the first few."""

    count: int = 0
    first: list[str] = field(default_factory=list)


@dataclass
class Inspection:
    """An inspection sums up the pairs, labels, types and rejects of some files."""

    format: str
    files: int
    tally: Tally = field(default_factory=Tally)
    labels: Counter[str] = field(default_factory=Counter)
    types: Counter[str] = field(default_factory=Counter)
    raw_sentences: int = 0  # whose entities the model must find
    coverage: float | None = None
    first_pairs: pa.RecordBatch = field(default_factory=lambda: batch_of(PAIRS))
    problems: dict[str, Problem] = field(default_factory=dict)
    remarks: list[str] = field(default_factory=list)

    @property
    def unknown_types(self) -> list[str]:
        """Return the entity types that are not usual ones, the most frequent first."""
        return [name for name, _ in self.types.most_common() if not is_usual(name)]

    @property
    def examples(self) -> list[dict[str, Any]]:
        """Return the first few pairs as plain values to show."""
        return list(map(_example, self.first_pairs.to_pylist()))

    def add(self, batch: Batch) -> None:
        """Count one batch's pairs and rejects."""
        pairs = batch.pairs
        self.tally += batch.tally
        self.raw_sentences += len(batch.untagged or ())
        self.labels += strings.counts(pairs["labels"].flatten().field("relation"))
        self.labels += Counter(none=pc.equal(pairs["labels"].value_lengths(), 0).true_count)
        self.types += strings.counts(pairs["e1_type"]) + strings.counts(pairs["e2_type"])
        if room := _SHOWN - len(self.first_pairs):
            self.first_pairs = pa.concat_batches([self.first_pairs, pairs[:room]])
        for reject in batch.rejects.to_pylist():
            kind = re.sub(r'".*"|(?<!UTF-)\d+', "…", reject["reason"], flags=re.DOTALL)
            problem = self.problems.setdefault(kind, Problem())
            problem.count += 1
            if problem.count <= _SHOWN:
                problem.first.append(describe_reject(reject))


def _example(pair: dict[str, Any]) -> dict[str, Any]:
    data = pair["text"].encode()
    mentions = {
        name: {
            "name": data[pair[f"{name}_start"] : pair[f"{name}_end"]].decode(),
            "type": pair[f"{name}_type"],
            "id": pair[f"{name}_id"],
        }
        for name in ("e1", "e2")
    }
    labels = pair["labels"] and [
        f"{label['relation']}({'e2,e1' if label['e2_is_subject'] else 'e1,e2'})"
        for label in pair["labels"]
    ]
    return {"line": pair["line"], "text": pair["text"], **mentions, "labels": labels}


def _read_ahead(source: Source) -> Iterable[Batch]:
    return list(read_pairs(source)) if source.is_one_document else read_pairs(source)


def inspect(pattern: str, options: ReadOptions, vectors: str) -> Inspection:
    """Read all files that a pattern matches, and measure how well `vectors` cover their text."""
    sources = list(corpus_sources(pattern, options, labelled=True, by_model=True))
    formats = dict.fromkeys(source.format for source in sources if source.format)
    found, account = Inspection(", ".join(formats), len(sources)), Account()
    sample = pa.array([], pa.string())
    for batches in in_order(_read_ahead, sources, cores()):
        for batch in batches:
            found.add(batch)
            account += Account.of(batch)
            if room := _COVERAGE_SENTENCES - len(sample):
                sample = pa.concat_arrays([sample, batch.pairs["text"].dictionary[:room]])
    usual: dict[str, str] = {}
    merged = Counter[str]()
    related = {name: count for name, count in found.labels.items() if name != "none"}
    changed, remarks = meanings_of(related, "none" in found.labels, options, {})
    for name, count in found.labels.most_common():
        name = (changed[name].relation or "none") if name in changed else name
        merged[usual.setdefault(relation_key(name), name)] += count
    found.labels, found.remarks = merged, account.remarks() + remarks
    if found.raw_sentences:
        found.remarks.append(
            "Text that marks no entities is read as raw text, in which the model finds them. If a "
            "table has columns for them, name those with --columns subject=A,object=B."
        )
    found.first_pairs = relabelled(found.first_pairs, changed)
    if len(sample):
        try:
            found.coverage = load_vectors(vectors, [sample], 0).vocabulary.coverage(sample)
            found.remarks += filter(None, [coverage_advice(found.coverage)])
        except RelextError as error:
            found.remarks.append(f"Vector coverage is not known. {error}")
    return found
