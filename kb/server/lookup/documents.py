"""Documents are listed and cited from memory. A text is read only when it is shown."""

import os
import re
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy import ndarray

from kb.query.reader import KnowledgeBase
from kb.server.lookup.marks import sentence_spans
from kb.server.lookup.rows import Row, StoredTable, in_memory
from kb.server.lookup.search import NameSearch

_LISTED = ["source", "line", "document", "title", "url", "date"]
_WEB_ADDRESS = re.compile(r"https?://[^\s/\\]", re.IGNORECASE | re.ASCII)
_LINE_BITS = 40
_FIRST_WITH_CITATIONS = 5


class Citation(NamedTuple):
    """A citation says where a fact, a sentence or a document comes from. Any part may be None."""

    title: str | None
    source: str
    line: int
    document: str | None  # the input's id
    document_line: int | None  # None if the build holds no text for it
    url: str | None
    date: str | None
    page: int | None
    start: int | None  # in code points of the document's text
    end: int | None

    @property
    def label(self) -> str:
        """Return the title, or else the file's name and the line."""
        return self.title or f"{os.path.basename(self.source)}, line {self.line}"

    @property
    def is_on_the_web(self) -> bool:
        """Return whether the URL is one that a link may safely lead to."""
        return bool(_WEB_ADDRESS.match(self.url or ""))


class Documents:
    """This finds a build's documents, each known by its row. It reads nothing until it is used."""

    def __init__(self, base: KnowledgeBase) -> None:
        self._base, self._table = base, StoredTable(base, "documents")

    @cached_property
    def _listed(self) -> pa.RecordBatch:
        return in_memory(self._base, "documents", _LISTED)

    @cached_property
    def _places(self) -> tuple[ndarray, ndarray]:
        """Return each document's file and line as one number, sorted, and their rows."""
        files = self._listed["source"].indices.to_numpy().astype(np.int64)
        places = files << _LINE_BITS | self._listed["line"].to_numpy()
        return np.sort(places), np.argsort(places)

    @cached_property
    def _titles(self) -> NameSearch:
        title, *others = (
            self._listed[name].dictionary_decode().fill_null("")
            for name in ("title", "document", "url", "source")
        )
        # A titled document is not found by its path or URL, which all its neighbours share.
        others[1:] = [pc.if_else(pc.equal(title, ""), one, "") for one in others[1:]]
        by_row = np.arange(3 * len(title)).reshape(3, -1).T.ravel()
        offsets = np.arange(len(title) + 1, dtype=np.int32) * 3
        lists = pa.ListArray.from_arrays(offsets, pa.concat_arrays(others).take(by_row))
        return NameSearch(title, lists)

    def search(self, text: str) -> ndarray:
        """Return the rows of the documents with such a title or id. An empty text finds all."""
        return self._titles.find(text) if text else np.arange(len(self._listed))

    def row_at(self, source: str, line: int) -> int | None:
        """Return the last document of a file that starts at or before a line, or None."""
        places, rows = self._places
        file = self._listed["source"].dictionary.index(source).as_py()
        if file < 0 or not 0 <= line < 1 << _LINE_BITS:
            return None
        at = places.searchsorted(file << _LINE_BITS | line, "right") - 1
        return int(rows[at]) if at >= 0 and places[at] >> _LINE_BITS == file else None

    def citations(self, rows: ndarray | list[int]) -> list[Citation]:
        """Return the citations of whole documents."""
        return [
            Citation(**one, document_line=one["line"], page=None, start=None, end=None)
            for one in self._listed.take(pa.array(rows, pa.int64())).to_pylist()
        ]

    def text(self, row: int) -> tuple[str, list[int]]:
        """Return a document's text, and where each of its pages starts."""
        (found,) = self._table.take([row], ["text", "page_starts"])
        return found["text"], found["page_starts"] or []

    def cite(self, row: Row) -> Citation:
        """Return the citation of a row of facts or evidence, of any format."""
        names = (*_LISTED, "document_line", "page")
        end = sentence_spans(row)[-1][1] if row.get("sentence") and row["document_line"] else None
        citation = Citation(
            **{name: row[name] for name in names},
            start=row["sentence_start"],
            end=row["sentence_end"] or end,
        )
        is_old = self._base.manifest.format_version < _FIRST_WITH_CITATIONS
        if not is_old or ("sentence" in row and not row["document_line"]):
            return citation
        if (found := self.row_at(row["source"], row["document_line"] or row["line"])) is None:
            return citation
        (whole,) = self.citations([found])
        return citation._replace(
            title=whole.title, url=whole.url, date=whole.date, document_line=whole.line
        )
