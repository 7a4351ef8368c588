"""This page puts one fact after another to a reviewer."""

import re
import secrets

from flask import Blueprint, abort, g, make_response, redirect, render_template, request, url_for
from werkzeug import Response

from kb.server.pages.standing import ledger
from kb.server.pages.writing import READ_ONLY, require_own_form
from kb.server.review.queue import SKIP
from relext_core.errors import RelextError
from relext_core.reading.judgements import RIGHT, WRONG
from relext_core.text.highlight import highlighted

pages = Blueprint("queue", __name__)
pages.before_request(require_own_form)
_COOKIE = "relext_reviewer"  # tells browsers apart, and grants nothing
_PATIENCE_SECONDS = 3


def _reviewer() -> str:
    name = request.cookies.get(_COOKIE, "")
    return name if re.fullmatch("[0-9a-f]{16}", name) else secrets.token_hex(8)


@pages.get("/review")
def queue() -> Response:
    """Show the reviewer's fact, without its confidence, which would sway them."""
    if not (review := g.desk.review):
        abort(404, READ_ONLY)
    name, card, stretches = _reviewer(), None, []
    is_ready = g.snapshot.doubtful.wait(_PATIENCE_SECONDS)
    is_readable = ledger().contents is not None
    if is_ready and is_readable and (card := review.queue.card_for(name, g.snapshot, ledger())):
        stretches = highlighted(card.claim.evidence["sentence"], *card.claim.spans)
    response = make_response(
        render_template(
            "queue.html",
            reviewer=name,
            card=card,
            stretches=stretches,
            is_ready=is_ready,
            is_readable=is_readable,
            last=review.queue.last_answer(name),
        )
    )
    response.set_cookie(_COOKIE, name, httponly=True, samesite="Lax")
    return response


@pages.post("/review")
def answer() -> Response:
    """Take the reviewer's verdict, skip or undo, and go on to the next fact."""
    form, queue = request.form, g.desk.review.queue
    name, verdict = form.get("reviewer", ""), form.get("answer", "")
    if verdict not in (RIGHT, WRONG, SKIP, "undo"):
        abort(400, "The answer must be right, wrong, skip or undo.")
    is_late = False
    try:
        if verdict == "undo":
            queue.undo(name, form.get("last", ""))
        else:
            is_late = not queue.answer(name, form.get("ticket", ""), verdict)
    except RelextError as error:
        abort(409, f"Nothing was saved. {error}")
    return redirect(url_for(".queue", late=1 if is_late else None), 303)
