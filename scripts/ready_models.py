"""Train a ready model and pack it into relext_core/ready.

    python scripts/ready_models.py general|wikidata DATA WORK

DATA holds the public data sets, as docs/performance.md lays them out. WORK gets the whole model,
with its teacher. `general` needs the spacy extra and en_core_web_sm.
"""

import argparse
import json
from dataclasses import replace
from pathlib import Path

import numpy as np
from wikidata_documents import with_documents

from relext_core.console import Terminal
from relext_core.mentions.stages import corpus_texts
from relext_core.models.card import READY, RELATIONS, WIKIDATA
from relext_core.models.relations import Relations
from relext_core.models.stored import load, save
from relext_core.settings import ReadOptions, TrainOptions
from relext_core.text.vectors import load_vectors
from relext_core.training.job import Training
from relext_core.training.stages import run_stages

TRANSFER = "redocred/dev_revised.json.gz", "wiki80/train.jsonl", "fewrel/val_wiki.json.gz"
NAMES = {  # those that FewRel lacks
    "P569": "date of birth",
    "P570": "date of death",
    "P571": "inception",
    "P576": "dissolved, abolished or demolished",
    "P577": "publication date",
    "P580": "start time",
    "P582": "end time",
    "P585": "point in time",
    "P1198": "unemployment rate",
    "P169": "chief executive officer",
}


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


def wikidata(data, work):
    file = str(data / "redocred/dev_revised.json.gz")
    return Training(data=file, reading=ReadOptions(), options=TrainOptions(context=2))


def with_property_names(card, data, folder):
    known = json.loads((data / "fewrel/pid2name.json").read_text(encoding="utf-8"))
    names = {pid: NAMES.get(pid) or known[pid][0] for pid in card.classes.relations}
    rows = ["relation\tproperty", *(f"{name}\t{pid}" for pid, name in names.items())]
    (folder / RELATIONS).write_text("\n".join(rows) + "\n", encoding="utf-8")
    relations = Relations.of(names.values(), card.types)
    return replace(card, classes=replace(card.classes, relations=relations))


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("name", choices=["general", "wikidata"])
    parser.add_argument("data", type=Path)
    parser.add_argument("work", type=Path)
    args = parser.parse_args()
    job = {"general": general, "wikidata": wikidata}[args.name](args.data, args.work)
    if not job.is_done(str(args.work)):
        run_stages(job, str(args.work), Terminal())
    model = load(str(args.work))
    pack(with_documents(model, args.data) if args.name == WIKIDATA else model, args.name, args.data)


def pack(model, name, data):
    folder = READY / name
    folder.mkdir(parents=True, exist_ok=True)
    digest = load_vectors(model.card.origin.vectors, [], 0).digest
    card = replace(model.card, escalation=None, external_vectors=digest)
    if name == WIKIDATA:
        card = with_property_names(card, data, folder)
    arrays = {
        name: array.astype(np.float16) if array.dtype == np.float32 and array.ndim > 1 else array
        for name, array in model.arrays.items()
        if name != "vectors"
    }
    outcomes = {"own": model.outcomes["own"]}
    save(replace(model, card=card, arrays=arrays, description=b"", outcomes=outcomes), str(folder))


if __name__ == "__main__":
    main()
