"""This module alone spells out where things lie in a knowledge base's folder.

    manifest.json      says what is published, by paths from this folder
    current            links to the published build
    builds/BUILD/      its tables, its RDF, and while it runs its scratch files
    shards/RESULT/     what one stage made of one shard
    models/MODEL/      what builds trained, or copied for remote workers

BUILD, RESULT and MODEL are fingerprints.
"""

import re

from relext_core.storage.fingerprints import FINGERPRINT
from relext_core.storage.inputs import BUILDS, CURRENT, MANIFEST, MODELS, SHARDS

__all__ = ["BUILDS", "CURRENT", "MANIFEST", "MODELS", "SHARDS"]

NEXT_CURRENT = f".{CURRENT}.next"
MANIFEST_DRAFTS = f".{MANIFEST}.*.tmp"
# In the folder of a build:
LISTING, LEASE, STORE, SCRATCH = "corpus.json", ".readers", "store", "scratch"
PARSE_INDEX = "parsed.json"
GRAPH, STATEMENTS = "graph", "statements"
DESCRIPTION = f"{GRAPH}/description.ttl.gz"
# In the folder of a stage's result:
RECORD, REJECTS_FILE, ACRONYMS_FILE = "shard.json", "rejects.parquet", "acronyms.parquet"
DOCUMENTS_FILE, MENTIONS_FILE = "documents.parquet", "mentions.arrow"
PARSED_FILE = "parsed.arrow.zst"

# Every file that any release wrote in each kind of folder. No other is ever removed.
_DRAFT = re.compile(r"\.(.+)\.[0-9a-f]{32}\.tmp")
_SCRATCH = r"(scratch/\w+-\d+|namings/part-\d+)\.(parquet|arrow)|scratch/inputs/[^/]+/[^/]+"
_OURS = {
    SHARDS: re.compile(
        r"shard\.json|mentions\.arrow|parsed\.arrow\.zst"
        r"|(evidence|unrelated|rejects|documents|acronyms|profiles)(-[0-9a-f]{8}-\d+)?\.parquet"
    ),
    BUILDS: re.compile(
        r"(manifest|corpus|parsed)\.json|\.readers"
        r"|(facts|entities|evidence|rejects|documents|judgements)/part-\d+\.parquet"
        r"|(graph|statements)/(description|(facts|entities|judgements)-\d+)\.ttl\.gz"
        rf"|store/(\.lock|oxigraph-[^/]+/.*)|{_SCRATCH}"
    ),
}


def in_build(fingerprint: str, *names: str) -> str:
    """Return the path of a build's folder, or of something in it."""
    return "/".join([BUILDS, fingerprint, *names])


def in_shard(fingerprint: str, *names: str) -> str:
    """Return the path of the folder of a stage's result for one shard, or of a file in it."""
    return "/".join([SHARDS, fingerprint, *names])


def model_folder(name: str) -> str:
    """Return the path of a model that lies in the knowledge base."""
    return f"{MODELS}/{name}"


def table_part(build: str, table: str, number: int | str) -> str:
    """Return the path of one file of a table. For the number `*`, it is a glob of all."""
    return in_build(build, table, f"part-{number if number == '*' else f'{number:05}'}.parquet")


def rdf_part(build: str, folder: str, table: str, number: int) -> str:
    """Return the path of one RDF file, in GRAPH or STATEMENTS."""
    return in_build(build, folder, f"{table}-{number:05}.ttl.gz")


def partition_stem(folder: str, table: str, variant: str) -> str:
    """Return what the names of a shard's files of evidence, or of unrelated pairs, start with."""
    return f"{folder}/{table}-{variant[:8]}"


def namings_stem(build: str, bucket: int) -> str:
    """Return what the names of a bucket's scratch files of namings start with."""
    return in_build(build, SCRATCH, f"namings{bucket:05}")


def links_stem(build: str, bucket: int) -> str:
    """Return what the names of a bucket's scratch files of links start with."""
    return in_build(build, SCRATCH, f"links{bucket:05}")


def link_to(path: str) -> str:
    """Return what a link at a `table_part` must hold to lead to this path."""
    return f"../../../{path}"


def staged_input(build: str, role: str, name: str) -> str:
    """Return the path of a small input's copy for remote workers."""
    return in_build(build, SCRATCH, "inputs", role, name)


def holds_statements(path: str) -> bool:
    """Return whether an RDF file describes facts, and is no part of the plain graph."""
    return f"/{STATEMENTS}/" in path


def is_build(path: str) -> bool:
    """Return whether a path is that of a build's folder."""
    return re.fullmatch(in_build(FINGERPRINT.pattern), path) is not None


def folder_of(path: str) -> str:
    """Return the folder, of a build or of a stage's result, that a path lies in."""
    return "/".join(path.split("/")[:2])


def is_needless(path: str, used: set[str]) -> bool:
    """Return whether a file is ours, and a draft, scratch, or outside all `used` folders."""
    kind, folder, inner = [*path.split("/", 2), ""][:3]
    parent, slash, last = inner.rpartition("/")
    if draft := _DRAFT.fullmatch(last):
        inner = parent + slash + draft[1]
    if not (FINGERPRINT.fullmatch(folder) and _OURS[kind].fullmatch(inner)):
        return False
    return bool(draft or folder_of(path) not in used or re.fullmatch(_SCRATCH, inner))
