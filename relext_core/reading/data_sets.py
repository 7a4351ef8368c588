"""These read the layouts of public data sets: OpenNRE, TACRED, FewRel, SpERT and DocRED."""

from collections import defaultdict
from collections.abc import Iterator
from typing import Any

from relext_core.errors import RelextError
from relext_core.reading.json_files import Parsed, in_batches, json_values
from relext_core.reading.labels import parse_label
from relext_core.reading.records import (
    Link,
    Mention,
    Record,
    Sentence,
    Tokenised,
    by_characters,
    link,
    optional,
)
from relext_core.reading.source import Source

_SIDES = (("h", "the head"), ("t", "the tail"))


def _pair(text: str, mentions: list[Mention], record: Record, labelled: bool) -> list[Sentence]:
    document = optional(record.get("docid", record.get("doc_id")))
    sentence = Sentence(text, mentions, directed=True, document=document)
    if labelled:
        given = record.get("relation")
        for one in given if isinstance(given, list) else [given]:
            label = link(0, 1, one, 2).label
            tags = parse_label(label).tags  # as in OpenNRE's copy of SemEval
            sentence.directed &= tags is None
            sentence.links.append(Link(1, 0, label) if tags == (2, 1) else Link(0, 1, label))
    return [sentence]


def _words(record: Record) -> list[str]:
    return record["tokens"] if "tokens" in record else record["token"]


def opennre(record: Record, labelled: bool) -> list[Sentence]:
    """Convert an OpenNRE record, whose offsets count tokens if it has any, or else characters."""
    tokens = Tokenised(_words(record)) if record.keys() & {"token", "tokens"} else None
    text = tokens.text if tokens else record["text"]
    mentions = []
    for key, role in _SIDES:
        start, end = record[key]["pos"]
        details = {name: record[key].get(name) for name in ("name", "type", "id")}
        if tokens:
            mentions.append(tokens.mention(start, end, role, **details))
        else:
            mentions.append(by_characters(text, start, end, role, **details))
    return _pair(text, mentions, record, labelled)


TREEBANK = dict(zip(["-LRB-", "-RRB-", "-LSB-", "-RSB-", "-LCB-", "-RCB-"], "()[]{}", strict=True))


def tacred(record: Record, labelled: bool) -> list[Sentence]:
    """Convert a TACRED record, whose token ranges include their ends."""
    tokens = Tokenised([TREEBANK.get(word, word) for word in _words(record)])
    mentions = [
        tokens.mention(
            record[f"{key}_start"], record[f"{key}_end"] + 1, role, type=record.get(f"{key}_type")
        )
        for key, role in (("subj", "the subject"), ("obj", "the object"))
    ]
    return _pair(tokens.text, mentions, record, labelled)


def fewrel_records(source: Source) -> Iterator[Parsed]:
    """Yield the records of a FewRel file, which is one object that lists them by label."""

    def records() -> Iterator[Any]:
        for value in json_values(source):
            if not isinstance(value, dict) or not all(isinstance(v, list) for v in value.values()):
                raise RelextError(f"{source.name} is not FewRel: an object of lists, by label.")
            for label, listed in value.items():
                yield from (r | {"relation": label} if isinstance(r, dict) else r for r in listed)

    return in_batches(records())


def fewrel(record: Record, labelled: bool) -> list[Sentence]:
    """Convert a FewRel record, taking each entity's first occurrence."""
    tokens = Tokenised(_words(record))
    mentions = []
    for key, role in _SIDES:
        name, identifier, (first, *_) = record[key]
        mentions.append(tokens.mention(first[0], first[-1] + 1, role, name=name, id=identifier))
    return _pair(tokens.text, mentions, record, labelled)


def spert(record: Record, labelled: bool) -> list[Sentence]:
    """Convert a SpERT record, whose relations refer to its entities by position."""
    tokens = Tokenised(_words(record))
    mentions = [
        tokens.mention(entity["start"], entity["end"], "an entity", type=entity.get("type"))
        for entity in record["entities"]
    ]
    relations = record.get("relations", ()) if labelled else ()
    links = [link(r["head"], r["tail"], r["type"], len(mentions)) for r in relations]
    return [Sentence(tokens.text, mentions, links, document=optional(record.get("orig_id")))]


def docred(record: Record, labelled: bool) -> list[Sentence]:
    """Convert a DocRED document. A label holds wherever a sentence mentions both entities."""
    tokenised = dict(enumerate(map(Tokenised, record["sents"])))
    title = optional(record.get("title"))
    sentences = [Sentence(tokens.text, document=title) for tokens in tokenised.values()]
    places: list[dict[int, list[int]]] = []  # entity, then sentence, then its mentions there
    for entity in record["vertexSet"]:
        places.append(defaultdict(list))
        for given in entity:
            at, (start, end) = given["sent_id"], given["pos"]
            mention = tokenised[at].mention(start, end, "an entity", type=given.get("type"))
            places[-1][at].append(len(sentences[at].mentions))
            sentences[at].mentions.append(mention)
    entities = [[(at, one) for at in where for one in where[at]] for where in places]
    sentences[0].entities = entities
    for given in record.get("labels", ()) if labelled else ():
        head, tail, label = link(given["h"], given["t"], given["r"], len(places))
        shared = places[head].keys() & places[tail].keys()
        if not shared and entities[head] and entities[tail]:
            sentences[0].far_links.append((entities[head][0], label, entities[tail][0]))
        for at in shared:
            sentences[at].links += [
                Link(h, t, label) for h in places[head][at] for t in places[tail][at]
            ]
    return sentences
