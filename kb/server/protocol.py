"""The path /sparql serves the query operation of the SPARQL 1.1 Protocol."""

from flask import Blueprint, Response, g, request

from kb.server.answering import GRAPH_TYPES, SOLUTION_TYPES, Answer, Question

protocol = Blueprint("protocol", __name__)
_FORM, _DIRECT = "application/x-www-form-urlencoded", "application/sparql-query"
_COUNTING_SECONDS = 5.0
# The media types that each `format` stands for, and the ending of such a file.
_FORMATS = {
    "csv": ["text/csv"],
    "tsv": ["text/tab-separated-values"],
    "json": ["application/sparql-results+json", "application/ld+json"],
    "xml": ["application/sparql-results+xml", "application/rdf+xml"],
    "ttl": ["text/turtle"],
    "nt": ["application/n-triples"],
}


def ask(sparql: str, accepted: list[str] | None) -> Answer:
    """Return a query's answer. It is stopped if the client of this request goes away."""
    workers = g.snapshot.workers
    question = Question(sparql, accepted, min(_COUNTING_SECONDS, workers.seconds / 3))
    return workers.ask(question, request.environ.get("waitress.client_disconnected", lambda: False))


def _in_format(sparql: str, kind: str) -> Answer:
    if kind not in _FORMATS:
        return Answer(400, f"“format” must be one of: {', '.join(_FORMATS)}.")
    return ask(sparql, _FORMATS[kind])


def download(sparql: str, kind: str) -> Response:
    """Return a query's whole result as a file to save, or a message with an error status."""
    status, body, media_type = _in_format(sparql, kind)
    headers = {"Content-Disposition": f"attachment; filename=result.{kind}"}
    return Response(body, status, headers if status == 200 else {}, media_type)


def _accepted() -> list[str]:
    offered = [*SOLUTION_TYPES, *GRAPH_TYPES]
    if not request.accept_mimetypes:
        return offered
    # A parameter such as charset would keep a type from matching.
    asked = type(request.accept_mimetypes)(
        [(name.partition(";")[0], q) for name, q in request.accept_mimetypes]
    )
    ranked = []
    while (best := asked.best_match(offered)) is not None:
        ranked.append(offered.pop(offered.index(best)))
    return ranked


def _answer() -> Answer:
    values, posted = request.values, request.method == "POST"
    if "update" in values or request.mimetype == "application/sparql-update":
        return Answer(403, "This endpoint only reads.")
    if posted and request.mimetype not in (_FORM, _DIRECT):
        return Answer(415, f"Post a query as {_FORM} or as {_DIRECT}.")
    if any(values.getlist("default-graph-uri") + values.getlist("named-graph-uri")):
        return Answer(
            400, "There is only the default graph. Leave out default-graph-uri and named-graph-uri."
        )
    queries = values.getlist("query")
    if posted and request.mimetype == _DIRECT:
        try:
            queries.append(request.get_data().decode("utf-8-sig"))
        except UnicodeError:
            return Answer(400, "The query is not UTF-8.")
    if len(queries) != 1:
        return Answer(400, "Send one query, as in /sparql?query=ASK{}. To type one, open /query.")
    # Client libraries send formats of their own beside Accept, so an unknown one is no error.
    if (kind := values.get("format", "")) in _FORMATS:
        return _in_format(queries[0], kind)
    return ask(queries[0], _accepted())


@protocol.route("/sparql", methods=["GET", "POST"])
def sparql() -> Response:
    """Answer a query in the best media type that the client accepts."""
    status, body, media_type = _answer()
    return Response(body, status, {"Vary": "Accept"}, media_type)
