"""These are the Arrow schemas of the knowledge base's tables."""

import pyarrow as pa

from relext_core.schemas import ABOUT, PLACE, REJECTS

_STATEMENT = [
    ("subject", pa.string()),
    ("relation", pa.string()),
    ("object", pa.string()),
    ("subject_id", pa.string()),
    ("object_id", pa.string()),
    ("subject_type", pa.string()),
    ("object_type", pa.string()),
    ("confidence", pa.float64()),
]
_ORIGIN = [
    ("source", pa.string()),
    ("line", pa.int64()),
    ("document", pa.string()),
]

# A sentence in which two entities were seen together, and no relation.
UNRELATED = pa.schema(
    [("first_key", pa.uint64()), ("second_key", pa.uint64()), ("sentence_hash", pa.uint64())]
)

_HASHES = [("pair_hash", pa.uint64()), ("sentence_hash", pa.uint64())]
_SPANS = [
    (f"{side}_{end}", pa.int32()) for side in ("subject", "object") for end in ("start", "end")
]
_RESOLVED = [
    ("later_sentence_start", pa.int32()),
    ("subject_name", pa.string()),
    ("object_name", pa.string()),
]
EVIDENCE = pa.schema(
    [*_STATEMENT, ("sentence", pa.string()), *_ORIGIN, *_SPANS, *_HASHES, *PLACE, *_RESOLVED]
)

# Join evidence on `source`, and its `document_line` on `line`.
DOCUMENT_TEXTS = pa.schema(
    [("source", pa.string()), ("line", pa.int64()), *ABOUT, ("text", pa.string())]
)

# Names, types and origin are those of the fact's best sentence, whose text stays in the evidence.
FACTS = pa.schema([*_STATEMENT, ("support", pa.int64()), *_ORIGIN])

# How often an entity had one name and type, in the facts of one bucket.
NAMINGS = pa.schema(
    [("id", pa.string()), ("name", pa.string()), ("type", pa.string()), ("mentions", pa.int64())]
)

ENTITIES = pa.schema(
    [
        ("id", pa.string()),
        ("name", pa.string()),
        ("other_names", pa.list_(pa.string())),
        ("types", pa.list_(pa.string())),
        ("mentions", pa.int64()),
    ]
)

# What a build publishes.
TABLES = {
    "facts": FACTS,
    "entities": ENTITIES,
    "evidence": EVIDENCE,
    "documents": DOCUMENT_TEXTS,
    "rejects": REJECTS,
}
