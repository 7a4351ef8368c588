"""The annotated texts that the `wikidata` model's document part learns from."""

import gzip
import json
import re
import zlib
from collections import Counter

import numpy as np
import pyarrow as pa

from relext_core.reading.annotated import Annotated, AnnotatedMention, outermost, read_annotated
from relext_core.reading.detect import detect
from relext_core.settings import ReadOptions

HELD_OUT_DOCUMENTS = 70
PRONOUNS = re.compile(
    r"he|she|it|they|we|i|me|him|her|them|us|his|its|their|my|our|\w+sel(f|ves)|who|whom|whose|which|that|where"
)
# KnowledgeNet's relations: the types of both arguments, and the properties that each may be.
# A property after ~ runs from the object to the subject.
KNOWLEDGENET = {
    "CEO": "ORG PER P169",
    "CHILD_OF": "PER PER ~P40 P22 P25",
    "DATE_FOUNDED": "ORG TIME P571",
    "DATE_OF_BIRTH": "PER TIME P569",
    "DATE_OF_DEATH": "PER TIME P570",
    "EDUCATED_AT": "PER ORG P69",
    "EMPLOYEE_OR_MEMBER_OF": "PER ORG P108 P463 P54 P241",
    "FOUNDED_BY": "ORG PER P112",
    "HEADQUARTERS": "ORG LOC P159",
    "NATIONALITY": "PER LOC P27",
    "PLACE_OF_BIRTH": "PER LOC P19",
    "PLACE_OF_RESIDENCE": "PER LOC P551",
    "POLITICAL_AFFILIATION": "PER ORG P102",
    "SPOUSE": "PER PER P26 ~P26",
    "SUBSIDIARY_OF": "ORG ORG P749 ~P355",
}


def annotated(path):
    return list(read_annotated(detect(str(path), ReadOptions(), labelled=True)))


def implications(texts):
    """Find the relations that nearly always come with another, the same way round or turned."""
    counts, both = Counter(), Counter()
    for text in texts:
        for subject, relation, target in text.facts:
            counts[relation] += 1
            both.update(
                (relation, other, s != subject)
                for s, other, o in text.facts
                if {s, o} == {subject, target} and (other, s) != (relation, subject)
            )
    return [rule for rule, count in both.items() if count / (counts[rule[0]] + 2) >= 0.85]


def docred(data):
    """Return DocRED's training texts, Re-DocRED's development texts, and some of those held out."""
    revised = annotated(data / "redocred/dev_revised.json.gz")
    revised, held_out = revised[:-HELD_OUT_DOCUMENTS], revised[-HELD_OUT_DOCUMENTS:]
    sparse, rules = annotated(data / "docred/train_annotated.json.gz"), implications(revised)
    for text in sparse:
        text.is_sparse = True
        text.facts |= {
            (o, other, s) if turned else (s, other, o)
            for s, relation, o in text.facts
            for given, other, turned in rules
            if given == relation
        }
    return sparse, revised, held_out


def _properties(relation):
    return [(name.lstrip("~"), name[0] == "~") for name in KNOWLEDGENET[relation].split()[2:]]


def _passage(record, tagged):
    """Join a passage's labelled arguments with the mentions that a first model found in it."""
    text, facts = record["text"], []
    for fact in record["facts"]:
        ends = []
        for side, kind in zip(
            ("subject", "object"), KNOWLEDGENET[fact["relation"]].split(), strict=False
        ):
            start, end = (len(text[:at].encode()) for at in fact[side])
            is_pronoun = (words := text[slice(*fact[side])]) != "US" and PRONOUNS.fullmatch(
                words.lower()
            )
            ends.append(kind if is_pronoun else AnnotatedMention(0, start, end, kind, 0))
        facts.append((ends[0], fact["relation"], ends[1]))
    given = outermost([end for s, _, o in facts for end in (s, o) if not isinstance(end, str)])
    clear = [
        one for one in tagged if all(one.end <= own.start or own.end <= one.start for own in given)
    ]
    numbers, data = {}, text.encode()

    def entity(mention):
        return numbers.setdefault(data[mention.start : mention.end].lower(), len(numbers))

    mentions = [one._replace(entity=entity(one)) for one in outermost(given + clear)]
    read_for = frozenset(
        name for relation in record["read_for"] for name, _ in _properties(relation)
    )
    passage = Annotated([text], mentions, set(), read_for)
    for subject, relation, target in facts:
        # A pronoun may stand for any entity of its type.
        sides = [
            {one.entity for one in mentions if one.type == end}
            if isinstance(end, str)
            else {entity(end)}
            for end in (subject, target)
        ]
        is_named = not (isinstance(subject, str) or isinstance(target, str))
        for at, (name, turned) in enumerate(_properties(relation)):
            stated = {(o, name, s) if turned else (s, name, o) for s in sides[0] for o in sides[1]}
            is_sure = is_named and (at == 0 or turned)
            (passage.facts if is_sure else passage.unknown).update(stated)
    passage.unknown -= passage.facts
    return passage


def knowledgenet(data, reader):
    """Return KnowledgeNet's training passages, and a tenth of its documents held out."""
    with gzip.open(data / "knowledgenet/train.jsonl.gz", "rt", encoding="utf-8") as lines:
        records = list(map(json.loads, lines))
    found = reader.read(
        pa.array([one["text"] for one in records]), np.arange(len(records)), relate=False
    )
    tagged, parts = [[] for _ in records], ([], [])
    for row, start, end, kind in zip(*(column.tolist() for column in found[:4]), strict=True):
        tagged[row].append(AnnotatedMention(0, start, end, reader.part.types[kind], 0))
    for record, mentions in zip(records, tagged, strict=True):
        is_held_out = zlib.crc32(record["id"].split("-")[0].encode()) % 10 == 0
        parts[is_held_out].append(_passage(record, mentions))
    return parts
