"""The ids that an input gives its mentions are cleaned here."""

import pyarrow as pa
import pyarrow.compute as pc

from relext_core.text import strings

_PLACEHOLDERS = "nil none null nan na n/a #n/a <na> unknown unk undefined --nme-- --oov-- - -- ? -1"
_NO_ID = pa.array(_PLACEHOLDERS.split())


def given_ids(ids: pa.Array) -> pa.Array:
    """Return ids with null for the words that linkers and data frames write for no id."""
    ids = strings.blank_to_null(ids)
    return (
        ids
        if ids.null_count == len(ids)
        else pc.if_else(pc.is_in(pc.ascii_lower(ids), _NO_ID), None, ids)
    )
