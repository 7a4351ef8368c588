"""A labeller's answers are kept in the user's cache folder, so that none is paid for twice."""

import hashlib
import os
import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import closing
from itertools import chain
from typing import Protocol

import numpy as np
import orjson
import pyarrow as pa
from numpy import ndarray
from platformdirs import user_cache_dir

from relext_core.errors import RelextError
from relext_core.progress import Reporter
from relext_core.settings import TrainOptions
from relext_core.training.labelling.chat import Chat
from relext_core.training.labelling.descriptions import Descriptions
from relext_core.training.labelling.entailment import Entailment
from relext_core.training.labelling.questions import Claim, Questions, claim_of, parts_of


class Labeller(Protocol):
    """A labeller judges claims."""

    @property
    def identity(self) -> str:
        """Return what is equal for two labellers that would give the same answers."""

    def answers(self, claims: Sequence[Claim]) -> Iterator[dict[int, float]]:
        """Yield the log odds that claims hold, some at a time, by their positions."""


def _key(identity: str, claim: Claim) -> bytes:
    """Only this hash is stored, and so none of the user's text."""
    return hashlib.sha256(orjson.dumps([identity, *claim])).digest()[:16]


def _answers(
    labeller: Labeller, claims: Sequence[Claim], cache: sqlite3.Connection, reporter: Reporter
) -> ndarray:
    cache.execute("CREATE TABLE IF NOT EXISTS answers (key PRIMARY KEY, score) WITHOUT ROWID")
    identity = labeller.identity
    keys, known = {claim: _key(identity, claim) for claim in claims}, {}
    for claim, key in keys.items():
        if row := cache.execute("SELECT score FROM answers WHERE key = ?", [key]).fetchone():
            known[claim] = row[0]
    if missing := [claim for claim in keys if claim not in known]:
        with reporter.task(
            f"Asking the labeller {len(missing):,} questions", len(missing)
        ) as advance:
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


def answers_of(
    questions: Questions,
    pairs: pa.RecordBatch,
    descriptions: Descriptions,
    labeller: Labeller,
    reporter: Reporter,
) -> ndarray:
    """Return each question's log odds, which are those of its relation's best wording."""
    rows = zip(parts_of(pairs.take(questions.pairs)), (questions.classes - 1).tolist(), strict=True)
    claims = [
        [claim_of(parts, bool(at & 1), one) for one in descriptions.patterns[at >> 1]]
        for parts, at in rows
    ]
    if not claims:
        return np.zeros(0, np.float32)
    answers = answers_to(list(chain.from_iterable(claims)), labeller, reporter)
    return np.maximum.reduceat(answers, np.cumsum([0, *map(len, claims[:-1])]))


def labeller_of(options: TrainOptions) -> Labeller:
    """Return the labeller that --labeller names."""
    if options.asks_a_server:
        return Chat(options.labeller, options.labeller_model, options.max_requests)
    return Entailment(options.labeller, options.device)
