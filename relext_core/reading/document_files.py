"""A PDF, a Word file, a web page or a Markdown file is parsed, and is one document."""

import re
from collections.abc import Callable, Iterable, Iterator
from typing import Any, NamedTuple

import pyarrow as pa

from relext_core.errors import DamagedError
from relext_core.reading.head import Head
from relext_core.reading.parsing import pool
from relext_core.reading.parsing.document import MOST_BYTES, Document, too_large
from relext_core.reading.source import Source
from relext_core.reading.tags import TAG
from relext_core.schemas import DOCUMENTS, batch_of

WHOLE_FILE = 0  # the line of a reject that is no part of a file, but all of it
TOO_LARGE = str(too_large("the file", f"{MOST_BYTES >> 20} MB"))
_MARKUP = re.compile(
    r"\s*(?:(?:<\?xml[^>]*>|<!--.*?-->)\s*)*+<(?:!doctype html|html)\b", re.I | re.S
)


class Parser(NamedTuple):
    """This names a parser's module, and says how its files are known."""

    module: str
    suffixes: tuple[str, ...]
    media_types: tuple[str, ...]
    begins: Callable[[Head], Any]

    def parse(self, data: bytes) -> Document:
        """Parse a file's bytes in another process."""
        if len(data) > MOST_BYTES:
            return Document(problem=TOO_LARGE)
        return pool.parse(f"relext_core.reading.parsing.{self.module}", data)

    def read(self, source: Source) -> Iterator[pa.RecordBatch]:
        """Yield a file as one document, or as one reject."""
        try:
            with source.opened() as file:
                document = self.parse(file.read(MOST_BYTES + 1))
        except DamagedError:
            document = Document(problem="the compressed file is damaged. Download it again")
        yield batch_from(rows_of(document))


PARSERS = {
    "pdf": Parser("pdf", (".pdf",), ("application/pdf",), lambda head: head.data[:5] == b"%PDF-"),
    "docx": Parser(
        "word",
        (".docx",),
        ("application/vnd.openxmlformats-officedocument.wordprocessingml.document",),
        lambda head: head.data[:2] == b"PK" and b"word/document" in head.data and not head.suffix,
    ),
    "html": Parser(
        "web",
        (".html", ".htm", ".xhtml"),
        ("text/html", "application/xhtml+xml"),
        lambda head: _MARKUP.match(head.text),
    ),
    "markdown": Parser("markdown", (".md", ".markdown"), ("text/markdown",), lambda _: False),
}


def parser_for(head: Head) -> str:
    """Return the format of a document by its first bytes, or else by its name, if it is one."""
    by_content = (name for name, one in PARSERS.items() if one.begins(head))
    by_name = (name for name, one in PARSERS.items() if head.suffix in one.suffixes)
    if name := next(by_content, ""):
        return name
    name = next(by_name, "")
    # Tagged sentences are known by their content, whatever their file is called.
    return "" if name in ("html", "markdown") and TAG.search(head.lines[0]) else name


def rejected(problem: str, line: int = WHOLE_FILE, text: str = "") -> dict[str, Any]:
    """Return the row of DOCUMENTS that stands for a file, or a part of one, that was not read."""
    return {"line": line, "passages": [(line, text, problem)]}


def rows_of(document: Document, first: int | None = None) -> Iterator[dict[str, Any]]:
    """Yield a document's rows of DOCUMENTS. In a file of many, `first` is its first line."""
    start, texts = first or 1, document.paragraphs
    if document.problem:
        yield rejected(document.problem, first or WHOLE_FILE, (first and document.url) or "")
        start += first is not None
    if texts or not document.problem:
        lines = (first is None and document.lines) or range(start, start + len(texts))
        about = {name: getattr(document, name) for name in ("title", "url", "date", "page_starts")}
        passages = [(line, text, None) for line, text in zip(lines, texts, strict=True)]
        yield about | {"line": lines[0] if lines else start, "passages": passages}


def batch_from(rows: Iterable[dict[str, Any]]) -> pa.RecordBatch:
    """Return rows as a DOCUMENTS batch."""
    rows = list(rows)
    given = {name for row in rows for name, value in row.items() if value is not None}
    return batch_of(DOCUMENTS, **{name: [row.get(name) for row in rows] for name in given})
