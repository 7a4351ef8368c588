"""These pages list the documents, and show one with its mentions and facts marked."""

from bisect import bisect_right
from collections import defaultdict
from typing import NamedTuple

import pyarrow as pa
import pyarrow.compute as pc
from flask import Blueprint, abort, g, render_template, request

from kb.server.lookup import marks
from kb.server.lookup.rows import Row
from kb.server.pages import arguments
from kb.server.pages.statements import Statement, statements_of

pages = Blueprint("documents", __name__)


class Paragraph(NamedTuple):
    """This is a paragraph as the page shows it, with what the model found there."""

    page: int | None  # the number of the page that it opens
    stretches: list[marks.Stretch]
    statements: list[tuple[Statement, list[marks.Mention]]]


@pages.get("/documents")
def documents() -> str:
    """Show a page of the documents, or of those with the text `title` in their title or id."""
    title = request.args.get("title", "").strip()[:500]
    rows = g.snapshot.documents.search(title)
    page = arguments.page_of(len(rows))
    citations = g.snapshot.documents.citations(rows[page.start : page.stop])
    return render_template("documents.html", title=title, citations=citations, page=page)


def _evidence_near(evidence: pa.RecordBatch, part: marks.Span) -> list[Row]:
    """Return the rows with a sentence that may reach into a part, in the text's order."""
    lengths = pc.utf8_length(evidence["sentence"])
    are_near = (
        pc.and_(pc.less(starts, part[1]), pc.greater(pc.add(starts, lengths), part[0]))
        for starts in (evidence["sentence_start"], evidence["later_sentence_start"])
    )
    order = [(name, "ascending") for name in ("sentence_start", "subject_start", "object_start")]
    return evidence.filter(pc.or_kleene(*are_near)).sort_by(order).to_pylist()


def _paragraphs(
    text: str, part: marks.Span, page_starts: list[int], evidence: list[Row], cited: marks.Span
) -> list[Paragraph]:
    spans = marks.paragraph_spans(text, part, page_starts)
    starts, mentions = [start for start, _ in spans], set[marks.Mention]()
    found: dict[int, list[tuple[Statement, list[marks.Mention]]]] = defaultdict(list)
    for statement in statements_of(evidence, g.snapshot):
        rows_by_paragraph = defaultdict(list)
        for row in statement.evidence:
            own = list(marks.mentions_of(row, not (statement.reason or row["reason"])))
            mentions.update(own)
            # A fact is complete where its later mention stands.
            if part[0] <= (last := max(one.start for one in own)) < part[1]:
                rows_by_paragraph[bisect_right(starts, last) - 1].append((row, own))
        for at, rows in rows_by_paragraph.items():
            reasons = [row["reason"] for row, _ in rows]
            here = statement._replace(
                reason=reasons[0] if all(reasons) else statement.reason,
                evidence=sorted((row for row, _ in rows), key=lambda row: bool(row["reason"])),
            )
            found[at].append((here, [one for _, own in rows for one in own]))
    paragraphs, before, listed = [], 0, list(mentions)
    for at, span in enumerate(spans):
        page = bisect_right(page_starts, span[0])
        stretches = marks.stretches(text, span, listed, cited)
        paragraphs.append(Paragraph(page if page != before else None, stretches, found[at]))
        before = page
    return paragraphs


@pages.get("/document")
def document() -> str:
    """Show a part of a document. `start` and `end` name the characters to mark and go to."""
    stored, source = g.snapshot.documents, arguments.required("source", "document")
    if (row := stored.row_at(source, arguments.whole_number("line", 1))) is None:
        abort(404, "This build has no such document. Its file may have moved, or left the corpus.")
    (citation,), (text, page_starts) = stored.citations([row]), stored.text(row)
    cited = arguments.whole_number("start", 0), arguments.whole_number("end", 0)
    starts = marks.part_starts(text, page_starts)
    page = arguments.page_of(len(starts), 1, default=bisect_right(starts, cited[0]))
    part = starts[page.start], [*starts, len(text)][page.stop]
    evidence = _evidence_near(g.snapshot.evidence.of_document(source, citation.line), part)
    return render_template(
        "document.html",
        citation=citation,
        paragraphs=_paragraphs(text, part, page_starts, evidence, cited),
        length=len(text),
        page_count=len(page_starts),
        page=page,
    )
