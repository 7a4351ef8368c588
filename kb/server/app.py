"""The web application, its safeguards and the server that runs it are set up here."""

import logging
import os
import signal
import sys
from typing import Any
from urllib.parse import urlsplit

from flask import Flask, Response, g, render_template, request
from waitress.server import create_server
from werkzeug.exceptions import HTTPException

from kb.server.lookup.index import ORDERS
from kb.server.pages import documents, entities, facts, overview, query, queue, verdicts
from kb.server.pages.arguments import link_here
from kb.server.pages.standing import ledger, next_anchor, standing_of
from kb.server.pages.statements import REASONS
from kb.server.protocol import protocol
from kb.server.review.desk import Desk, Review
from kb.server.settings import LOOPBACK, ServeOptions
from kb.server.snapshots import Snapshots
from kb.server.workers import MOST_WAITING
from relext_core import storage
from relext_core.errors import RelextError
from relext_core.progress import Reporter

_MOST_BYTES = 1 << 20  # of a request
_HEADERS = {
    "Content-Security-Policy": "default-src 'none'; style-src 'self'; script-src 'self'; "
    "connect-src 'self'; img-src data:; form-action 'self'; base-uri 'none'; "
    "frame-ancestors 'none'",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "no-referrer",
}
# Under no-referrer, our own forms would send "Origin: null", as another site's can.
_REVIEW_HEADERS = {"Referrer-Policy": "same-origin", "Cache-Control": "no-cache"}
_REPLACED = "A newer build has replaced this one, and is loading. This page will try again."
_PLAINER: dict[int | None, str] = {
    404: "There is no page at this address.",
    413: "That is too long. A request may have 1 MB.",
}


def _is_stock(error: HTTPException) -> bool:
    return error.description == type(error).description


def _host_name(host: str) -> str | None:
    try:
        return urlsplit(f"//{host}").hostname
    except ValueError:
        return None


def create_app(snapshots: Snapshots, name: str, options: ServeOptions) -> Flask:
    """Return the Flask app, which refuses unknown hosts and other sites' requests."""
    app = Flask(__name__)
    desk = Desk(Review(options.review, snapshots.folder) if options.review else None)
    app.config.update(MAX_CONTENT_LENGTH=_MOST_BYTES, MAX_FORM_MEMORY_SIZE=_MOST_BYTES)
    app.jinja_env.globals.update(
        base_name=name,
        snapshots=snapshots,
        link_here=link_here,
        cite=lambda row: g.snapshot.documents.cite(row),
        ledger=ledger,
        standing_of=standing_of,
        next_anchor=next_anchor,
        ORDERS=ORDERS,
        REASONS=REASONS,
    )
    app.jinja_env.filters["number"] = "{:,}".format
    for module in (overview, entities, facts, documents, query, verdicts, queue):
        app.register_blueprint(module.pages)
    app.register_blueprint(protocol)
    named = (_host_name(host.strip()) for host in options.allow_hosts.split(","))
    hosts = {*LOOPBACK, options.host.lower(), *named} - {None, "0.0.0.0", "::"}

    @app.before_request
    def admit() -> Response | None:
        # A web page can point its own name at this machine, but cannot change the name it sends.
        if _host_name(request.headers.get("Host", "")) not in hosts:
            return Response(
                "Unknown Host. To add one: --allow-hosts NAME", 400, mimetype="text/plain"
            )
        if (
            request.headers.get("Sec-Fetch-Site") == "cross-site"
            and request.headers.get("Sec-Fetch-Dest") != "document"
        ):
            return Response("Other sites may not send requests here.", 403, mimetype="text/plain")
        g.snapshot, g.desk = snapshots.current(), desk
        return None

    @app.after_request
    def protect(response: Response) -> Response:
        response.headers.update(_HEADERS | _REVIEW_HEADERS if desk.review else _HEADERS)
        return response

    def explain(error: HTTPException | RelextError) -> tuple[str, int] | HTTPException:
        if not isinstance(error, HTTPException):
            # A bucket has no leases, so a later build can remove the files of the one served.
            if snapshots.current(look_now=True) is not g.snapshot or snapshots.is_changing:
                return render_template("problem.html", message=_REPLACED, retries=True), 503
            return render_template("problem.html", message=str(error)), 500
        if request.path == "/sparql":
            return error
        message = (
            _PLAINER.get(error.code, error.description) if _is_stock(error) else error.description
        )
        return render_template("problem.html", message=message), error.code or 500

    app.register_error_handler(HTTPException, explain)
    app.register_error_handler(RelextError, explain)
    return app


def run_server(folder: str, options: ServeOptions, reporter: Reporter) -> None:
    """Serve a knowledge base until the process is stopped."""
    snapshots = Snapshots(folder, options, reporter)
    name = os.path.basename(storage.shown(storage.absolute(folder)).rstrip("/"))
    app = create_app(snapshots, name, options)
    try:
        server: Any = create_server(
            app,
            host=options.host,
            port=options.port,
            threads=MOST_WAITING + 4,
            max_request_body_size=_MOST_BYTES,
            channel_request_lookahead=1,  # or it would not notice that a client has gone
        )
    except (OSError, ValueError) as error:
        raise RelextError(
            f"Cannot listen on {options.host}, port {options.port}: {error}. "
            "Try another --port or --host."
        ) from None
    host, port = (
        getattr(server, "effective_listen", None)
        or [(server.effective_host, server.effective_port)]
    )[0]
    host = "127.0.0.1" if host in ("0.0.0.0", "::") else f"[{host}]" if ":" in host else host
    reporter.remark(f"Explore at http://{host}:{port}/, with SPARQL at /sparql. Ctrl-C stops.")
    if options.host not in LOOPBACK:
        reporter.remark("Anyone who can reach this address can read the whole knowledge base.")
    if options.review:
        reporter.remark(f"Review at /review. Verdicts go to {storage.shown(options.review)}.")
    logging.getLogger("waitress.queue").setLevel(logging.ERROR)
    signal.signal(signal.SIGTERM, lambda *_: sys.exit())
    snapshots.start()
    server.run()
