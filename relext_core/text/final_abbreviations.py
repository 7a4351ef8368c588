"""The stop of "U.S." or "Inc." can end a sentence too, which the words around it tell."""

import re

import numpy as np
import pyarrow as pa
from numpy import ndarray

from relext_core.text import strings
from relext_core.text.citations import without_marks
from relext_core.text.splitter import sentence_spans

_FINAL = "U.S U.S.A U.K U.N E.U U.S.S.R D.C N.Y L.A B.C A.D Ph.D B.A M.A M.D F.C S.A N.V a.m p.m"
_FINAL += " Inc Ltd Corp Co Bros Jr Sr al"
_ENDS = "|".join(rf"(?<=\b{re.escape(one)}\.)" for one in _FINAL.split())
_STOP = re.compile(rf"\.(?:{_ENDS}|(?P<sure>(?<=War I\.))) +(?=[A-Z])".encode())
_OPENER = re.compile(
    rb"(?:The|He|She|It|They|We|His|Her|Its|Their|This|These|That|There|A|An|In|On|At|After|As"
    rb"|But|However|During|From|Since|When|While|Although|By|For|With|Later|Today)[ ,]"
)
_FINITE = rb"(?:was|is|were|are|has|had|lives|works|died|became|said|grew|wrote|won|went|began)\b"
_TRANSITIVE = rb"[a-z]{2,}ed (?:the|an?|his|her|[A-Z])"
_CLAUSE = re.compile(rb"(?:[A-Z][^\s,.]+ ){1,3}(?:%s|%s)" % (_FINITE, _TRANSITIVE))
# Before the stop there must be one whole clause, and no start of a second, as in "he said the U.S."
_VERB = re.compile(rb"\b%s|^(?:[A-Z]\S* ){1,4}[a-z]{2,}ed " % _FINITE)
_JOINER = re.compile(
    rb"(?i)[;:]|\b(?:after|although|and|as|because|before|but|if|once|said|says?|since|so|that|though"
    rb"|told|until|when|where|whether|which|while|who|claim\w*|report\w*|believ\w*)\b"
    rb"|, (?:the |a )?\S+(?<!D\.C)(?<!N\.Y)(?<!Inc)(?<!Ltd)(?<!Jr)(?<!Sr)$"
)
_NEEDS_A_NOUN = re.compile(rb"\b(?:an?|former|[a-z]{2,}ed the|[a-z]+'s) \S+$")


def _ends_here(before: bytes, after: bytes) -> bool:
    if _OPENER.match(after):
        return True
    is_whole = _VERB.search(before) and not (_JOINER.search(before) or _NEEDS_A_NOUN.search(before))
    return bool(is_whole and _CLAUSE.match(after))


def prose_sentences(texts: pa.Array) -> tuple[ndarray, ndarray, ndarray]:
    """Return what `sentence_spans` does, for running text with citations and abbreviations."""
    rows, starts, ends = sentence_spans(texts := without_marks(texts))
    data, offsets = strings.view(texts)
    firsts, lasts = offsets[rows] + starts, offsets[rows] + ends
    cuts: list[tuple[int, int, int]] = []  # a sentence, where it ends, and where the next starts
    for stop in _STOP.finditer(data.data, offsets[0], offsets[-1]):
        at = int(np.searchsorted(firsts, stop.start(), "right")) - 1
        if stop.end() < lasts[at]:
            first = max(firsts[at], stop.start() - 400, cuts[-1][2] if cuts else 0)
            before, after = data[first : stop.start()], data[stop.end() : lasts[at]][:120]
            if stop["sure"] is not None or _ends_here(before.tobytes(), after.tobytes()):
                cuts.append((at, stop.start() + 1, stop.end()))
    if not cuts:
        return rows, starts, ends
    cut, *places = np.array(cuts).T
    stops, resumptions = (place - offsets[rows[cut]] for place in places)
    return (
        np.insert(rows, cut, rows[cut]),
        np.insert(starts, cut + 1, resumptions),
        np.insert(ends, cut, stops),
    )
