"""The path /sparql serves the query operation of the SPARQL 1.1 Protocol."""

from flask import Blueprint, Response, g, request

from kb.server.answering import GRAPH_TYPES, SOLUTION_TYPES, Answer, Question

protocol = Blueprint("protocol", __name__)
_FORM, _DIRECT = "application/x-www-form-urlencoded", "application/sparql-query"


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
    return g.snapshot.workers.ask(Question(queries[0], _accepted()))


@protocol.route("/sparql", methods=["GET", "POST"])
def sparql() -> Response:
    """Answer a query in the best media type that the client accepts."""
    status, body, media_type = _answer()
    return Response(body, status, {"Vary": "Accept"}, media_type)
