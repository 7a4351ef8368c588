"""A page's menus, banners and comments are told from its article by their markup here."""

import re
from collections.abc import Iterable, Iterator
from typing import Any

from relext_core.reading.parsing.document import ends_a_sentence

# Resiliparse's own rule for the main content also drops lists and captions that state facts.
_NEVER = (
    "script, style, noscript, template, svg, nav, button, select, textarea, dialog, del, rt, "
    "[hidden], [role=navigation], [role=search], [role=dialog], [role=menu], .mw-editsection, "
    "[style*='display:none' i], [style*='display: none' i], .sr-only, .visually-hidden, "
    ".screen-reader-text, div[title=header], div[title=footer]"
)
_BESIDE = "footer, aside, [role=contentinfo], [role=complementary], #comments, .comments-area"
_MAYBE_BESIDE = "header, form, [role=banner], [aria-hidden=true]"
_NAMES = (
    "nav|navbar|navbox|navigation|menu|sidebar|footer|masthead|breadcrumbs?|cookies?|consent|ads"
    "|advert|advertisement|share|sharing|social|related|comments|newsletter|promo|popup|toc"
    "|pagination"
)
_PLACES = "main|site|page|top|left|right|global|primary|bar|area|box|banner|links|posts|wrapper"
_CLASS = re.compile(
    rf"(?i)(?<!\S)(?!(?:has|no|is|with|tag|category)-)(?:\S*[_-])?(?:{_NAMES})(?![a-z]|-enabled)"
)
# An id is often made of a heading, such as share-ownership.
_ID = re.compile(rf"(?i)(?:(?:{_PLACES})[_-])?(?:{_NAMES})(?:[_-](?:{_PLACES}|{_NAMES}))?")
_NOTE_MARK = re.compile(r"[\d\s,\[\]]+|[®™*†‡]")
_MAIN, _MOSTLY = "main, [role=main]", 0.4


def _remove(elements: Iterable[Any]) -> None:
    for element in list(elements):
        if element.parent:
            element.parent.remove_child(element)


def _prose(element: Any) -> int:
    """Count the characters that are in no link."""
    links = "".join(one.text for one in element.query_selector_all("a[href]"))
    return sum(map(len, element.text.split())) - sum(map(len, links.split()))


def _is_named(element: Any) -> bool:
    return bool(
        _CLASS.search(element.getattr("class", "")) or _ID.fullmatch(element.getattr("id", ""))
    )


def _heads_the_story(element: Any) -> bool:
    if element.tag != "header" or element.matches("article *, main *"):
        return element.tag == "header"
    ledes = (one.text.strip() for one in element.query_selector_all("p"))
    return bool(element.query_selector("h1")) and any(map(ends_a_sentence, ledes))


def _surroundings(body: Any) -> Iterator[Any]:
    """Yield what is marked as no part of the article, unless it is wrapped round the article."""
    articles = body.query_selector_all(f"{_MAIN}, [itemprop=articleBody]")
    articles = articles or sorted(body.query_selector_all("article"), key=_prose)[-1:]
    for one in articles:
        while one and one.tag != "body":
            one.setattr("data-holds-article", "")
            one = one.parent
    _remove(
        one for one in body.query_selector_all(_BESIDE) if not one.hasattr("data-holds-article")
    )
    named = filter(
        _is_named, body.query_selector_all(":is(div, ul, section, table):is([class], [id])")
    )
    size = None
    for one in (*body.query_selector_all(_MAYBE_BESIDE), *named):
        size = _prose(body) if size is None else size
        if not (
            one.hasattr("data-holds-article")
            or _heads_the_story(one)
            or _prose(one) > _MOSTLY * size
        ):
            yield one


def keep_the_article(body: Any) -> None:
    """Remove all else from a page's body."""
    _remove(body.query_selector_all(_NEVER))
    marks = body.query_selector_all("sup")
    _remove(one for one in marks if _NOTE_MARK.fullmatch(one.text) or one.query_selector("a"))
    _remove(_surroundings(body))
    main = body.query_selector(_MAIN)
    if main and 4 * _prose(main) > _prose(body) and len(main.text) < len(body.text.strip()):
        body.html = main.html
