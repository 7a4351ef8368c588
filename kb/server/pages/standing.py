"""Templates learn here how a fact stands: what was judged, and whether a build has applied it."""

from typing import Any, NamedTuple

from flask import g

from kb.server.lookup.index import Triple
from kb.server.review.ledger import Ledger


class Standing(NamedTuple):
    """This holds the verdict that the next build will apply to a fact, and the one that it has."""

    wanted: str | None
    applied: str | None


def ledger() -> Ledger:
    """Return the verdicts as this request finds them. `g.damage` says if the file is unreadable."""
    if "ledger" not in g:
        g.ledger, g.damage = g.desk.ledger(g.snapshot)
    return g.ledger


def standing_of(fact: Any) -> Standing:
    """Return how a row of facts or a statement stands."""
    row = fact if isinstance(fact, dict) else fact._asdict()
    if ledger().contents is None:
        return Standing(row["verdict"], row["verdict"])
    verdicts = ledger().on_fact(Triple.of(row), row["subject"], row["object"])
    return Standing(verdicts[-1].verdict if verdicts else None, row["verdict"])


def next_anchor() -> str:
    """Return an id for a form, by which the browser comes back to the same place of the page."""
    g.anchors = g.get("anchors", 0) + 1
    return f"verdict-{g.anchors}"
