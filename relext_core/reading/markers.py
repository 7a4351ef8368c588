"""Other data sets' markers, such as `[E1]…[/E1]` and `<< … >>`, are rewritten as tags here.

A file's style is told once from its beginning, so that files with tags pay nothing for these.
"""

import re
from collections.abc import Sequence
from typing import Any, NamedTuple

import pyarrow as pa
import pyarrow.compute as pc

from relext_core.reading.cells import as_list


class _Style(NamedTuple):
    signs: tuple[str, str]  # what a marked text has
    rules: tuple[tuple[str, str], ...]  # patterns and their replacements
    is_unmistakable: bool = False


def _angles(space: str, first: int, second: int) -> _Style:
    angled, squared = rf"<<{space}(.+?){space}>>", rf"\[\[{space}(.+?){space}\]\]"
    rules = (angled, rf"<e{first}>\1</e{first}>"), (squared, rf"<e{second}>\1</e{second}>")
    return _Style((angled, squared), rules)


_STYLES = {
    "brackets": _Style(
        (r"\[[Ee]1\].*\[/[Ee]1\]", r"\[[Ee]2\].*\[/[Ee]2\]"),
        ((r"\[(/?)[Ee](\d{1,2})\]", r"<\1e\2>"),),
        is_unmistakable=True,
    ),
    "numbered brackets": _Style(
        (r"\[E11\].*\[E12\]", r"\[E21\].*\[E22\]"),
        ((r"\[E([12])1\]", r"<e\1>"), (r"\[E([12])2\]", r"</e\1>")),
    ),
    "angles": _angles(" ", 1, 2),
    "turned angles": _angles(" ", 2, 1),
    "tight angles": _angles(" ?", 1, 2),
}
_ANY = re.compile(r"\[/[Ee]1\]|\[E11\]|<<")
_LABEL_OR_COMMENT = re.compile(r"[!-~]{1,60}\s*$|Comment:")  # lines between SemEval's sentences
_LONGEST_SAMPLE = 2000  # characters of a text


def style_of(texts: Sequence[str], *, beside_labels: bool = False) -> str:
    """Return the style of the markers in some texts, or "" if they have none.

    Guillemets and wiki links look like SciBERT's markers, so most texts must have just one of
    each, with spaces inside unless the texts are `beside_labels`.
    """
    marked = [text[:_LONGEST_SAMPLE] for text in texts if _ANY.search(text)]
    if not marked:
        return ""
    sentences = len(marked) + sum(not (_ANY.search(t) or _LABEL_OR_COMMENT.match(t)) for t in texts)
    for name, style in _STYLES.items():
        if name == "turned angles" or (name == "tight angles" and not beside_labels):
            continue
        count = sum(all(len(re.findall(sign, one)) == 1 for sign in style.signs) for one in marked)
        if count and (style.is_unmistakable or 2 * count + beside_labels > sentences):
            return name
    return ""


def with_direction(style: str, metadata: Sequence[Any]) -> str:
    """Return a style in which `[[ ]]` is the subject, if a table's metadata is SciERC's offsets."""
    are_offsets = metadata and all(len(as_list(cell) or ()) == 4 for cell in metadata)
    return "turned angles" if style == "angles" and are_offsets else style


def as_tags(texts: pa.Array, style: str) -> pa.Array:
    """Return texts with tags in place of the markers of a style, if there is one."""
    for pattern, replacement in _STYLES[style].rules if style else ():
        texts = pc.replace_substring_regex(texts, pattern, replacement)
    return texts
