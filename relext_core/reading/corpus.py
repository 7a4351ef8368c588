"""A corpus's files are sorted here into those to read, those to skip and those to reject."""

import re
import zlib
from collections.abc import Iterable, Iterator
from dataclasses import replace

from relext_core import storage
from relext_core.errors import DamagedError, RelextError, StoreError
from relext_core.reading.detect import identified, with_entities
from relext_core.reading.document_files import PARSERS
from relext_core.reading.formats import FORMATS, reason_of
from relext_core.reading.head import read_head, suffix_of
from relext_core.reading.source import Source
from relext_core.reading.unread_labels import labels_error
from relext_core.settings import ReadOptions, require_choice
from relext_core.storage.inputs import input_files


def _suffixes(names: str) -> frozenset[str]:
    return frozenset(f".{name}" for name in names.split())


_DOCUMENTS = {".warc", ".wet", *(one for parser in PARSERS.values() for one in parser.suffixes)}
_UNSUPPORTED = _suffixes(
    "avif bmp gif heic ico jpeg jpg png psd svg tif tiff webp avi flac m4a mkv mov mp3 mp4 ogg wav "
    "webm eot otf ttf woff woff2 css js mjs map download doc eml epub key mht mhtml msg odp odt "
    "pages ppt pptx ps rtf db dll exe ini lnk pyc so sqlite url webloc"
)
# Among documents, these are skipped unless their content is in a format other than plain text.
_NO_PROSE = _suffixes("bib cfg cdx ipynb log py rss sh tex toml xml yaml yml")
_SPREADSHEETS = _suffixes("ods xls xlsx")


def has_documents(paths: Iterable[str]) -> bool:
    """Return whether any file is named as a PDF, a Word file, a page, Markdown or an archive is."""
    return any(suffix_of(path) in _DOCUMENTS for path in paths)


def triage(
    path: str, options: ReadOptions, *, among_documents: bool, labelled: bool = False
) -> Source:
    """Identify a file of a corpus. A fault in a table is an error, unless it is among documents."""
    suffix, unread = suffix_of(path), Source(path=path, options=options, is_one_document=True)
    skipped = replace(unread, skipped=suffix or "no suffix")
    is_named = not options.format
    is_no_prose = is_named and among_documents and suffix in _NO_PROSE
    if options.format:
        require_choice("format", options.format.lower(), FORMATS)
    if (is_named and suffix in _UNSUPPORTED) or (among_documents and suffix in _SPREADSHEETS):
        return skipped
    if re.search(r"(?:^|/)~\$[^/]*$", path):  # Word's note that a file is open
        return skipped
    try:
        source, head = read_head(
            Source(path=path, options=options, is_dispensable=among_documents), any_bytes=True
        )
        if head.is_binary and suffix not in _DOCUMENTS and not re.match(rb"PAR1|WARC/", head.data):
            return skipped
        source = identified(source, head, labelled=labelled)
    except StoreError:
        raise
    except RelextError as error:
        if is_no_prose:
            return skipped
        if not (among_documents or (path.lower().endswith(".txt") and type(error) is DamagedError)):
            raise
        return replace(unread, problem=reason_of(error, unread))
    return skipped if is_no_prose and source.format == "text" else source


def _luck(path: str) -> int:
    return zlib.crc32(storage.shown(path).rpartition("/")[2].encode())


def corpus_sources(
    pattern: str,
    options: ReadOptions,
    *,
    labelled: bool = False,
    by_model: bool = False,
    shuffled: bool = False,
) -> Iterator[Source]:
    """Identify all files that a pattern matches. Only `by_model` may they mark no entities."""
    paths = [file.path for file in input_files(pattern)]
    among_documents = has_documents(paths)
    for path in sorted(paths, key=_luck) if shuffled else paths:
        source = triage(path, options, among_documents=among_documents, labelled=labelled)
        # One article of many may just quote some markup.
        is_data = len(paths) == 1 or not (among_documents or source.format == "text")
        if labelled and is_data and source.unread and source.mentions == "none":
            raise labels_error(source)
        yield replace(source if by_model else with_entities(source), content=None)
