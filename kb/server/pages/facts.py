"""These pages list a relation's facts, and show one fact with all its evidence, kept or not."""

from itertools import islice
from typing import NamedTuple

from flask import Blueprint, abort, g, redirect, render_template, request, url_for
from werkzeug import Response

from kb.server.lookup.index import SIDES, Selection, Triple
from kb.server.lookup.rows import Row
from kb.server.lookup.successors import later_triples
from kb.server.lookup.support import Sentence, Support
from kb.server.pages import arguments
from relext_core.text.highlight import highlighted

pages = Blueprint("facts", __name__)
_PLACES = 10  # of a sentence that are shown with it; the rest have their own pages
_MOST_RIVALS = 5


class Quotation(NamedTuple):
    """A quotation is a sentence as a page shows it, with some of the places where it stands."""

    sentence: Sentence
    stretches: list[tuple[str, str]]
    places: list[Row]


def fact_url(triple: Triple, **more: object) -> str:
    """Return the address of a fact's page."""
    ids = {"subject": triple.subject_id, "relation": triple.relation, "object": triple.object_id}
    return url_for("facts.fact", **(ids | more))  # type: ignore[arg-type]


@pages.get("/relation")
def relation() -> str | Response:
    """Show a page of one relation's facts."""
    manifest, index, name = (
        g.snapshot.manifest,
        g.snapshot.index,
        arguments.required("name", "relation"),
    )
    if name not in manifest.relations:
        if name in manifest.merged:
            return redirect(arguments.link_here(name=manifest.merged[name]))
        abort(404, f"This build has no relation “{name[:200]}”. The overview lists them all.")
    rows = index.select(arguments.selection(relation=name))
    page = arguments.page_of(len(rows))
    facts = index.page(rows, page.start, page.stop, arguments.order())
    return render_template("relation.html", name=name, facts=facts, page=page)


def _quotations(sentences: list[Sentence], places: slice, triple: Triple) -> list[Quotation]:
    rows = iter(g.snapshot.evidence.whole_rows(at for one in sentences for at in one.rows[places]))
    quotations = []
    for sentence in sentences:
        first, *_ = own = list(islice(rows, len(sentence.rows[places])))
        spans = [(first[f"{side}_start"], first[f"{side}_end"]) for side in SIDES]
        if first["subject_id"] != triple.subject_id:
            spans.reverse()
        quotations.append(Quotation(sentence, highlighted(first["sentence"], *spans), own))
    return quotations


def _kept(triples: list[Triple]) -> list[Row]:
    return list({Triple.of(one): one for one in g.snapshot.index.facts(triples) if one}.values())


@pages.get("/fact")
def fact() -> str | Response | tuple[str, int]:
    """Show a fact, why it has its confidence or was left out, and a page of its sentences."""
    snapshot = g.snapshot
    triple = Triple(
        *(arguments.required(name, "fact") for name in ("subject", "relation", "object"))
    )
    triple = triple._replace(
        relation=snapshot.manifest.merged.get(triple.relation, triple.relation)
    )
    (kept,) = snapshot.index.facts([triple])
    triple = Triple.of(kept) if kept else triple
    of_pair = snapshot.evidence.of_pair(triple.subject_id, triple.object_id)
    support = Support(of_pair, triple, kept, snapshot.manifest)
    if not (kept or support):
        return _without_evidence(triple, support)
    if "sentence" not in request.args:
        page = arguments.page_of(len(support))
        quotations = _quotations(support.sentences(page.start, page.stop), slice(_PLACES), triple)
    elif sentence := support.sentence(arguments.whole_number("sentence", 0)):
        page = arguments.page_of(len(sentence.rows))
        quotations = _quotations([sentence], slice(page.start, page.stop), triple)
    else:
        return redirect(fact_url(triple))
    shown, winners = kept, []
    if not kept:
        first = quotations[0].places[0]
        names = {first[f"{side}_id"]: first[f"{side}_name"] or first[side] for side in SIDES}
        shown = triple._asdict() | {"subject": names[triple[0]], "object": names[triple[2]]}
        shown["verdict"] = first["verdict"]
    if not kept and "outvoted" in support.reasons:
        rivals = Selection(entity=triple.subject_id, side="subject", relation=triple.relation)
        winners = snapshot.index.page(snapshot.index.select(rivals), 0, _MOST_RIVALS)
    return render_template(
        "fact.html",
        fact=shown,
        is_kept=bool(kept),
        support=support,
        quotations=quotations,
        page=page,
        winners=winners,
        others=_kept(support.other_triples),
    )


def _without_evidence(triple: Triple, support: Support) -> Response | tuple[str, int]:
    """Show what became of a fact that no sentence states under these ids."""
    later = later_triples(triple, g.snapshot.index, g.snapshot.evidence)
    if list(later.values()) == [True] and triple not in later:
        (only,) = later
        return redirect(fact_url(only, was=[one for one in triple[::2] if one not in only[::2]]))
    body = render_template(
        "former_fact.html",
        triple=triple,
        later=later,
        facts=_kept(list(later)),
        others=_kept(support.other_triples),
        entities=g.snapshot.index.entities(triple[::2]),
    )
    return body, 200 if later else 404
