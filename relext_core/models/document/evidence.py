"""The document model's findings become pairs and decisions, like those of any classifier."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa
from numpy import ndarray

from relext_core.mentions.identity import entity_ids
from relext_core.models.decisions import Decisions
from relext_core.models.document.reader import Found
from relext_core.reading.sentences import Mentions
from relext_core.schemas import PAIRS, batch_of
from relext_core.text import strings

BETWEEN_SENTENCES = " … "


def document_numbers(sentences: pa.RecordBatch) -> ndarray:
    """Number the documents of SENTENCES in order."""
    return np.cumsum(np.diff(sentences["document_line"].to_numpy(), prepend=-1) != 0)


def mentions_of(
    found: Found, sentences: pa.RecordBatch, types: Sequence[str]
) -> tuple[Mentions, pa.Array]:
    """Return each sentence's mentions with their entities' ids, and those entities' names."""
    written = strings.slices(sentences["text"], found.sentences, found.starts, found.ends)
    names, kinds = written.take(found.entities), pa.array(types, pa.string()).take(found.types)
    ids = entity_ids(names, kinds, pa.nulls(len(names), pa.string()))
    return Mentions.of_rows(
        found.sentences, len(sentences), found.starts, found.ends, kinds, ids
    ), names


def _surest(found: Found, ids: pa.Array, documents: ndarray) -> ndarray:
    """Return the pairs in the text's order, with a fact only where its document shows it best."""
    keys = strings.hashes(ids)
    subjects, objects = keys[found.pairs.subjects], keys[found.pairs.objects]
    facts = np.flatnonzero((found.pairs.relations >= 0) & (subjects != objects))
    parts = [
        one[facts]
        for one in (
            objects,
            subjects,
            found.pairs.relations,
            documents[found.sentences[found.pairs.subjects]],
        )
    ]
    order = np.lexsort([-found.confidences[facts], *parts])
    is_first = np.zeros(len(facts), bool)
    for part in parts:
        is_first |= part[order] != np.roll(part[order], 1)
    is_first[:1] = True
    rows = np.concatenate([facts[order[is_first]], np.flatnonzero(found.pairs.relations < 0)])
    return rows[
        np.lexsort(
            (found.pairs.relations[rows], found.pairs.objects[rows], found.pairs.subjects[rows])
        )
    ]


def pairs_found(
    found: Found, sentences: pa.RecordBatch, types: Sequence[str]
) -> tuple[pa.RecordBatch, Decisions]:
    """Return PAIRS with a decision for each. A pair in two sentences has both as its text."""
    mentions, names = mentions_of(found, sentences, types)
    assert mentions.ids is not None and mentions.types is not None  # noqa: PT018
    rows = _surest(found, mentions.ids, document_numbers(sentences))
    subjects, objects = found.pairs.subjects[rows], found.pairs.objects[rows]
    first, second = np.minimum(subjects, objects), np.maximum(subjects, objects)
    earlier, later = found.sentences[first], found.sentences[second]
    is_far, texts = earlier != later, sentences["text"]
    joined = strings.join(texts.take(earlier[is_far]), BETWEEN_SENTENCES, texts.take(later[is_far]))
    numbers = np.where(is_far, len(texts) + np.cumsum(is_far) - 1, earlier).astype(np.int32)
    shifts = is_far * (np.diff(strings.view(texts)[1])[earlier] + len(BETWEEN_SENTENCES.encode()))
    columns = {
        name: strings.take(sentences[name], earlier)
        for name in ("line", "document", "document_line", "sentence_start")
    }
    for side, chosen, shift in (("e1", first, 0), ("e2", second, shifts)):
        columns |= {
            f"{side}_start": found.starts[chosen] + shift,
            f"{side}_end": found.ends[chosen] + shift,
            f"{side}_type": mentions.types.take(chosen),
            f"{side}_id": mentions.ids.take(chosen),
            f"{side}_name": names.take(chosen),
        }
    pairs = batch_of(
        PAIRS,
        **columns,
        text=pa.DictionaryArray.from_arrays(numbers, pa.concat_arrays([texts, joined])),
        later_sentence_start=sentences["sentence_start"].take(pa.array(later, mask=~is_far)),
        directed=np.zeros(len(rows), bool),
    )
    return pairs, Decisions(
        np.arange(len(rows)),
        found.pairs.relations[rows],
        subjects > objects,
        found.confidences[rows],
    )
