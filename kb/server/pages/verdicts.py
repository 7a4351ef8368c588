"""These pages list the judgements, and take verdicts on facts and entities."""

import json
from collections.abc import Sequence

from flask import Blueprint, abort, g, render_template, request
from werkzeug import Response

from kb.server.lookup.index import Triple
from kb.server.lookup.rows import Row
from kb.server.pages import arguments
from kb.server.pages.standing import ledger
from kb.server.pages.writing import require_own_form, way_back
from kb.server.review.claims import claim_of, on_one_line
from kb.server.review.parts import parts_of
from relext_core.errors import RelextError
from relext_core.reading.judgements import (
    DIFFERENT_FROM,
    RIGHT,
    SAME_AS,
    WITHDRAWN,
    WRONG,
    Judgement,
)

pages = Blueprint("verdicts", __name__)
pages.before_request(require_own_form)
_GONE = "Nothing was saved: this build has no such {}. Go back and reload the page."


def _saved(rows: Sequence[Judgement]) -> Response:
    try:
        g.desk.review.file.append(rows)
    except RelextError as error:
        abort(409, f"Nothing was saved. {error}")
    return way_back()


def _withdrawn(rows: Sequence[Judgement]) -> list[Judgement]:
    return [one._replace(verdict=WITHDRAWN, sentence="", sample="") for one in rows]


def _entity(field: str) -> Row:
    wanted = request.form.get(field, "")
    return g.snapshot.index.entities([wanted]).get(wanted) or abort(409, _GONE.format("entity"))


@pages.get("/judgements")
def judgements() -> str:
    """Show a page of the verdicts, the latest first, or only those that were not applied."""
    is_all = not arguments.choice("only", ["", "unapplied"])
    entries = (ledger().entries if is_all else ledger().unapplied)[::-1]
    page = arguments.page_of(len(entries))
    shown = entries[page.start : page.stop]
    return render_template("judgements.html", entries=shown, page=page, is_all=is_all)


@pages.post("/review/fact")
def judge() -> Response:
    """Record that a fact is right or wrong, or withdraw every verdict on it."""
    form = request.form
    if (verdict := form.get("verdict", "")) not in (RIGHT, WRONG, WITHDRAWN):
        abort(400, "The verdict must be right, wrong or withdrawn.")
    triple = Triple(*(form.get(name, "") for name in ("subject", "relation", "object")))
    sentence = form.get("sentence", 0, int) % (1 << 64)
    if not (claim := claim_of(triple, g.snapshot, sentence)):
        abort(409, _GONE.format("fact"))
    if verdict == WITHDRAWN:
        return _saved(_withdrawn(ledger().on_fact(claim.triple, claim.subject, claim.object)))
    return _saved([claim.judged(verdict)])


@pages.post("/review/merge")
def merge() -> Response:
    """Record that the subject is to be merged into the object."""
    old, new = _entity("subject"), _entity("object")
    if old["id"] == new["id"]:
        abort(400, "An entity cannot be merged into itself.")
    names = on_one_line(old["name"]), on_one_line(new["name"])
    return _saved([Judgement(names[0], SAME_AS, names[1], RIGHT, old["id"], new["id"])])


@pages.post("/review/split")
def split() -> Response:
    """Record that one of an entity's names, or its mentions in one document, are another entity."""
    entity = _entity("subject")
    parts, own = parts_of(entity["id"], entity["name"], g.snapshot.evidence), entity["name"]
    row = Judgement(on_one_line(own), DIFFERENT_FROM, on_one_line(own), RIGHT, entity["id"])
    if (name := request.form.get("name", "")) in parts.names:
        return _saved([row._replace(object=name)])
    if (document := request.form.get("document", "")) not in parts.documents:
        abort(409, _GONE.format("name or document for that entity"))
    return _saved([row._replace(document=document)])


@pages.post("/review/withdraw")
def withdraw() -> Response:
    """Withdraw the verdict with some key, if it still stands."""
    try:
        key = tuple(json.loads(request.form.get("key", "")))
    except ValueError, TypeError, RecursionError:
        abort(400, "This form does not say which verdict to undo.")
    standing = (one.judgement for one in ledger().entries if not one.is_undone)
    return _saved(_withdrawn([one for one in standing if one.key == key]))
