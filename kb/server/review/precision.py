"""Precision is estimated here, from the verdicts on facts that were drawn at random.

A draw is a fair sample only of the build that it was made from. The next build drops the facts
that were judged wrong and keeps the right ones, so there the same sample would score 100%.
"""

from collections.abc import Iterable
from math import sqrt
from typing import NamedTuple

from kb.build.manifest import Manifest
from kb.server.review.ledger import Ledger
from relext_core.reading.judgements import RANDOM, RIGHT, Judgement

_Z = 1.959964  # for 95%
_SHOWN = 10  # characters of a fingerprint


class Precision(NamedTuple):
    """This counts the right facts in a random sample."""

    right: int
    size: int
    of: str  # "this build", "same model", "other model" or "unknown"

    @property
    def interval(self) -> tuple[float, float]:
        """Return the ends of Wilson's 95% interval."""
        middle = self.right + _Z**2 / 2
        spread = _Z * sqrt(self.right * (self.size - self.right) / self.size + _Z**2 / 4)
        total = self.size + _Z**2
        return max((middle - spread) / total, 0.0), min((middle + spread) / total, 1.0)


def origin_of(manifest: Manifest) -> str:
    """Return what the column `drawn_from` holds for a build: its fingerprint and its model's."""
    return f"{manifest.fingerprint[:_SHOWN]}/{manifest.model[:_SHOWN]}"


def _measured(judgements: Iterable[Judgement], of: str) -> list[Precision]:
    verdicts = [one.verdict for one in judgements if not one.is_of_entities]
    return [Precision(verdicts.count(RIGHT), len(verdicts), of)] if verdicts else []


def precisions(ledger: Ledger) -> list[Precision]:
    """Return the precision of the served build and that of the last other one, where measured."""
    if (contents := ledger.contents) is None:
        judgements = (entry.judgement for entry in ledger.entries)
        return _measured((one for one in judgements if one.sample == RANDOM), "unknown")
    own = origin_of(ledger.manifest)
    wanted = {own: "this build"}
    for origin in [one for one in contents.draws if one != own][-1:]:
        is_same = origin.partition("/")[2] == own.partition("/")[2]
        wanted[origin] = "same model" if is_same else "other model" if origin else "unknown"
    return [
        one
        for origin, of in wanted.items()
        for one in _measured(map(contents.standing.__getitem__, contents.draws.get(origin, ())), of)
    ]
