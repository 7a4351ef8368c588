"""Markdown is read with markdown-it-py, with tables, wiki links and front matter."""

import re
from collections.abc import Iterator
from typing import Any

from markdown_it import MarkdownIt

from relext_core.reading.parsing.document import Document, Unreadable, tidied, tidy, title_of
from relext_core.reading.parsing.wrapping import Line, paragraphs_of

_PARSER = MarkdownIt("commonmark").enable(["table", "strikethrough"])
_FRONT_MATTER = re.compile(
    r"\A(---|\+\+\+) *\n(?=(?:(?:#.*)?\n)*[\w-]+ *[:=])((?s:.*?))\n(?:\1|\.\.\.) *$", re.M
)
_FIELD = re.compile(r"""^(\w+) *[:=] *(?:[>|]-?\n +)?(["']?)(.+?)\2 *$""", re.M)
_WIKI_LINK = re.compile(r"\[\[(?:[^\[\]|\n]*\|)?([^\[\]\n]*)\]\](?!\()")
# These mark a footnote or a task.
_MARK = re.compile(r"\[\^[^\[\]\s]+\]:?|<sup>[\d,\[\] ]+</sup>|(?<=[-*+] )\[[ xX]\] ")
_ADMONITION = re.compile(r"^(?:!!!|\?\?\?\+?) .*((?:\n(?: {4}.*)?$)*)", re.M)
_LABEL = re.compile(r"[A-Z][\w ]{0,25}: ")  # starts a line of its own, as "Seat: Dublin" does


def _inline(token: Any) -> Iterator[str]:
    """Yield the text of a paragraph, or its parts if hard breaks part them."""
    texts, are_soft, is_struck = [""], [], False
    for child in token.children:
        is_struck = {"s_open": True, "s_close": False}.get(child.type, is_struck)
        if child.type in ("text", "code_inline") and not is_struck:
            texts[-1] += child.content
        elif child.type.endswith("break") or re.match(r"(?i)<br\b", child.content):
            texts.append("")
            are_soft.append(child.type == "softbreak")
    lines = [
        Line(tidy(text), bool(_LABEL.match(text)), is_soft)
        for text, is_soft in zip(texts, [*are_soft, False], strict=True)
    ]
    return (paragraph.text for paragraph in paragraphs_of(lines))


def _embedded(markup: str) -> list[str]:
    from resiliparse.parse.html import HTMLTree

    from relext_core.reading.parsing.web import paragraphs_in

    return paragraphs_in(HTMLTree.parse(markup))


def parse(data: bytes) -> Document:
    """Read the prose of a Markdown file, but not its code."""
    try:
        text = re.sub(r"\r\n?", "\n", data.decode("utf-8-sig")).replace("\xa0", " ")
    except UnicodeError:
        raise Unreadable("the text is not valid UTF-8. Save the file as UTF-8") from None
    about = {}
    if front := _FRONT_MATTER.match(text):
        about = {name.lower(): value for name, _, value in _FIELD.findall(front[2])}
        text = "\n" * front[0].count("\n") + text[front.end() :]
    text = _ADMONITION.sub(lambda found: found[1].replace("\n    ", "\n"), text)
    texts, lines, line = [], [], 0
    for token in _PARSER.parse(_MARK.sub("", _WIKI_LINK.sub(r"\1", text))):
        line = token.map[0] if token.map else line
        if token.type in ("inline", "html_block"):
            some = tidied(_inline(token)) if token.type == "inline" else _embedded(token.content)
            texts += some
            lines += [line + 1] * len(some)
    urls = (about.get(name, "") for name in ("url", "source", "link", "canonical_url"))
    url = next((one for one in urls if re.match("(?i)https?://", one)), None)
    date = about.get("date") or about.get("published")
    return Document(texts, about.get("title") or title_of(texts), url, date, lines)
