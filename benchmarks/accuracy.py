"""Train on public data sets and score on their test files.

python benchmarks/accuracy.py DATA MODELS [--only semeval] [--seeds 0,1,2] [--preset P]

A model that the folder MODELS already holds is not trained again.
"""

import argparse
import csv
import time
from dataclasses import replace
from pathlib import Path

import pyarrow as pa

from relext_core import RelextError, load_model, schemas
from relext_core.console import Terminal
from relext_core.evaluation.evaluator import evaluate
from relext_core.mentions.dataset import read_dataset
from relext_core.models.mixcnn.folded import FoldedScorer
from relext_core.models.mixcnn.network import MixCNN
from relext_core.models.model import Model
from relext_core.models.stored import load
from relext_core.settings import ReadOptions, TrainOptions
from relext_core.text.windows import windows_of
from relext_core.training.augment import parts_of
from relext_core.training.job import Training
from relext_core.training.stages import run_stages

SETS = {
    "semeval": (
        "semeval2010/TRAIN_FILE.TXT",
        "semeval2010/TEST_FILE_FULL.TXT",
        lambda s: s.macro_f1,
    ),
    "wiki80": ("wiki80/train.jsonl", "wiki80/dev.txt", lambda s: s.accuracy),
    "conll04": ("conll04/train_triples.json", "conll04/test_triples.json", lambda s: s.micro.f1),
    "redocred": (
        "redocred/dev_revised.json.gz",
        "redocred/test_revised.json.gz",
        lambda s: s.micro.f1,
    ),
}


def unfolded(folder):
    """The same weights in float32 PyTorch."""
    stored = load(folder)
    card, network, words = stored.card, MixCNN.from_stored(stored), FoldedScorer(stored).vocabulary
    return Model(card, lambda p: network.scores(windows_of(p, words, card.shape, card.types)))


def without_types(data):
    missing = pa.nulls(len(data.pairs), pa.string())
    return replace(data, pairs=schemas.replace(data.pairs, e1_type=missing, e2_type=missing))


def describe(folder, test, metric):
    result = evaluate(model := load_model(folder), test)
    yield f"{metric(result.scores):.2f}"
    yield f"input untyped {metric(evaluate(model, without_types(test)).scores):.2f}"
    if model.card.kind == "mixcnn":
        other = evaluate(unfolded(folder), test)
        answers = (set(zip(*one.decisions[:3], strict=True)) for one in (result, other))
        differing = {row[0] for row in set.symmetric_difference(*answers)}
        agreeing = 1 - len(differing) / len(test.pairs)
        yield f"PyTorch {metric(other.scores):.2f}, agreeing on {agreeing:.2%}"
    yield f"calibration error {result.calibration_error:.3f}"
    try:
        strict = evaluate(load_model(folder, precision=0.9), test).scores.micro
        yield f"--precision 0.9 gives {strict.precision:.1f} at recall {strict.recall:.1f}"
    except RelextError as error:
        yield str(error)


def with_transfer(job, text, folder):
    """Add a text's pairs of the common nouns that the training file marks."""
    parts = parts_of(job.dataset().pairs, 0)
    nouns = sorted({name for one in parts for name in (one.first, one.second) if name.islower()})
    folder.mkdir(parents=True, exist_ok=True)
    with open(path := folder / "nouns.csv", "w", encoding="utf-8", newline="") as file:
        csv.writer(file).writerows([name] for name in ["name", *nouns])
    return replace(
        job,
        options=replace(job.options, transfer=str(text)),
        corpus_reading=ReadOptions(entities=str(path), max_distance=6),
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", type=Path)
    parser.add_argument("models", type=Path)
    parser.add_argument("--only", default=",".join(SETS))
    parser.add_argument("--seeds", default="0")
    parser.add_argument("--preset", default="standard")
    parser.add_argument("--student", default="mixcnn")
    parser.add_argument("--teacher", default="")
    parser.add_argument("--transfer", default="", help="untagged text, as a glob in DATA")
    args = parser.parse_args()
    kind = args.preset if args.student == "mixcnn" else f"{args.student}-{args.preset}"
    if args.teacher:
        kind = f"{args.student}-{Path(args.teacher).name}"
    for name in args.only.split(","):
        train, test, metric = SETS[name]
        test = read_dataset(str(args.data / test), ReadOptions())
        for seed in map(int, args.seeds.split(",")):
            options = TrainOptions(
                preset=args.preset, student=args.student, teacher=args.teacher, seed=seed
            )
            job = Training(data=str(args.data / train), reading=ReadOptions(), options=options)
            if args.transfer:
                job = with_transfer(job, args.data / args.transfer, args.models)
            folder, start = str(args.models / f"{name}-{kind}-{seed}"), time.perf_counter()
            if not job.is_done(folder):
                run_stages(job, folder, Terminal())
            print(f"{name}, seed {seed}, trained in {time.perf_counter() - start:.0f} s", end=": ")
            print(*describe(folder, test, metric), sep="; ", flush=True)


if __name__ == "__main__":
    main()
