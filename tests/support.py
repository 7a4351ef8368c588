"""Short ways to read, train and build."""

import subprocess
import sys
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple
from unittest import mock

import forked
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

import kb
from kb.build import publish
from kb.build.plan import Inputs, plan_build, prepared
from kb.build.settings import BuildOptions
from pipelines.graph import run_pipeline, runner_of
from pipelines.settings import RunOptions
from relext_core.mentions.pairing import form_pairs
from relext_core.mentions.stages import read_pairs
from relext_core.mentions.tally import Tally
from relext_core.progress import Reporter
from relext_core.reading.detect import sources_of
from relext_core.reading.source import Lines
from relext_core.reading.text_files import tagged_sentences
from relext_core.settings import PRESETS, ModelOptions, ReadOptions, Schedule, Shape, TrainOptions
from relext_core.storage.inputs import input_files
from relext_core.text import strings
from relext_core.training.job import Training
from relext_core.training.stages import run_stages

ROOT = Path(__file__).parents[1]
EXAMPLE = ROOT / "workflows" / "example"
BIN = Path(sys.executable).parent
LUIGI = [BIN / "luigi", "--module", "workflows"]
BORN = '<e1 type="PER">{}</e1> was born in <e2 type="LOC">{}</e2>.'


class Pair(NamedTuple):
    text: str
    e1: str
    e2: str
    labels: list | None


@dataclass
class Read:
    format: str
    rows: list
    rejects: list
    tally: Tally

    @property
    def pairs(self):
        return [
            Pair(
                row["text"],
                *(
                    row["text"].encode()[row[f"{m}_start"] : row[f"{m}_end"]].decode()
                    for m in ("e1", "e2")
                ),
                row["labels"] and [tuple(label.values()) for label in row["labels"]],
            )
            for row in self.rows
        ]

    @property
    def names(self):
        return [(pair.e1, pair.e2) for pair in self.pairs]

    @property
    def reasons(self):
        return {reject["line"]: reject["reason"] for reject in self.rejects}

    def column(self, *names):
        return [
            tuple(row[name] for name in names) if names[1:] else row[names[0]] for row in self.rows
        ]


def read(path, labelled=True, **options):
    sources = sources_of(str(path), ReadOptions(**options), labelled=labelled)
    batches = [batch for source in sources for batch in read_pairs(source)]
    tally = sum((batch.tally for batch in batches), Tally())
    assert tally.rows_read == tally.rows_classified + tally.rows_rejected
    return Read(
        sources[0].format,
        [row for batch in batches for row in batch.pairs.to_pylist()],
        [row for batch in batches for row in batch.rejects.to_pylist()],
        tally,
    )


def pairs_of(sentences):
    lines = Lines(np.arange(len(sentences)), pa.array(sentences, pa.string()), {})
    return next(form_pairs(tagged_sentences(lines), "")).pairs


class Remarks(Reporter):
    def __init__(self):
        self.text = ""

    def remark(self, message):
        self.text += message + "\n"


def small_teaching(teacher_epochs=15):
    """Within this context, `standard` suits a tiny teacher and takes seconds."""
    recipe = PRESETS["standard"]
    schedule = Schedule(
        epochs=teacher_epochs, least_steps=1, batch_size=32, learning_rate=4e-3, adversarial=0
    )
    recipe = replace(
        recipe,
        shape=Shape(pattern_filters=64, entity_filters=16, hidden=32),
        schedule=replace(recipe.schedule, least_steps=1, batch_size=64, learning_rate=5e-3),
        teaching=replace(recipe.teaching, schedule=schedule, augmented_per_pair=1),
    )
    return mock.patch.dict(PRESETS, standard=recipe)


def train(path, folder, corpus="", **options):
    """Returns what training told the user."""
    remarks, options = Remarks(), TrainOptions(**{"vectors": "corpus"} | options)
    job = Training(data=str(path), reading=ReadOptions(), options=options, corpus=corpus)
    run_stages(job, str(folder), remarks)
    return remarks.text


def build(
    corpus,
    model,
    out,
    *,
    shard_bytes=None,
    reading=None,
    beam_args="",
    using=None,
    reporter=None,
    **options,
):
    files = input_files(str(corpus))
    inputs = Inputs(
        corpus=str(corpus),
        out=str(out),
        reading=reading or ReadOptions(),
        options=BuildOptions(**options),
        using=ModelOptions(**using or {}),
        sample_reading=ReadOptions(),
    )
    plan = prepared(plan_build(inputs, files, model), Reporter())
    plan = replace(plan, shard_bytes=shard_bytes or plan.shard_bytes)
    runner, reporter = runner_of(RunOptions(beam_args=beam_args)), reporter or Reporter()
    publish.build_and_publish(
        plan, files, lambda: run_pipeline(plan, files, runner, reporter), reporter
    )
    return kb.open(out)


def _build_command(corpus, model, out, *more):
    return [*LUIGI, "BuildKB", "--corpus", corpus, "--model", model, "--out", out, *more]


def start_build(*words, **options):
    return subprocess.Popen(_build_command(*words), stderr=subprocess.PIPE, text=True, **options)


def run_build(*words, **options):
    return forked.run(_build_command(*words), **options)


def rows_of(table, without=()):
    """A table's rows, in no particular order."""
    return sorted(table.drop_columns(list(without)).to_pylist(), key=repr)


def contents(base):
    tables = base.facts(), base.entities(), base.evidence(), base.documents(), base.rejects()
    return [rows_of(table) for table in tables], base.manifest.counts


def table_digests(base):
    """`contents` for a large base."""
    digests = []
    for table in (base.facts(), base.entities(), base.evidence(), base.documents(), base.rejects()):
        texts = [
            pc.binary_join(c.cast(pa.list_(pa.string())), "|") if pa.types.is_list(c.type) else c
            for c in table.columns
        ]
        hashes = np.zeros(len(table), np.uint64)
        for column in texts:
            hashes = strings.hashes(column.cast(pa.string()).combine_chunks(), hashes)
        digests.append(int(hashes.sum()))
    return digests, base.manifest.counts
