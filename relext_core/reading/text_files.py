"""These read text a line at a time: tagged, SemEval's records, untagged and WikiExtractor's."""

import re
from collections.abc import Iterator
from operator import itemgetter

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from relext_core.reading.documents import documents_of
from relext_core.reading.markers import as_tags
from relext_core.reading.parsing.document import title_of
from relext_core.reading.parsing.plain_text import unwrapped
from relext_core.reading.sentences import sentences_of, with_labels
from relext_core.reading.source import LINE_END, NO_BOUNDARY, Block, Lines, Source, blocks, lines_of
from relext_core.reading.tags import TAG, have_tags, strip_tags

SEMEVAL_RECORD = r'^ *\d+(?:\t *| +")'
SEMEVAL_BOUNDARY = re.compile(rb"[\r\n](?=\d+[\t ])")
_SENTENCE_END = re.compile(rb"(?:[a-z]{4}[.!?]|\n)\r?\n")
WIKI_BOUNDARY = re.compile(rb"\n(?=<doc )")


def tagged_sentences(lines: Lines, labels: list[list[str] | None] | None = None) -> pa.RecordBatch:
    """Return tagged lines as a SENTENCES batch, with their labels if any are given."""
    found = strip_tags(lines.texts)
    untagged = Lines(lines.numbers, found.texts, found.problems | lines.problems)
    sentences = sentences_of(untagged, found.mentions)
    return sentences if labels is None else with_labels(sentences, labels, found.numbers)


def _tagged_lines(block: Block, source: Source) -> Lines:
    lines = lines_of(block)
    return lines._replace(texts=as_tags(lines.texts, source.markers))


def _unwrapped(lines: Lines) -> tuple[Lines, list[str]]:
    """Return paragraphs in place of lines. A line with a problem stays alone."""
    rows = list(zip(lines.numbers.tolist(), lines.texts.to_pylist(), strict=True))
    problems = {rows[at][0]: problem for at, problem in lines.problems.items()}
    sound = [row for row in rows if row[0] not in problems]
    paragraphs = [*unwrapped(*zip(*sound, strict=True))] if sound else []
    rows = sorted(paragraphs + [row for row in rows if row[0] in problems], key=itemgetter(0))
    numbers, texts = map(list, zip(*rows, strict=True))
    problems = {at: problems[number] for at, number in enumerate(numbers) if number in problems}
    return Lines(np.array(numbers), pa.array(texts, pa.string()), problems), texts


def _prose(lines: Lines, source: Source) -> pa.RecordBatch:
    """Return untagged lines as one document, or as one for each line or paragraph."""
    if not (source.is_one_document or source.is_wrapped):
        return documents_of(lines)
    lines, texts = _unwrapped(lines)
    if source.is_wrapped:  # a table's cells share their line, and so their document
        return documents_of(lines, np.flatnonzero(np.diff(lines.numbers, prepend=0)))
    return documents_of(lines, np.zeros(1, int), title=pa.array([title_of(texts)], pa.string()))


def read_lines(source: Source) -> Iterator[pa.RecordBatch]:
    """Read lines by their tags. Where entities can be found, lines without tags are documents."""
    is_mixed = (source.options.entities or source.format == "text") and not source.options.format
    boundary = _SENTENCE_END if source.is_wrapped else LINE_END
    for block in blocks(source, NO_BOUNDARY if source.is_one_document else boundary):
        lines = _tagged_lines(block, source)
        tagged = (
            have_tags(lines.texts)
            if is_mixed
            else np.full(len(lines.texts), source.format == "tagged")
        )
        if not tagged.all():
            yield _prose(lines.select(~tagged) if tagged.any() else lines, source)
        if tagged.any():
            yield tagged_sentences(lines if tagged.all() else lines.select(tagged))


def _matching(texts: pa.Array, pattern: str) -> np.ndarray:
    return pc.match_substring_regex(texts, pattern).to_numpy(zero_copy_only=False)


def semeval_roles(texts: pa.Array) -> tuple[np.ndarray, np.ndarray]:
    """Return which lines are sentences, and which are the label of the line above."""
    numbered = _matching(texts, SEMEVAL_RECORD)
    other = np.flatnonzero(~numbered)
    comment, tagged = np.zeros((2, len(texts)), bool)
    comment[other] = _matching(texts.take(other), r"(?i)^\s*comment\s*:")
    tagged[other] = _matching(texts.take(other), f"(?i){TAG.pattern}")
    label = ~(numbered | comment | tagged)
    label &= np.concatenate([[False], (numbered | tagged)[:-1]])
    return ~(label | comment), label


def read_semeval(source: Source) -> Iterator[pa.RecordBatch]:
    """Read SemEval's records: a numbered, quoted sentence, then its label and a comment."""
    for block in blocks(source, SEMEVAL_BOUNDARY):
        lines = _tagged_lines(block, source)
        is_sentence, is_label = semeval_roles(lines.texts)
        records = lines.select(is_sentence)
        bare = pc.utf8_rtrim_whitespace(pc.ascii_ltrim_whitespace(records.texts))
        unnumbered = pc.ascii_ltrim_whitespace(pc.ascii_ltrim(bare, "0123456789"))
        bare = pc.if_else(_matching(bare, SEMEVAL_RECORD), unnumbered, bare)
        quoted = pc.and_(pc.starts_with(bare, '"'), pc.ends_with(bare, '"'))
        unquoted = pc.binary_slice(bare.view(pa.binary()), 1, -1).view(pa.string())
        records = records._replace(texts=pc.if_else(quoted, unquoted, bare))
        labels: list[list[str] | None] | None = None
        if source.labelled:
            labels = [None] * len(records.texts)
            places = np.cumsum(is_sentence) - 1
            for row in np.flatnonzero(is_label).tolist():
                labels[places[row]] = [lines.texts[row].as_py()]
                if row in lines.problems:
                    records.problems[places[row]] = lines.problems[row]
        yield tagged_sentences(records, labels)


def _unescaped(texts: pa.Array, *more: tuple[str, str]) -> pa.Array:
    for entity, character in (*more, ("&lt;", "<"), ("&gt;", ">"), ("&amp;", "&")):
        texts = pc.replace_substring(texts, entity, character)
    return texts


def read_wikiextractor(source: Source) -> Iterator[pa.RecordBatch]:
    """Read each `<doc>` as a document, with its id, title and URL."""
    for lines in map(lines_of, blocks(source, WIKI_BOUNDARY)):
        opens = _matching(lines.texts, "^<doc ")
        is_body = ~(opens | _matching(lines.texts, r"^</doc>\s*$"))
        opens[:1] = True  # text before the first tag is a document too
        heads, body = lines.select(opens), lines.select(is_body)
        ids, titles, urls = (
            pc.extract_regex(heads.texts, f'^<doc(?: .*?)? {name}="(?P<value>[^"]*)"').flatten()[0]
            for name in ("id", "title", "url")
        )
        yield documents_of(
            body._replace(texts=_unescaped(body.texts)),
            np.searchsorted(body.numbers, heads.numbers),
            line=heads.numbers,
            document=ids,
            title=_unescaped(titles, ("&quot;", '"')),
            url=_unescaped(urls),
        )
