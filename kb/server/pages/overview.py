"""These pages tell of the build as a whole: what it holds, and what it left out."""

from flask import Blueprint, g, render_template

from kb.server.pages.arguments import page_of
from kb.server.pages.standing import ledger
from kb.server.review.precision import precisions

pages = Blueprint("overview", __name__)
_ENTITIES, _REJECTS = 15, 5
_LEFT_OUT = {
    "facts_below_min_confidence": "Facts below the threshold (--min-confidence)",
    "facts_ruled_out": "Facts only negated, asked, supposed, denied, outvoted or judged wrong",
    "facts_of_wrong_types": "Facts between entities of the wrong types",
    "pairs_too_far": "Pairs further apart than --max-distance",
    "pairs_too_many": "Pairs beyond a sentence's --max-pairs",
    "relations_across_sentences": "Labelled relations whose entities share no sentence",
    "foreign_sentences": "Sentences in another language than the model's",
    "rows_rejected": "Rows that could not be read",
    "files_rejected": "Files that could not be read",
    "files_skipped": "Files that were skipped",
}


@pages.get("/")
def overview() -> str:
    """Show the build's counts and remarks, its most mentioned entities and its first rejects."""
    counts, stored = g.snapshot.manifest.counts, g.snapshot.rejects
    total = len(stored) if counts.get("rows_rejected") or counts.get("files_rejected") else 0
    return render_template(
        "overview.html",
        entities=g.snapshot.index.most_mentioned(_ENTITIES),
        left_out={what: counts[name] for name, what in _LEFT_OUT.items() if counts.get(name)},
        rejects=stored.take(range(min(total, _REJECTS))) if total else [],
        reject_count=total,
        precisions=precisions(ledger()),
    )


@pages.get("/rejects")
def rejects() -> str:
    """Show a page of the rows and files that could not be read."""
    page = page_of(len(g.snapshot.rejects))
    rows = g.snapshot.rejects.take(range(page.start, page.stop))
    return render_template("rejects.html", rejects=rows, page=page)
