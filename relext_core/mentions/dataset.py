"""Labelled pairs are read whole into memory here, for training and evaluation."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa

from relext_core import storage
from relext_core.errors import RelextError
from relext_core.mentions.stages import read_pairs
from relext_core.mentions.tally import Tally, describe_reject
from relext_core.progress import counted, listed
from relext_core.reading.annotated import Annotated, read_annotated
from relext_core.reading.detect import sources_of
from relext_core.reading.label_meanings import meanings_of
from relext_core.reading.labels import Label, relation_key
from relext_core.reading.source import Source
from relext_core.reading.unread_labels import labels_error
from relext_core.schemas import PAIRS, REJECTS, concat, replace
from relext_core.settings import ReadOptions
from relext_core.text import strings

MOST_PAIRS = 5_000_000


@dataclass(frozen=True)
class Dataset:
    """A data set holds labelled pairs, the rejected rows, and what reading counted."""

    pairs: pa.RecordBatch
    rejects: pa.RecordBatch
    tally: Tally
    label_remarks: Sequence[str] = ()
    sources: Sequence[Source] = ()
    meanings: Mapping[str, Label] = field(default_factory=dict)  # of the labels that were changed

    def annotated(self, relations: Sequence[str]) -> list[Annotated]:
        """Read the texts that have every mention marked, spelling labels as `relations` do."""
        spellings = {relation_key(name): name for name in relations}

        def meant(subject: int, label: str, target: int) -> Iterator[tuple[int, str, int]]:
            name, tags = self.meanings.get(label, (label, None))
            if name:
                ends = (target, subject) if tags and tags[0] > tags[1] else (subject, target)
                yield ends[0], spellings.get(relation_key(name), name), ends[1]

        texts = [text for source in self.sources for text in read_annotated(source)]
        for text in texts:
            text.facts = {one for fact in text.facts for one in meant(*fact)}
        return texts

    def remarks(self) -> list[str]:
        """Describe what was left out, and which labels were guessed at or look wrong."""
        remarks = []
        if len(self.rejects):
            lines = [describe_reject(reject) for reject in self.rejects[:10].to_pylist()]
            if len(self.rejects) > 10:
                lines.append("To see each kind of problem, run: relext check FILE")
            title = f"Skipped {self.tally.rows_rejected:,} of {self.tally.rows_read:,} rows:"
            remarks.append("\n  ".join([title, *lines]))
        return [*remarks, *self.tally.remarks(), *self.label_remarks]


def _labelled_sources(pattern: str, options: ReadOptions) -> tuple[list[Source], list[str]]:
    """Return the files to read, and a remark on any texts beside brat's that have no .ann file."""
    sources = sources_of(pattern, options, labelled=True, by_model=True)
    has_brat, bare = any(source.format == "brat" for source in sources), []
    for source in (source for source in sources if not source.labelled):
        if not (has_brat and source.is_one_document) or source.unread:
            raise labels_error(source)
        bare.append(source.name)
    remark = f"Passed over {counted(len(bare), 'file')} with no .ann file: {listed(bare)}."
    return [source for source in sources if source.labelled], [remark] if bare else []


def read_dataset(
    pattern: str, options: ReadOptions, known: Mapping[str, str] | None = None
) -> Dataset:
    """Read labelled pairs. `known` gives a model's label for each of its relations' names."""
    sources, passed_over = _labelled_sources(pattern, options)
    kept, tally, name = [], Tally(), storage.shown(pattern)
    for batch in (batch for source in sources for batch in read_pairs(source)):
        kept.append(batch)
        tally += batch.tally
        if tally.pairs > MOST_PAIRS:
            raise RelextError(f"{name} has more labelled pairs than the limit of {MOST_PAIRS:,}.")
    rejects = concat(REJECTS, [batch.rejects for batch in kept])
    if not tally.pairs:
        first = "".join(f" {describe_reject(reject)}" for reject in rejects[:1].to_pylist())
        raise RelextError(f"{name} holds no usable pair.{first}")
    pairs = concat(PAIRS, [batch.pairs for batch in kept])
    counts = strings.counts(pairs["labels"].flatten().field("relation"))
    has_none = not pairs["labels"].value_lengths().to_numpy().all()
    changed, remarks = meanings_of(counts, has_none, options, known or {})
    return Dataset(
        relabelled(pairs, changed), rejects, tally, [*passed_over, *remarks], sources, changed
    )


def relabelled(pairs: pa.RecordBatch, changed: Mapping[str, Label]) -> pa.RecordBatch:
    """Return the pairs with some labels replaced. A new one may have a direction, or be none."""
    if not changed:
        return pairs
    rows, directed = [], pairs["directed"].to_pylist()
    for row, labels in enumerate(pairs["labels"].to_pylist()):
        found: dict[tuple[str, bool], None] = {}
        for label in labels or ():
            relation, tags = changed.get(label["relation"], (label["relation"], None))
            directed[row] &= tags is None
            if relation:
                found[relation, label["e2_is_subject"] != bool(tags and tags[0] > tags[1])] = None
        rows.append(None if labels is None else list(found))
    return replace(pairs, labels=rows, directed=directed)


def usual_spellings(pairs: pa.RecordBatch) -> list[str]:
    """Return each relation as it is most often written."""
    counts = strings.counts(pairs["labels"].flatten().field("relation"))
    usual = {relation_key(name): name for name, _ in reversed(counts.most_common())}
    return sorted(usual.values())


def true_answers(pairs: pa.RecordBatch, relations: Sequence[str]) -> list[set[tuple[str, bool]]]:
    """Return each pair's labels, spelled as in `relations` where they are there."""
    spelling = {relation_key(name): name for name in [*usual_spellings(pairs), *relations]}
    return [
        {(spelling[relation_key(one["relation"])], one["e2_is_subject"]) for one in labels}
        for labels in pairs["labels"].to_pylist()
    ]


def merge_repeats(pairs: pa.RecordBatch) -> pa.RecordBatch:
    """Join rows with the same text and mentions: tables give a row for each relation."""
    texts = pairs["text"].dictionary.dictionary_encode().indices.take(pairs["text"].indices)
    keys = [texts, *(pairs[f"{m}_{end}"] for m in ("e1", "e2") for end in ("start", "end"))]
    _, firsts, owners = np.unique(
        np.stack(keys, axis=1), axis=0, return_index=True, return_inverse=True
    )
    if len(firsts) == len(pairs):
        return pairs
    labels = pairs["labels"].to_pylist()
    for row, first in enumerate(firsts[owners]):
        labels[first] += [label for label in labels[row] if label not in labels[first]]
    return replace(pairs, labels=labels).take(np.sort(firsts))
