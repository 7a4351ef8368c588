"""Whole annotated texts: all their mentions, and their relations across sentences too."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from typing import NamedTuple

from relext_core.reading.formats import FORMATS
from relext_core.reading.labels import parse_label
from relext_core.reading.records import BadRecord, Sentence, converted
from relext_core.reading.source import Source
from relext_core.text.entity_types import standard_type

UNTYPED_MENTION = "MISC"
NO_NAME = -1  # in place of the entity of an anaphor that stands for no name

type Fact = tuple[int, str, int]  # subject entity, label and object entity
type Place = tuple[int, int]  # a mention's sentence, and its first byte there


class AnnotatedMention(NamedTuple):
    """A span of a sentence, in bytes."""

    sentence: int
    start: int
    end: int
    type: str
    entity: int


@dataclass
class Annotated:
    """One text, its mentions in order, and its facts."""

    sentences: list[str]
    mentions: list[AnnotatedMention]
    facts: set[Fact]
    # By default, what is not listed is false. These two take some of that back.
    read_for: frozenset[str] | None = None  # the only relations that were looked for
    unknown: set[Fact] = field(default_factory=set)
    is_sparse: bool = False  # its annotators left many facts out
    chances: dict[Fact, float] = field(default_factory=dict)  # a model's, which override `facts`
    anaphors: dict[Place, int] = field(default_factory=dict)  # their entities, where known
    guessed: frozenset[Place] = (
        frozenset()
    )  # anaphors that a model resolved, which teach it nothing
    # For an earlier and a later mention, the chance that their words state a relation, by its
    # label and whether the later one is its subject. It is -1 where that is not known.
    claims: dict[tuple[Place, Place], dict[tuple[str, bool], float]] = field(default_factory=dict)

    @property
    def targets(self) -> dict[Fact, float]:
        """Return the chance of each fact that may hold, or -1 where that is not known."""
        return dict.fromkeys(self.facts, 1.0) | self.chances | dict.fromkeys(self.unknown, -1.0)


def outermost(mentions: list[AnnotatedMention]) -> list[AnnotatedMention]:
    """Return the mentions in order, without those that overlap an earlier or a longer one."""
    kept: list[AnnotatedMention] = []
    for one in sorted(mentions, key=lambda one: (one.sentence, one.start, -one.end)):
        if one.start < one.end and (not kept or (kept[-1].sentence, kept[-1].end) <= one[:2]):
            kept.append(one)
    return kept


def _annotated(sentences: list[Sentence]) -> Annotated:
    """Where the record does not say which mentions are one entity, those of one name are."""
    whole, numbers, mentions = sentences[0], dict[object, int](), {}
    given = {place: at for at, places in enumerate(whole.entities) for place in places}
    links = list(whole.far_links)
    for row, sentence in enumerate(sentences):
        data = sentence.text.encode()
        for at, (start, end, kind, _) in enumerate(sentence.mentions):
            text, kind = data[start:end].decode(), standard_type(kind or "") or UNTYPED_MENTION
            entity = numbers.setdefault(
                given.get((row, at), (text.casefold().strip(), kind)), len(numbers)
            )
            mentions[row, at] = AnnotatedMention(row, start, end, kind, entity)
        links += [((row, head), label, (row, tail)) for head, tail, label in sentence.links]
    facts = {
        (mentions[head].entity, relation, mentions[tail].entity)
        for head, label, tail in links
        if (relation := parse_label(label).relation)
    }
    return Annotated([one.text for one in sentences], outermost(list(mentions.values())), facts)


def read_annotated(source: Source) -> Iterator[Annotated]:
    """Yield the texts of a file whose format marks every mention. Bad records are passed over."""
    if convert := FORMATS[source.format].annotate:
        for batch in FORMATS[source.format].records(source):
            for row, record in enumerate(batch.records):
                # brat makes an empty .ann file for a text that nobody has worked on yet.
                is_untouched = source.format == "brat" and not record.get("annotations", "").strip()
                if row not in batch.problems and not is_untouched:
                    with suppress(BadRecord):  # reading its pairs reports it
                        yield _annotated(converted(record, convert, source))
