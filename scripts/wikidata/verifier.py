"""The second teacher is an entailment model. It says whether a sentence states a fact."""

import random
import re
from collections import defaultdict
from itertools import batched, combinations, permutations
from pathlib import Path

import numpy as np
import torch
from torch.nn import functional
from torch.utils.data import DataLoader
from transformers import AutoModelForSequenceClassification, AutoTokenizer

from relext_core.models.devices import device_named, fast_type
from relext_core.models.document.evidence import BETWEEN_SENTENCES
from scripts.wikidata import sources
from scripts.wikidata.properties import PROPERTIES, rows_of
from scripts.wikidata.wordings import kind_of

EPOCHS, BATCH, RATE = 2, 96, 3e-5
UNRELATED_SHARE = 0.3  # of the couples in a sentence with no fact at all, which are kept as claims
LEAST_FAR_CHANCE = 0.15  # of a fact whose mentions are in two sentences
MOST_SENTENCES = 4  # that are read for one pair of entities


def statement(subject, relation, target):
    return PROPERTIES[relation]["pattern"].format(s=subject, o=target) + "."


def name_of(text, mention):
    return text.sentences[mention.sentence].encode()[mention.start : mention.end].decode()


def judged_examples(data):
    """Return the model-labelled verdicts on facts of Wikipedia, and a tenth of them held out."""
    articles, parts = dict(sources.articles(data, range(sources.WIKIPEDIA_FILES))), ([], [])
    for row in rows_of(Path(__file__).with_name("verdicts.tsv")):
        starts = filter(None, (row["sentence"], row["later"]))
        text = BETWEEN_SENTENCES.join(articles[row["article"]][int(at)] for at in starts)
        subject, target = (
            text[int(row[f"{s}_start"]) : int(row[f"{s}_end"])] for s in ("subject", "object")
        )
        example = text, statement(subject, row["property"], target), row["stated"] == "y"
        parts[int(row["article"]) % 10 == 0].append(example)
    return parts


def worded_examples(filler, times):
    """A wording denies the relations that others state between the same kinds of entity."""
    usual, examples = defaultdict(list), []
    for _, facts in filler.templates:
        for subject, relation, target in sorted(facts):
            usual[kind_of(subject), kind_of(target)].append(relation)
    for template in filler.templates * times:
        text, slots = filler.filled(template)
        names = {one.entity: name_of(text, one) for one in reversed(text.mentions)}
        others = [
            (s, relation, o)
            for s, o in permutations(names, 2)
            for relation in usual[kind_of(slots[s]), kind_of(slots[o])]
        ]
        chosen = random.sample(sorted(text.facts), min(2, len(text.facts)))
        for s, relation, o in {*chosen, *random.sample(others, min(2, len(others)))}:
            claim = statement(names[s], relation, names[o])
            examples.append((" ".join(text.sentences), claim, (s, relation, o) in text.facts))
    return examples


def knowledgenet_examples(passages):
    """A passage denies a relation that it was read for, between entities of the right types."""
    types = {
        line.split()[2].lstrip("~"): line.split()[:2] for line in sources.KNOWLEDGENET.values()
    }
    examples = []
    for text in passages:
        names = {one.entity: one for one in text.mentions}
        others = [
            (s, relation, o)
            for s, o in permutations(names, 2)
            for relation in sorted(text.read_for & types.keys())
            if [names[s].type, names[o].type] == types[relation]
            and (s, relation, o) not in text.unknown
        ]
        for s, relation, o in text.facts | set(random.sample(others, min(2, len(others)))):
            if s in names and o in names:
                claim = statement(name_of(text, names[s]), relation, name_of(text, names[o]))
                examples.append((text.sentences[0], claim, (s, relation, o) in text.facts))
    return examples


class Verifier:
    """A verifier gives the chance that a text states a claim."""

    def __init__(self, encoder):
        self.tokeniser, self.device = AutoTokenizer.from_pretrained(encoder), device_named()
        self.model = AutoModelForSequenceClassification.from_pretrained(
            encoder, dtype=torch.float32
        )
        self.model.to(self.device).get_input_embeddings().requires_grad_(False)

    def _encoded(self, examples):
        texts, claims = ([one[at] for one in examples] for at in (0, 1))
        options = {"padding": True, "truncation": True, "max_length": 192, "pad_to_multiple_of": 8}
        return dict(self.tokeniser(texts, claims, return_tensors="np", **options))

    def _scores(self, batches):
        """Yield each batch's log odds of entailment."""
        entails = self.model.config.label2id["entailment"]
        others = [at for at in range(self.model.config.num_labels) if at != entails]
        options = {"num_workers": 4, "multiprocessing_context": "fork"}
        for inputs in DataLoader(batches, None, collate_fn=self._encoded, **options):
            with torch.autocast(self.device.type, fast_type(self.device)):
                tensors = {
                    name: torch.as_tensor(one).to(self.device) for name, one in inputs.items()
                }
                scores = self.model(**tensors).logits.float()
            yield scores[:, entails] - scores[:, others].logsumexp(1)

    def learn(self, examples):
        """Train on texts, claims and verdicts."""
        batches = []
        for _ in range(EPOCHS):
            alike = sorted(examples, key=lambda one: len(one[0]) * random.uniform(1, 2))
            some = list(batched(alike, BATCH, strict=False))
            batches += random.sample(some, len(some))
        optimiser = torch.optim.AdamW(self.model.parameters(), RATE, fused=True)
        self.model.train()
        for step, (batch, scores) in enumerate(zip(batches, self._scores(batches), strict=True)):
            optimiser.param_groups[0]["lr"] = RATE * min((step + 1) / 60, 1 - step / len(batches))
            targets = torch.tensor([0.99 if one[2] else 0.005 for one in batch], device=self.device)
            functional.binary_cross_entropy_with_logits(scores, targets).backward()
            optimiser.step()
            optimiser.zero_grad()
        self.model.eval()

    @torch.no_grad()
    def chances(self, questions):
        """Return the chance of each distinct text and claim."""
        ordered = sorted({one[:2] for one in questions}, key=lambda one: len(one[0]) + len(one[1]))
        scores = torch.cat(list(self._scores(list(batched(ordered, 6 * BATCH, strict=False)))))
        return dict(zip(ordered, np.round(scores.sigmoid().tolist(), 3).tolist(), strict=True))


def _premise(text, names, entities, couple):
    """Return the sentences of two mentions, with names for their anaphors, and those two names."""
    sentences, written = {row: text.sentences[row].encode() for row, _ in couple}, {}
    for place in reversed(couple):
        (row, start), written[place] = place, names.get(place) or names[entities[place]]
        if place not in names:
            word = re.match(rb"(?i)(?:the|this)\W+\w+|\w*", sentences[row][start:])[0]
            name = written[place] + "'s" * (word.lower() in (b"his", b"its", b"their"))
            sentences[row] = (
                sentences[row][:start] + name.encode() + sentences[row][start + len(word) :]
            )
    return BETWEEN_SENTENCES.join(one.decode() for one in sentences.values()), written


def claims_in(text, unrelated_share=UNRELATED_SHARE):
    """Enter a labelled text's claims, and yield each one's couple, fact, key and question."""
    entities = {one[:2]: one.entity for one in text.mentions}
    entities |= {place: entity for place, entity in text.anaphors.items() if entity >= 0}
    names = {one[:2]: name_of(text, one) for one in text.mentions}
    names |= {one.entity: names[one[:2]] for one in reversed(text.mentions)}
    facts, near, by_sentence = defaultdict(list), defaultdict(list), defaultdict(list)
    for fact in sorted(text.facts | text.chances.keys()):
        facts[frozenset(fact[::2])].append(fact)
    for place in sorted(entities):
        by_sentence[place[0]].append(place)
    for places in by_sentence.values():
        for couple in combinations(places[:24], 2):
            near[frozenset(map(entities.get, couple))].append(couple)
    far = {frozenset(map(entities.get, couple)): [couple] for couple in text.claims}
    text.claims = {}
    for pair, couples in (far | near).items():
        rows = sorted({couple[0][0] for couple in couples})[:MOST_SENTENCES]
        wanted = [
            f for f in facts[pair] if pair in near or text.chances.get(f, 1) > LEAST_FAR_CHANCE
        ]
        is_kept = wanted or (pair in near and random.random() < unrelated_share)
        for row in rows if is_kept and len(pair) == 2 and None not in pair else ():
            own = sorted(
                (one for one in couples if one[0][0] == row), key=lambda c: c[1][1] - c[0][1]
            )
            premise, written = _premise(text, names, entities, own[0]) if wanted else ("", {})
            written = {entities[place]: name for place, name in written.items()}
            for couple in own[:3]:
                text.claims[couple] = {}
                for s, relation, o in wanted:
                    question = premise, statement(written[s], relation, written[o])
                    yield couple, (s, relation, o), (relation, entities[couple[0]] != s), question
