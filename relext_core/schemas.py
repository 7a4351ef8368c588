"""These tables move between readers and models."""

from typing import Any

import pyarrow as pa

# Spans are in UTF-8 bytes until they are shown to the user, and ends are exclusive.
MENTION = pa.struct(
    [("start", pa.int32()), ("end", pa.int32()), ("type", pa.string()), ("id", pa.string())]
)
LINK = pa.struct([("head", pa.int32()), ("tail", pa.int32()), ("label", pa.string())])

# A line of a text file, or the text of a table's row: what is read, or rejected, as one.
PASSAGE = pa.struct([("line", pa.int64()), ("text", pa.string()), ("problem", pa.string())])
ABOUT = [(name, pa.string()) for name in ("document", "title", "url", "date")]

# Where each page starts in a document's text, in code points. It is null where there are no pages.
PAGE_STARTS = ("page_starts", pa.list_(pa.int32()))

# What a reader gives of untagged text. A document's text is its passages with a line feed between.
DOCUMENTS = pa.schema(
    [
        ("line", pa.int64()),
        *ABOUT,
        PAGE_STARTS,
        ("passages", pa.list_(PASSAGE)),
        ("skipped", pa.string()),  # the type of a file that is no document, and has no passages
    ]
)

# The spans in a batch of documents, whose passages are numbered from 0. Resolving fills every `id`.
MENTIONS = pa.schema([("passage", pa.int32()), *MENTION])

# Where a sentence stands in its document, in code points. Tagged sentences have no document.
PLACE = [("document_line", pa.int64()), ("sentence_start", pa.int32())]

# What else leads a reader to it. Pages count from 1, and the end is that of a pair's last sentence.
CITATION = [
    *[(name, pa.string()) for name in ("title", "url")],
    *[(name, pa.int32()) for name in ("page", "sentence_end")],
]

# What a reader gives of tagged text, and documents are cut into.
# The sentences of one input row share its line.
SENTENCES = pa.schema(
    [
        ("line", pa.int64()),
        ("document", pa.string()),
        *PLACE,
        *CITATION,
        ("date", pa.string()),  # of its document
        ("text", pa.string()),
        ("mentions", pa.list_(MENTION)),
        ("directed", pa.bool_()),  # the first of two mentions is the subject
        ("links", pa.list_(LINK)),  # mentions with no link are unrelated; null if unlabelled
        ("crossing", pa.int32()),  # labels of this row that join two sentences
        ("problem", pa.string()),  # why the row cannot be used
    ]
)

# A pair has these from its sentence.
ORIGIN = ("line", "document", "date", *(name for name, _ in PLACE + CITATION))

LABEL = pa.struct([("relation", pa.string()), ("e2_is_subject", pa.bool_())])

PAIRS = pa.schema(
    [
        ("line", pa.int64()),
        ("document", pa.string()),
        *PLACE,
        *CITATION,
        ("date", pa.string()),
        ("text", pa.dictionary(pa.int32(), pa.string())),  # a sentence is held once
        *[(f"{mention}_{field.name}", field.type) for mention in ("e1", "e2") for field in MENTION],
        # In a document, entities have full names, and a pair can be in two sentences.
        *[(name, pa.string()) for name in ("e1_name", "e2_name")],
        ("later_sentence_start", pa.int32()),
        ("directed", pa.bool_()),  # the input says that e1 is the subject
        ("labels", pa.list_(LABEL)),  # empty for no relation, null for unlabelled
    ]
)

# A document's use of an acronym: the id that it has alone, and the entity that it stands for there.
ACRONYMS = pa.schema([(name, pa.string()) for name in ("acronym", "id", "name", "type")])

REJECTS = pa.schema(
    [("source", pa.string()), ("line", pa.int64()), ("reason", pa.string()), ("text", pa.string())]
)

# Spans here are in code points.
PREDICTIONS = pa.schema(
    [
        ("subject", pa.string()),
        ("relation", pa.string()),
        ("object", pa.string()),
        ("confidence", pa.float64()),
        ("subject_start", pa.int32()),
        ("subject_end", pa.int32()),
        ("object_start", pa.int32()),
        ("object_end", pa.int32()),
    ]
)

# The facts of raw text. Names are the entities'; spans are the mentions', in `sentence`.
EXTRACTIONS = pa.schema(
    [
        *PREDICTIONS,
        *[(name, pa.string()) for name in ("subject_type", "object_type", "sentence")],
        *[(name, pa.int32()) for name in ("sentence_start", "later_sentence_start")],
        ("past", pa.bool_()),
    ]
)


def batch_of(schema: pa.Schema, **columns: Any) -> pa.RecordBatch:
    """Build a batch from Arrow arrays, NumPy arrays or lists. Columns left out are null."""
    rows, arrays = len(next(iter(columns.values()), ())), []
    for name, kind in zip(schema.names, schema.types, strict=True):
        if (values := columns.pop(name, None)) is None:
            values = pa.nulls(rows, kind)
        arrays.append(values if isinstance(values, pa.Array) else pa.array(values, kind))
    if columns:
        raise KeyError(f"not in the schema: {sorted(columns)}")
    return pa.RecordBatch.from_arrays(arrays, schema=schema)


def replace(batch: pa.RecordBatch, **columns: Any) -> pa.RecordBatch:
    """Return a batch with some of its columns replaced."""
    return batch_of(
        batch.schema, **dict(zip(batch.schema.names, batch.columns, strict=True)) | columns
    )


def concat(schema: pa.Schema, batches: list[pa.RecordBatch]) -> pa.RecordBatch:
    """Join batches into one, which is empty if there are none."""
    return pa.concat_batches(batches) if batches else batch_of(schema)
