"""Every parser gives the same plain record, or says why it cannot."""

import re
from collections.abc import Iterable, Sequence
from typing import NamedTuple

MOST_BYTES = 256 << 20  # of a file, and of the XML in a DOCX once it is unpacked
MOST_TEXT = 32 << 20  # characters
MOST_PAGES = 5000

_LONGEST_TITLE = 200
_SENTENCE_END = re.compile(r"""[.!?…。！？:;]["'”’»)\]]*(?:\[[^\]]{1,20}\])*$""")
_FILE_NAME = re.compile(
    r"(?i)^(microsoft \w+ - .*|untitled.*|word document"
    r"|.*\.(docx?|odt|rtf|pdf|txt|tex|dvi|indd|qxd|html?))$"
)
_TYPESET = str.maketrans(
    dict(zip("ﬀﬁﬂﬃﬄﬅﬆ", ["ff", "fi", "fl", "ffi", "ffl", "st", "st"], strict=True))
    | dict.fromkeys("\xad\u200b\u2060\ufeff\ufffe\uffff")
    | dict.fromkeys([*range(32), *range(0xD800, 0xE000)], " ")
)


class Unreadable(Exception):
    """A file must be rejected. The message is the reason and the remedy."""


def too_large(what: str, limit: str) -> Unreadable:
    """Return the reason for a file that is past a limit."""
    return Unreadable(f"{what} is past the limit of {limit}. Split it into smaller files")


class Document(NamedTuple):
    """A document's text is its paragraphs, with a line feed between them."""

    paragraphs: Sequence[str] = ()
    title: str | None = None
    url: str | None = None
    date: str | None = None
    lines: Sequence[int] | None = None  # each paragraph's line, if the file is text
    page_starts: Sequence[int] | None = None
    problem: str | None = None  # why all or some of it was not read


def tidy(text: str) -> str:
    """Return a paragraph with single spaces, and without ligatures and invisible characters."""
    is_plain = text.isascii() and text.isprintable()
    return " ".join((text if is_plain else text.translate(_TYPESET)).split())


def tidied(paragraphs: Iterable[str]) -> list[str]:
    """Return the paragraphs that hold something, tidy."""
    return list(filter(None, map(tidy, paragraphs)))


def ends_a_sentence(text: str) -> bool:
    """Return whether a line ends as a sentence or a clause does."""
    return _SENTENCE_END.search(text[-60:]) is not None


def title_of(paragraphs: Sequence[str], stated: str | None = None) -> str | None:
    """Return the heading that a text opens with, unless its file states another title.

    A stated title often adds the site's name to the heading, or is only a file's name.
    """
    stated = _FILE_NAME.sub("", tidy(stated or ""))[: 5 * _LONGEST_TITLE]
    if stated:
        inside = (one for one in paragraphs[:5] if one in stated and 3 * len(one) >= len(stated))
        return max(inside, key=len, default=stated)
    first = paragraphs[0].strip() if paragraphs[1:] else ""
    is_heading = len(first) <= _LONGEST_TITLE and not ends_a_sentence(first)
    return first if first and is_heading and any(map(ends_a_sentence, paragraphs[1:20])) else None
