"""A page's arguments are read and checked here, and written into its links."""

from typing import NamedTuple
from urllib.parse import urlencode

from flask import abort, render_template, request
from flask.helpers import make_response

from kb.server.lookup.index import ORDERS, SIDES, Selection

PAGE_SIZE = 50


class Page(NamedTuple):
    """This is one page of a list."""

    number: int
    last: int
    start: int
    stop: int
    total: int  # rows on all pages


def link_here(**changes: object) -> str:
    """Return this page's address with some arguments changed. None leaves one out."""
    arguments = request.args.to_dict() | {"was": None} | changes
    query = urlencode({name: one for name, one in arguments.items() if one not in (None, "")})
    return request.script_root + request.path + (f"?{query}" if query else "")


def required(name: str, what: str) -> str:
    """Return an argument without which the page has nothing to show."""
    if not (value := request.args.get(name, "")):
        abort(400, f"This address does not say which {what} to show. Try the search above.")
    return value


def whole_number(name: str, default: int) -> int:
    """Return an argument that must be 0 or a greater whole number."""
    if not (text := request.args.get(name, "").strip()):
        return default
    if not (text.isascii() and text.isdecimal() and len(text) <= 20):
        abort(400, f"“{name}” must be a whole number, not “{text[:40]}”.")
    return int(text)


def choice(name: str, allowed: list[str]) -> str:
    """Return an argument that must be one of some words. The first is the default."""
    if (value := request.args.get(name) or allowed[0]) not in allowed:
        abort(400, f"“{name}” must be one of: {', '.join(filter(None, allowed))}.")
    return value


def page_of(total: int, size: int = PAGE_SIZE, default: int = 1) -> Page:
    """Return the page that was asked for. One that does not exist gets a link to the nearest."""
    number, last = whole_number("page", default), max(-(-total // size), 1)
    if not 1 <= number <= last:
        nearest = last if number else 1
        there = "There is only one" if last == 1 else f"They go from 1 to {last:,}"
        body = render_template(
            "problem.html",
            message=f"There is no page {number:,}. {there}.",
            way_out=(f"Go to page {nearest:,}", link_here(page=nearest)),
        )
        abort(make_response(body, 404))
    return Page(number, last, (number - 1) * size, min(number * size, total), total)


def order() -> str:
    """Return the order in which facts are wanted."""
    return choice("order", list(ORDERS))


def selection(*, entity: str = "", relation: str = "") -> Selection:
    """Return the facts of an entity or a relation that the filters allow."""
    try:
        least = float(request.args.get("min") or 0)
    except ValueError:
        least = -1
    if not 0 <= least <= 1:
        abort(400, "The least confidence must be a number from 0 to 1.")
    return Selection(
        entity=entity,
        side=choice("side", ["", *SIDES]),
        relation=relation or request.args.get("relation", ""),
        name=request.args.get("with", "").strip(),
        min_confidence=least,
    )
