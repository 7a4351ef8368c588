"""The document model's findings become pairs and decisions, like those of any classifier."""

import re
from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy import ndarray

from relext_core.mentions.keys import name_keys
from relext_core.mentions.naming import Named, plain_ids
from relext_core.mentions.territories import territories
from relext_core.models.decisions import Decisions
from relext_core.models.document.confidence import GUESS
from relext_core.models.document.entities import Entities, document_numbers
from relext_core.models.document.reader import Found
from relext_core.schemas import ORIGIN, PAIRS, batch_of
from relext_core.text import strings
from relext_core.text.modality import ASSERTED, wording_in

BETWEEN_SENTENCES = " … "


_OF_WORDS = re.compile("language|ethnic|speak", re.I)  # here "French" does not stand for France


def _objects(found: Found, entities: Entities, labels: Sequence[str]) -> Named:
    """Return the entity that is each pair's object."""
    rows, ids = found.pairs.objects, entities.mentions.ids
    assert ids is not None
    is_language = np.array([*(bool(_OF_WORDS.search(one)) for one in labels), False])[
        found.pairs.relations
    ]
    ids, names, written = (one.take(rows) for one in (ids, entities.names, entities.written))
    is_language &= np.asarray(pc.is_in(ids, territories().ids))
    is_language[is_language] = territories().adjectives(name_keys(written.filter(is_language))) >= 0
    written = written.filter(is_language)
    return Named(
        *(
            pc.replace_with_mask(all_, is_language, own)
            for all_, own in ((ids, plain_ids(written)), (names, written))
        )
    )


def _merits(found: Found, facts: ndarray, texts: pa.Array) -> ndarray:
    """Return some pairs' confidences, lowered where their one sentence does not assert them."""
    sides, merits = [one[facts] for one in found.pairs[:2]], found.confidences[facts]
    rows = np.flatnonzero(found.sentences[sides[0]] == found.sentences[sides[1]])
    spans = np.array([edge[one[rows]] for one in sides for edge in (found.starts, found.ends)])
    rows = rows[wording_in(texts, found.sentences[sides[0][rows]], spans).modalities != ASSERTED]
    merits[rows] = merits[rows].clip(max=GUESS + 0.01)
    return merits


def _surest(
    found: Found, subjects: ndarray, objects: ndarray, sentences: pa.RecordBatch
) -> ndarray:
    """Return the pairs in the text's order, with a fact only where its document shows it best."""
    pairs, documents = found.pairs, document_numbers(sentences)
    facts = np.flatnonzero((pairs.relations >= 0) & (subjects != objects))
    keys = objects, subjects, pairs.relations, documents[found.sentences[pairs.subjects]]
    parts = [one[facts] for one in keys]
    order = np.lexsort([-_merits(found, facts, sentences["text"]), *parts])
    is_first = np.zeros(len(facts), bool)
    for part in parts:
        is_first |= part[order] != np.roll(part[order], 1)
    is_first[:1] = True
    rows = np.concatenate([facts[order[is_first]], np.flatnonzero(pairs.relations < 0)])
    return rows[np.lexsort((pairs.relations[rows], pairs.objects[rows], pairs.subjects[rows]))]


def pairs_found(
    found: Found, sentences: pa.RecordBatch, entities: Entities, labels: Sequence[str]
) -> tuple[pa.RecordBatch, Decisions]:
    """Return PAIRS with a decision for each. A pair in two sentences has both as its text."""
    mentions, pairs = entities.mentions, found.pairs
    assert mentions.ids is not None and mentions.types is not None  # noqa: PT018
    targets = _objects(found, entities, labels)
    keys = strings.hashes(mentions.ids)[pairs.subjects], strings.hashes(targets.ids)
    rows = _surest(found, *keys, sentences)
    subjects, objects = pairs.subjects[rows], pairs.objects[rows]
    first, second = np.minimum(subjects, objects), np.maximum(subjects, objects)
    earlier, later = found.sentences[first], found.sentences[second]
    is_far, texts = earlier != later, sentences["text"]
    joined = strings.join(texts.take(earlier[is_far]), BETWEEN_SENTENCES, texts.take(later[is_far]))
    numbers = np.where(is_far, len(texts) + np.cumsum(is_far) - 1, earlier).astype(np.int32)
    shifts = is_far * (np.diff(strings.view(texts)[1])[earlier] + len(BETWEEN_SENTENCES.encode()))
    columns = {name: strings.take(sentences[name], earlier) for name in ORIGIN}
    columns["sentence_end"] = sentences["sentence_end"].take(later)
    ids, names = map(pa.concat_arrays, zip((mentions.ids, entities.names), targets, strict=True))
    for side, chosen, shift in (("e1", first, 0), ("e2", second, shifts)):
        named = np.where(chosen == objects, len(found.starts) + rows, chosen)
        columns |= {
            f"{side}_start": found.starts[chosen] + shift,
            f"{side}_end": found.ends[chosen] + shift,
            f"{side}_type": mentions.types.take(chosen),
            f"{side}_id": ids.take(named),
            f"{side}_name": names.take(named),
        }
    batch = batch_of(
        PAIRS,
        **columns,
        text=pa.DictionaryArray.from_arrays(numbers, pa.concat_arrays([texts, joined])),
        later_sentence_start=sentences["sentence_start"].take(pa.array(later, mask=~is_far)),
        directed=np.zeros(len(rows), bool),
    )
    return batch, Decisions(
        np.arange(len(rows)), pairs.relations[rows], subjects > objects, found.confidences[rows]
    )
