"""Time `relext export` in each format, on a knowledge base or on a synthetic one. Linux only.

python benchmarks/export.py [KB] [--facts 1000000] [--only csv,neo4j]
"""

import argparse
import shutil
import tempfile
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from speed import BIN, run

import kb
from kb.build import layout
from kb.build.manifest import Manifest, write_manifest
from kb.export.settings import FORMATS
from kb.schemas import TABLES
from kb.shuffle.parquet import write_table
from relext_core.schemas import batch_of
from relext_core.text import strings

RELATIONS = [f"relation number {number}" for number in range(96)]
TYPES = pa.array(["PER", "ORG", "LOC", "MISC"])
PART_ROWS, SENTENCE_WORDS, BUILD = 125_000, 22, "0" * 20
_letters = np.random.default_rng(0).integers(97, 123, (65_536, 6), np.uint8)
WORDS = pa.array([word.tobytes().decode() for word in _letters])


def scrambled(numbers, salt):
    return strings.hashes(pa.array(numbers).cast(pa.string()), salt)


def words(numbers, count):
    """The same random words for the same number."""
    parts = (WORDS.take(scrambled(numbers, salt) % len(WORDS)) for salt in range(count))
    return pc.binary_join_element_wise(*parts, " ")


def entity_columns(numbers):
    """Every tenth entity is a namesake of the one before it."""
    names = pc.utf8_title(words(numbers - (numbers % 10 == 1), 2))
    return strings.join("name:", words(numbers, 3)), names, TYPES.take(numbers % len(TYPES))


def rows_of(facts, sentences, entities):
    """Each fact has a subject of its own. Objects are skewed, and a tenth are years."""
    subject_ids, subjects, subject_types = entity_columns(facts)
    objects = (entities ** (scrambled(facts, 100) / 2.0**64)).astype(np.int64) - 1
    object_ids, objects, object_types = entity_columns(objects)
    years = pa.array(1000 + facts // 10 % 1000).cast(pa.string())
    documents = sentences // 8
    return {
        "subject": subjects,
        "relation": pa.array(RELATIONS).take(facts % len(RELATIONS)),
        "object": pc.if_else(facts % 10 == 0, years, objects),
        "subject_id": subject_ids,
        "object_id": pc.if_else(facts % 10 == 0, strings.join("date:", years), object_ids),
        "subject_type": subject_types,
        "object_type": object_types,
        "confidence": (0.5 + scrambled(sentences, 101) % 5000 / 10_000).round(4),
        "source": strings.join("corpus/", words(documents // 5000, 1), ".jsonl.gz"),
        "line": documents,
        "document": pa.array(documents).cast(pa.string()),
        "document_line": documents,
        "title": words(documents, 3),
        "url": strings.join("https://example.org/articles/", words(documents, 1)),
        "date": pa.repeat("2024-05-17", len(facts)),
        "past": facts % 20 == 0,
        "sentence_start": (sentences % 8 * 160).astype(np.int32),
        "sentence_end": (sentences % 8 * 160 + 153).astype(np.int32),
    }


def synthesise(folder, count):
    """Write `count` facts and entities, and in random order two distinct sentences a fact."""
    tables = {name: [] for name in ("facts", "entities", "evidence")}

    def add(name, /, **columns):
        tables[name].append(layout.table_part(BUILD, name, len(tables[name])))
        write_table(str(folder / tables[name][-1]), batch_of(TABLES[name], **columns))

    for facts in np.array_split(np.arange(count), -(-count // PART_ROWS)):
        add("facts", **rows_of(facts, facts, count), support=np.full(len(facts), 2))
        ids, names, types = entity_columns(facts)
        each = np.arange(len(facts) + 1, dtype=np.int32)
        lists = {"other_names": words(facts, 1), "types": types}
        lists = {name: pa.ListArray.from_arrays(each, values) for name, values in lists.items()}
        add("entities", id=ids, name=names, **lists, mentions=np.full(len(facts), 2))
    shuffled = np.random.default_rng(0).permutation(2 * count)
    for sentences in np.array_split(shuffled, -(-len(shuffled) // PART_ROWS)):
        texts = words(sentences, SENTENCE_WORDS)
        columns = rows_of(sentences % count, sentences, count)
        add("evidence", **columns, sentence=texts, sentence_hash=strings.hashes(texts))
    manifest = Manifest(
        fingerprint=BUILD,
        model="",
        corpus="",
        base_iri="http://example.org/kb/",
        min_confidence=0.5,
        counts={"facts": count},
        relations=dict.fromkeys(RELATIONS, count // len(RELATIONS)),
        remarks=[],
        tables=tables,
        rdf=[],
    )
    write_manifest(manifest, str(folder))


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("kb", nargs="?", type=Path)
    parser.add_argument("--facts", type=int, default=1_000_000, help="default: %(default)s")
    parser.add_argument("--only", default=",".join(FORMATS), help="default: %(default)s")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        folder, out = args.kb or Path(scratch, "kb"), Path(scratch, "out")
        if not args.kb:
            synthesise(folder, args.facts)
        print(kb.open(folder))
        for name in args.only.split(","):
            seconds, peak = run(
                [BIN / "relext", "export", folder, "--to", name, "--out", out / name]
            )
            size = sum(path.stat().st_size for path in out.rglob("*") if path.is_file())
            print(f"{name:10}{seconds:6.1f} s  {peak} at most, {size / 1e6:,.0f} MB", flush=True)
            shutil.rmtree(out)


if __name__ == "__main__":
    main()
