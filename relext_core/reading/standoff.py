"""A text whose mentions are given apart from it, by offsets, is cut into sentences here."""

import re
import unicodedata
from bisect import bisect_right
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from relext_core.reading.records import (
    Link,
    Mention,
    Place,
    Sentence,
    Span,
    in_code_points,
    link,
    optional,
)
from relext_core.text.spelling import plain_text
from relext_core.text.splitter import sentence_spans

type Places = dict[Any, Place]  # by a mention's key in its file
type Relation = tuple[Any, Any, Any]  # the subject's key, the object's key and the label


def _letters(text: str) -> str:
    return re.sub(r"[\W_]", "", plain_text(text).casefold())


def fits(text: str, span: Span) -> bool:
    """Return whether a span holds its name. Tools drop or change a name's punctuation."""
    start, end, name = span
    return 0 <= start < end <= len(text) and (
        not name or text[start:end] == name or _letters(text[start:end]) == _letters(name)
    )


def best_fit(texts: Iterable[str], spans: list[Span]) -> tuple[str, list[Span]]:
    """Return the form of a text that the spans were counted in, and the spans in code points.

    Each form is also tried with its accents composed, since some systems take them apart.
    """

    def merit(way: tuple[str, list[Span]]) -> tuple[int, int]:
        text, found = way
        exact = sum(text[start:end] == name for start, end, name in found)
        return exact, exact if exact == len(found) else sum(fits(text, one) for one in found)

    forms = [form for text in texts for form in (text, unicodedata.normalize("NFC", text))]
    ways = (
        (text, in_code_points(text, spans, usually_utf16=False)) for text in dict.fromkeys(forms)
    )
    return max(ways, key=merit)


def split(
    text: str, mentions: Mapping[Any, Mention], document: Any, breaks: Sequence[int] = ()
) -> tuple[list[Sentence], Places]:
    """Split a text at its sentence ends and at the bytes in `breaks`, but never in a mention.

    Mentions of the same words become one.
    """
    data = text.encode()
    _, starts, _ = sentence_spans(pa.array([text], pa.string()))
    starts = np.union1d(starts[1:], np.array(breaks, int))
    inside = np.zeros(len(data) + 1, bool)
    for mention in mentions.values():
        inside[mention.start + 1 : mention.end] = True
    cuts = [0, *starts[~inside[starts]].tolist()]
    sentences = [
        Sentence(data[start:end].decode(), document=optional(document))
        for start, end in zip(cuts, [*cuts[1:], len(data)], strict=True)
    ]
    by_span: dict[tuple[int, int], Place] = {}
    for mention in mentions.values():
        if mention[:2] not in by_span:
            at = bisect_right(cuts, mention.start) - 1
            by_span[mention[:2]] = at, len(sentences[at].mentions)
            moved = mention._replace(start=mention.start - cuts[at], end=mention.end - cuts[at])
            sentences[at].mentions.append(moved)
    return sentences, {key: by_span[mention[:2]] for key, mention in mentions.items()}


def relate(sentences: list[Sentence], places: Places, relations: Iterable[Relation]) -> None:
    """Give the sentences their relations, whether within one sentence or across two."""
    for head_key, tail_key, label in relations:
        (at, head), (other, tail) = (places.get(key, (0, -1)) for key in (head_key, tail_key))
        checked = link(head, tail, label, len(places))
        if at == other:
            sentences[at].links.append(Link(head, tail, checked.label))
        else:
            sentences[0].far_links.append(((at, head), checked.label, (other, tail)))


def joined(groups: Iterable[Iterable[Place]]) -> list[list[Place]]:
    """Return the entities that result when groups of mentions that share one are joined."""
    entities: dict[Place, set[Place]] = {}
    for group in groups:
        entity = set[Place]().union(*(entities.get(place, {place}) for place in group))
        entities |= dict.fromkeys(entity, entity)
    return sorted(sorted(entity) for place, entity in entities.items() if place == min(entity))
