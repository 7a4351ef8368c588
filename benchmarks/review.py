"""Simulate a reviewer of a base of KnowledgeNet's training passages, by those passages' labels.

python benchmarks/review.py KB TRAIN_JSONL_GZ OUT_FOLDER [--verdicts 300]

It writes a table of the queue's first verdicts, and three of random facts, for --judgements.
"""

import argparse
import csv
import gzip
import json
import random
import re
from itertools import islice
from pathlib import Path

import kb
from kb.judgements.queue import queue_of

PRONOUN = re.compile(r"(?i:he|she|it|they|we|i|him|her|them|his|its|their|my|our|wh\w+|that)")


def plain(name):
    return "".join(filter(str.isalnum, name.casefold().removeprefix("the ")))


def labels_in(path):
    """Return the facts of each passage and relation that was read for, and has only names."""
    labels = {}
    with gzip.open(path, "rt", encoding="utf-8") as lines:
        for record in map(json.loads, lines):
            for relation in record["read_for"]:
                facts = {
                    tuple(record["text"][slice(*fact[side])] for side in ("subject", "object"))
                    for fact in record["facts"]
                    if fact["relation"] == relation
                }
                if not any(PRONOUN.fullmatch(name) for fact in facts for name in fact):
                    labels[record["id"], relation] = {tuple(map(plain, fact)) for fact in facts}
    return labels


def judgement(row, facts):
    subjects, objects = ({plain(row[s]), plain(row[f"{s}_name"])} for s in ("subject", "object"))
    facts = facts | {fact[::-1] for fact in facts if row["relation"] == "SPOUSE"}
    is_right = any(subject in subjects and target in objects for subject, target in facts)
    text, sides = row["sentence"], {"subject": "e1", "object": "e2"}
    for side in sorted(sides, key=lambda side: -row[f"{side}_start"]):
        start, end, tag = row[f"{side}_start"], row[f"{side}_end"], sides[side]
        opening = f'<{tag} type="{row[f"{side}_type"]}">'
        text = f"{text[:start]}{opening}{text[start:end]}</{tag}>{text[end:]}"
    verdict = "right" if is_right else "wrong"
    return row["subject_name"], row["relation"], row["object_name"], verdict, text


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    for name in ("kb", "labels", "out"):
        parser.add_argument(name, type=Path)
    parser.add_argument("--verdicts", type=int, default=300)
    args = parser.parse_args()
    labels, base = labels_in(args.labels), kb.open(args.kb)

    def labelled():
        for batch in base.batches("evidence"):
            keys = zip(batch["document"].to_pylist(), batch["relation"].to_pylist(), strict=True)
            yield batch.filter([key in labels for key in keys])

    orders = {"queue": queue_of(labelled()).to_pylist()}
    counted = [row for batch in labelled() for row in batch.to_pylist() if row["counted"]]
    kept = [row for row in counted if row["confidence"] >= base.manifest.min_confidence]
    for seed in range(3):
        orders[f"random-{seed}"] = random.Random(seed).sample(kept, len(kept))
    args.out.mkdir(exist_ok=True)
    for name, rows in orders.items():
        verdicts = (judgement(row, labels[row["document"], row["relation"]]) for row in rows)
        with open(args.out / f"{name}.csv", "w", encoding="utf-8", newline="") as file:
            header = "subject", "relation", "object", "verdict", "sentence"
            csv.writer(file).writerows([header, *islice(verdicts, args.verdicts)])


if __name__ == "__main__":
    main()
