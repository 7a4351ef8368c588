"""The query page runs SPARQL, links what it finds, and gives the whole result as a file."""

from typing import Any
from urllib.parse import quote

from flask import Blueprint, g, redirect, render_template, request, url_for
from werkzeug import Response

from kb.rdf.prefixes import prefixes
from kb.rdf.terms import id_of
from kb.server.answering import Preview, Term
from kb.server.examples import examples
from kb.server.lookup.ids import relations_by_iri
from kb.server.lookup.index import Triple
from kb.server.pages.facts import fact_url
from kb.server.protocol import ask, download

pages = Blueprint("query", __name__)
_LONGEST_IN_ADDRESS = 2000  # bytes that any proxy passes on
_VALUE_KINDS = dict.fromkeys(("date", "gYearMonth", "gYear"), "date") | dict.fromkeys(
    ("integer", "decimal"), "number"
)


def _id_of(term: Term) -> str:
    if term.is_iri:
        return id_of(term.text, g.snapshot.manifest.base_iri)
    return f"{_VALUE_KINDS.get(term.datatype.rpartition('#')[2], '')}:{term.text}"


def _cells(preview: Preview) -> dict[Term, tuple[str, str]]:
    """Return each term's text, and the page of what it names. No link leaves the explorer."""
    manifest, index = g.snapshot.manifest, g.snapshot.index
    relations, known = relations_by_iri(manifest), prefixes(manifest.base_iri)
    ids = {term: _id_of(term) for term in {term for row in preview.rows for term in row}}
    # A number in a result is more often a count than the value of a fact.
    entities = index.entities([one for one in ids.values() if not one.startswith("number:")])
    triples = [
        Triple(_id_of(subject), relations.get(relation.text, ""), _id_of(other))
        for subject, relation, other in preview.facts.values()
    ]
    facts = dict(zip(preview.facts, index.facts(triples), strict=True))

    def cell(term: Term) -> tuple[str, str]:
        if entity := entities.get(ids[term]):
            return entity["name"], url_for("entities.entity", id=entity["id"])
        if not term.is_iri:
            return term.text, ""
        if label := relations.get(term.text):
            return label, url_for("facts.relation", name=label)
        if fact := facts.get(term.text):
            return "{subject} → {relation} → {object}".format(**fact), fact_url(Triple.of(fact))
        own = (
            f"{n}:{term.text[len(iri) :]}" for n, iri in known.items() if term.text.startswith(iri)
        )
        return next(own, term.text), ""

    return {term: cell(term) for term in ids}


@pages.route("/query", methods=["GET", "POST"])
def query() -> Response | tuple[str, int]:
    """Show the form and a result's first rows, or with `format` send all of it as a file."""
    sparql, is_posted = request.values.get("query", ""), request.method == "POST"
    shown: dict[str, Any] = {"preview": None, "problem": ""}
    status = 200
    if sparql.strip() and (kind := request.values.get("format")):
        if (sent := download(sparql, kind)).status_code == 200:
            return sent
        status, shown["problem"] = sent.status_code, sent.get_data(as_text=True)
    elif is_posted and len(quote(sparql)) <= _LONGEST_IN_ADDRESS:  # so that it can be bookmarked
        return redirect(url_for(".query", query=sparql), 303)
    elif sparql.strip() and (is_posted or g.snapshot.workers.ready.wait(1)):
        status, body, _ = ask(sparql, None)
        shown |= {"preview": body, "cells": _cells(body)} if status == 200 else {"problem": body}
    page = render_template(
        "query.html",
        sparql=sparql,
        examples=examples(g.snapshot),
        prefixes=prefixes(g.snapshot.manifest.base_iri),
        **shown,
    )
    return page, status
