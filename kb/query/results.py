"""Query results become Python values or text here."""

import csv
import io
from typing import Any, BinaryIO

import pyoxigraph as ox

from kb.query.spreadsheets import safe_cell
from relext_core.text.namespaces import USUAL

FORMATS = ("table", "json", "tsv", "csv")
_PARSERS: dict[str, Any] = {
    USUAL["xsd"] + "integer": int,
    USUAL["xsd"] + "boolean": lambda text: text in ("true", "1"),
    **{USUAL["xsd"] + name: float for name in ("decimal", "double", "float")},
}


def plain_value(term: Any) -> Any:
    """Return a term as a number, a bool, a literal's text, a full IRI, or None for unbound."""
    if isinstance(term, ox.Literal):
        try:
            return _PARSERS.get(term.datatype.value, str)(term.value)
        except ValueError:
            return term.value
    return None if term is None else term.value if isinstance(term, ox.NamedNode) else str(term)


def _cell(term: Any) -> Any:
    """Return a term for CSV. An apostrophe leads text that a spreadsheet would run as a formula."""
    value = plain_value(term)
    if isinstance(value, float | bool):  # which would lose digits, or gain a capital
        return term.value
    return safe_cell(value) if isinstance(value, str) else value


def write_result(result: Any, format: str, out: BinaryIO) -> None:
    """Write a result. `json` and `tsv` are the W3C's, and exact. Triples are always N-Triples."""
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
    """Write a SELECT's solutions as CSV that is safe to open in a spreadsheet."""
    text = io.TextIOWrapper(out, "utf-8", newline="")
    writer = csv.writer(text)
    writer.writerow(variable.value for variable in result.variables)
    writer.writerows(map(_cell, row) for row in result)
    text.detach()
