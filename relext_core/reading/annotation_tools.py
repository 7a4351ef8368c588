"""These read doccano, Prodigy and Label Studio exports, whose numbering is never an entity's id."""

from typing import Any

from relext_core.reading import standoff
from relext_core.reading.records import (
    BadRecord,
    Mention,
    Record,
    Sentence,
    Span,
    by_characters,
    in_code_points,
)
from relext_core.text.spelling import same_name


def _sentences(
    text: str, mentions: dict[Any, Mention], relations: list[tuple[Any, Any, Any]], document: Any
) -> list[Sentence]:
    sentences, places = standoff.split(text, mentions, document)
    standoff.relate(sentences, places, relations)
    return sentences


def doccano(record: Record, labelled: bool) -> list[Sentence]:
    """Convert a doccano record, whose offsets usually count UTF-16 units, into sentences."""
    text, entities = record["text"], record["entities"]
    offsets = [(entity["start_offset"], entity["end_offset"], None) for entity in entities]
    spans = in_code_points(text, offsets, usually_utf16=True)
    mentions = {
        entity.get("id", number): by_characters(
            text, *span[:2], "an entity", type=entity.get("label")
        )
        for number, (entity, span) in enumerate(zip(entities, spans, strict=True))
    }
    given = record.get("relations", ()) if labelled else ()
    relations = [(r["from_id"], r["to_id"], r["type"]) for r in given]
    return _sentences(text, mentions, relations, record.get("id"))


def prodigy(record: Record, labelled: bool) -> list[Sentence]:
    """Convert a Prodigy task into sentences. Its labels count only if it was accepted."""
    if labelled and record.get("answer", "accept") != "accept":
        raise BadRecord(f'its answer is "{record["answer"]}", so its labels do not count')
    text, given = record["text"], record.get("relations", ())
    ends = [(relation["head_span"], relation["child_span"]) for relation in given]
    mentions: dict[Any, Mention] = {}
    # A relation can join plain tokens, which `spans` does not list.
    listed = [*record.get("spans", ()), *(span for both in ends for span in both)]
    offsets = [(span["start"], span["end"], span.get("text")) for span in listed]
    converted = in_code_points(text, offsets, usually_utf16=False)
    for span, (start, end, name) in zip(listed, converted, strict=True):
        mention = by_characters(text, start, end, "a span", name=name, type=span.get("label"))
        mentions.setdefault((span["start"], span["end"]), mention)
    relations = [
        ((head["start"], head["end"]), (child["start"], child["end"]), relation["label"])
        for (head, child), relation in zip(ends, given, strict=True)
        if labelled
    ]
    return _sentences(text, mentions, relations, record.get("_input_hash"))


def _annotated_text(data: Record, regions: list[Record]) -> tuple[str, list[Span]]:
    """Return the field of a task that its regions lie in, and their spans."""

    def spans_in(text: str) -> list[Span]:
        spans = []
        for value in (region["value"] for region in regions):
            if (name := value.get("text")) and name not in text:
                name = name.replace("\\n", "\n").replace("\\r", "\r")  # as the tool writes them
            spans.append((value["start"], value["end"], name))
        return in_code_points(text, spans, usually_utf16=False)

    def merit(field: str) -> tuple[Any, ...]:
        text = data[field]
        fitting = sum(bool(name) and same_name(name, text[a:b]) for a, b, name in spans_in(text))
        is_named = any(region.get("to_name") == field for region in regions)
        return fitting, is_named, field == "text", " " in text.strip(), len(text)

    text = data[max((field for field in data if isinstance(data[field], str)), key=merit)]
    return text, spans_in(text)


def label_studio(record: Record, labelled: bool) -> list[Sentence]:
    """Convert a task's ground truth if one is marked, or else its last annotation."""
    done = [one for one in record.get("annotations", ()) if not one.get("was_cancelled")]
    if not done:
        raise BadRecord("the task has no annotation")
    results = max(reversed(done), key=lambda one: bool(one.get("ground_truth")))["result"]
    regions = [result for result in results if result["type"] == "labels"]
    text, spans = _annotated_text(record["data"], regions)
    mentions, relations = {}, []
    for region, (start, end, name) in zip(regions, spans, strict=True):
        kind = next(iter(region["value"].get("labels") or ()), None)
        mentions[region["id"]] = by_characters(text, start, end, "a region", name=name, type=kind)
    for result in results:
        if result["type"] == "relation" and labelled:
            ends = result["from_id"], result["to_id"]
            ways = {"right": [ends], "left": [ends[::-1]], "bi": [ends, ends[::-1]]}
            for head, tail in ways[result.get("direction", "right")]:
                relations += [(head, tail, label) for label in result.get("labels") or [None]]
    return _sentences(text, mentions, relations, record.get("id"))
