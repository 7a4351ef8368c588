"""These pages find and show entities, and lead from an old id to what became of it."""

import numpy as np
from flask import Blueprint, abort, g, redirect, render_template, request, url_for
from werkzeug import Response

from kb.rdf.spellings import countries_of, spellings_of, whole_iri
from kb.server.lookup.ids import entity_term, relations_by_iri
from kb.server.lookup.index import Selection
from kb.server.lookup.rows import Row
from kb.server.lookup.successors import successors_of
from kb.server.pages import arguments
from kb.server.pages.statements import statements_of
from kb.server.review.parts import parts_of

pages = Blueprint("entities", __name__)
_LONGEST_SEARCH, _MOST_TO_MERGE = 500, 20
_MOST_NEIGHBOURS, _MOST_UNKEPT_ROWS = 500, 5000
_DRAWN = "subject", "subject_id", "relation", "object", "object_id", "confidence"


def _told_apart(entities: list[Row]) -> list[Row]:
    """Give each entity its surest facts, since its name alone may be another's too."""
    index = g.snapshot.index
    return [
        one | {"facts": index.page(index.select(Selection(entity=one["id"])), 0, 2)}
        for one in entities
    ]


@pages.get("/search")
def search() -> str:
    """Show a page of the entities that have the text `q` as an id or in a name."""
    manifest, index = g.snapshot.manifest, g.snapshot.index
    text = request.args.get("q", "").strip()[:_LONGEST_SEARCH]
    spelled = index.entities(spellings_of(text, manifest.base_iri) + countries_of(text))
    rows = index.search(text)
    rows = rows[~np.isin(rows, index.entity_rows(list(spelled)))]
    page = arguments.page_of(len(spelled) + len(rows))
    start, stop = (max(at - len(spelled), 0) for at in (page.start, page.stop))
    entities = [*spelled.values()][page.start : page.stop] + index.entities_at(rows[start:stop])
    relation = relations_by_iri(manifest).get(whole_iri(text, manifest.base_iri))
    relations = [
        name
        for name, count in manifest.relations.items()
        if name == relation or (count and len(text) > 2 and text.casefold() in name.casefold())
    ]
    return render_template(
        "search.html", text=text, entities=_told_apart(entities), page=page, relations=relations
    )


def _to_merge_with(entity: str) -> list[Row]:
    """Return the other entities that have the text `same` as an id or in a name."""
    index, text = g.snapshot.index, request.args.get("same", "").strip()[:_LONGEST_SEARCH]
    if not text:
        return []
    found = index.entities(spellings_of(text, g.snapshot.manifest.base_iri))
    found |= {one["id"]: one for one in index.entities_at(index.search(text)[:_MOST_TO_MERGE])}
    return _told_apart([one for one in found.values() if one["id"] != entity])


@pages.get("/entity")
def entity() -> str | Response | tuple[str, int]:
    """Show an entity and a page of its facts."""
    index, wanted = g.snapshot.index, arguments.required("id", "entity")
    if not (found := index.entities([wanted]).get(wanted)):
        return _without_facts(wanted)
    everything = index.select(Selection(entity=wanted))
    rows = index.select(arguments.selection(entity=wanted))
    page = arguments.page_of(len(rows))
    is_value = index.entity_rows([wanted])[0] < 0
    is_editable = g.desk.review and not is_value
    return render_template(
        "entity.html",
        entity=found,
        term=None if is_value else entity_term(g.snapshot.manifest, wanted),
        same=_to_merge_with(wanted) if is_editable else [],
        split=parts_of(wanted, found["name"], g.snapshot.evidence) if is_editable else None,
        relations=index.relation_counts(everything),
        facts=index.page(rows, page.start, page.stop, arguments.order()),
        page=page,
    )


def _without_facts(wanted: str) -> Response | tuple[str, int]:
    """Show what became of an id that stands in no kept fact."""
    index, evidence = g.snapshot.index, g.snapshot.evidence
    spellings = spellings_of(wanted, g.snapshot.manifest.base_iri)
    if spelled := index.entities(spellings):
        return redirect(url_for(".entity", id=next(iter(spelled))))
    wanted = spellings[1] if wanted.startswith(("ent:", "<")) and spellings[1:] else wanted
    rows = evidence.of_entity(wanted).sort_by([("confidence", "descending")])
    statements = statements_of(rows[:_MOST_UNKEPT_ROWS].to_pylist(), g.snapshot)
    later = successors_of(wanted, index, evidence)
    if later.is_whole_name and len(later.names) == 1 and not statements:
        return redirect(url_for(".entity", id=next(iter(later.names)), was=wanted))
    ids = list(later.names)
    kept = index.entities(ids)
    bare = {"types": [], "other_names": [], "mentions": 0}
    successors = [kept.get(one) or {"id": one, "name": later.names[one], **bare} for one in ids]
    name = later.name
    if statements:
        first = statements[0]
        name = first.subject if first.subject_id == wanted else first.object
    page = arguments.page_of(len(statements))
    body = render_template(
        "former_entity.html",
        id=wanted,
        name=name,
        later=later,
        successors=_told_apart(successors),
        statements=statements[page.start : page.stop],
        page=page,
    )
    return body, 200 if statements or successors else 404


@pages.get("/neighbours")
def neighbours() -> dict[str, object]:
    """Return the graph's JSON: an entity's surest `count` facts that the filters allow."""
    index, wanted = g.snapshot.index, arguments.required("id", "entity")
    if not (count := min(arguments.whole_number("count", 12), _MOST_NEIGHBOURS)):
        abort(400, "“count” must be at least 1.")
    rows = index.select(arguments.selection(entity=wanted))
    return {
        "facts": [{name: one[name] for name in _DRAWN} for one in index.page(rows, 0, count)],
        "total": len(rows),
        "most": _MOST_NEIGHBOURS,
        "relations": list(index.relation_counts(index.select(Selection(entity=wanted)))),
    }
