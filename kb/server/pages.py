"""The explorer's pages are plain HTML, with no script."""

import math
from typing import Any, NamedTuple

from flask import Blueprint, abort, g, redirect, render_template, request, url_for
from werkzeug import Response

from kb.rdf.prefixes import prefixes
from kb.rdf.terms import id_of
from kb.server.answering import PAGE_ROWS, Question
from kb.server.examples import entity_term, examples
from kb.server.index import Row
from relext_core.text.highlight import highlighted

pages = Blueprint("pages", __name__)
PAGE_FACTS, _RESULTS, _NEIGHBOURS = 50, 50, 14


class Neighbour(NamedTuple):
    """This is an entity in the drawing round another, with its place there."""

    id: str
    name: str
    fact: Row  # the surest that joins it
    outward: bool
    x: float  # on a unit circle
    y: float


def _start() -> int:
    return (min(max(request.args.get("page", 1, int), 1), 10**7) - 1) * PAGE_FACTS


def _neighbours(entity: str, facts: list[Row]) -> list[Neighbour]:
    nearest: dict[str, tuple[str, Row, bool]] = {}
    for fact in facts:
        outward = fact["subject_id"] == entity
        side = "object" if outward else "subject"
        if fact[f"{side}_id"] != entity and len(nearest) < _NEIGHBOURS:
            nearest.setdefault(fact[f"{side}_id"], (fact[side], fact, outward))
    # In two fans, left and right, where labels have room.
    half = math.ceil(len(nearest) / 2)
    found = []
    for at, (other, details) in enumerate(
        sorted(nearest.items(), key=lambda one: one[1][1]["relation"])
    ):
        right = at < half
        y = (2 * (at % half) + 1 - (half if right else len(nearest) - half)) / (_NEIGHBOURS / 2)
        found.append(
            Neighbour(other, *details, (1 if right else -1) * math.sqrt(1 - 0.35 * y * y), y)
        )
    return found


@pages.get("/")
def overview() -> str:
    """Show the build's counts and its most mentioned entities."""
    return render_template("overview.html", entities=g.snapshot.index.most_mentioned(20))


@pages.get("/search")
def search() -> str:
    """Show the entities that match the text `q`."""
    text = request.args.get("q", "")
    entities = g.snapshot.index.search(text, _RESULTS)
    return render_template("search.html", text=text, entities=entities, most=_RESULTS)


@pages.get("/relation")
def relation() -> str:
    """Show a page of one relation's facts."""
    if (name := request.args["name"]) not in g.snapshot.manifest.relations:
        abort(404, "This build has no such relation.")
    found = g.snapshot.index.facts_with(name, _start(), PAGE_FACTS)
    return render_template("relation.html", name=name, found=found, start=_start())


@pages.get("/entity")
def entity() -> str | Response:
    """Show an entity, its neighbours and a page of its facts."""
    index, wanted = g.snapshot.index, request.args["id"]
    found = index.facts_about(wanted, _start(), PAGE_FACTS)
    if not found.total:
        # New text can merge or split an entity whose id was derived from its name.
        words = wanted.partition(":")[2].split()
        for name in (" ".join(words[: len(words) - cut]) for cut in range(min(3, len(words)))):
            if index.search(name, 1):
                return redirect(url_for(".search", q=name))
        abort(404, "This build has no fact about that entity.")
    described = index.entity(wanted)  # a date or a number has no description
    return render_template(
        "entity.html",
        entity=described
        or {"id": wanted, "name": wanted.partition(":")[2], "types": [], "other_names": []},
        term=described and entity_term(g.snapshot, wanted),
        found=found,
        start=_start(),
        neighbours=_neighbours(wanted, found.rows),
    )


@pages.get("/fact")
def fact() -> str:
    """Show a fact and the sentences that state it, with both mentions marked."""
    found = g.snapshot.index.fact(
        *(request.args[name] for name in ("subject", "relation", "object"))
    )
    if not found:
        abort(404, "This build has no such fact.")
    sentences = g.snapshot.index.sentences(found)
    for row in sentences:
        spans = [(row[f"{side}_start"], row[f"{side}_end"]) for side in ("subject", "object")]
        turned = row["subject_id"] != found["subject_id"]
        row["stretches"] = highlighted(row["sentence"], spans[turned], spans[not turned])
    return render_template("fact.html", fact=found, sentences=sentences)


def _linked(text: str, is_iri: bool) -> tuple[str, str]:
    """Return a cell's text, and the page of the entity it names. No link leaves the explorer."""
    if not is_iri:
        return text, ""
    base = g.snapshot.manifest.base_iri
    known = (
        f"{name}:{text[len(iri) :]}" for name, iri in prefixes(base).items() if text.startswith(iri)
    )
    entity = id_of(text, base)
    found = g.snapshot.index.entity(entity)
    return (found["name"], url_for(".entity", id=entity)) if found else (next(known, text), "")


@pages.get("/query")
def query() -> tuple[str, int]:
    """Show the SPARQL form, and the first rows of the result if a query was sent."""
    sparql, workers = request.args.get("query", ""), g.snapshot.workers
    shown: dict[str, Any] = {"header": None, "rows": [], "problem": ""}
    status = 200
    if sparql.strip() and workers.ready.wait(1):
        status, body, _ = workers.ask(Question(sparql, None))
        if status == 200:
            cells = {cell: _linked(*cell) for cell in {cell for row in body[1] for cell in row}}
            shown |= {"header": body[0], "rows": [[cells[cell] for cell in row] for row in body[1]]}
        else:
            shown["problem"] = body
    page = render_template(
        "query.html", sparql=sparql, examples=examples(g.snapshot), most=PAGE_ROWS, **shown
    )
    return page, status
