"""Train on public data sets and score on their test files.

python benchmarks/accuracy.py DATA_FOLDER [--only semeval,conll04] [--seeds 0,1,2] [--untyped]
"""

import argparse
import time
from dataclasses import replace
from pathlib import Path

import numpy as np
import pyarrow as pa
import torch

from relext_core import schemas
from relext_core.evaluation import evaluate
from relext_core.labelled import read_labelled
from relext_core.models.card import Origin
from relext_core.models.mixcnn import MixCNN
from relext_core.models.model import Model
from relext_core.progress import Reporter
from relext_core.settings import PRESETS, ReadOptions, TrainOptions
from relext_core.text.vectors import load_vectors
from relext_core.text.windows import take_windows, windows_of
from relext_core.training.train import train_on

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


class Unfolded(Model):
    """The same weights in float32 PyTorch."""

    def __init__(self, stored):
        super().__init__(stored)
        self.network = MixCNN.from_stored(stored)

    @torch.no_grad()
    def scores(self, pairs):
        windows = windows_of(pairs, self.vocabulary, self.card.shape, self.card.types)
        batches = np.array_split(np.arange(len(pairs)), len(pairs) // 256 + 1)
        return torch.cat([self.network(take_windows(windows, rows)) for rows in batches]).numpy()


def without_types(data):
    missing = pa.nulls(len(data.pairs), pa.string())
    return replace(data, pairs=schemas.replace(data.pairs, e1_type=missing, e2_type=missing))


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", type=Path)
    parser.add_argument("--only", default=",".join(SETS))
    parser.add_argument("--seeds", default="0")
    parser.add_argument("--preset", default=TrainOptions.preset)
    parser.add_argument("--untyped", action="store_true", help="train without entity types")
    args = parser.parse_args()
    vectors = load_vectors(TrainOptions.vectors, [], 0)
    for name in args.only.split(","):
        *files, metric = SETS[name]
        train, test = (read_labelled(str(args.data / file), ReadOptions()) for file in files)
        pairs = (without_types(train) if args.untyped else train).pairs
        for seed in map(int, args.seeds.split(",")):
            start = time.perf_counter()
            origin = Origin(fingerprint="", preset=args.preset, seed=seed, vectors="")
            stored = train_on(pairs, vectors, PRESETS[args.preset], origin, Reporter())
            seconds = time.perf_counter() - start
            folded, unfolded = Model(stored), Unfolded(stored)
            result = evaluate(folded, test)
            one, other = (model.classify(test.pairs) for model in (folded, unfolded))
            differing = {
                row[0]
                for row in set(zip(*one[:3], strict=True)) ^ set(zip(*other[:3], strict=True))
            }
            print(
                f"{name}, seed {seed}: {metric(result.scores):.2f} in {seconds:.0f} s; "
                f"input untyped {metric(evaluate(folded, without_types(test)).scores):.2f}; "
                f"PyTorch {metric(evaluate(unfolded, test).scores):.2f}, "
                f"agreeing on {1 - len(differing) / len(test.pairs):.2%}; "
                f"calibration error {result.calibration_error:.3f}",
                flush=True,
            )


if __name__ == "__main__":
    main()
