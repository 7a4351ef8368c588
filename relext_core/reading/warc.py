"""Each page or document in a web archive (WARC, or Common Crawl's WET) is a document."""

from collections.abc import Iterator
from typing import Any, BinaryIO, NamedTuple

import pyarrow as pa

from relext_core.errors import DamagedError
from relext_core.reading.document_files import PARSERS, batch_from, rows_of
from relext_core.reading.parsing.document import MOST_BYTES, Document, tidied, title_of
from relext_core.reading.parsing.plain_text import unwrapped_text
from relext_core.reading.source import Source
from relext_core.threads import cores, in_order

_PARSERS = {kind: parser for parser in PARSERS.values() for kind in parser.media_types}
_PLAIN = "text/plain"
_BATCH_CHARACTERS = 1 << 20
_DAMAGED = "is damaged or cut short. Download it again"


class _Record(NamedTuple):
    id: str | None = None
    url: str | None = None
    date: str | None = None
    media_type: str = ""
    data: bytes | None = None  # None if its type is not read
    problem: str | None = None


def _record(record: Any) -> _Record | None:
    """Return a record that holds content, but not a redirect, an error or the crawler's log."""
    url = record.headers.get("WARC-Target-URI", "").strip("<>")
    found = _Record(record.record_id, url or None, record.headers.get("WARC-Date"))
    kind, charset = record.headers.get("Content-Type", "").partition(";")[0], None
    try:
        if record.is_http:
            record.parse_http(auto_decode="all", quirks_mode=True)
            if record.http_headers.status_code != 200:
                return None
            kind, charset = record.http_content_type or "text/html", record.http_charset
        elif url.startswith(("metadata:", "urn:", "dns:")):
            return None
        if (kind := kind.strip().lower()) not in _PARSERS and kind != _PLAIN:
            return found._replace(media_type=kind)
        data = record.reader.read(MOST_BYTES + 1)
    except OSError, ValueError:
        return found._replace(problem=f"the record {_DAMAGED}")
    names = "Content-Encoding", "Transfer-Encoding"
    is_coded = record.is_http and any(name in record.http_headers for name in names)
    if not is_coded and len(data) < min(record.content_length, MOST_BYTES):
        return found._replace(problem=f"the record {_DAMAGED}")
    if charset and kind.startswith("text/"):
        from resiliparse.parse.encoding import bytes_to_str

        data = bytes_to_str(data, fallback_encodings=[charset]).encode()
    return found._replace(media_type=kind, data=data)


class _Stream:
    """This keeps a fault of the store apart from FastWARC's own, which are OSError too."""

    def __init__(self, file: BinaryIO) -> None:
        self._file, self._position = file, 0
        self.fault: OSError | None = None

    def read(self, size: int = -1) -> bytes:
        try:
            data = self._file.read(size)
        except OSError as error:
            self.fault = error
            raise
        self._position += len(data)
        return data

    def tell(self) -> int:
        return self._position


def _records(source: Source) -> Iterator[_Record]:
    from fastwarc.warc import ArchiveIterator, WarcRecordType

    kinds = WarcRecordType.response | WarcRecordType.resource | WarcRecordType.conversion
    damaged = _Record(problem=f"from here on, the archive {_DAMAGED}")
    try:
        with source.opened() as file:
            stream: Any = _Stream(file)
            try:
                records = ArchiveIterator(
                    stream, kinds, False, stream_detect=False, fsspec_args=False
                )
                yield from filter(None, map(_record, records))
            except OSError:
                yield damaged
            if stream.fault:
                raise stream.fault
    except DamagedError:
        yield damaged


def _parsed(record: _Record) -> tuple[_Record, Document | None]:
    if record.data is None:
        return record, Document(url=record.url, problem=record.problem) if record.problem else None
    if record.media_type == _PLAIN:
        texts = tidied(unwrapped_text(record.data.decode(errors="replace")))
        document = Document(texts, title_of(texts))
    else:
        document = _PARSERS[record.media_type].parse(record.data)
    document = document._replace(url=record.url or document.url, date=document.date or record.date)
    return record._replace(data=None), document


def read_warc(source: Source) -> Iterator[pa.RecordBatch]:
    """Yield an archive's documents, whose paragraphs are numbered through it as its lines."""
    rows: list[dict[str, Any]] = []
    line, size = 1, 0
    for record, document in in_order(_parsed, _records(source), cores()):
        if document is None:
            rows.append({"line": line, "passages": [], "skipped": record.media_type or "no type"})
        else:
            rows += [row | {"document": record.id} for row in rows_of(document, line)]
            line += max(len(document.paragraphs) + bool(document.problem), 1)
        size += 100 + sum(map(len, document.paragraphs if document else ()))
        if size >= _BATCH_CHARACTERS:
            yield batch_from(rows)
            rows, size = [], 0
    if rows:
        yield batch_from(rows)
