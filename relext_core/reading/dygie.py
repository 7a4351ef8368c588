"""This reads DyGIE's layout, in which SciERC, ACE and GENIA are usually shared."""

from bisect import bisect_right
from itertools import accumulate
from typing import Any

from relext_core.reading import standoff
from relext_core.reading.data_sets import TREEBANK
from relext_core.reading.records import BadRecord, Record, Sentence, Tokenised, optional


def is_dygie(record: Record) -> bool:
    """Return whether a record has sentences of tokens, and lists of annotations for each."""
    sentences = record.get("sentences")
    marks = record.get("ner") or record.get("predicted_ner") or record.get("relations")
    return all(
        isinstance(one, list) and one and isinstance(one[0], list) for one in (sentences, marks)
    )


def _every(record: Record, field: str) -> list[Any]:
    return [one for sentence in record.get(field) or () for one in sentence]


def dygie(record: Record, labelled: bool) -> list[Sentence]:
    """Convert a DyGIE document, whose token offsets run over all of it and include their ends."""
    tokenised = [Tokenised([TREEBANK.get(w, w) for w in words]) for words in record["sentences"]]
    firsts = list(accumulate(map(len, record["sentences"]), initial=0))
    sentences = [Sentence(one.text, document=optional(record.get("doc_key"))) for one in tokenised]
    for at, listed in enumerate(record.get("ner") or ()):
        if any(end < firsts[at] for _, end, *_ in listed):
            raise BadRecord(
                f"an entity of sentence {at + 1} lies before it. Count tokens from the "
                "document's start, not the sentence's"
            )
    entities = _every(record, "ner" if "ner" in record else "predicted_ner")
    relations = [((a, b), (c, d), label) for a, b, c, d, label, *_ in _every(record, "relations")]
    types = {extent: None for head, tail, _ in relations for extent in (head, tail)}
    types |= {(start, end): kind for start, end, kind, *_ in reversed(entities)}
    places: standoff.Places = {}
    for (start, end), kind in sorted(types.items()):
        at = bisect_right(firsts, start) - 1
        if not (0 <= start <= end < firsts[-1] and end < firsts[at + 1]):
            raise BadRecord(
                f"the tokens {start} to {end} do not lie in one sentence. Count them from 0 over "
                "the whole document, end included"
            )
        places[start, end] = at, len(sentences[at].mentions)
        sentences[at].mentions.append(
            tokenised[at].mention(start - firsts[at], end + 1 - firsts[at], "an entity", type=kind)
        )
    standoff.relate(sentences, places, relations if labelled else ())
    sentences[0].entities = standoff.joined(
        [places[start, end] for start, end in cluster if (start, end) in places]
        for cluster in record.get("clusters") or ()
    )
    return sentences
