"""Small tables beside the corpus, such as a list of names, are read here. A bad row is an error."""

from dataclasses import replace

import pyarrow as pa
import pyarrow.compute as pc

from relext_core.errors import RelextError
from relext_core.reading import delimited
from relext_core.reading.columns import Vocabulary, roles_of
from relext_core.reading.head import read_head
from relext_core.reading.source import Dialect, Source
from relext_core.text import strings


def read_lookup_table(
    path: str,
    known: Vocabulary,
    order: tuple[str, ...],
    required: int,
    bare: int = 0,
    *,
    may_be_empty: bool = False,
) -> pa.RecordBatch:
    """Read CSV or TSV into the columns `order`, of which the first `required` must be filled.

    A file with no header has just those, or else the first `bare`, in that order.
    """
    source, head = read_head(Source(path=path))
    needed = set(order[:required])
    lines = head.filled_lines
    if may_be_empty and not lines:
        return pa.record_batch(dict.fromkeys(order, pa.array([], pa.string())))

    def is_header(cells: list[str]) -> bool:
        roles = roles_of(cells, known).keys()
        # In a plain list "Title" may be a name, so a lone column is a header only at the top.
        return needed <= roles and (len(roles) > 1 or lines[0].strip(' "').startswith(cells[0]))

    dialect = delimited.find_header(head.lines, is_header)
    if dialect is None and (bare or required) > 1:
        dialect = delimited.without_header(head.lines, order[: bare or required])
    elif dialect is None:
        if any(
            sum(mark in line for line in lines) > max(1, 0.9 * len(lines) - 1) for mark in ",;\t"
        ):
            raise RelextError(
                f"{source.name} needs a header that names its columns: {', '.join(order)}."
            )
        dialect = Dialect(delimiter="\t", names=order[:1], header_line=0)
    roles = roles_of(dialect.names, known)
    for role, found in roles.items():
        if role in order and len(found) > 1 and found[0].lower() != role:
            raise RelextError(
                f"{source.name}: the columns {' and '.join(found)} could each be the {role}. "
                f"Rename the right one to {role}."
            )
    chosen = {role: roles.get(role, [])[:1] for role in order}
    last = max(dialect.names.index(chosen[role][0]) for role in needed) + 1
    batches = []
    for rows in delimited.delimited_rows(replace(source, dialect=replace(dialect, required=last))):
        columns = {role: strings.blank_to_null(rows.texts(chosen[role])) for role in order}
        for role in order[:required]:
            rows.flag(
                pc.indices_nonzero(columns[role].is_null()).to_pylist(), f"the {role} is empty"
            )
        for row, problem in sorted(rows.problems.items()):
            raise RelextError(f"{source.name}, line {rows.lines[row]}: {problem}.")
        batches.append(pa.record_batch(columns))
    if may_be_empty and not batches:
        return pa.record_batch(dict.fromkeys(order, pa.array([], pa.string())))
    if not (may_be_empty or any(len(batch) for batch in batches)):
        raise RelextError(f"{source.name} has no rows.")
    return pa.concat_batches(batches)
