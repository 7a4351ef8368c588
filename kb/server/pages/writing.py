"""A request that would write is let through here only if it came from one of our own pages."""

import secrets
from urllib.parse import urlsplit

from flask import abort, g, redirect, request, url_for
from werkzeug import Response

from kb.server.review.desk import Review

_LOOPBACK = "127.0.0.1", "::1"
READ_ONLY = "This server only reads. To judge facts, start it with --review FILE."


def require_own_form() -> None:
    """Refuse a POST unless it has this process's token and comes from this site and machine."""
    review: Review | None = g.desk.review
    if request.method != "POST":
        return
    if not review:
        abort(403, READ_ONLY)
    own = request.host_url.rstrip("/")
    if (
        request.remote_addr not in _LOOPBACK
        or request.headers.get("Origin", own) != own
        or request.headers.get("Sec-Fetch-Site", "same-origin") != "same-origin"
    ):
        abort(403, "Nothing was saved. Only this server's own pages may send verdicts.")
    if not secrets.compare_digest(request.form.get("token", "").encode(), review.token.encode()):
        abort(403, "Nothing was saved: that page is older than this server. Go back and reload it.")


def way_back() -> Response:
    """Return a redirect to the page that held the form, and never to another site."""
    back = request.form.get("back", "")
    is_plain = back.isprintable() and "\\" not in back and not back.startswith("//")
    is_ours = is_plain and back.startswith("/") and not urlsplit(back).netloc
    return redirect(back if is_ours else url_for("overview.overview"), 303)
