"""Tell a file's format and layout from its content."""

import re
from contextlib import closing
from dataclasses import replace
from functools import partial
from itertools import takewhile
from typing import Any

import pyarrow as pa

from relext_core.errors import ColumnsError, RelextError
from relext_core.reading import delimited, markers, unread_labels
from relext_core.reading.cells import Rows
from relext_core.reading.columns import (
    TABLE,
    chosen_columns,
    positional_names,
    require_clear_roles,
    roles_of,
)
from relext_core.reading.detect_json import inspect_json, looks_like_json
from relext_core.reading.document_files import PARSERS, parser_for
from relext_core.reading.formats import FORMATS
from relext_core.reading.head import Head, read_head
from relext_core.reading.parsing import plain_text
from relext_core.reading.source import Dialect, Source
from relext_core.reading.tables import Roles, how_mentions_come
from relext_core.reading.tags import TAG, have_tags
from relext_core.reading.text_files import SEMEVAL_RECORD, semeval_roles
from relext_core.settings import ReadOptions, require_choice
from relext_core.storage.inputs import brat_text, input_files

_ARTICLE_LINES, _BOOK_BYTES = 200, 8 << 20
_TOP_LINES = 50
_TEXT_NAMES = "|".join(name for name, role in TABLE.items() if role == "text")
_NAMES_A_TEXT = re.compile(rf"(?:^|[,;|\t])[\W_]*(?:{_TEXT_NAMES})")
_SENTENCE = re.compile(r"\w .*\w[.!?][\"”']?(\s|$)")


def sources_of(
    pattern: str, options: ReadOptions, *, labelled: bool, by_model: bool = False
) -> list[Source]:
    """Detect the format of every file that a pattern matches."""
    return [
        detect(file.path, options, labelled=labelled, by_model=by_model)
        for file in input_files(pattern)
    ]


def detect(path: str, options: ReadOptions, *, labelled: bool, by_model: bool = False) -> Source:
    """Identify a file, and refuse it if it marks no entities and nothing can find them."""
    source = identify(path, options, labelled=labelled)
    return source if by_model else with_entities(source)


def with_entities(source: Source) -> Source:
    """Return a source, unless it marks no entities and there is no --entities to find them."""
    if source.mentions == "none" and not source.options.entities:
        if source.unread:
            raise unread_labels.labels_error(source)
        advice = "Pass --entities with a file of names or a spaCy model (en_core_web_sm)"
        if FORMATS[source.format].rows:
            advice += ", or name the columns with --columns subject=A,object=B"
        raise ColumnsError(
            f"{source.name} marks no entities: it has no <e1> tags and no subject and object "
            f"columns. {advice}."
        )
    return source


def identify(path: str, options: ReadOptions, *, labelled: bool) -> Source:
    """Look at a file. The result's `labelled` says whether labels were asked for and are there."""
    source, head = read_head(Source(path=path, options=options), any_bytes=True)
    return identified(source, head, labelled=labelled)


def identified(source: Source, head: Head, *, labelled: bool) -> Source:
    """Fill in a source's format and layout from its head."""
    options = source.options
    if options.format:
        require_choice("format", options.format.lower(), FORMATS)
    parser = parser_for(head)
    if parser not in ("pdf", "docx"):  # which no --format could read as text
        parser = options.format.lower() or parser
    if parser in PARSERS:
        return replace(source, format=parser, mentions="none", is_one_document=True)
    known = next((name for name, one in FORMATS.items() if one.is_file and one.is_file(head)), "")
    if known == "brat" and options.format.lower() == "text":
        text = identify(brat_text(source.path), options, labelled=labelled)
        return replace(text, is_one_document=True)  # a shard's bytes are those of the .ann file
    if (options.format.lower() or known) in ("brat", "pubtator"):
        return replace(source, format=options.format.lower() or known, labelled=labelled)
    if not known:
        head.require_text()
    if not head.text.strip():
        return replace(source, format="tagged", labelled=labelled)
    if not known and options.format.lower() != "text":
        source, head = _with_markers(source, head)
    name = options.format.lower() or known or _guess(source, head, labelled)
    source = replace(source, format=name)
    if not source.format or FORMATS[source.format].json:
        source = inspect_json(source, head, labelled)
    elif source.format in ("csv", "tsv"):
        dialect = _dialect(source, head, labelled, certain=True)
        assert dialect is not None
        name = "tsv" if dialect.delimiter == "\t" else "csv"
        source = replace(source, dialect=dialect, format=name)
    elif source.format == "text":
        unread = "" if options.format else unread_labels.in_text(head)
        source = _inspect_text(replace(source, mentions="none", unread=unread), head)
    elif FORMATS[source.format].untagged:
        source = replace(source, mentions="none")
    elif source.format == "semeval" and labelled:
        sentences, labels = semeval_roles(pa.array(head.filled_lines, pa.string()))
        source = replace(source, labelled=bool(2 * labels.sum() >= sentences.sum()))
    return _inspect_table(source, labelled) if FORMATS[source.format].rows else source


def _with_markers(source: Source, head: Head) -> tuple[Source, Head]:
    """Note the style of a file's markers, and show its head as if it had tags."""
    lines = [line for line in head.lines[:200] if line.strip()]
    style = markers.style_of(lines)
    if not style or TAG.search(head.text):
        return source, head
    lines = markers.as_tags(pa.array(head.lines, pa.string()), style).to_pylist()
    return replace(source, markers=style), head._replace(text="\n".join(lines), lines=lines)


def _table_markers(sample: Rows, roles: Roles) -> str:
    """Return the style of the markers in a table's first texts."""
    texts = sample.texts(roles["text"]).drop_null()[:200]
    if have_tags(texts).any():
        return ""
    style = markers.style_of(texts.to_pylist(), beside_labels="label" in roles)
    has_metadata = style and "metadata" in sample.columns
    return markers.with_direction(style, sample.values(["metadata"])[:20] if has_metadata else ())


def _inspect_text(source: Source, head: Head) -> Source:
    """Tell an article or a book, which is short, wrapped or has blank lines, from a list."""
    if source.options.document_unit != "auto":
        return replace(source, is_one_document=source.options.document_unit == "file")
    is_wrapped, lines = False, head.filled_lines
    if len(lines) > _ARTICLE_LINES or not source.is_small:
        numbers = [at for at, line in enumerate(head.lines) if line.strip()]
        is_wrapped = plain_text.is_wrapped(numbers, lines)
        has_gaps = numbers[-1] - numbers[0] >= len(numbers)
        if len(lines) > _ARTICLE_LINES and not (is_wrapped or has_gaps):
            return source
    with source.opened() as file:
        is_book = len(file.read(_BOOK_BYTES + 1)) <= _BOOK_BYTES
    return replace(source, is_one_document=is_book, is_wrapped=is_wrapped and not is_book)


def _guess(source: Source, head: Head, labelled: bool) -> str:
    """Return the format's name, or "" for JSON, whose format takes a closer look."""
    if looks_like_json(head):
        return ""
    lines = head.filled_lines[:200]
    if _dialect(source, head, labelled, certain=False):
        return "csv"
    tagged = [line for line in lines if TAG.search(line)]
    records = [n for n in tagged if re.match(SEMEVAL_RECORD + r"[^\t]*\s*$", n)]
    if 2 * len(records) > len(tagged):
        return "semeval"
    with_cells = sum("\t" in line.strip() for line in lines)
    if _named_as_table(source) or with_cells > max(1, len(lines) / 2):
        return "csv"  # with no header that we know, which `_dialect` explains
    return "tagged" if TAG.search(head.text) else "text"


def _named_as_table(source: Source) -> bool:
    return re.search(r"\.[ct]sv(\.gz|\.bz2|\.zst)?$", source.name, re.IGNORECASE) is not None


def _is_table(source: Source, head: Head, found: Dialect, labelled: bool) -> bool:
    """Tell a header from a line of prose such as "subject, body", where the name does not."""
    if not delimited.rows_follow(head.lines, found):
        return False
    roles = roles_of(found.names, TABLE, source.options.columns).keys()
    is_weak = roles <= {"text", "subject", "document"} and not source.options.columns
    if found.delimiter == "\t" or not (is_weak or found.spaced):
        return True
    if is_weak and found.spaced:
        return False
    if any(_SENTENCE.search(line) for line in head.lines[: found.header_line - 1]):
        advice = "if it is a table" if labelled else "or --format text"
        raise RelextError(
            f"{source.name}, line {found.header_line}: this looks like a table's header, but the "
            f"lines above it look like prose. Pass --format csv {advice}."
        )
    return True


def _dialect(source: Source, head: Head, labelled: bool, *, certain: bool) -> Dialect | None:
    """Find a table's layout. If it is `certain` to be a table, a missing header is an error."""
    columns = source.options.columns
    if names := positional_names(columns):
        return delimited.without_header(head.lines, names)
    lines = head.filled_lines
    table = certain or _named_as_table(source)

    def is_header(cells: list[str], least_roles: int) -> bool:
        roles = roles_of(cells, TABLE, columns)
        if "text" not in roles or len(roles) < least_roles:
            return False
        # Prose can hold the word "text" between commas, or on a line of its own.
        on_top = lines[0].strip(' "').startswith(cells[0]) and max(map(len, cells)) <= 40
        prose = cells[-1].endswith((".", "!", "?"))
        return table or (not prose and (len(roles) > 1 or on_top))

    top = list(takewhile(lambda line: not TAG.search(line), head.lines))  # data is never a title
    if not columns:  # splitting every line of prose would take longer than reading the file
        top = [line if _NAMES_A_TEXT.search(line.lower()) else "" for line in top[:_TOP_LINES]]
    for least_roles in (3, 2, 1) if any(top) else ():
        found = delimited.find_header(top, partial(is_header, least_roles=least_roles))
        if found and (table or _is_table(source, head, found, labelled)):
            return found
    if not certain and (not chosen_columns(columns) or TAG.search(lines[0])):
        return None
    advice = "if it is not a table, pass --format tagged"
    if labelled:  # as plain text, it would lose its labels
        advice = "labels in another layout must be converted to a format in docs/input.md"
    elif not TAG.search(head.text):
        advice = "if it is prose with no labels, pass --format text"
    raise ColumnsError(
        f"{source.name} has no header with a text column. Its first line is: {lines[0][:100]!r}. "
        "Name the column with --columns text=NAME; for a table with no header, list the columns "
        f"in order (--columns text,label); {advice}."
    )


def _inspect_table(source: Source, labelled: bool) -> Source:
    rows: Any = FORMATS[source.format].rows
    with closing(rows(source)) as batches:
        sample = next((some for some in batches if len(some.lines)), None)
    if sample is None or not sample.columns:
        return replace(source, mentions="tags", labelled=labelled)
    names = list(source.dialect.names if source.dialect else sample.columns)
    roles = roles_of(names, TABLE, source.options.columns)
    unread = "" if source.options.columns else unread_labels.in_fields(names)
    require_clear_roles(source.name, names, source.options.columns, labelled)
    source = replace(source, markers=_table_markers(sample, roles))
    mentions = how_mentions_come(sample, roles, can_find=bool(source.options.entities))
    if mentions == "list" and 2 * have_tags(sample.texts(roles["text"]).fill_null("")).sum() > len(
        sample.lines
    ):
        mentions = "tags"
    if source.markers and mentions != "names":
        mentions = "tags"
    has_labels = mentions in ("tags", "names") and "label" in roles
    unread = "" if has_labels else unread
    return replace(source, mentions=mentions, labelled=labelled and has_labels, unread=unread)
