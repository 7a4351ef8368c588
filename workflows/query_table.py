"""A SELECT's solutions are printed as a table for people."""

import shutil
import sys
import textwrap
from itertools import chain, islice, zip_longest
from typing import Any

import pyoxigraph as ox
from rich.cells import cell_len

from relext_core.console import printable

_MEASURED_ROWS = 1000  # later rows stream, in the same columns


def _shown(term: Any, prefixes: dict[str, str]) -> str:
    text = (
        ""
        if term is None
        else term.value
        if isinstance(term, ox.Literal | ox.NamedNode)
        else str(term)
    )
    if isinstance(term, ox.NamedNode):
        for name, iri in prefixes.items():
            if text.startswith(iri):
                return f"{name}:{text.removeprefix(iri)}"
    return printable(text).replace("\n", "\\n").replace("\t", "\\t")


def print_solutions(solutions: Any, prefixes: dict[str, str]) -> None:
    """Print aligned columns. In a terminal long cells wrap; in a pipe a row stays one line."""
    header = [variable.value for variable in solutions.variables]
    rows = ([_shown(term, prefixes) for term in row] for row in solutions)
    first = list(islice(rows, _MEASURED_ROWS))
    widths = [max(map(cell_len, column)) for column in zip(header, *first, strict=True)]
    wrap = sys.stdout.isatty()
    room = shutil.get_terminal_size().columns - 2 * len(widths)
    while wrap and sum(widths) > room and max(widths, default=0) > 12:
        widths[widths.index(max(widths))] -= 1
    for row in chain([header, ["-" * width for width in widths]], first, rows):
        cells = [textwrap.wrap(c, w) if wrap else [c] for c, w in zip(row, widths, strict=True)]
        for line in zip_longest(*cells, fillvalue=""):
            padded = (c + " " * (w - cell_len(c)) for c, w in zip(line, widths, strict=True))
            print("  ".join(padded).rstrip())
