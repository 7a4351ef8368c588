"""Readers of text a line at a time: tagged, SemEval's records, untagged and WikiExtractor's."""

import re
from collections.abc import Iterator
from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from relext_core.reading.sentences import by_tags, sentences_of, with_labels
from relext_core.reading.source import Lines, Source, blocks, lines_of
from relext_core.reading.tags import TAG, have_tags, strip_tags

SEMEVAL_RECORD = r'^ *\d+(?:\t *| +")'
SEMEVAL_BOUNDARY = re.compile(rb"[\r\n](?=\d+[\t ])")
WIKI_BOUNDARY = re.compile(rb"\n(?=<doc )")


def tagged_sentences(lines: Lines, labels: list[list[str] | None] | None = None) -> pa.RecordBatch:
    found = strip_tags(lines.texts)
    problems = found.problems | lines.problems
    sentences = sentences_of(lines.numbers, found.texts, found.mentions, problems)
    return sentences if labels is None else with_labels(sentences, labels, found.numbers)


def _mixed_sentences(lines: Lines) -> pa.RecordBatch:
    untagged = partial(sentences_of, lines.numbers, lines.texts, None, lines.problems)
    return by_tags(have_tags(lines.texts), partial(tagged_sentences, lines), untagged)


def read_tagged(source: Source) -> Iterator[pa.RecordBatch]:
    """Read tagged lines. Where entities can be found, a line without tags is untagged text."""
    can_find = source.options.entities and not source.options.format
    return map(_mixed_sentences if can_find else tagged_sentences, map(lines_of, blocks(source)))


def _matching(texts: pa.Array, pattern: str) -> np.ndarray:
    return pc.match_substring_regex(texts, pattern).to_numpy(zero_copy_only=False)


def semeval_roles(texts: pa.Array) -> tuple[np.ndarray, np.ndarray]:
    """Which lines are sentences, and which are the label of the line above."""
    numbered = _matching(texts, SEMEVAL_RECORD)
    other = np.flatnonzero(~numbered)
    comment, tagged = np.zeros((2, len(texts)), bool)
    comment[other] = _matching(texts.take(other), r"(?i)^\s*comment\s*:")
    tagged[other] = _matching(texts.take(other), f"(?i){TAG.pattern}")
    label = ~(numbered | comment | tagged)
    label &= np.concatenate([[False], (numbered | tagged)[:-1]])
    return ~(label | comment), label


def read_semeval(source: Source) -> Iterator[pa.RecordBatch]:
    for block in blocks(source, SEMEVAL_BOUNDARY):
        lines = lines_of(block)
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


def read_text(source: Source) -> Iterator[pa.RecordBatch]:
    """Read untagged lines. Tags count too, unless --format said that this is plain text."""
    for lines in map(lines_of, blocks(source)):
        if source.options.format:
            yield sentences_of(lines.numbers, lines.texts, None, lines.problems)
        else:
            yield _mixed_sentences(lines)


def read_wikiextractor(source: Source) -> Iterator[pa.RecordBatch]:
    for block in blocks(source, WIKI_BOUNDARY):
        lines = lines_of(block)
        opens = _matching(lines.texts, "^<doc ")
        ids = pc.extract_regex(lines.texts.filter(opens), r' id="(?P<id>[^"]*)"').flatten()[0]
        keep = ~(opens | _matching(lines.texts, r"^</doc>\s*$"))
        documents = pa.concat_arrays([pa.nulls(1, pa.string()), ids]).take(np.cumsum(opens)[keep])
        body = lines.select(keep)
        texts = body.texts
        for entity, character in (("&lt;", "<"), ("&gt;", ">"), ("&amp;", "&")):
            texts = pc.replace_substring(texts, entity, character)
        yield sentences_of(body.numbers, texts, None, body.problems, documents=documents)
