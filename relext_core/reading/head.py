"""A file's format is told from its first lines, which are read here."""

import posixpath
import re
from dataclasses import replace
from functools import lru_cache
from typing import NamedTuple

from relext_core import storage
from relext_core.errors import DamagedError
from relext_core.reading.source import Source

HEAD_BYTES = 256 << 10
_UNREADABLE = {
    (b"\xff\xfe", b"\xfe\xff", b"\0\0\xfe\xff"): "is UTF-16 or UTF-32. Save it as UTF-8",
    (b"PK\x03\x04", b"\xd0\xcf\x11\xe0"): "is a zip or Office file. Unpack it, or save it as CSV",
    (b"%PDF-",): "is a PDF, where a table is needed. Save it as CSV",
    (b"\xfd7zXZ",): "is compressed with xz. Use gzip, bz2 or zstd",
}


@lru_cache(maxsize=16)  # each check of a file asks again
def suffix_of(path: str) -> str:
    """Return a file's suffix in lower case, or the one before it if that is its compression's."""
    return posixpath.splitext(re.sub(r"\.(gz|bz2|zst)$", "", storage.shown(path).lower()))[1]


class Head(NamedTuple):
    """This is a file's name and its beginning, as bytes and as text."""

    name: str
    data: bytes
    text: str
    lines: list[str]

    @property
    def suffix(self) -> str:
        """Return the suffix of the file's name."""
        return suffix_of(self.name)

    @property
    def is_binary(self) -> bool:
        """Return whether the file is neither text in any encoding, nor an archive."""
        start = self.text[:4096]
        is_known = self.data.startswith(sum(_UNREADABLE, ())) or self.data[257:262] == b"ustar"
        controls = len(re.findall("[\x01-\x08\x0e-\x1a\x1c-\x1f]", start)) if "\0" in start else 0
        return 50 * controls > len(start) and not is_known

    @property
    def filled_lines(self) -> list[str]:
        """Return the lines that are not blank."""
        return [line for line in self.lines if line.strip()]

    def require_text(self) -> None:
        """Refuse a file that is not UTF-8 text, saying what it is."""
        data = self.data
        for marks, problem in _UNREADABLE.items():
            if data.startswith(marks):
                raise DamagedError(f"{self.name} {problem}.")
        if data[257:262] == b"ustar" and b"\0" in data[:100]:
            raise DamagedError(f"{self.name} is a tar archive. Unpack it first.")
        if data.count(0) > max(16, len(data) // 4):
            raise DamagedError(f"{self.name} is not UTF-8 text. Save it as UTF-8, or leave it out.")


def read_head(source: Source, *, any_bytes: bool = False) -> tuple[Source, Head]:
    """Return the source with its compression filled in, and how it begins."""
    with storage.reading(source.path) as file:
        data = file.read(HEAD_BYTES)
    if compression := storage.compression_of(data):
        with (source := replace(source, compression=compression)).opened() as file:
            data = file.read(HEAD_BYTES)
    if len(data) < HEAD_BYTES:
        source = replace(source, is_small=True, content=data)
    text = data.decode("utf-8-sig", "replace")
    lines = text.replace("\r\n", "\n").replace("\r", "\n").split("\n", 2000)[:2000]
    head = Head(source.name, data, text, lines)
    if not any_bytes:
        head.require_text()
    return source, head
