"""A web page's article is read with Resiliparse, without the menus and banners around it."""

import re
from collections.abc import Iterator
from typing import Any

from resiliparse.extract.html2text import extract_plain_text
from resiliparse.parse.encoding import bytes_to_str, detect_encoding
from resiliparse.parse.html import HTMLTree

from relext_core.reading.parsing.document import (
    Document,
    Unreadable,
    ends_a_sentence,
    tidied,
    tidy,
    title_of,
)
from relext_core.reading.parsing.wrapping import unwrapped_text

# Resiliparse's own rule for the main content also drops lists and captions that state facts.
_NEVER = (
    "script, style, noscript, template, svg, nav, button, select, textarea, dialog, del, rt, "
    "[hidden], [aria-hidden=true], [role=navigation], [role=search], [role=dialog], [role=menu], "
    "[style*='display:none' i], [style*='display: none' i], sup:has(a), a:has(> sup), "
    "div[title=header], div[title=footer], .mw-editsection"
)
_AROUND = "header, footer, aside, form, [role=banner], [role=contentinfo], [role=complementary]"
_NAMED = re.compile(
    r"(?i)(?:^|[\s_-])(?:nav|navbar|navbox|navigation|menu|sidebar|footer|masthead|breadcrumbs?"
    r"|cookies?|consent|advert|advertisement|ads|share|sharing|social|related|comments|newsletter"
    r"|promo|popup|pagination|toc)(?:$|[\s_-])"
)
_DATES = (
    "article:published_time datepublished citation_publication_date citation_date dcterms.issued "
    "dc.date.issued dcterms.date dc.date pubdate date dcterms.created created"
)
_DATE = re.compile(r'"datePublished"\s*:\s*"([^"]+)"')
_SAVED_FROM = re.compile(r"<!-- saved from url=\(\d+\)(\S+) -->")
_BREAK = "\ue000"  # stands for a line break inside a block, since a line feed parts two blocks


def _metadata(tree: Any, markup: str) -> tuple[str | None, str | None, str | None]:
    meta: dict[str, str] = {}
    for one in tree.document.query_selector_all("meta[content]"):
        name = one.getattr("property") or one.getattr("name") or one.getattr("itemprop") or ""
        meta.setdefault(name.lower(), one["content"])
    canonical = tree.document.query_selector("link[rel=canonical i][href]")
    saved, linked = _SAVED_FROM.search(markup, 0, 1000), _DATE.search(markup)
    time = tree.document.query_selector("article time[datetime], main time[datetime]")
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


def _remove(elements: Any) -> None:
    for element in list(elements):
        if element.parent:
            element.parent.remove_child(element)


def _surroundings(body: Any) -> Iterator[Any]:
    """Yield what is marked as no part of the article, unless it is wrapped round the article."""
    size = len(tidy(body.text))
    named = (
        one
        for one in body.query_selector_all("div[class], div[id], ul[class], ul[id], section, table")
        if _NAMED.search(f"{one.getattr('class', '')} {one.getattr('id', '')}")
    )
    for one in (*body.query_selector_all(_AROUND), *named):
        is_heading = one.tag == "header" and one.matches("article *, main *")
        is_small = 2 * sum(len(tidy(p.text)) for p in one.query_selector_all("p, td")) < size
        if is_small and not (is_heading or one.query_selector("main, [role=main]")):
            yield one


def paragraphs_in(tree: Any) -> list[str]:
    """Return the paragraphs, list items and table cells of a page, which this takes apart."""
    if not (body := tree.body):
        return []
    _remove(body.query_selector_all(_NEVER))
    _remove(
        one for one in body.query_selector_all("sup") if re.fullmatch(r"[\d\s,\[\]]+", one.text)
    )
    _remove(_surroundings(body))
    main = body.query_selector("main, [role=main]")
    if main and 4 * len(tidy(main.text)) > len(tidy(body.text)):
        body.html = main.html
    for one in list(body.query_selector_all("br")):
        one.parent.replace_child(tree.create_text_node(_BREAK), one)
    for one in list(body.query_selector_all("pre")):
        one.text = one.text.replace("\n", _BREAK)
    headings = {tidy(one.text) for one in body.query_selector_all("h1")}
    links = {tidy(one.text) for one in body.query_selector_all("a[href]")} - headings
    text = extract_plain_text(tree, list_bullets=False, alt_texts=False)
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
