"""Accuracy against speed on SemEval, as a table and as docs/tradeoff.svg.

    python benchmarks/tradeoff.py DATA MODELS

MODELS holds what benchmarks/accuracy.py trained, and in `general` what scripts/ready_models.py did.
"""

import argparse
import re
import statistics
import time
from pathlib import Path

import pyarrow as pa
import torch
from matplotlib import pyplot
from speed import one_core

from relext_core import load_model
from relext_core.evaluation.evaluator import evaluate
from relext_core.mentions.dataset import read_dataset
from relext_core.settings import ReadOptions

# The models, the share escalated, and where the label stands.
CHOICES = {
    "quick": ("semeval-quick-*", 0, "right"),
    "standard": ("semeval-standard-*", 0, "left"),
    "standard, --student deep": ("semeval-deep-standard-*", 0, "left"),
    "RoBERTa, --student deep, --escalate 0.2": ("semeval-deep-roberta-base-*", 0.2, "left"),
    "best, --transfer": ("general", 0, "right"),
    "standard, --escalate 0.2": ("semeval-standard-*", 0.2, "left"),
    "best, --escalate 0.2": ("general", 0.2, "left"),
    "standard's teacher": ("semeval-standard-*/teacher", 0, "right"),
    "best's teacher": ("general/teacher", 0, "left"),
}
_SECONDS = 2


def rate(model, sentences):
    with one_core():
        model.predict(
            sentences if model.card.shape and not model.tuning.cut_off else sentences[:20]
        )
        done, start = 0, time.perf_counter()
        while time.perf_counter() - start < _SECONDS:
            model.predict(sentences)
            done += len(sentences)
        return done / (time.perf_counter() - start)


def plot(rows, path):
    pyplot.rcParams.update({"svg.fonttype": "none", "svg.hashsalt": "relext"})
    figure, axes = pyplot.subplots(figsize=(7, 3.8), layout="constrained")
    for name, f1, speed in rows:
        side = CHOICES[name][2]
        axes.plot(speed, f1, "o", color="#1f66c1")
        offset = (8 if side == "left" else -8, 0)
        axes.annotate(name, (speed, f1), offset, textcoords="offset points", ha=side, va="center")
    axes.set(
        xscale="log", xlim=(15, 2e6), xlabel="Sentences a second on one core", ylabel="SemEval F1"
    )
    axes.xaxis.set_major_formatter("{x:,.0f}")
    axes.spines[["top", "right"]].set_visible(False)
    axes.grid(color="#e3e7ec")
    figure.savefig(path, metadata={"Date": None, "Creator": None})


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", type=Path)
    parser.add_argument("models", type=Path)
    args = parser.parse_args()
    torch.set_num_threads(1)
    file = args.data / "semeval2010/TEST_FILE_FULL.TXT"
    test = read_dataset(str(file), ReadOptions())
    sentences, rows = pa.array(re.findall(r'(?m)^\d+\t"(.*)"$', file.read_text("utf-8"))), []
    for name, (pattern, share, _) in CHOICES.items():
        models = [
            load_model(folder, escalate=share) for folder in sorted(args.models.glob(pattern))
        ]
        scores = [evaluate(model, test).scores.macro_f1 for model in models]
        rows.append((name, statistics.mean(scores), rate(models[0], sentences)))
        each = ", ".join(f"{score:.2f}" for score in scores)
        print(f"| {name} | {rows[-1][1]:.1f} ({each}) | {rows[-1][2]:,.0f} |", flush=True)
    plot(rows, Path(__file__).parents[1] / "docs/tradeoff.svg")


if __name__ == "__main__":
    main()
