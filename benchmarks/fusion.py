"""Compare rules that fuse sentences into a fact's confidence.

    python benchmarks/fusion.py DATA MODELS

A `quick` model is trained on two thirds of the bags of each training file. Rules are chosen on the
other third, and then scored on the test file. Large bags are drawn from held-out predictions.
"""

import argparse
from dataclasses import replace
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from kb.facts.aggregate import aggregate, as_stated
from kb.facts.confidence import Aggregates, fused_confidence
from kb.facts.fusion import aggregates_of
from kb.schemas import EVIDENCE, UNRELATED
from relext_core import load_model
from relext_core.console import Terminal
from relext_core.evaluation.evaluator import judge
from relext_core.mentions.dataset import merge_repeats, read_dataset
from relext_core.mentions.identity import entity_ids, entity_keys, pair_hashes
from relext_core.models.card import holds_model
from relext_core.models.outcomes import Outcomes, calibration_error
from relext_core.schemas import batch_of
from relext_core.settings import ReadOptions, TrainOptions
from relext_core.text import strings
from relext_core.training.job import Training
from relext_core.training.stages import run_stages

GIDS = ReadOptions(columns="subject_id,object_id,subject,object,label,text")
SETS = {
    "GIDS": ("gids/test.tsv.gz", "gids/dev.tsv.gz", GIDS),
    "Re-DocRED": ("redocred/dev_revised.json.gz", "redocred/test_revised.json.gz", ReadOptions()),
}
RULES = {
    "maximum": lambda bags: bags.best,
    "mean": lambda bags: bags.total / bags.support,
    # Exact for a bag of one or two, or of equal confidences but for the best.
    "noisy-or": lambda b: 1 - (1 - b.best) * (1 - others(b)) ** (b.support - 1),
    "mean, silence as 0": lambda bags: bags.total / bags.sightings,
    "relext": fused_confidence,
}
SIZES = 10, 100, 1000, 100_000


def others(bags):
    return (bags.total - bags.best) / np.maximum(bags.support - 1, 1)


def keys_of(pairs):
    texts, rows = pairs["text"].dictionary, pairs["text"].indices.to_numpy()
    for m in ("e1", "e2"):
        names = strings.slices(
            texts, rows, *(pairs[f"{m}_{e}"].to_numpy() for e in ("start", "end"))
        )
        yield entity_keys(entity_ids(names, pairs[f"{m}_type"], pairs[f"{m}_id"]))


def is_held_out(pairs):
    if pairs["document"].null_count:
        return pair_hashes(*keys_of(pairs)) % 3 == 0
    return strings.hashes(pairs["document"]) % 3 == 0


class OnTwoThirds(Training):
    def dataset(self):
        data = super().dataset()
        return replace(data, pairs=data.pairs.filter(~is_held_out(data.pairs)))


def facts_of(model, pairs):
    """Each fact's bag, and whether any of its sentences is labelled with it."""
    decisions = model.classify(pairs)
    right = judge(decisions, pairs, model.relations)[1].right
    first, second = (keys[decisions.pairs] for keys in keys_of(pairs))
    sentences = strings.hashes(pairs["text"].dictionary_decode())[decisions.pairs]
    related = decisions.relations >= 0
    evidence = batch_of(
        EVIDENCE,
        subject_id=pc.cast(np.where(decisions.e2_is_subject, second, first), pa.string()),
        relation=pa.array(model.relations).take(decisions.relations * related),
        confidence=decisions.confidences,
        pair_hash=pair_hashes(first, second),
        sentence_hash=sentences,
        source=[""] * len(sentences),
        line=decisions.pairs,
    ).filter(related)
    unrelated = batch_of(UNRELATED, first_key=first, second_key=second, sentence_hash=sentences)
    aggregated = aggregate(
        as_stated(evidence, model.card.classes.relations), unrelated.filter(~related)
    )
    facts, _, bags = aggregates_of(aggregated, model.card.classes)
    return bags, np.bincount(facts.of_row, right[related]) > 0


def row(confidences, right):
    error = calibration_error(Outcomes(None, None, confidences, right, None))
    brier, sure = np.mean((confidences - right) ** 2), confidences >= 0.9
    return (
        f"{error:.3f} {brier:.3f} {right[sure].mean() if sure.any() else 0:6.1%} of {sure.sum():<5}"
    )


def simulated(model, pairs, size, stating, chance):
    """Bags of sentences with no relation, of which a share is swapped for ones that state a fact.

    Returns every predicted fact's bag, the draw that it is from, and whether it is the true one.
    """
    decisions = model.classify(pairs)
    right = judge(decisions, pairs, model.relations)[1].right
    labels = np.array([one[0]["relation"] if one else "" for one in pairs["labels"].to_pylist()])
    names = np.array([*model.relations, ""])[decisions.relations]
    kinds = 2 * decisions.relations + decisions.e2_is_subject
    related, found = decisions.relations >= 0, []
    for draw in range(100):
        true = chance.choice(labels[labels != ""])
        counts = np.zeros(len(pairs), int)
        for label, count in ((true, round(stating * size)), ("", size - round(stating * size))):
            counts += np.bincount(
                chance.choice(np.flatnonzero(labels == label), count), None, len(pairs)
            )
        times = counts[decisions.pairs] * related
        # A true fact's sentences name its subject first or second, and are one bag either way.
        facts = np.where(right & (names == true), -1, kinds)
        for fact in np.unique(facts[times > 0]):
            rows = (facts == fact) & (times > 0)
            sure, each = decisions.confidences[rows], times[rows]
            rate = model.card.classes.false_alarms[decisions.relations[rows][0]]
            found.append((sure.max(), sure @ each, each.sum(), size, rate, draw, fact == -1))
    *bags, draws, true = np.array(found).reshape(-1, 7).T
    return Aggregates(*bags), draws, true > 0


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", type=Path)
    parser.add_argument("models", type=Path)
    args = parser.parse_args()
    for name, (train, test, reading) in SETS.items():
        job = OnTwoThirds(
            data=str(args.data / train), reading=reading, options=TrainOptions(preset="quick")
        )
        if not holds_model(folder := str(args.models / f"{name}-two-thirds"), job.fingerprint):
            run_stages(job, folder, Terminal())
        model = load_model(folder)
        both, test = (
            merge_repeats(read_dataset(str(args.data / f), reading).pairs) for f in (train, test)
        )
        held_out = both.filter(is_held_out(both))
        for part, pairs in (("held out", held_out), ("test", test)):
            bags, right = facts_of(model, pairs)
            several = bags.sightings > 1
            print(f"\n{name}, {part}: calibration error, Brier score, right at 0.9 or more")
            print(f"{'':20}{len(right)} facts{'':20}{several.sum()} seen in several sentences")
            for rule, fuse in RULES.items():
                fused = fuse(bags)
                print(f"{rule:20}{row(fused, right)}  {row(fused[several], right[several])}")
        for title, stating in (
            ("unrelated: per cent of bags with a false", 0),
            ("30% stating a fact: per cent with the true", 0.3),
        ):
            print(f"\n{name}, bags of {SIZES}, {title} fact at 0.5 or more")
            drawn = [
                simulated(model, held_out, n, stating, np.random.default_rng(0)) for n in SIZES
            ]
            for rule, fuse in RULES.items():
                kept = (
                    draws[(fuse(bags) >= 0.5) & (true == bool(stating))]
                    for bags, draws, true in drawn
                )
                print(f"{rule:20}", *(f"{len(set(one)):4}" for one in kept))


if __name__ == "__main__":
    main()
