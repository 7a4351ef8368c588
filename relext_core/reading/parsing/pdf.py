"""PDFium gives a PDF's characters and their places, from which its lines are made."""

import ctypes
import math
import re
from collections.abc import Iterator
from contextlib import closing
from typing import Any

import pypdfium2 as pdfium
from pypdfium2 import raw

from relext_core.reading.parsing.document import MOST_PAGES, Document, Unreadable, too_large
from relext_core.reading.parsing.page_layout import Page, laid_out
from relext_core.reading.parsing.rows import Run, runs_of

_WORD = re.compile(r"[^\s\x02]+\x02?")  # PDFium writes a hyphen at a line's end as U+0002
_FOOTNOTE = re.compile(r"(?:(?<=[^\W\d])|(?<=[.,;:)”\"])|^)\d{1,3}(?:[,–]\d{1,3})*(?=[.,;:]?$)")
_SMALLER = 0.8
_OCR = "Add its text with OCR, as ocrmypdf does"

type Box = tuple[float, float, float, float]  # left, top, right and bottom, from the top left


def _turned(box: Box, turns: int) -> Box:
    for _ in range(turns):
        box = box[1], -box[2], box[3], -box[0]
    return box


def _turns(text: Any, index: int) -> int:
    return round(raw.FPDFText_GetCharAngle(text, index) / (math.pi / 2)) % 4


def _words(text: Any, characters: str, turns: int) -> Iterator[Run]:
    """Yield a page's words, without the raised numbers of footnotes."""
    rect, height = raw.FS_RECTF(), 0.0
    pointer = ctypes.byref(rect)

    def box(index: int) -> Box:
        raw.FPDFText_GetLooseCharBox(text, index, pointer)
        return _turned((rect.left, -rect.top, rect.right, -rect.bottom), turns)

    for found in _WORD.finditer(characters):
        word, (left, top, _, bottom), last = found[0], box(found.start()), box(found.end() - 1)
        if word[-1] in "0123456789.,;:" and (note := _FOOTNOTE.search(word)):
            _, above, _, below = box(found.start() + note.start())
            if below - above < _SMALLER * (bottom - top if note.start() else height):
                word = word[: note.start()] + word[note.end() :]
        height = bottom - top
        if word := word.replace("\x02", "-"):
            yield Run(word, left, top, max(left, last[2]), bottom, last[2] - left)


def _page(page: Any) -> Page:
    with closing(page.get_textpage()) as text:
        count = text.count_chars()
        characters = text.get_text_range()
        if len(characters) != count:  # it leaves some out, and so shifts the others' indices
            points = (raw.FPDFText_GetUnicode(text.raw, at) for at in range(count))
            characters = "".join(chr(min(point, 0x10FFFF)) for point in points)
        samples = [_turns(text.raw, at) for at in range(0, count, count // 9 + 1)]
        turns = max(samples, key=samples.count, default=0)
        runs = list(runs_of(_words(text.raw, characters.replace("\ufffe", "\x02"), turns)))
    left, bottom, right, top = page.get_bbox()
    return Page(runs, _turned((left, -top, right, -bottom), turns))


def _is_picture(page: Any) -> bool:
    """Return whether an image covers most of a page."""
    width, height = page.get_size()
    boxes = (one.get_bounds() for one in page.get_objects([raw.FPDF_PAGEOBJ_IMAGE], max_depth=3))
    return 2 * sum((box[2] - box[0]) * (box[3] - box[1]) for box in boxes) > width * height


def _opened(data: bytes) -> Any:
    try:
        return pdfium.PdfDocument(data)
    except pdfium.PdfiumError as error:
        if error.err_code in (raw.FPDF_ERR_PASSWORD, raw.FPDF_ERR_SECURITY):
            raise Unreadable("the PDF is locked. Save a copy without its password") from None
        raise Unreadable("the PDF is damaged. Download or save it again") from None


def parse(data: bytes) -> Document:
    """Read a PDF's paragraphs, pages, title and date."""
    with closing(_opened(data)) as pdf:
        if len(pdf) > MOST_PAGES:
            raise too_large(f"the PDF has {len(pdf):,} pages, which", f"{MOST_PAGES:,}")
        pages, scans = [], []
        for number in range(len(pdf)):
            with closing(pdf[number]) as page:
                pages.append(_page(page))
                if sum(len(run.text) for run in pages[-1].runs) < 60 and _is_picture(page):
                    scans.append(str(number + 1))
        title, created = (pdf.get_metadata_value(key) for key in ("Title", "CreationDate"))
    document = laid_out(pages, title)
    letters = "".join(document.paragraphs)[:100_000]
    if not letters or len(scans) == len(pages):
        raise Unreadable(f"the PDF has no text, so it may be a scan. {_OCR}")
    if 2 * len(re.findall("[\ue000-\uf8ff\ufffd]", letters)) > len(letters):
        raise Unreadable(f"the PDF's fonts do not say which letters they draw. {_OCR}")
    date = re.match(r"(?:D:)?(\d{4})(\d\d)(\d\d)", created)
    listed = ", ".join(scans[:10]) + (" and more" if scans[10:] else "")
    problem = f"these pages are pictures, and only the others were read: {listed}. {_OCR}"
    return document._replace(
        date=date and "-".join(date.groups()), problem=problem if scans else None
    )
