"""A name that several rows of a user's table share goes to the row that its document supports."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from functools import lru_cache
from typing import NamedTuple

from relext_core.text.language import FUNCTION_WORDS
from relext_core.text.spelling import plain_text

_NAME_WEIGHT = 3  # one of a row's other names counts for this many words of its description


@lru_cache(maxsize=64)
def _spaced(text: str) -> str:
    return " " + " ".join(re.findall(r"\w+", plain_text(text).casefold())) + " "


class Candidate(NamedTuple):
    """A candidate is what one row says of its entity."""

    names: frozenset[str]
    words: frozenset[str]

    @classmethod
    def of(cls, names: Iterable[str], description: str | None) -> Candidate:
        """Describe a row by all its names, and by the words of those and of its description."""
        own = frozenset(map(_spaced, names))
        words = "".join([*own, _spaced(description or "")]).split()
        return cls(
            own, frozenset(f" {one} " for one in words if one[2:] and one not in FUNCTION_WORDS)
        )


def supported(name: str, candidates: Sequence[Candidate], document: str) -> int | None:
    """Return the candidate of which a document has most that the others lack, if there is one."""
    text, own = _spaced(document), _spaced(name)
    shared = Counter(part for one in candidates for part in one.names | one.words)

    def count(parts: frozenset[str]) -> int:
        return sum(shared[part] == 1 and part not in own and part in text for part in parts)

    scores = [_NAME_WEIGHT * count(one.names) + count(one.words) for one in candidates]
    best = max(scores)
    return scores.index(best) if best and scores.count(best) == 1 else None
