"""Train a ready model and pack it into relext_core/ready.

    python -m scripts.ready_models general|wikidata DATA WORK

DATA holds the public data sets, as docs/performance.md lays them out. WORK gets the whole model,
with any teacher. `general` needs the spacy extra and en_core_web_sm.
"""

import argparse
from dataclasses import replace
from pathlib import Path

import numpy as np

from relext_core.console import Terminal
from relext_core.mentions.stages import corpus_texts
from relext_core.models.card import READY, WIKIDATA
from relext_core.models.stored import load, save
from relext_core.settings import ReadOptions, TrainOptions
from relext_core.text.vectors import load_vectors
from relext_core.training.job import Training
from relext_core.training.stages import run_stages
from scripts.wikidata.model import wikidata, write_relations

TRANSFER = "redocred/dev_revised.json.gz", "wiki80/train.jsonl", "fewrel/val_wiki.json.gz"


def general(data, work):
    text = work.with_name(work.name + "-transfer.txt")
    if not text.exists():
        batches = (b for file in TRANSFER for b in corpus_texts(str(data / file), ReadOptions()))
        sentences = dict.fromkeys(" ".join(one.split()) for b in batches for one in b.to_pylist())
        text.write_text("\n".join(sentences), encoding="utf-8")
    return Training(
        data=str(data / "semeval2010/TRAIN_FILE.TXT"),
        reading=ReadOptions(),
        options=TrainOptions(preset="best", transfer=str(text), context=2),
        corpus_reading=ReadOptions(entities="en_core_web_sm", noun_chunks=True, max_distance=6),
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("name", choices=["general", "wikidata"])
    parser.add_argument("data", type=Path)
    parser.add_argument("work", type=Path)
    args = parser.parse_args()
    if args.name == WIKIDATA:
        save(wikidata(args.data, Terminal()), str(args.work))
        write_relations(READY / WIKIDATA)
    elif not (job := general(args.data, args.work)).is_done(str(args.work)):
        run_stages(job, str(args.work), Terminal())
    pack(load(str(args.work)), READY / args.name)


def pack(model, folder):
    """Store a model in half precision, without its teacher and its vectors."""
    digest = load_vectors(model.card.origin.vectors, [], 0).digest
    card = replace(model.card, escalation=None, external_vectors=digest)
    arrays = {
        name: array.astype(np.float16) if array.dtype == np.float32 and array.ndim > 1 else array
        for name, array in model.arrays.items()
        if name != "vectors"
    }
    outcomes = {"own": model.outcomes["own"]}
    save(replace(model, card=card, arrays=arrays, description=b"", outcomes=outcomes), str(folder))


if __name__ == "__main__":
    main()
