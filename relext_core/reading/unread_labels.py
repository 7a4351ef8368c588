"""Labels in a layout that no reader knows are noticed here, so that no advice discards them."""

import re
from collections.abc import Iterable

from relext_core.errors import ColumnsError
from relext_core.reading.columns import simplified
from relext_core.reading.head import Head
from relext_core.reading.source import Source

_FIELD = re.compile(
    r"(gold|entity|true)?(rel|relation|relationship|triple|triplet|spo|predicate)s?"
    r"(list|set|mentions|types?|labels?|annotations)?|annotations?"
)
_MARKUP = {
    "XML annotations": re.compile(r"<(?:relation|pair|interaction)\s[^<>]*=", re.IGNORECASE),
    "markers": re.compile(
        r"[<\[]/(?:subj|subject|head|ent1|entity1|arg1)[\w:-]*[>\]]|@[A-Z][A-Z-]+\$", re.IGNORECASE
    ),
    "standoff annotations": re.compile(r"\n[TR]\d+\t\S+ (?:\d+ \d+\t|\w+:T\d)"),
}
_SAMPLE = 8192  # characters
_WAYS = (
    'Tag the mentions as in "<e1>Ada</e1> left <e2>Oslo</e2>" beside a relation column, name a '
    "table's columns with --columns text=A,subject=B,object=C,label=D, or convert it to a format "
    "in docs/input.md"
)


def in_fields(names: Iterable[str]) -> str:
    """Describe the fields of a table that seem to hold relations, or return "" if none does."""
    found = [f'"{name}"' for name in names if _FIELD.fullmatch(simplified(name))]
    return f"labels under {' and '.join(found)}" if found else ""


def in_text(head: Head) -> str:
    """Describe the annotations that a text seems to hold, or return "" if it has none."""
    start = "\n" + head.text[:_SAMPLE]
    return next((name for name, sign in _MARKUP.items() if sign.search(start)), "")


def labels_error(source: Source) -> ColumnsError:
    """Return the error for a file from which no labelled pair can be read."""
    if source.unread:
        return ColumnsError(
            f"{source.name} seems to have {source.unread}, in a layout that is not known. {_WAYS}."
        )
    start = f"{source.name} (read as {source.format}) has no labels"
    if source.mentions == "none":
        start += f" on marked mentions. If it is labelled, its layout is not known. {_WAYS}"
    else:
        start += ". Add a relation column, or name yours with --columns label=NAME"
    return ColumnsError(f"{start}. Text that was never labelled can be used with --seed-facts.")
