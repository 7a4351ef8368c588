"""These are the Arrow schemas of the knowledge base's tables."""

import pyarrow as pa

from relext_core.schemas import ABOUT, CITATION, PAGE_STARTS, PLACE, REJECTS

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
_TIME = [("date", pa.string()), ("past", pa.bool_())]  # its document's date
_COUNTING = [("counted", pa.bool_()), ("reason", pa.string())]  # why it is not

_VERDICT = ("verdict", pa.string())  # a person's, on the fact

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
    [
        *_STATEMENT,
        ("sentence", pa.string()),
        *_ORIGIN,
        *_SPANS,
        *_HASHES,
        *PLACE,
        *_RESOLVED,
        *_TIME,
        *_COUNTING,
        *CITATION,
        _VERDICT,
    ]
)

# Join evidence on `source`, and its `document_line` on `line`.
DOCUMENT_TEXTS = pa.schema(
    [("source", pa.string()), ("line", pa.int64()), *ABOUT, ("text", pa.string()), PAGE_STARTS]
)

# Names, types and origin are those of the fact's best sentence, whose text stays in the evidence.
FACTS = pa.schema(
    [*_STATEMENT, ("support", pa.int64()), *_ORIGIN, *_TIME, *PLACE, *CITATION, _VERDICT]
)

# What one row of evidence says of a name, or what some documents of a shard take an acronym for.
PROFILES = pa.schema(
    [
        *[(name, pa.string()) for name in ("id", "attribute", "value", "name")],
        ("territory", pa.int16()),  # the value's row among the territories
        ("single", pa.string()),  # the relation, if it has one value
        *[(name, pa.bool_()) for name in ("can_split", "is_place", "is_in_full")],
        ("weight", pa.float64()),
        ("line", pa.int64()),
        *[(name, pa.uint64()) for name in ("shard", "document", "sentence_hash", "row")],
    ]
)

# An id that changes from a line of a document on, or in a whole shard; or a row that is outvoted.
LINKS = pa.schema(
    [
        *[(name, pa.uint64()) for name in ("shard", "document", "row")],
        ("line", pa.int64()),
        *[(name, pa.string()) for name in ("id", "new_id", "name")],
    ]
)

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

# The rows of --judgements that stand, with the ids that they came to, or why they changed nothing.
JUDGEMENTS = pa.schema(
    [
        *[(name, pa.string()) for name in ("subject", "relation", "object", "verdict")],
        *[
            (name, pa.string())
            for name in ("subject_id", "object_id", "document", "sample", "problem")
        ],
    ]
)

# What a build publishes.
TABLES = {
    "facts": FACTS,
    "entities": ENTITIES,
    "evidence": EVIDENCE,
    "documents": DOCUMENT_TEXTS,
    "rejects": REJECTS,
    "judgements": JUDGEMENTS,
}
