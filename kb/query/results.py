"""Query results as Python values and as text."""

import csv
import io
import re
from typing import Any, BinaryIO

import pyoxigraph as ox

from relext_core.text.namespaces import USUAL

FORMATS = ("table", "json", "tsv", "csv")
# A spreadsheet that is set to another separator starts a cell after these, even between quotes.
_OTHER_SEPARATOR = re.compile(r"([;\t\r\n])")
_FORMULA = re.compile(r"""[\s"]*[=+\-@＝＋－＠]""")
_PARSERS: dict[str, Any] = {
    USUAL["xsd"] + "integer": int,
    USUAL["xsd"] + "boolean": lambda text: text in ("true", "1"),
    **{USUAL["xsd"] + name: float for name in ("decimal", "double", "float")},
}


def plain_value(term: Any) -> Any:
    """A number, a bool, a literal's text, a full IRI, or None for unbound."""
    if isinstance(term, ox.Literal):
        try:
            return _PARSERS.get(term.datatype.value, str)(term.value)
        except ValueError:
            return term.value
    return None if term is None else term.value if isinstance(term, ox.NamedNode) else str(term)


def _cell(term: Any) -> Any:
    """A spreadsheet runs text that starts like a formula, unless an apostrophe leads it."""
    value = plain_value(term)
    if isinstance(value, float):  # which would lose digits
        return term.value
    if not isinstance(value, str):
        return value
    parts = (f"'{part}" if _FORMULA.match(part) else part for part in _OTHER_SEPARATOR.split(value))
    return ("'" if value.startswith(("\t", "\r")) else "") + "".join(parts)


def write_result(result: Any, format: str, out: BinaryIO) -> None:
    """`json` and `tsv` are the W3C's formats, and exact. Triples are always N-Triples."""
    if isinstance(result, ox.QueryTriples):
        result.serialize(out, ox.RdfFormat.N_TRIPLES)
    elif format == "json":
        result.serialize(out, ox.QueryResultsFormat.JSON)
        out.write(b"\n")
    elif isinstance(result, ox.QueryBoolean):
        out.write(b"true\n" if result else b"false\n")
    elif format == "tsv":
        result.serialize(out, ox.QueryResultsFormat.TSV)
    else:
        write_csv(result, out)


def write_csv(result: Any, out: BinaryIO) -> None:
    text = io.TextIOWrapper(out, "utf-8", newline="")
    writer = csv.writer(text)
    writer.writerow(variable.value for variable in result.variables)
    writer.writerows(map(_cell, row) for row in result)
    text.detach()
