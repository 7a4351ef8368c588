"""This reads brat's standoff format: a text file, and an `.ann` file of annotations beside it."""

import posixpath
import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import islice, permutations

import numpy as np

from relext_core import storage
from relext_core.reading import spans, standoff
from relext_core.reading.head import Head, read_head
from relext_core.reading.json_files import Parsed
from relext_core.reading.parsing.plain_text import wrapping_width
from relext_core.reading.records import BadRecord, Mention, Record, Sentence, Span, by_characters
from relext_core.reading.source import LONGEST_RECORD, NOT_UTF8, Source
from relext_core.storage.inputs import brat_text

_ANNOTATION = re.compile(r"(?:[TREAMN#]\w*|\*)\s")
_NUMBERED = re.compile(r"[TR]\d+\s")
_ENTITY = re.compile(r"(T\S*)\s+([^\t]+?) +(\d+ +\d+(?: *; *\d+ +\d+)*)(?:\s(.*))?")
_RELATION = re.compile(r"R\S*\s+([^\t]+?) +([^\s:]+):(\S+) +([^\s:]+):(\S+)(?:\t.*)?")
_EVENT = re.compile(r"(E\S*)\s+\S+:(T\S*)")
_REFERENCE = re.compile(r"N\S*\s+\S+ +(\S+) +(?i:wikidata:)?(\S+)")
_GROUP = re.compile(r"\*\S*\s+(\S+) +([^\t]+)")


@dataclass
class _Annotations:
    types: dict[str, str] = field(default_factory=dict)
    fragments: list[tuple[str, Span]] = field(default_factory=list)
    triggers: dict[str, str] = field(default_factory=dict)  # by event
    ids: dict[str, str] = field(default_factory=dict)
    relations: list[standoff.Relation] = field(default_factory=list)
    equivalents: list[list[str]] = field(default_factory=list)


def is_brat(head: Head) -> bool:
    """Return whether a file is named as brat's annotations are, and is empty or holds some."""
    lines = head.filled_lines[:20] if head.suffix == ".ann" else None
    return lines is not None and (not lines or any(map(_ANNOTATION.match, lines)))


def _content(source: Source) -> str:
    with source.opened() as file:
        data = file.read(LONGEST_RECORD + 1)
    if len(data) > LONGEST_RECORD:
        raise BadRecord(f"{source.name} is longer than the limit of {LONGEST_RECORD >> 20} MB")
    try:
        return data.decode()
    except UnicodeError:
        raise BadRecord(f"in {posixpath.basename(source.name)}, {NOT_UTF8}") from None


def brat_records(source: Source) -> Iterator[Parsed]:
    """Yield the one record that an `.ann` file and its text make."""
    path, record, problems = brat_text(source.path), {}, {}
    try:
        if not path:
            raise BadRecord("it has no annotations. Put an .ann file of the same name beside it")
        if not storage.stat(path):
            raise BadRecord("its text is missing. Put a .txt file of the same name beside it")
        text, _ = read_head(Source(path=path), any_bytes=True)
        name = posixpath.basename(text.name).rpartition(".txt")[0]
        record = {"id": name, "text": _content(text), "annotations": _content(source)}
    except BadRecord as error:
        problems[0] = str(error)
    yield Parsed(np.ones(1, int), [record], problems)


def _fragments(offsets: str, name: str) -> list[Span]:
    """Return the parts of a mention. Its name joins theirs with spaces."""
    parts, at = [], 0
    for start, end in (map(int, part.split()) for part in offsets.split(";")):
        parts.append((start, end, name[at : at + end - start]))
        at += end - start + 1
    if len(parts) == 1:
        return [(*parts[0][:2], name)]
    return parts if at - 1 == len(name) else [(start, end, "") for start, end, _ in parts]


def _parsed(annotations: str) -> _Annotations:
    found = _Annotations()
    for number, line in enumerate(re.split(r"\r\n?|\n", annotations.lstrip("\ufeff")), 1):
        if match := _ENTITY.fullmatch(line := line.strip()):
            key, kind, offsets, name = match.groups("")
            if key in found.types:
                raise BadRecord(f"{key} is defined twice. Give each mention its own number")
            found.types[key] = kind
            found.fragments += [(key, span) for span in _fragments(offsets, name)]
        elif match := _RELATION.fullmatch(line):
            label, role, head, _, tail = match.groups()
            is_turned = role.lower() == "arg2"
            found.relations.append((tail, head, label) if is_turned else (head, tail, label))
        elif _NUMBERED.match(line):
            raise BadRecord(
                f"the annotation on line {number} is malformed. Write it as "
                "T1<TAB>Person 0 3<TAB>Ada, or as R1<TAB>born_in Arg1:T1 Arg2:T2"
            )
        elif match := _EVENT.match(line):
            found.triggers[match[1]] = match[2]
        elif match := _REFERENCE.match(line):
            found.ids.setdefault(match[1], match[2])
        elif match := _GROUP.match(line):
            if match[1].lower().startswith("equiv"):
                found.equivalents.append(match[2].split())
            else:  # brat stores any symmetric and transitive relation in this way
                found.relations += [(*ends, match[1]) for ends in permutations(match[2].split(), 2)]
    return found


def _forms(text: str) -> list[str]:
    """Return a text as it may have been when it was annotated. Git and editors change line ends."""
    bare = text.removeprefix("\ufeff")
    unix = re.sub(r"\r\n?", "\n", bare)
    forms = [bare, unix, unix.replace("\n", "\r\n")]
    return forms + [f" {form}" for form in forms]  # as a byte order mark counts


def _breaks(text: str) -> list[int]:
    """Return where lines start in bytes or, if the text is wrapped, where paragraphs do."""
    filled = list(
        islice(((at, one) for at, one in enumerate(text.split("\n")) if one.strip()), 500)
    )
    is_wrapped = filled and wrapping_width([at for at, _ in filled], [one for _, one in filled])
    gap = rb"\n\s*\n\s*" if is_wrapped else rb"[\r\n]\s*"
    data = text.encode().rstrip()
    return [found.end() for found in re.finditer(gap, data) if found.start()]


def _mentions(text: str, found: _Annotations, fragments: list[Span]) -> dict[str, Mention]:
    """Return each mention, from its first part to its last."""
    extents: dict[str, tuple[int, int]] = {}
    for (key, _), (start, end, name) in zip(found.fragments, fragments, strict=True):
        first_line = end if (at := text.find("\n", start, end)) < 0 else at  # a name ends there
        if not any(standoff.fits(text, (start, stop, name)) for stop in (end, first_line)):
            problem = spans.disagreement(key, name, text[start:end])
            raise BadRecord(f"{problem}. Was the text edited after it was annotated?")
        low, high = extents.get(key, (start, end))
        extents[key] = min(low, start), max(high, end)
    return {
        key: by_characters(
            text,
            start,
            end,
            key,
            name=text[start:end],
            type=found.types[key],
            id=found.ids.get(key),
        )
        for key, (start, end) in sorted(extents.items(), key=lambda item: item[1])
    }


def brat(record: Record, labelled: bool) -> list[Sentence]:
    """Convert a brat document. An event's trigger is a mention only if a relation names it."""
    found = _parsed(record["annotations"])
    text, fragments = standoff.best_fit(_forms(record["text"]), [s for _, s in found.fragments])
    relations = [
        (found.triggers.get(head, head), found.triggers.get(tail, tail), label)
        for head, tail, label in found.relations
    ]
    unused = set(found.triggers.values()).difference(*(ends[:2] for ends in relations))
    mentions = {k: one for k, one in _mentions(text, found, fragments).items() if k not in unused}
    sentences, places = standoff.split(text, mentions, record["id"], _breaks(text))
    standoff.relate(sentences, places, relations if labelled else ())
    data, alike = text.encode(), defaultdict(list)
    for key, one in mentions.items():
        alike[one.id or (data[one.start : one.end].decode().casefold(), one.type)].append(key)
    groups = [*alike.values(), *found.equivalents]
    sentences[0].entities = standoff.joined([places[k] for k in g if k in places] for g in groups)
    return sentences
