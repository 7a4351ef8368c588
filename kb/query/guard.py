"""Refuse a query that is malformed, or would read anything but the knowledge base."""

import re
import textwrap

import pyoxigraph as ox

from kb.rdf.prefixes import prefixes
from relext_core.errors import RelextError

REFUSALS = {
    "service": "The query uses SERVICE, which would reach the network.",
    "from": "The query uses FROM, but there is only the default graph. Leave it out.",
    "load": "The query uses LOAD, but queries only read the knowledge base.",
}


def check_query(sparql: str, base_iri: str) -> None:
    """Raise RelextError if a query is malformed, or uses SERVICE, FROM or LOAD."""
    known = prefixes(base_iri)
    try:
        # Oxigraph cannot turn these off. Misspelling a word breaks a query only where it is the
        # keyword, and this way the parser that judges is the one that would run it.
        misspelled = re.sub("(?i)(?<=servi)c(?=e)|(?<=fr)o(?=m)", "q", sparql)
        ox.Store().query(misspelled, prefixes=known)
    except (SyntaxError, RuntimeError, ValueError) as error:
        raise RelextError(_explanation(sparql, known, error)) from None


def _explanation(sparql: str, known: dict[str, str], error: Exception) -> str:
    code = re.sub(r"""<[^<>\s]*>|"(\\.|[^"\\])*"|'(\\.|[^'\\])*'|#.*""", " ", sparql)
    if found := re.search(rf"(?i)(?<![\w?$:-])({'|'.join(REFUSALS)})(?![\w-])", code):
        return REFUSALS[found[1].casefold()]
    declared = known.keys() | {"_", *re.findall(r"(?i)prefix\s*([\w.-]*):", code)}
    for prefix in re.findall(r"(?<![\w:%-])([\w-]*):", code):
        if prefix not in declared:
            return f"The query uses the prefix {prefix}: without declaring it."
    problem = "The query is not a valid SELECT, ASK, CONSTRUCT or DESCRIBE"
    if code.count("{") != code.count("}"):
        return f"{problem}: it has {code.count('{')} of {{ and {code.count('}')} of }}."
    # The parser's list of what it expected is of its grammar's insides, so show the place.
    if (found := re.match(r"error at (\d+):(\d+)", str(error))) and sparql.strip():
        line, column = map(int, found.groups())
        near = "".join(sparql.split("\n")[line - 1 : line])[max(column - 40, 0) : column + 20]
        return f"{problem}. The fault is at or before line {line}, column {column}: {near.strip()}"
    return f"{problem}: {textwrap.shorten(str(error), 160, placeholder=' …')}"
