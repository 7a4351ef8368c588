"""Anaphors that can hardly stand for anything else get their entity by rule, for training."""

import re
from dataclasses import replace

ANAPHOR = re.compile(
    rb"\b(?:(?P<PER>[Hh]e|[Ss]he|[Hh]is|[Hh]er|him)|(?P<thing>Its?|its)"
    rb"|[Tt]he (?P<noun>[a-z]+))\b(?! of)"
)
FIRMS = b"company", b"firm", b"startup", b"corporation"
EMPTY_IT = re.compile(rb"It (?:\w+ ){1,4}(?:that|whether|if|to) ")


def _antecedent(text, row, match, earlier):
    first, sentence = earlier[0], text.sentences[row].encode()
    opens = not re.search(rb"[A-Z]\w* .*[A-Z]", sentence[: match.start()])
    if match["PER"] or match["noun"] in FIRMS:
        kind = "PER" if match["PER"] else "ORG"
        fitting = [one for one in earlier if one.type == kind]
        if len({one.entity for one in fitting}) == 1:
            return fitting[0].entity
        # The subject of an article stays its topic until another name opens a sentence.
        topics = [one.entity for one in fitting if one.start == 0]
        is_topic = first.type == kind and topics[-1:] == [first.entity]
        return first.entity if is_topic and opens and fitting[-1].sentence < row else None
    if first.type in ("PER", "TIME", "NUM") or first.sentence or first.start > 4:
        return None
    if match["noun"]:
        is_defined = re.search(
            rb" (?:is|was) .*\b" + match["noun"] + rb"\b", text.sentences[0].encode()
        )
        return first.entity if is_defined and row else None
    stays = all(one.entity == first.entity for one in earlier if one.start == 0)
    is_subject = match.start() == 0 and not EMPTY_IT.match(sentence)
    return first.entity if stays and ((is_subject and row <= 3) or len(earlier) == 1) else None


def with_plain_anaphors(text):
    """Return a text with the entities of its plainest anaphors."""
    anaphors = {}
    for row, sentence in enumerate(text.sentences):
        for match in ANAPHOR.finditer(sentence.encode()):
            earlier = [one for one in text.mentions if one[:2] < (row, match.start())]
            if earlier and (entity := _antecedent(text, row, match, earlier)) is not None:
                anaphors[row, match.start()] = entity
    return replace(text, anaphors=anaphors | text.anaphors)
