"""The cause and the place of a malformed query are worked out here.

The parser lists what its grammar's insides expected, often far from the fault, so common faults
are looked for in the query's own text.
"""

import difflib
import re
import textwrap
from collections.abc import Iterable

_INVALID = "The query is not a valid SELECT, ASK, CONSTRUCT or DESCRIBE"
_NOT_CODE = re.compile(
    r"""<[^<>"\s]*>|#.*|\\."""
    r'''|"""(?:\\.|(?!""")[^\\])*+"""'''
    r"""|'''(?:\\.|(?!''')[^\\])*+'''"""
    r'''|(?!""")"(?:\\.|[^"\\\n])*+"'''
    r"""|(?!''')'(?:\\.|[^'\\\n])*+'"""
    r"""|(?P<unclosed>["'])"""
)
_CLOSING = {"{": "}", "(": ")", "[": "]"}
_VARIABLE = re.compile(r"[?$](\w+)")
_AGGREGATE = re.compile(r"(?i)(?<![\w?$:])(?:count|sum|min|max|avg|sample|group_concat)\s*\(")
_SELECT = re.compile(r"(?i)(?<![\w?$:])select\b([^{]*)\{")
_GROUP_BY = re.compile(
    r"(?is)\s*group\s+by\b(.*?)(?=\b(?<![?$])(?:having|order|limit|offset|values)\b|\}|$)"
)
_UPDATE = re.compile(r"(?i)(?<![\w?$:-])(insert|delete|clear|drop|create)(?![\w:-])")


class _Fault(Exception):
    """This holds a cause, and where in the query it lies."""

    def __init__(self, cause: str, at: int) -> None:
        self.cause, self.at = cause, at


def _place(sparql: str, at: int) -> str:
    start = sparql.rfind("\n", 0, at) + 1
    near = sparql[max(start, at - 40) : at] + sparql[at : at + 30].partition("\n")[0]
    return f"line {sparql.count('\n', 0, at) + 1}, column {at - start + 1}: {near.strip()}"


def _code_of(sparql: str) -> str:
    """Return the query with spaces in place of its strings, IRIs and comments."""

    def blank(found: re.Match[str]) -> str:
        if found["unclosed"]:
            raise _Fault(f"{_INVALID}: the quote {found[0]} is never closed.", found.start())
        return " " * len(found[0])

    return _NOT_CODE.sub(blank, sparql)


def _check_prefixes(code: str, known: Iterable[str]) -> None:
    declared = sorted({*known, *re.findall(r"(?i)prefix\s*([\w.-]*):", code)})
    for found in re.finditer(r"(?<![\w%-])([\w-]*+):[\w:%.-]*+", code):
        if (prefix := found[1]) not in (*declared, "_"):
            close = difflib.get_close_matches(prefix[:40].lower(), declared, 1)
            advice = f" Did you mean {close[0]}:?" if close else ""
            if code.startswith("//", found.end()):
                advice = " A whole IRI needs angle brackets."
            raise _Fault(
                f"The query uses the prefix {prefix[:40]}: without declaring it.{advice} "
                f"These are declared: {', '.join(declared)}.",
                found.start(),
            )


def _bracket_ends(code: str) -> dict[int, int]:
    """Return where the bracket that opens at each place is closed."""
    opened, ends = list[int](), {}
    for found in re.finditer(r"[{}()\[\]]", code):
        if found[0] in _CLOSING:
            opened.append(found.start())
        elif not opened or found[0] not in (_CLOSING[code[at]] for at in reversed(opened)):
            raise _Fault(f"{_INVALID}: this {found[0]} closes nothing.", found.start())
        elif _CLOSING[code[opened[-1]]] != found[0]:
            break
        else:
            ends[opened.pop()] = found.start()
    if opened:
        raise _Fault(f"{_INVALID}: this {code[opened[-1]]} is never closed.", opened[-1])
    return ends


def _check_grouping(code: str, select: re.Match[str], ends: dict[int, int]) -> None:
    start, stop = select.span(1)
    aggregates = [
        (one.start(), ends[one.end() - 1]) for one in _AGGREGATE.finditer(code, start, stop)
    ]
    for at, end in aggregates:
        if code.count("(", start, at) == code.count(")", start, at):
            written = " ".join(code[at : end + 1].split())[:80]
            raise _Fault(f"{_INVALID}: an aggregate needs a name, as in ({written} AS ?n).", at)
    group_by = _GROUP_BY.match(code, ends[stop] + 1)
    if not (group_by or aggregates):
        return
    if star := re.compile(r"(?i)\s*(?:distinct|reduced)?\s*\*").match(code, start):
        cause = f"{_INVALID}: SELECT * cannot be grouped. Name the variables of GROUP BY."
        raise _Fault(cause, star.end() - 1)
    allowed = {*_VARIABLE.findall(group_by[1] if group_by else "")}
    allowed.update(re.findall(r"(?i)\bas\s+[?$](\w+)", select[1]))
    for found in _VARIABLE.finditer(code, start, stop):
        if found[1] not in allowed and not any(a < found.start() < b for a, b in aggregates):
            raise _Fault(
                f"{_INVALID}: {found[0]} is selected, but is not in GROUP BY. "
                f"Add it there, or aggregate it, as with SAMPLE({found[0]}).",
                found.start(),
            )


def explanation(
    sparql: str, known: Iterable[str], refusals: dict[str, str], error: Exception
) -> str:
    """Return why the parser refused a query. `refusals` has a message for each forbidden word."""
    if not sparql.strip():
        return "The query is empty."
    try:
        code = _code_of(sparql)
        if found := re.search(rf"(?i)(?<![\w?$:-])({'|'.join(refusals)})(?![\w-])", code):
            return refusals[found[1].casefold()]
        if found := _UPDATE.search(code):
            return f"The query uses {found[1].upper()}, but queries only read the knowledge base."
        _check_prefixes(code, known)
        ends = _bracket_ends(code)
        for select in _SELECT.finditer(code):
            _check_grouping(code, select, ends)
    except _Fault as fault:
        return f"{fault.cause}\nIt is at {_place(sparql, fault.at)}"
    if found := re.match(r"error at (\d+):(\d+)", str(error)):
        line, column = map(int, found.groups())
        at = sum(len(one) + 1 for one in sparql.split("\n")[: line - 1]) + column - 1
        return f"{_INVALID}. The fault is at or before {_place(sparql, min(at, len(sparql)))}"
    return f"{_INVALID}: {textwrap.shorten(str(error), 160, placeholder=' …')}"
