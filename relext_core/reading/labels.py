"""This module tells what a label means, however it is spelled."""

import re
from functools import lru_cache
from typing import NamedTuple

from relext_core.text.spelling import plain_text

_NONE = frozenset(
    ["na", "none", "other", "norel", "norelation", "unrelated", "notrelated", "noneoftheabove"]
)
_DIRECTION = re.compile(r"\(\s*e(\d+)\s*,\s*e(\d+)\s*\)$", re.IGNORECASE)


class Label(NamedTuple):
    """A label names a relation, and may give its direction."""

    relation: str | None  # None for no relation
    tags: tuple[int, int] | None  # the subject's and the object's tag numbers, if written


@lru_cache(maxsize=4096)
def parse_label(text: str) -> Label:
    """Split a label like `Cause(e2,e1)` into its relation and direction."""
    text = " ".join(text.split())
    tags = None
    if found := _DIRECTION.search(text):
        text, tags = text[: found.start()].rstrip(), (int(found[1]), int(found[2]))
    return Label(None if relation_key(text).replace("/", "") in _NONE else text, tags)


def relation_key(relation: str) -> str:
    """Return a key that is equal for two spellings of one relation."""
    words = re.sub(r"(?<=[^\W_])[ _-]+(?=[^\W_])", " ", plain_text(relation).casefold())
    return re.sub(r"(?<!\d) | (?!\d)", "", words.strip("_"))  # 1-1 is not 11
