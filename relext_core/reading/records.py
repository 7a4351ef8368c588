"""The readers of data sets share these plain objects for a record's sentences."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from itertools import accumulate
from typing import Any, NamedTuple

import pyarrow as pa

from relext_core.reading import spans
from relext_core.reading.json_files import Parsed
from relext_core.reading.source import NOT_UTF8, Source
from relext_core.schemas import SENTENCES, batch_of
from relext_core.text.spelling import same_name

type Record = dict[str, Any]


type Place = tuple[int, int]  # a sentence, and a mention in it


class BadRecord(Exception):
    """A record must be rejected. The message is the reason."""


class Mention(NamedTuple):
    """A mention is the span of an entity within its sentence."""

    start: int  # in bytes
    end: int
    type: str | None = None
    id: str | None = None


class Link(NamedTuple):
    """A link labels two of a sentence's mentions, given by position."""

    head: int
    tail: int
    label: str


@dataclass
class Sentence:
    """This is one row of SENTENCES as a plain object."""

    text: str
    mentions: list[Mention] = field(default_factory=list)
    links: list[Link] = field(default_factory=list)
    directed: bool = False
    document: str | None = None
    # A record's first sentence holds what concerns several.
    far_links: list[tuple[Place, str, Place]] = field(default_factory=list)
    entities: list[list[Place]] = field(default_factory=list)

    @property
    def crossing(self) -> int:
        """How many of the record's labels join two sentences."""
        return len(self.far_links)


def optional(value: Any) -> str | None:
    """Return a value as text, or None for None. A lone surrogate raises UnicodeError."""
    return None if value is None else str(value).encode().decode()


def _mention(text: str, start: int, end: int, role: str, name: Any, type: Any, id: Any) -> Mention:
    if name and not same_name(str(name), text[start:end]):
        raise BadRecord(spans.disagreement(role, name, text[start:end]))
    return Mention(
        len(text[:start].encode()), len(text[:end].encode()), optional(type), optional(id)
    )


def cuts_word(text: str, start: int, end: int) -> bool:
    """Return whether a span of code points starts or ends inside a word."""
    edges = (text[max(at - 1, 0) : at + 1] for at in (start, end))
    return any(len(edge) == 2 and all(map(spans.is_word_character, edge)) for edge in edges)


type Span = tuple[int, int, Any]  # a start, an end, and the name if one is given


def in_code_points(text: str, given: list[Span], *, usually_utf16: bool) -> list[Span]:
    """Return the spans in code points. Tools written in JavaScript count an emoji as two.

    The way of counting that fits the text best is taken, and the tool's usual one if both do.
    """
    if not text or max(text) <= "\uffff":
        return given
    units = accumulate((1 + (character > "\uffff") for character in text), initial=0)
    points = {unit: point for point, unit in enumerate(units)}
    as_units = [(points.get(start, -1), points.get(end, -1), name) for start, end, name in given]

    def faults(span: Span) -> int:
        start, end, name = span
        if not 0 <= start < end <= len(text):
            return 3
        words = text[start:end]
        if name:
            return 0 if same_name(str(name), words) else 2
        ragged = 0 if words[0].isalnum() and words[-1].isalnum() else 1
        return ragged + (2 if cuts_word(text, start, end) else 0)

    ways = [as_units, given] if usually_utf16 else [given, as_units]
    return min(ways, key=lambda way: sum(map(faults, way)))


def by_characters(
    text: str,
    start: int,
    end: int,
    role: str,
    *,
    name: Any = None,
    type: Any = None,
    id: Any = None,
) -> Mention:
    """Return the mention at character offsets, or raise BadRecord if they do not fit."""
    if not 0 <= start < end <= len(text):
        raise BadRecord(f"the offsets {start} to {end} of {role} are outside the text")
    if not name and cuts_word(text, start, end) and max(text[:end]) > "\uffff":
        raise BadRecord(spans.cut_word(role, text[start:end]))
    return _mention(text, start, end, role, name, type, id)


class Tokenised:
    """This joins tokens into one text, with spaces between them."""

    def __init__(self, tokens: list[str]) -> None:
        if not isinstance(tokens, list):
            raise BadRecord("the tokens are not a list")
        self.text = " ".join(tokens)
        self._starts = [0, *accumulate(len(token) + 1 for token in tokens)]

    def mention(
        self, start: int, end: int, role: str, *, name: Any = None, type: Any = None, id: Any = None
    ) -> Mention:
        """Return the mention at token offsets, or raise BadRecord if they do not fit."""
        count = len(self._starts) - 1
        if not 0 <= start < end <= count:
            raise BadRecord(
                f"the token offsets {start} to {end} of {role} are outside the sentence's "
                f"{count} tokens. Are they character offsets?"
            )
        return _mention(self.text, self._starts[start], self._starts[end] - 1, role, name, type, id)


def link(head: int, tail: int, label: Any, count: int) -> Link:
    """Return a label between two of `count` entities, or raise BadRecord if it is unsound."""
    if not (0 <= head < count and 0 <= tail < count):
        raise BadRecord(f'the relation "{label}" names an entity that is not listed')
    text = optional(label)
    if not isinstance(label, str | int) or not text or not text.strip():
        raise BadRecord("a label is missing. Write none for no relation")
    return Link(int(head), int(tail), text)


Convert = Callable[[dict[str, Any], bool], list[Sentence]]  # a record; whether to read labels


def converted(record: dict[str, Any], convert: Convert, source: Source) -> list[Sentence]:
    """Return a record's sentences, or raise BadRecord with what is wrong with it."""
    try:
        sentences = convert(record, source.labelled)
        for sentence in sentences:
            sentence.text.encode()
    except UnicodeError:
        raise BadRecord(NOT_UTF8) from None
    except KeyError as error:
        raise BadRecord(f"the field {error} is missing") from None
    except (TypeError, ValueError, IndexError, AttributeError) as error:
        raise BadRecord(f"the record is not laid out as in {source.format}: {error}") from None
    return sentences or [Sentence("")]


def read_records(
    batches: Iterable[Parsed], convert: Convert, source: Source
) -> Iterator[pa.RecordBatch]:
    """Convert records into SENTENCES batches. A bad record becomes a row with a problem."""
    for numbers, records, problems in batches:
        rows: list[tuple[int, Sentence, str | None]] = []
        for row, (number, record) in enumerate(zip(numbers.tolist(), records, strict=True)):
            try:
                if row in problems:
                    raise BadRecord(problems[row])
                rows += [(number, one, None) for one in converted(record, convert, source)]
            except BadRecord as error:
                rows.append((number, Sentence(""), str(error).encode(errors="replace").decode()))
        fields = ["document", "text", "mentions", "directed", "crossing"]
        if source.labelled:
            fields.append("links")
        yield batch_of(
            SENTENCES,
            line=[number for number, _, _ in rows],
            problem=[problem for _, _, problem in rows],
            **{name: [getattr(sentence, name) for _, sentence, _ in rows] for name in fields},
        )
