"""Each source says in its own way which couples of mentions state a fact."""

import random
from collections import defaultdict
from dataclasses import dataclass, field, replace
from itertools import combinations, groupby
from pathlib import Path

from relext_core.models.document.evidence import BETWEEN_SENTENCES
from relext_core.reading.annotated import Annotated
from scripts.wikidata import sources
from scripts.wikidata.properties import PROPERTIES, rows_of

UNKNOWN = -1
LIKELY = 0.12  # the least chance of a fact that a couple may state, for all that we know
HELD_OUT = 12  # one in so many judged articles
MOST_COUPLES = 3  # of one pair of entities in one sentence
# Annotators list these whenever they are true, so their labels do not show that they are stated.
_GUESSED = """P17 P27 P131 P150 P495 P1412 P37 P30 P1001 P361 P527 P205 P194 P172 P140 P364 P706
    P206 P937 P551 P276 P800 P1344 P710 P607 P241"""
OFTEN_GUESSED = set(_GUESSED.split())


def entities_of(text):
    """Return the entity of each name and resolved anaphor, by its place."""
    anaphors = {place: entity for place, entity in text.anaphors.items() if entity >= 0}
    return {one[:2]: one.entity for one in text.mentions} | anaphors


def couples_of(text):
    """Return the nearest couples in each sentence, by their pair of entities and their sentence."""
    entities, couples = entities_of(text), defaultdict(lambda: defaultdict(list))
    for row, places in groupby(sorted(entities), lambda place: place[0]):
        every = combinations(list(places)[:24], 2)
        for couple in sorted(every, key=lambda c: c[1][1] - c[0][1]):
            pair = frozenset(map(entities.get, couple))
            if len(pair) == 2 and len(couples[pair][row]) < MOST_COUPLES:
                couples[pair][row].append(couple)
    return couples


def with_claims(text, stated, unrelated_share, far=()):
    """Enter the claims of which `stated` knows anything, and some between unrelated entities.

    `stated` takes a fact, a couple and whether no other sentence holds both entities.
    """
    entities, facts, claims = entities_of(text), defaultdict(set), {}
    likely = {fact for fact, chance in text.chances.items() if chance > LIKELY}
    for fact in text.facts | text.unknown | likely:
        facts[frozenset(fact[::2])].add(fact)
    listed = [
        (couple, len(rows) == 1)
        for rows in couples_of(text).values()
        for couples in rows.values()
        for couple in couples
    ]
    for couple, is_only in listed + [(couple, False) for couple in far]:
        chances = {
            (fact[1], entities[couple[0]] != fact[0]): stated(fact, couple, is_only)
            for fact in facts[frozenset(map(entities.get, couple))]
        }
        if max(chances.values(), default=UNKNOWN) >= 0 or (
            not chances and random.random() < unrelated_share
        ):
            claims[couple] = chances
    return replace(text, claims=claims)


def as_worded(text):
    """A wording states its facts and no others."""
    far = [
        (one[:2], other[:2])
        for one, other in combinations(text.mentions, 2)
        if one.sentence != other.sentence and one.entity != other.entity
    ]
    near, related = couples_of(text), {frozenset(fact[::2]) for fact in text.facts}
    pairs = {couple: frozenset(map(entities_of(text).get, couple)) for couple in far}
    far = [couple for couple, pair in pairs.items() if pair not in near or pair not in related]
    return with_claims(replace(text, chances={}), lambda *_: 1.0, 1, far)


def as_read(text):
    """A passage states the facts that were marked, and no others that it was read for."""

    def stated(fact, couple, is_only):
        if fact in text.facts:
            return 1.0 if is_only else UNKNOWN
        return 0.0 if fact[1] in text.read_for and fact not in text.unknown else UNKNOWN

    return with_claims(text, stated, 0.15)


def as_annotated(text):
    """A fact of DocRED is probably stated by the one sentence that names both its entities."""

    def stated(fact, couple, is_only):
        is_telling = is_only and fact in text.facts and fact[1] not in OFTEN_GUESSED
        return 0.8 if is_telling and text.chances.get(fact, 0) > 0.5 else UNKNOWN

    return with_claims(text, stated, 0.02)


@dataclass
class Judged(Annotated):
    """A verdict holds a subject's span, a property, an object's span, and whether it is stated."""

    verdicts: list[tuple] = field(default_factory=list)


def _place(sentences, rows, start, end):
    """Return the sentence and bytes of some characters of one sentence, or of two joined."""
    shift = len(sentences[rows[0]]) + len(BETWEEN_SENTENCES)
    row, shift = (rows[-1], shift) if start >= shift else (rows[0], 0)
    return row, *(len(sentences[row][: at - shift].encode()) for at in (start, end))


def judged_texts(data, tag):
    """Return each judged article's first and judged sentences as a text; and some, whole."""
    articles = dict(sources.articles(data, range(sources.WIKIPEDIA_FILES)))
    by_article, parts = defaultdict(list), ([], [])
    for row in rows_of(Path(__file__).with_name("verdicts.tsv")):
        by_article[row["article"]].append(row)
    for article, rows in by_article.items():
        sentences = articles[article]
        judged = {int(at) for row in rows for at in (row["sentence"], row["later"]) if at}
        is_held_out = int(article) % HELD_OUT == 0
        written = [at for at, one in sentences.items() if one.strip()]
        starts = sorted(judged.union(written if is_held_out else written[:1]))
        text = Judged([sentences[at] for at in starts], [], set())
        for row in rows:
            own = [starts.index(int(at)) for at in (row["sentence"], row["later"]) if at]
            subject, target = (
                _place(text.sentences, own, int(row[f"{s}_start"]), int(row[f"{s}_end"]))
                for s in ("subject", "object")
            )
            text.verdicts.append((subject, row["property"], target, row["stated"] == "y"))
        parts[is_held_out].append(text)
    return tuple(map(tag, parts))


def as_judged(text):
    """A verdict is about its two sentences, and holds for the fact that is its inverse too."""
    entities, known, far = entities_of(text), {}, set()
    ends = {one[:2]: one.end for one in text.mentions}
    for subject, relation, target, is_stated in text.verdicts:
        if all(s[:2] in entities and ends.get(s[:2], s[2]) == s[2] for s in (subject, target)):
            s, o = entities[subject[:2]], entities[target[:2]]
            rows, turned = frozenset((subject[0], target[0])), PROPERTIES[relation]["turned"]
            known[(s, relation, o), rows] = float(is_stated)
            if turned and (is_stated or PROPERTIES[turned]["turned"] == relation):
                known.setdefault(((o, turned, s), rows), float(is_stated))
            if len(rows) == 2 and s != o:
                far.add(tuple(sorted((subject[:2], target[:2]))))
    right = {fact for (fact, _), verdict in known.items() if verdict}
    wrong = {fact: max(0.6 * text.chances.get(fact, 0), LIKELY + 0.01) for fact, _ in known}
    text = replace(text, chances=text.chances | wrong | dict.fromkeys(right, 1.0))

    def stated(fact, couple, is_only):
        return known.get((fact, frozenset(row for row, _ in couple)), UNKNOWN)

    return with_claims(text, stated, 0.03, sorted(far))


def wiki80_texts(data, tag):
    """Return some of Wiki80's sentences, each with its one marked fact, if that is of names."""
    records, texts = [one for one in sources.wiki80(data) if one[2] in PROPERTIES], []
    for (_, *fact), text in zip(records, tag([sources.plain(r[:1]) for r in records]), strict=True):
        data = text.sentences[0].encode()
        names = {data[one.start : one.end].decode(): one.entity for one in text.mentions}
        if fact[0] in names and fact[2] in names:
            s, o, turned = names[fact[0]], names[fact[2]], PROPERTIES[fact[1]]["turned"]
            facts = {(s, fact[1], o), *([(o, turned, s)] if turned else [])}
            texts.append(replace(text, facts=facts))
    return texts
