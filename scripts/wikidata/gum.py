"""GUM's coreference teaches and tests the resolution of anaphors.

python -m scripts.wikidata.gum MODEL gum/test.conllu.gz
"""

import gzip
import re
import sys
from collections import defaultdict
from typing import NamedTuple

import numpy as np

from relext_core import load_model
from relext_core.evaluation.scoring import score_of
from relext_core.models.document.anaphors import PRONOUNS
from relext_core.reading.annotated import NO_NAME
from relext_core.training.curriculum import sentences_of
from scripts.wikidata.sources import plain


class Token(NamedTuple):
    sentence: int
    start: int  # in bytes
    end: int
    word: str
    tag: str


class Mention(NamedTuple):
    tokens: list[Token]
    heads: list[Token]
    entity: str


class Document(NamedTuple):
    sentences: list[str]
    tokens: list[Token]
    mentions: list[Mention]


def _document(lines):
    sentences, tokens, mentions, opened = [], [], [], defaultdict(list)
    for row in (line.split("\t") for line in lines if re.match(r"\d+\t", line)):
        if row[0] == "1":
            sentences.append("")
        start = len(sentences[-1].encode())
        tokens.append(
            Token(len(sentences) - 1, start, start + len(row[1].encode()), row[1], row[3])
        )
        sentences[-1] += row[1] + " "
        marks = "".join(re.findall(r"(?:^|\|)Entity=([^|]*)", row[9]))
        for opens, body, closes in re.findall(r"(\(?)([^()]+)(\)?)", marks):
            entity, *details = body.split("-")
            if opens:
                opened[entity].append((len(tokens) - 1, details[4].split(",")))
            if closes:
                first, heads = opened[entity].pop()
                own = tokens[first:]
                mentions.append(
                    Mention(own, [own[int(at) - 1] for at in heads if int(at) <= len(own)], entity)
                )
    return Document(sentences, tokens, sorted(mentions, key=lambda one: len(one.tokens)))


def read_gum(path):
    """Return a file's documents, with their mentions from the shortest on."""
    with gzip.open(path, "rt", encoding="utf-8") as file:
        return [_document(one.splitlines()) for one in file.read().split("# newdoc id")[1:]]


def _named(document, sentence, start, end):
    """Yield the entity of each mention that is headed by a word of a name, and ends no earlier."""
    for one in document.mentions:
        is_head = (t.sentence == sentence and start < t.end and t.start < end for t in one.heads)
        if any(is_head) and one.tokens[-1].end >= end:
            yield one.entity


def with_coreference(documents, tag):
    """Return GUM's texts with the names that `tag` finds, and with GUM's word on their anaphors."""
    texts = tag([plain(one.sentences) for one in documents])
    for document, text in zip(documents, texts, strict=True):
        numbers = {}
        for at, one in enumerate(text.mentions):
            entity = next(_named(document, *one[:3]), one.entity)
            text.mentions[at] = one._replace(entity=numbers.setdefault(entity, len(numbers)))
        text.anaphors = {
            token[:2]: NO_NAME for token in document.tokens if token.tag in ("PRON", "DET")
        }
        for one in reversed(document.mentions):
            if one.tokens[0][:2] in text.anaphors and set(one.heads) & set(one.tokens[:2]):
                text.anaphors[one.tokens[0][:2]] = numbers.get(one.entity, NO_NAME)
    return texts


def pronoun_score(reader, documents):
    """Score the third-person pronouns. Recall counts those whose entity has a proper name."""
    right = resolved = wanted = 0
    for document in documents:
        found = reader.read(*sentences_of([plain(document.sentences)]), relate=False)
        places = {
            (found.sentences[at], found.starts[at]): at for at in np.flatnonzero(found.is_anaphor)
        }
        entities = {one.tokens[0]: one.entity for one in document.mentions if not one.tokens[1:]}
        named = {
            one.entity for one in document.mentions if one.heads and one.heads[0].tag == "PROPN"
        }
        for token in document.tokens:
            if token.word.lower() in PRONOUNS.split() and token.tag == "PRON":
                wanted += entities.get(token) in named
                if (at := places.get(token[:2])) is not None:
                    name = (column[found.entities[at]] for column in found[:3])
                    resolved += 1
                    right += entities.get(token) in named and entities[token] in _named(
                        document, *name
                    )
    return score_of(right, resolved, wanted)


if __name__ == "__main__":
    print(pronoun_score(load_model(sys.argv[1]).raw_text.reader, read_gum(sys.argv[2])))
