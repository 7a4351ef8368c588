"""A Word document's paragraphs are read with python-docx, as they stand with changes accepted."""

import io
import re
import zipfile
from collections.abc import Iterator
from typing import Any

import docx
from docx.opc.constants import RELATIONSHIP_TYPE
from docx.oxml import parse_xml
from docx.oxml.ns import qn

from relext_core.reading.parsing.document import (
    MOST_BYTES,
    Document,
    Unreadable,
    ends_a_sentence,
    tidied,
    title_of,
    too_large,
)
from relext_core.reading.parsing.plain_text import unwrapped_text

_PARAGRAPH, _TEXT, _RUN = qn("w:p"), qn("w:t"), qn("w:r")
_MARKS = {qn("w:tab"): "\t", qn("w:br"): "\n", qn("w:cr"): "\n", qn("w:noBreakHyphen"): "-"}
# A text box is stored twice, the second time for older programs.
_FALLBACK = "{http://schemas.openxmlformats.org/markup-compatibility/2006}Fallback"
_UNSEEN = {qn("w:del"), qn("w:moveFrom"), qn("w:pPr"), _FALLBACK}
_HIDDEN, _VALUE = f"{qn('w:rPr')}/{qn('w:vanish')}", qn("w:val")
_RAISED = f"{qn('w:rPr')}/{qn('w:vertAlign')}"
_NOTES = RELATIONSHIP_TYPE.FOOTNOTES, RELATIONSHIP_TYPE.ENDNOTES
_MOST_UNPACKED = 4 * MOST_BYTES


def _is_hidden(run: Any) -> bool:
    """A raised number marks a note, and so is left out too."""
    if (raised := run.find(_RAISED)) is not None and raised.get(_VALUE) == "superscript":
        return (
            re.fullmatch(r"[\d, ]*", "".join(one.text or "" for one in run.iter(_TEXT))) is not None
        )
    mark = run.find(_HIDDEN)
    return mark is not None and mark.get(_VALUE) not in ("0", "false", "off")


def _paragraphs(element: Any, parts: list[str]) -> Iterator[str]:
    """Yield the paragraphs below an element, and add its other text to `parts`."""
    for child in element:
        if child.tag == _TEXT:
            parts.append(child.text or "")
        elif child.tag in _MARKS:
            parts.append(_MARKS[child.tag])
        elif child.tag == _PARAGRAPH:
            inner = list(_paragraphs(child, own := list[str]()))
            for text in unwrapped_text("".join(own)):
                yield from [text] if ends_a_sentence(text.rstrip()) else text.split("\t")
            yield from inner
        elif child.tag not in _UNSEEN and not (child.tag == _RUN and _is_hidden(child)):
            yield from _paragraphs(child, parts)


def _opened(data: bytes) -> Any:
    if data.startswith(b"\xd0\xcf\x11\xe0"):
        raise Unreadable(
            "the Word file is locked, or in the old format. Save it as DOCX without a password"
        )
    try:
        parts = zipfile.ZipFile(io.BytesIO(data)).infolist()
        markup = sum(one.file_size for one in parts if re.search(r"\.(xml|rels)$", one.filename))
        if markup > MOST_BYTES or sum(one.file_size for one in parts) > _MOST_UNPACKED:
            limits = f"{MOST_BYTES >> 20} MB of XML and {_MOST_UNPACKED >> 20} MB in all"
            raise too_large("unpacked, the Word file", limits)
        return docx.Document(io.BytesIO(data))
    except zipfile.BadZipFile, KeyError, ValueError, SyntaxError:
        raise Unreadable("the Word file is damaged. Open it in Word, and save it again") from None


def parse(data: bytes) -> Document:
    """Read the body, its tables and text boxes, and then the notes, but no header or footer."""
    document = _opened(data)
    links = (link for link in document.part.rels.values() if not link.is_external)
    notes = [parse_xml(link.target_part.blob) for link in links if link.reltype in _NOTES]
    texts = tidied(
        text for part in (document.element.body, *notes) for text in _paragraphs(part, [])
    )
    if not texts and len(document.inline_shapes):
        raise Unreadable("the Word file has only pictures. Add their text with OCR")
    about = document.core_properties
    date = about.created.date().isoformat() if about.created else None
    return Document(texts, title_of(texts, about.title), date=date)
