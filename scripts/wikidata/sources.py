"""The public data sets become annotated texts here."""

import csv
import gzip
import json
import re
import zlib
from collections import Counter

import pyarrow as pa

from relext_core.reading.annotated import Annotated, AnnotatedMention, outermost, read_annotated
from relext_core.reading.detect import detect
from relext_core.reading.formats import read
from relext_core.settings import ReadOptions
from relext_core.text.splitter import sentence_spans

HELD_OUT_DOCUMENTS, WIKIPEDIA_FILES = 70, 16  # the later files stay unseen
CHUNK = 1500  # characters of an article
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


def properties_of(relation):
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
        name for relation in record["read_for"] for name, _ in properties_of(relation)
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
        for at, (name, turned) in enumerate(properties_of(relation)):
            stated = {(o, name, s) if turned else (s, name, o) for s in sides[0] for o in sides[1]}
            is_sure = is_named and (at == 0 or turned)
            (passage.facts if is_sure else passage.unknown).update(stated)
    passage.unknown -= passage.facts
    return passage


def plain(sentences):
    """Return a text of which nothing is known."""
    return Annotated(list(sentences), [], set(), frozenset())


def split(text):
    """Return a text's sentences, and the byte at which each starts."""
    _, starts, ends = sentence_spans(pa.array([text]))
    data = text.encode()
    return [data[a:b].decode() for a, b in zip(starts, ends, strict=True)], starts.tolist()


def knowledgenet_records(data):
    """Return KnowledgeNet's training records, and a tenth of its documents held out."""
    parts = [], []
    with gzip.open(data / "knowledgenet/train.jsonl.gz", "rt", encoding="utf-8") as lines:
        for record in map(json.loads, lines):
            parts[zlib.crc32(record["id"].split("-")[0].encode()) % 10 == 0].append(record)
    return parts


def knowledgenet(records, tag):
    """KnowledgeNet marks only its facts' arguments, so `tag` finds the other mentions."""
    tagged = tag([plain([record["text"]]) for record in records])
    return [_passage(record, text.mentions) for record, text in zip(records, tagged, strict=True)]


def gap(data, tag):
    """Return GAP's development texts, each with one pronoun resolved."""
    with gzip.open(data / "gap/development.tsv.gz", "rt", encoding="utf-8") as lines:
        records = list(csv.DictReader(lines, delimiter="\t", quoting=csv.QUOTE_NONE))
    parts = [split(record["Text"]) for record in records]
    texts = tag([plain(sentences) for sentences, _ in parts])
    for record, (_, starts), text in zip(records, parts, texts, strict=True):
        for side in (side for side in "AB" if record[f"{side}-coref"] == "TRUE"):
            first, pronoun = (
                len(record["Text"][: int(record[f"{one}-offset"])].encode())
                for one in (side, "Pronoun")
            )
            row, last = sum(at <= pronoun for at in starts) - 1, first + len(record[side].encode())
            for one in text.mentions:
                if one.start < last - starts[one.sentence] <= one.end:
                    text.anaphors[row, pronoun - starts[row]] = one.entity
    return [text for text in texts if text.anaphors]


def wiki80(data):
    """Return Wiki80's training sentences, each with its subject, property and object."""
    table = (data / "wiki80/label_to_pid.tsv").read_text(encoding="utf-8").splitlines()
    properties, found = dict(line.split("\t") for line in table), []
    for line in (data / "wiki80/train.jsonl").read_text(encoding="utf-8").splitlines():
        record = json.loads(line)
        subject, target = (" ".join(record["token"][slice(*record[end]["pos"])]) for end in "ht")
        found.append((" ".join(record["token"]), subject, properties[record["relation"]], target))
    return found


def articles(data, files):
    """Yield the id of each article in some Wikipedia files, and its sentences by their starts.

    The verdicts point into the sentences of the plain splitter.
    """
    for number in files:
        path = str(data / f"wikipedia/wiki_{number:02}.gz")
        for batch in read(detect(path, ReadOptions(), labelled=False, by_model=True)):
            for row in batch.to_pylist():
                sentences, start = {}, 0
                for text in (passage["text"] for passage in row["passages"]):
                    if text != row["title"] or not row["passages"][1:]:
                        raw, (_, *spans) = text.encode(), sentence_spans(pa.array([text]))
                        for first, last in zip(*spans, strict=True):
                            sentences[start + len(raw[:first].decode())] = raw[first:last].decode()
                    start += len(text) + 1
                if sentences:
                    yield row["document"], sentences


def wikipedia(data, files):
    """Return articles in chunks. Each starts with its article's first sentence, for its subject."""
    texts = []
    for _, sentences in articles(data, files):
        short = [one for one in sentences.values() if one.strip() and len(one) < CHUNK / 2]
        for at, sentence in enumerate(short):
            if not at or sum(map(len, texts[-1].sentences)) > CHUNK:
                texts.append(plain(short[:1] if at else []))
            texts[-1].sentences.append(sentence)
    return texts
