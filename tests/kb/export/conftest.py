import shutil

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from support import EXAMPLE, ROOT, build

import kb
from kb.build import layout
from kb.build.manifest import Manifest, write_manifest
from kb.schemas import TABLES
from relext_core.text import strings

AWKWARD = [
    'say "hi"', '"', "a,b", "a;b", "two\nlines", "cr\r\nlf", "tab\there", "back\\slash\\", '\\"',
    " lead", "lead", "lead ", "LEAD", "<&amp;>", "]]>", "bell\x07", "bell\x08", "bell\ufffd0007",
    "`tick`", "=1+1", "straße", "東京 🗼", "a:b|c",
]  # fmt: skip


@pytest.fixture(scope="session")
def handmade(tmp_path_factory):
    """Make a base of (subject id, relation, object id, more columns) facts, a sentence each."""

    def row(at, subject, relation, object, more=()):
        ends = {"subject_id": subject, "subject": subject, "object_id": object, "object": object}
        origin = {"source": "a.txt", "line": at + 1, "sentence": f"Sentence {at}."}
        return ends | origin | {"relation": relation, "confidence": 0.9, "support": 1} | dict(more)

    def make(facts, entities=(), evidence=(), **described):
        folder = tmp_path_factory.mktemp("handmade")
        facts = [row(at, *fact) for at, fact in enumerate(facts)]
        evidence = [row(at, *one) for at, one in enumerate(evidence, len(facts))] + facts[::-1]
        for one in evidence:
            one["sentence_hash"] = int(strings.hashes(pa.array([one["sentence"]]))[0])
        named = {one[f"{end}_id"]: one[end] for one in facts for end in ("subject", "object")}
        usual = {"other_names": [], "types": [], "mentions": 1}
        given = {one["id"]: one for one in entities}
        entities = [
            usual | {"id": id, "name": name} | given.get(id, {})
            for id, name in named.items()
            if not id.startswith(("date:1", "number:"))
        ]
        tables = {"facts": facts, "entities": entities, "evidence": evidence}
        paths = {name: [layout.table_part("0" * 20, name, 0)] for name in tables}
        for name, rows in tables.items():
            (path := folder / paths[name][0]).parent.mkdir(parents=True)
            pq.write_table(pa.Table.from_pylist(rows, TABLES[name]), path)
        relations = dict.fromkeys((one["relation"] for one in facts), 1)
        manifest = Manifest(
            fingerprint="0" * 20, model="", corpus="", base_iri="http://example.org/kb/",
            min_confidence=0.5, counts={"facts": len(facts)}, relations=relations, remarks=[],
            tables=paths, rdf=[], **described,
        )  # fmt: skip
        write_manifest(manifest, str(folder))
        return kb.open(folder)

    return make


@pytest.fixture(scope="session")
def awkward(handmade):
    """Every awkward text is an id, a name, a type, a relation and a title."""
    cited = {"url": "https://example.org/?a=1&b", "date": "2024", "page": 3, "past": True}
    cited |= {"sentence_start": 0, "sentence_end": 9}
    facts = [
        (text, text, other, cited | {"title": text, "source": text})
        for text, other in zip(AWKWARD, [*AWKWARD[1:], "lead"], strict=True)
    ]
    facts += [("lead", label, "LEAD") for label in ("born in", "born_in", "Born-In", "born in 2")]
    facts += [("lead", "on", end) for end in ("date:1815-12-10", "date:1999-02-31", "number:-2.5")]
    facts += [("date:1815", "on", "date:soon"), ("lead", "on", "lead")]
    entities = [{"id": text, "types": [text, "X"], "other_names": [text, "y"]} for text in AWKWARD]
    return handmade(facts, entities)


@pytest.fixture(scope="session")
def example(model_folder, tmp_path_factory):
    folder = tmp_path_factory.mktemp("example")
    build(EXAMPLE / "corpus.txt", model_folder, folder)
    return kb.open(folder)


@pytest.fixture(params=["awkward", "example", *sorted(p.name for p in ROOT.glob("tests/stored/*"))])
def base(request, tmp_path):
    if not request.param.isdigit():
        return request.getfixturevalue(request.param)
    stored = ROOT / "tests/stored" / request.param / "knowledge-base"
    return kb.open(shutil.copytree(stored, tmp_path / "stored", symlinks=True))
