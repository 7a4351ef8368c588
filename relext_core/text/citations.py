"""Citation marks such as [12] are no part of a sentence or a name."""

import re

import numpy as np
import pyarrow as pa

from relext_core.text import strings

_MARK = re.compile(
    rb"\[(?:\d{1,3}(?:(?:[,;-]|\xe2\x80\x93) ?\d{1,3})*|(?<!\s\[)[a-z](?!\]\w)|(?:note|nb|n) \d+"
    rb"|[a-z]+(?: [a-z]+)? needed|(?:by )?(?:who|whom|when|which|where)\?|edit)\]"
)


def without_marks(texts: pa.Array) -> pa.Array:
    """Return texts with spaces in place of their citation marks, so that no byte moves."""
    data, offsets = strings.view(texts)
    data, offsets = data[offsets[0] : offsets[-1]], offsets - offsets[0]
    if not (marks := [found.span() for found in _MARK.finditer(data.data)]):
        return texts
    data = data.copy()
    firsts, lasts = (np.searchsorted(offsets, at, "right") for at in (np.array(marks) - [0, 1]).T)
    for (start, end), is_inside in zip(marks, firsts == lasts, strict=True):
        if is_inside:
            data[start:end] = ord(" ")
    return strings.build(data, offsets)
