"""This reads PubTator: titles and abstracts, their mentions, and relations between ids."""

import re
from collections import defaultdict
from collections.abc import Iterator
from itertools import pairwise, product

import numpy as np

from relext_core.reading import spans, standoff
from relext_core.reading.head import Head
from relext_core.reading.json_files import Parsed
from relext_core.reading.records import BadRecord, Link, Place, Record, Sentence, by_characters
from relext_core.reading.source import Source, blocks, lines_of

BOUNDARY = re.compile(rb"[\r\n](?=[^|\s]+\|t\|)")
_PASSAGE = re.compile(r"([^|\s]+)\|([a-z])\|(.*)", re.DOTALL)
_VARIANT = re.compile(r"\|(SUB|DEL|INS|INDEL|DELINS|DUP|FS|Allele)\|", re.IGNORECASE)
_NO_IDS = frozenset(["", "-", "-1", "None"])
_SPECIES = ("species", "organismtaxon")


def is_pubtator(head: Head) -> bool:
    """Return whether a file begins with a title, and a line that has the same document's id."""
    if "|t|" not in head.text[:1000]:
        return False
    lines = head.filled_lines[:6]
    return any(
        (title := re.match(r"([^|\s]+)\|t\|", line))
        and after.startswith((f"{title[1]}|a|", f"{title[1]}\t"))
        for line, after in pairwise(lines)
    )


def pubtator_records(source: Source) -> Iterator[Parsed]:
    """Yield a file's documents, each as its lines, numbered by the line of its title."""
    for lines in map(lines_of, blocks(source, BOUNDARY)):
        numbers, records, problems = [], list[Record](), dict[int, str]()
        for row, line in enumerate(lines.texts.to_pylist()):
            if line.startswith("#"):
                continue
            if not records or ((found := _PASSAGE.match(line)) and found[2] == "t"):
                numbers.append(lines.numbers[row])
                records.append({"lines": []})
            records[-1]["lines"].append(line)
            if row in lines.problems:
                problems[len(records) - 1] = lines.problems[row]
        if records:
            yield Parsed(np.array(numbers), records, problems)


def _parts(identifier: str) -> set[str]:
    """Return the ids that a composite one joins. The bars in a variant's id join nothing."""
    parts = re.split("[,;]" if _VARIANT.search(identifier) else "[,;|+]", identifier)
    return {part.strip().removeprefix("MESH:") for part in parts} - _NO_IDS


def _sorted_lines(lines: list[str]) -> tuple[str, list[str], list[list[str]], list[list[str]]]:
    """Return a document's id, its passages, and the cells of its mentions and its relations."""
    if not (title := _PASSAGE.match(lines[0])):
        raise BadRecord("the document has no title. Begin it with a line like 101|t|Title")
    passages, mentions, relations = [], [], []
    for line in lines:
        owner, *cells = (cell.strip() for cell in line.rstrip().split("\t"))
        if (passage := _PASSAGE.match(line)) and passage[1] == title[1]:
            passages.append(passage[3])
        elif owner != title[1] or len(cells) < 3:
            raise BadRecord(
                f'"{line[:80]}" is no mention or relation of document {title[1]}. '
                "Begin each with that id, and put tabs between its fields"
            )
        elif cells[0].isdecimal() and cells[1].isdecimal() and len(cells) > 3:
            mentions.append([*cells, ""][:5])
        else:
            relations.append(cells[:3])  # BioRED adds whether the finding is novel
    return title[1], passages, mentions, relations


def _relate(sentences: list[Sentence], heads: list[Place], label: str, tails: list[Place]) -> None:
    near = [(head, tail) for head, tail in product(heads, tails) if head[0] == tail[0]]
    for (at, head), (_, tail) in near:
        if head != tail:
            sentences[at].links.append(Link(head, tail, label))
    if all(head == tail for head, tail in near):
        sentences[0].far_links.append((heads[0], label, tails[-1 if near else 0]))


def pubtator(record: Record, labelled: bool) -> list[Sentence]:
    """Convert a PubTator document. A label holds wherever a sentence mentions both ids."""
    document, passages, listed, relations = _sorted_lines(record["lines"])
    forms = ["\n".join(passages), "\n".join(one.strip() for one in passages)]
    text, found = standoff.best_fit(forms, [(int(a), int(b), name) for a, b, name, *_ in listed])
    ids, mentions = [_parts(cells[4]) for cells in listed], {}
    for key, (start, end, name) in sorted(enumerate(found), key=lambda item: item[1]):
        if not standoff.fits(text, (start, end, name)):
            raise BadRecord(spans.disagreement("the mention", name, text[start:end]))
        kind, identifier = listed[key][3], listed[key][4] if len(ids[key]) == 1 else None
        mentions[key] = by_characters(
            text, start, end, "a mention", name=text[start:end], type=kind, id=identifier
        )
    breaks = [found.end() for found in re.finditer(b"\n", text.encode().rstrip())]
    sentences, places = standoff.split(text.replace("\n", " "), mentions, document, breaks)
    is_species = [cells[3].lower() in _SPECIES for cells in listed]
    entities = defaultdict(list)
    for key, place in places.items():
        if ids[key]:
            entities[frozenset(ids[key]), is_species[key]].append(place)
    sentences[0].entities = standoff.joined(entities.values())

    def places_of(identifier: str) -> list[Place]:
        wanted = _parts(identifier)
        keys = [key for key in places if wanted and wanted <= ids[key]]
        keys = [key for key in keys if not is_species[key]] or keys  # genes have such numbers too
        if not keys:
            raise BadRecord(f'a relation names the id "{identifier}", which no mention has')
        return [places[key] for key in sorted(keys, key=lambda key: len(ids[key]))]

    for label, head, tail in relations if labelled else ():
        _relate(sentences, places_of(head), label, places_of(tail))
    return sentences
