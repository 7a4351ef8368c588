"""Tell a file's format and layout from its content."""

import re
from contextlib import closing
from dataclasses import replace
from typing import Any

import orjson
import pyarrow as pa

from relext_core import storage
from relext_core.errors import RelextError
from relext_core.reading import delimited
from relext_core.reading.columns import (
    TABLE,
    chosen_columns,
    positional_names,
    require_clear_roles,
    roles_of,
)
from relext_core.reading.formats import FORMATS
from relext_core.reading.head import Head, read_head
from relext_core.reading.source import Dialect, Source
from relext_core.reading.tables import how_mentions_come
from relext_core.reading.tags import TAG
from relext_core.reading.text_files import SEMEVAL_RECORD, semeval_roles
from relext_core.settings import ReadOptions, require_choice

# The first format whose keys all appear wins. `a|b` is either key.
_JSON_KEYS = {
    "docred": "vertexSet|sents",
    "tacred": "subj_start token|tokens",
    "opennre": "h t pos",
    "fewrel": "h t tokens",
    "label-studio": "annotations result|data",
    "prodigy": "head_span|_input_hash|_task_hash",
    "doccano": "entities start_offset|from_id relations",
    "spert": "tokens entities",
}


def sources_of(pattern: str, options: ReadOptions, *, labelled: bool) -> list[Source]:
    return [detect(file.path, options, labelled=labelled) for file in storage.find(pattern)]


def detect(path: str, options: ReadOptions, *, labelled: bool) -> Source:
    """Look at a file. The result's `labelled` says whether labels were asked for and are there."""
    source, head = read_head(Source(path=path, options=options))
    if options.format:
        require_choice("format", options.format.lower(), FORMATS)
    if not head.text.strip():
        return replace(source, format="tagged", labelled=labelled)
    name = options.format.lower() or _guess(source, head)
    source = replace(source, format=name)
    if FORMATS[name].json:
        source = replace(source, one_a_line=name != "fewrel" and _one_a_line(head))
    if name in ("csv", "tsv"):
        dialect = _dialect(source, head, certain=True)
        assert dialect is not None
        source = replace(
            source, dialect=dialect, format="tsv" if dialect.delimiter == "\t" else "csv"
        )
    if FORMATS[name].rows:
        source = _inspect_table(source, labelled)
    elif name in ("text", "wikiextractor"):
        source = replace(source, mentions="none")
    elif labelled:
        source = replace(source, labelled=_has_labels(name, head))
    if source.mentions == "none" and not options.entities:
        raise RelextError(
            f"{source.name} marks no entities: it has no <e1> tags and no subject and object "
            "columns. Pass --entities with a file of names or a spaCy model (en_core_web_sm)"
            + (
                ", or name the columns with --columns subject=A,object=B."
                if FORMATS[name].rows
                else "."
            )
        )
    return source


def _json_keys(head: Head) -> set[str]:
    return set(re.findall(r'[{,]\s*"(\w+)"\s*:', head.text))


def _is_object(line: str) -> bool:
    try:
        return line.lstrip().startswith("{") and isinstance(orjson.loads(line), dict)
    except orjson.JSONDecodeError:
        return False


def _one_a_line(head: Head) -> bool:
    lines = [line for line in head.lines if line.strip()][:20]
    if re.match(r"\[\s*([{\]]|$)", lines[0].lstrip()) or lines[0].strip() == "{":
        return False
    # A single line may be a record too long for the head.
    return (
        len(lines) == 1 or _is_object(lines[0]) or any(_is_object(n) for n in lines if n[0] == "{")
    )


def _guess(source: Source, head: Head) -> str:
    if head.text.startswith("PAR1") and not head.text[4:5].isprintable():
        return "parquet"
    lines = [line for line in head.lines if line.strip()][:200]
    if re.match(r'\s*(\{\s*"|\[\s*(\{\s*"|\]\s*$))', head.text) or (
        2 * sum(map(_is_object, lines[:20])) >= len(lines[:20])
    ):
        keys = _json_keys(head)
        for name, wanted in _JSON_KEYS.items():
            if all(keys & set(options.split("|")) for options in wanted.split()):
                return name
        return "jsonl"
    if lines[0].startswith("<doc "):
        return "wikiextractor"
    if _dialect(source, head, certain=False):
        return "csv"
    tagged = [line for line in lines if TAG.search(line)]
    records = [n for n in tagged if re.match(SEMEVAL_RECORD + r'([^\t]*|.*")\s*$', n)]
    if 2 * len(records) > len(tagged):
        return "semeval"
    tabs = {line.rstrip().count("\t") for line in lines[1:-1] or lines}
    if _named_as_table(source) or (len(lines) > 2 and len(tabs) == 1 and tabs != {0}):
        return "csv"  # with no header that we know, which `_dialect` explains
    return "tagged" if TAG.search(head.text) else "text"


def _named_as_table(source: Source) -> bool:
    return re.search(r"\.[ct]sv(\.gz|\.bz2|\.zst)?$", source.name, re.IGNORECASE) is not None


def _dialect(source: Source, head: Head, *, certain: bool) -> Dialect | None:
    """`certain` says that the file is a table, so that a missing header is an error."""
    columns = source.options.columns
    if names := positional_names(columns):
        return delimited.without_header(head.lines, names)
    lines = [line for line in head.lines if line.strip()]
    table = certain or _named_as_table(source)

    def is_header(cells: list[str], least_roles: int) -> bool:
        roles = roles_of(cells, TABLE, columns)
        if "text" not in roles or len(roles) < least_roles or any(map(TAG.search, cells)):
            return False
        # Prose can hold the word "text" between commas, or on a line of its own.
        on_top = lines[0].strip(' "').startswith(cells[0]) and max(map(len, cells)) <= 40
        return table or len(roles) > 1 or on_top

    for least_roles in (2, 1):
        if found := delimited.find_header(head.lines, lambda cells: is_header(cells, least_roles)):  # noqa: B023
            return found
    if not certain and not chosen_columns(columns):
        return None
    raise RelextError(
        f"{source.name} has no header with a text column. Its first line is: {lines[0][:100]!r}. "
        "Name the column with --columns text=NAME; for a table with no header, list the columns "
        "in order (--columns text,label); if it is not a table, pass --format tagged or text."
    )


def _inspect_table(source: Source, labelled: bool) -> Source:
    rows: Any = FORMATS[source.format].rows
    with closing(rows(source)) as batches:
        sample = next((some for some in batches if len(some.lines)), None)
    if sample is None or not sample.columns:
        return replace(source, mentions="tags")
    names = list(source.dialect.names if source.dialect else sample.columns)
    require_clear_roles(source.name, names, source.options.columns, labelled)
    roles = roles_of(names, TABLE, source.options.columns)
    mentions = how_mentions_come(sample, roles)
    labelled &= mentions in ("tags", "names") and "label" in roles
    return replace(source, mentions=mentions, labelled=labelled)


def _has_labels(name: str, head: Head) -> bool:
    if name == "semeval":
        lines = pa.array([line for line in head.lines if line.strip()], pa.string())
        sentences, labels = semeval_roles(lines)
        return bool(2 * labels.sum() >= sentences.sum())
    if name in ("opennre", "tacred"):
        return "relation" in _json_keys(head)
    return name != "tagged"
