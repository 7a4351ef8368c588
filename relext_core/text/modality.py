"""Rules say whether an English sentence asserts what it says of two mentions, and of which time.

A cue such as "not" or "plans to" reaches to the end of its clause. It counts if it reaches the
later mention from between the two, or both from a place where it governs them.
"""

from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
from numpy import ndarray

from relext_core.kernels.jit import inline, kernel, u
from relext_core.text import strings

MODALITIES = "negated", "asked", "supposed", "denied"
ASSERTED, _NEGATED, _ASKED, _SUPPOSED, _DENIED = range(5)

_GUESSED = "rumoured rumored alleged believed thought supposed suspected claimed claims claim"
_WORDS = {
    # A cue wherever it stands between the mentions.
    "negates": "not t never no neither nor cannot nobody none nothing",
    "supposes": """would could might may should will ll allegedly supposedly purportedly reportedly
        possibly perhaps probably maybe presumably apparently almost prospective hypothetical
        considering contemplating mulling""",
    "denies": "deny denies denied denying falsely wrongly erroneously incorrectly",
    # A cue before both mentions too.
    "asks": "whether",
    "conditions": "if unless suppose supposing imagine assuming maybe perhaps allegedly supposedly",
    "inverts": "had were",  # as a sentence's first word
    # A cue before "to", or before "that".
    "fails": "fail fails failed refuse refuses refused declined declines unable yet",
    "intends": f"""{_GUESSED} said reported plan plans planned planning hope hopes hoped hoping want
        wants wanted intend intends intended aim aims aimed expect expects expected wish wishes
        wished seek seeks seeking sought try tries tried trying attempt attempts attempted offer
        offers bid proposed proposes proposal promised likely unlikely set poised scheduled slated
        threatened threatens pretended talks tipped""",
    "guesses": f"{_GUESSED} rumour rumours rumor rumors speculation speculated possible hope hopes",
    "refutes": """false untrue myth hoax misconception unfounded disputed refuted doubt doubts
        rejected rejects dismissed dismisses""",
    "hearsay": "report reports claim claims suggestion suggestions allegations rumours rumors",
    "ends": ". ; : ) but until although though while whereas because when after before who whom"
    " whose which where except than since instead despite however so",
    "joins": ", and (",
    "limits": "only just merely least fewer less more until doubt",  # after "not" or "no"
    "narrates": "later go eventually then also subsequently remain soon ultimately continue",
    "shown": """true seen observed found detected noted reported confirmed happen happened occur
        there""",
    "past": "former formerly ex previously erstwhile retired divorced resigned longer onetime",
}
(
    _NEGATES,
    _SUPPOSES,
    _DENIES,
    _ASKS,
    _CONDITIONS,
    _INVERTS,
    _FAILS,
    _INTENDS,
    _GUESSES,
    _REFUTES,
    _HEARSAY,
    _ENDS,
    _JOINS,
    _LIMITS,
    _NARRATES,
    _SHOWN,
    _PAST,
    _TO,
    _THAT,
    _NO,
    _WITHOUT,
    _COMMA,
    _AND,
    _CAPITAL,
) = (1 << at for at in range(24))
_SLOT_BITS, _FACTOR = 14, 0x9E3779B97F4A7C15
_NEAR, _TRAILING = 3, 6  # words before the first mention, and after the second


def _table() -> ndarray:
    """Return the key and the roles of each word, by the top bits of its key."""
    roles: dict[str, int] = {}
    plain = "to", "that", "no neither nor", "without", ",", "and"
    for at, words in enumerate([*_WORDS.values(), *plain]):
        for word in words.split():
            roles[word] = roles.get(word, 0) | 1 << at
    table = np.zeros((1 << _SLOT_BITS, 2), np.uint64)
    for word, role in roles.items():
        key = 0
        for byte in word.encode():
            key = (key + (byte | 32)) * _FACTOR % 2**64
        slot = key >> 64 - _SLOT_BITS
        while table[slot, 0]:
            slot = (slot + 1) % len(table)
        table[slot] = key, role
    return table


_TABLE = _table()


@inline
def _opens_letter(byte: int) -> bool:
    """The range beyond ASCII holds the alphabets, and neither of the blocks of punctuation."""
    return u((byte | 32) - 97) < u(26) or 0xC3 <= byte <= 0xE1


@inline
def _next(data: ndarray, at: int, end: int, table: ndarray) -> tuple[int, int, int]:
    """Return the roles of the word or mark from `at` on, where it starts, and where it ends."""
    while at < end and not _opens_letter(data[u(at)]):
        if 32 < data[u(at)] < 128 and data[u(at)] not in (34, 39):
            break
        at += 1
    start, key = at, u(0)
    while at < end and (_opens_letter(data[u(at)]) or data[u(at)] & 0xC0 == 0x80):
        key, at = (key + u(data[u(at)] | 32)) * u(_FACTOR), at + 1
    if at == start < end:
        key, at = u(data[u(at)] | 32) * u(_FACTOR), at + 1
    slot = key >> u(64 - _SLOT_BITS)
    while table[slot, 0] and table[slot, 0] != key:
        slot = (slot + u(1)) & u(len(table) - 1)
    roles: Any = np.int64(table[slot, 1])
    if start < end and u(data[u(start)] - 48) < u(43) and not 58 <= data[u(start)] <= 64:
        roles |= _CAPITAL  # or a digit
    return roles, start, at


@inline
def _cue(roles: int, following: int) -> int:
    """Return the modality that a word sets, by its roles and the next word's."""
    if roles & _NEGATES and not following & (_LIMITS | _PAST):
        return _NEGATED
    if roles & _DENIES or (roles & _REFUTES and following & (_THAT | _HEARSAY)):
        return _DENIED
    if roles & _ASKS:
        return _ASKED
    if roles & _FAILS and following & _TO:
        return _NEGATED
    if roles & (_SUPPOSES | _CONDITIONS) and not following & _NARRATES:
        return _SUPPOSED
    if (roles & _INTENDS and following & _TO) or (roles & _GUESSES and following & _THAT):
        return _SUPPOSED
    return ASSERTED


@inline
def _scan(
    data: ndarray, at: int, end: int, table: ndarray, modality: int, is_before: bool
) -> tuple[int, bool]:
    """Return the modality in force at the mention after some words, and whether they are past."""
    first, near, is_past, saved, last = at, ASSERTED, False, -1, _CAPITAL
    roles, start, at = _next(data, at, end, table)
    since = since_past = count = 0
    while start < end:
        following, next_start, next_at = _next(data, at, end, table)
        is_last = next_start >= end
        if roles & _CAPITAL and not (is_before and count == 0):
            roles = _CAPITAL | (roles & _PAST)
        if roles & _INVERTS and is_before and count == 0:
            roles |= _CONDITIONS
        if roles & _PAST:
            is_past, since_past = True, 0
        cue = _cue(roles, following)
        # "Not in Dublin, Ireland, or Cork" is one clause.
        is_list = last & (_CAPITAL | _COMMA) > 0 and (is_last or following & _CAPITAL > 0)
        if roles & _COMMA and saved >= 0 and not (is_list and not is_last):
            modality, saved = saved, -1
        elif roles & _ENDS or (roles & _JOINS and not is_list):
            is_aside = (
                roles & _COMMA > 0 and not is_before and (start == first or last & _NEGATES > 0)
            )
            modality, near, saved = ASSERTED, ASSERTED, modality if is_aside else saved
        elif roles & _COMMA and start == first and not is_before:  # as in "Ada, 45, lives"
            saved = modality
        elif roles & _THAT and is_before:
            modality = modality if modality else near
        elif cue:
            if not is_before or roles & (_ASKS | _CONDITIONS | _DENIES):
                modality = modality if modality else cue
            near, since = cue, 0 if roles & _NO else _NEAR
        elif roles & _WITHOUT:
            near, since = _NEGATED, 1
        last, roles, start, at = roles, following, next_start, next_at
        since, since_past, count = since + 1, since_past + 1, count + 1
    if not modality and since <= _NEAR and not last & _JOINS:
        modality = near
    return modality, is_past and (not is_before or since_past <= _NEAR + 1)


@inline
def _trailing(data: ndarray, at: int, end: int, table: ndarray, are_joined: bool) -> int:
    """Return the modality of an ending such as "was never confirmed" or "is a myth".

    After two mentions that "and" joins, any cue counts.
    """
    is_negated = False
    for _ in range(_TRAILING):
        roles, start, at = _next(data, at, end, table)
        if start >= end or roles & (_ENDS | _JOINS | _CAPITAL | _THAT):
            break
        following = _next(data, at, end, table)[0]
        if are_joined and _cue(roles, following):
            return _cue(roles, following)
        if is_negated and roles & _SHOWN:
            return _NEGATED
        if roles & _REFUTES and following & (_ENDS | _JOINS):
            return _DENIED
        is_negated |= roles & _NEGATES > 0
    return ASSERTED


@kernel
def _read(
    data: ndarray, offsets: ndarray, rows: ndarray, spans: ndarray, table: ndarray, out: ndarray
) -> None:
    for row in range(len(rows)):
        low, high = np.int64(offsets[u(rows[row])]), np.int64(offsets[u(rows[row] + 1)])
        start, later = min(spans[0, row], spans[2, row]), max(spans[0, row], spans[2, row])
        end, last = min(spans[1, row], spans[3, row]), max(spans[1, row], spans[3, row])
        between, _, after = _next(data, low + end, high, table)
        if between & _COMMA and start > 2 and data[u(low + start - 2)] == ord(","):
            # The commas of "whether its head, Ada, lives" end no clause.
            start, end = start - 2, after - low
        modality, was_past = _scan(data, low, low + start, table, ASSERTED, True)
        modality, is_past = _scan(data, low + end, low + max(later, end), table, modality, False)
        if not modality:
            are_joined = between & _AND > 0 and after + 1 >= low + later
            modality = _trailing(data, low + last, high, table, are_joined)
        while high > low + last and (
            data[u(high - 1)] in (32, 33, 34, 39, 41) or data[u(high - 1)] > 127
        ):
            high -= 1
        is_asked = high > low + last and data[u(high - 1)] == 63
        out[0, row], out[1, row] = _ASKED if is_asked else modality, was_past | is_past


class Wording(NamedTuple):
    """This says how sentences speak of pairs of mentions."""

    modalities: ndarray  # ASSERTED, or one more than a place in MODALITIES
    is_past: ndarray


def wording_in(texts: pa.Array, rows: ndarray, spans: ndarray) -> Wording:
    """Read some of the texts. `spans` has a row each for two mentions' starts and ends."""
    out = np.empty((2, len(rows)), np.int8)
    _read(*strings.view(texts), rows.astype(np.int32), spans.astype(np.int64), _TABLE, out)
    return Wording(out[0], out[1] > 0)


def wording_of(pairs: pa.RecordBatch, rows: ndarray) -> Wording:
    """Read the sentences of some rows of PAIRS."""
    names = "e1_start", "e1_end", "e2_start", "e2_end"
    spans = np.stack([pairs[name].to_numpy()[rows] for name in names])
    return wording_in(pairs["text"].dictionary, pairs["text"].indices.to_numpy()[rows], spans)
