"""Facts are dealt to reviewers here: four doubtful ones to each that is drawn at random."""

import random
import secrets
import threading
import time
from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from kb.server.lookup.index import SIDES, Selection, Triple
from kb.server.review.claims import Claim, claim_of
from kb.server.review.file import JudgementFile
from kb.server.review.ledger import Ledger
from kb.server.review.precision import origin_of
from kb.server.snapshots import Snapshot
from relext_core.reading.judgements import RANDOM, WITHDRAWN, Judgement

SKIP = "skip"
_ROUND = 5  # facts, of which one is random
_FIRST_FEW = 20
_HELD_SECONDS = 600  # after which the fact of a reviewer who has left goes to another
_MOST_REVIEWERS, _MOST_UNDONE = 200, 100


class Card(NamedTuple):
    """A card is a claim as it was dealt. Only the server knows whether it is a random one."""

    ticket: str
    claim: Claim
    origin: str  # the build
    is_random: bool


class Answer(NamedTuple):
    """This is what a reviewer did with a card."""

    card: Card
    verdict: str  # or SKIP
    replaced: Judgement | None


@dataclass
class _Reviewer:
    card: Card | None = None
    seen: float = 0.0
    turns: list[bool] = field(default_factory=list)  # whether each of the round's is random
    skipped: set[Triple] = field(default_factory=set)
    answers: deque[Answer] = field(default_factory=lambda: deque(maxlen=_MOST_UNDONE))


def _is_settled(claim: Claim, ledger: Ledger, *, is_random: bool) -> bool:
    """A random fact is asked even if it was judged: a sample without the doubtful would flatter."""
    verdicts = ledger.on_fact(claim.triple, claim.subject, claim.object)
    if not (is_random and ledger.contents):
        return bool(verdicts)
    drawn = ledger.contents.draws.get(origin_of(ledger.manifest), ())
    return any(one.key in drawn for one in verdicts)


def _doubtful_claim(snapshot: Snapshot, ledger: Ledger, taken: set[Triple]) -> Claim | None:
    """Return one of the first few open facts, or two servers on one file would go in step."""
    claims: list[Claim] = []
    for row in snapshot.doubtful.rows():
        names = (row[f"{side}_name"] or row[side] for side in SIDES)
        if Triple.of(row) in taken or ledger.on_fact(Triple.of(row), *names):
            continue
        claim = Claim.of(row, snapshot)
        if claim.triple not in taken and not _is_settled(claim, ledger, is_random=False):
            claims.append(claim)
        if len(claims) == _FIRST_FEW:
            break
    return random.choice(claims) if claims else None


class Queue:
    """This remembers which fact each reviewer has before them, and what they can undo."""

    def __init__(self, file: JudgementFile) -> None:
        self._file, self._lock = file, threading.Lock()
        self._reviewers: dict[str, _Reviewer] = {}
        self._shuffled = "", np.empty(0, np.int32)  # a build, and the rows of its facts
        self._drawn = 0

    def _reviewer(self, name: str) -> _Reviewer:
        self._reviewers[name] = reviewer = self._reviewers.pop(name, None) or _Reviewer()
        if len(self._reviewers) > _MOST_REVIEWERS:
            del self._reviewers[next(iter(self._reviewers))]
        reviewer.seen = time.monotonic()
        return reviewer

    def _random_claims(self, snapshot: Snapshot) -> Iterator[Claim]:
        """Yield each kept fact once, in a random order that goes on from the last call."""
        if self._shuffled[0] != snapshot.manifest.fingerprint:
            rows = np.random.default_rng().permutation(snapshot.index.select(Selection()))
            self._shuffled = snapshot.manifest.fingerprint, rows.astype(np.int32)
        rows = self._shuffled[1]
        for _ in range(len(rows)):
            self._drawn = at = (self._drawn + 1) % len(rows)
            (fact,) = snapshot.index.page(rows[at : at + 1], 0, 1)
            yield Claim(**{name: fact[name] for name in Claim._fields[:-1]}, evidence={})

    def _drawn_claim(self, snapshot: Snapshot, ledger: Ledger, taken: set[Triple]) -> Claim | None:
        for one in self._random_claims(snapshot):
            is_free = one.triple not in taken and not _is_settled(one, ledger, is_random=True)
            if is_free and (claim := claim_of(one.triple, snapshot)):
                return claim
        return None

    def card_for(self, name: str, snapshot: Snapshot, ledger: Ledger) -> Card | None:
        """Return the fact that a reviewer is to judge, or None if no doubtful one is left."""
        with self._lock:
            reviewer, origin = self._reviewer(name), origin_of(snapshot.manifest)
            held = {
                one.card.claim.triple
                for one in self._reviewers.values()
                if one.card and one is not reviewer and reviewer.seen - one.seen < _HELD_SECONDS
            }
            held |= {one.turned() for one in held if one.relation in snapshot.manifest.symmetric}
            if (
                (card := reviewer.card)
                and card.origin == origin
                and card.claim.triple not in held
                and (card.is_random or not _is_settled(card.claim, ledger, is_random=False))
            ):
                return card
            reviewer.card, taken = None, held | reviewer.skipped
            if not (doubtful := _doubtful_claim(snapshot, ledger, taken)):
                return None
            if not reviewer.turns:
                reviewer.turns = random.sample([True] + [False] * (_ROUND - 1), _ROUND)
            drawn = self._drawn_claim(snapshot, ledger, taken) if reviewer.turns.pop() else None
            reviewer.card = Card(secrets.token_hex(8), drawn or doubtful, origin, bool(drawn))
            return reviewer.card

    def last_answer(self, name: str) -> Answer | None:
        """Return what `undo` would take back."""
        with self._lock:
            answers = self._reviewer(name).answers
            return answers[-1] if answers else None

    def answer(self, name: str, ticket: str, verdict: str) -> bool:
        """Record a verdict or a skip. Return False if the reviewer no longer holds that card."""
        with self._lock:
            reviewer = self._reviewer(name)
            if not (card := reviewer.card) or card.ticket != ticket:
                # The same answer twice is a double click.
                return any(
                    (one.card.ticket, one.verdict) == (ticket, verdict) for one in reviewer.answers
                )
            replaced = None
            if verdict == SKIP:
                reviewer.skipped.add(card.claim.triple)
            else:
                row = card.claim.judged(verdict, RANDOM if card.is_random else "")
                replaced = self._file.read().standing.get(row.key)
                self._file.append([row], card.origin if card.is_random else "")
            reviewer.answers.append(Answer(card, verdict, replaced))
            reviewer.card = None
            return True

    def undo(self, name: str, ticket: str) -> None:
        """Take back a reviewer's last answer if it was to this card, and deal the card again."""
        with self._lock:
            reviewer = self._reviewer(name)
            if not reviewer.answers or reviewer.answers[-1].card.ticket != ticket:
                return
            card, verdict, replaced = reviewer.answers[-1]
            row = card.claim.judged(WITHDRAWN)._replace(sentence="")
            standing = self._file.read().standing.get(row.key)
            if standing and standing.verdict == verdict:  # and not another reviewer's since
                self._file.append([row, replaced._replace(sample="")] if replaced else [row])
            if reviewer.card:
                reviewer.turns.append(reviewer.card.is_random)
            reviewer.answers.pop()
            reviewer.skipped.discard(card.claim.triple)
            reviewer.card = card
