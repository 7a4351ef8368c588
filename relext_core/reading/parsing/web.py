"""A web page's article is read with Resiliparse, without the menus and banners around it."""

import re
from typing import Any

from resiliparse.extract.html2text import extract_plain_text
from resiliparse.parse.encoding import bytes_to_str, detect_encoding
from resiliparse.parse.html import HTMLTree

from relext_core.reading.parsing.boilerplate import keep_the_article
from relext_core.reading.parsing.document import (
    Document,
    Unreadable,
    ends_a_sentence,
    tidied,
    tidy,
    title_of,
)
from relext_core.reading.parsing.plain_text import unwrapped_text

_DATES = (
    "article:published_time datepublished citation_publication_date citation_date dcterms.issued "
    "dc.date.issued dcterms.date dc.date pubdate date dcterms.created created"
)
_DATE = re.compile(r'"datePublished"\s*:\s*"([^"]+)"')
_SAVED_FROM = re.compile(r"<!-- saved from url=\(\d+\)(\S+) -->")
_GLUED = re.compile(r"[a-z]{3}[A-Z\d]|\w\w[a-z\d][A-Z]")
_BREAK = "\ue000"  # stands for a line break inside a block, since a line feed parts two blocks


def _metadata(tree: Any, markup: str) -> tuple[str | None, str | None, str | None]:
    meta: dict[str, str] = {}
    for one in tree.document.query_selector_all("meta[content]"):
        name = one.getattr("property") or one.getattr("name") or one.getattr("itemprop") or ""
        meta.setdefault(name.lower(), one["content"])
    canonical = tree.document.query_selector("link[rel=canonical i][href]")
    saved, linked = _SAVED_FROM.search(markup, 0, 1000), _DATE.search(markup)
    time = tree.document.query_selector(":is(article, main) time[datetime]:not(aside *, nav *)")
    urls = canonical and canonical["href"], meta.get("og:url"), saved and saved[1]
    dates = (
        *(meta.get(name) for name in _DATES.split()),
        linked and linked[1],
        time and time["datetime"],
    )
    return (
        meta.get("og:title") or tree.title,
        next((tidy(url) for url in urls if url and re.match(r"(?i)\s*https?://", url)), None),
        next((tidy(date) for date in dates if date and re.search("[1-9]", date)), None),
    )


def _keep_apart(tree: Any, body: Any) -> None:
    """Mark the line breaks, also between a byline's parts, and lift captions out of figures."""
    for one in list(
        body.query_selector_all("br, pre, figcaption, :is(span, time, a) + :is(span, time)")
    ):
        if one.tag == "br":
            one.parent.replace_child(tree.create_text_node(_BREAK), one)
        elif one.tag == "pre":
            one.text = one.text.replace("\n", _BREAK)
        elif one.tag == "figcaption" and one.parent.tag == "figure" and one.parent.parent:
            (caption := tree.create_element("p")).text = one.text
            one.parent.parent.insert_before(caption, one.parent)
            one.text = ""
        elif one.prev and _GLUED.fullmatch(one.prev.text[-3:] + one.text[:1]):
            one.parent.insert_before(tree.create_text_node(_BREAK), one)


def _links(body: Any) -> set[str]:
    """Return the words of the links that may be a menu's, as those in a row of data are not."""
    links = {tidy(one.text) for one in body.query_selector_all("a[href]")}
    kept = {tidy(one.text) for one in body.query_selector_all("h1")} if links else set()
    for row in body.query_selector_all("tr:has(> td > a)") if links else ():
        if not links.issuperset(cells := set(tidied(one.text for one in row.child_nodes))):
            kept |= cells
    return links - kept


def paragraphs_in(tree: Any) -> list[str]:
    """Return the paragraphs, list items and table cells of a page, which this takes apart."""
    if not (body := tree.body):
        return []
    keep_the_article(body)
    _keep_apart(tree, body)
    links, text = _links(body), extract_plain_text(tree, list_bullets=False, alt_texts=False)
    blocks = (block.replace(_BREAK, "\n") for block in re.split(r"[\n\t]+", text))
    return [
        one
        for one in tidied(paragraph for block in blocks for paragraph in unwrapped_text(block))
        if ends_a_sentence(one) or not links.issuperset(re.split(" [|·•/»›>] ", one))
    ]


def parse(data: bytes) -> Document:
    """Read a page's article, and the title, address and date that its markup gives."""
    declared = detect_encoding(data, from_html_meta=True) or "utf-8"
    markup = bytes_to_str(data, fallback_encodings=[declared])
    tree = HTMLTree.parse(markup)
    title, url, date = _metadata(tree, markup)
    if not (texts := paragraphs_in(tree)):
        raise Unreadable("the page has no text. If scripts draw it, save it from a browser")
    return Document(texts, title_of(texts, title), url, date)
