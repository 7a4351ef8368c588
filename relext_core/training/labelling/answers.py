"""A labeller's answers are kept in the user's cache folder, so that none is paid for twice."""

import hashlib
import os
import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import closing
from typing import Protocol

import numpy as np
import orjson
from numpy import ndarray
from platformdirs import user_cache_dir

from relext_core.errors import RelextError
from relext_core.progress import Reporter
from relext_core.training.labelling.questions import Claim


class Labeller(Protocol):
    """A labeller judges claims."""

    identity: str  # equal for two that would give the same answers

    def answers(self, claims: Sequence[Claim]) -> Iterator[dict[int, float]]:
        """Yield the log odds that claims hold, some at a time, by their positions."""


def _key(labeller: Labeller, claim: Claim) -> bytes:
    """Only this hash is stored, and so none of the user's text."""
    return hashlib.sha256(orjson.dumps([labeller.identity, *claim])).digest()[:16]


def _answers(
    labeller: Labeller, claims: Sequence[Claim], cache: sqlite3.Connection, reporter: Reporter
) -> ndarray:
    cache.execute("CREATE TABLE IF NOT EXISTS answers (key PRIMARY KEY, score) WITHOUT ROWID")
    keys, known = {claim: _key(labeller, claim) for claim in claims}, {}
    for claim, key in keys.items():
        if row := cache.execute("SELECT score FROM answers WHERE key = ?", [key]).fetchone():
            known[claim] = row[0]
    if missing := [claim for claim in keys if claim not in known]:
        with reporter.task(f"Asking the labeller {len(missing):,} questions", len(missing)) as advance:
            for some in labeller.answers(missing):
                with cache:
                    rows = ((keys[missing[at]], score) for at, score in some.items())
                    cache.executemany("INSERT OR REPLACE INTO answers VALUES (?, ?)", rows)
                known |= {missing[at]: score for at, score in some.items()}
                advance(len(known) - len(keys) + len(missing), "")
    return np.array([known[claim] for claim in claims], np.float32)


def answers_to(claims: Sequence[Claim], labeller: Labeller, reporter: Reporter) -> ndarray:
    """Return the log odds of each claim, and ask the labeller only for those that are new."""
    path = os.path.join(user_cache_dir("relext"), "answers.sqlite")
    try:
        os.makedirs(os.path.dirname(path), 0o700, exist_ok=True)
        cache = sqlite3.connect(path, timeout=60)
    except (OSError, sqlite3.Error) as error:
        raise RelextError(f"Cannot keep answers in {path}: {error}. Set XDG_CACHE_HOME.") from None
    try:
        with closing(cache):
            return _answers(labeller, claims, cache, reporter)
    except sqlite3.Error as error:
        raise RelextError(f"Cannot use the answers in {path}: {error}.") from None
