"""A table's rows are documents or sentences. Mentions come as tags, in columns or as a list."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy import ndarray

from relext_core.reading import spans
from relext_core.reading.cells import MISSING, NOT_A_NUMBER, Records, Rows, as_list, as_text
from relext_core.reading.columns import ENTITY, METADATA, TABLE, names_a_subject, roles_of
from relext_core.reading.documents import documents_of
from relext_core.reading.ids import given_ids
from relext_core.reading.klue import unnested
from relext_core.reading.markers import as_tags
from relext_core.reading.sentences import Mentions, sentences_of, with_labels
from relext_core.reading.source import Lines, Source
from relext_core.reading.tags import have_tags, strip_tags
from relext_core.text import strings
from relext_core.text.spelling import same_name

Roles = dict[str, list[str]]
_SIDES = ("subject", "object")
_BESIDE_TAGS = ("object", "subject_type", "object_type", "subject_id", "object_id")
# A row's own, like 0 or T1, and not an identity.
_NUMBERING = r"(?i)^((t|e|m|ent|entity)?[-_]?\d{1,3}|t\d{4})$"
_FLOAT_CODE = re.compile(r"\s*(-?\d+)\.0\s*")  # as pandas writes a column of codes with a gap
_UNPRINTABLE = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028\u2029\ud800-\udfff]")


def how_mentions_come(sample: Rows, roles: Roles, *, can_find: bool) -> str:
    """Return how rows without tags give their mentions, or "tags" if they cannot."""
    named = all({side, f"{side}_start"} & roles.keys() for side in _SIDES)
    if named:
        return "names"
    if "entities" not in roles:
        return "tags" if have_tags(sample.texts(roles["text"]).fill_null("")).any() else "none"
    # A tweet's `entities` or `mentions` are something else: they have no offsets.
    counts, columns = _flattened(sample, roles["entities"])
    other = (counts.any() or sample.problems) and "start" not in roles_of(columns, ENTITY)
    return "none" if other and can_find else "list"


def read_table(rows: Rows, source: Source) -> Iterator[pa.RecordBatch]:
    """Read each row by its tags if it has any, and else in the table's usual way."""
    rows = unnested(rows)
    roles = defaultdict(list, roles_of(rows.columns, TABLE, source.options.columns))
    texts, way = as_tags(rows.texts(roles["text"]).fill_null(""), source.markers), source.mentions
    if way == "tags" and source.options.entities and not source.labelled:
        way = "none"
    tagged = np.ones(len(texts), bool) if way == "tags" else have_tags(texts)

    def read(way: str) -> pa.RecordBatch:
        own = Rows(rows.lines, rows.columns, dict(rows.problems))
        if way == "none":
            return _documents(own, roles, texts)
        return _sentences(own, roles, texts, way, source.labelled)

    if tagged.all() or not tagged.any():
        yield read("tags" if tagged.any() else way)
    elif way == "none":
        yield from (read(way).filter(~tagged), read("tags").filter(tagged))
    else:
        both = pa.concat_batches([read(way), read("tags")])
        yield both.take(np.arange(len(texts)) + len(texts) * tagged)


def _about(rows: Rows, roles: Roles, *, has_many_mentions: bool) -> dict[str, pa.Array]:
    """Return each row's document: its id, title, URL and date.

    Beside a single pair, a column `id` numbers the pair.
    """
    plain = [name for name in rows.columns if name.lower() == "id" and has_many_mentions]
    ids = strings.blank_to_null(rows.texts(roles["document"] or plain))
    spare = Rows(rows.lines, rows.columns)  # a fault in these columns costs no row
    found = roles_of((name for name in rows.columns if name not in roles["text"]), METADATA)
    about = {role: strings.blank_to_null(spare.texts(names)) for role, names in found.items()}
    return about | {"document": ids}


def _documents(rows: Rows, roles: Roles, texts: pa.Array) -> pa.RecordBatch:
    about = _about(rows, roles, has_many_mentions=True)
    return documents_of(Lines(rows.lines, texts, rows.problems), **about)


def _sentences(
    rows: Rows, roles: Roles, texts: pa.Array, way: str, labelled: bool
) -> pa.RecordBatch:
    tags = None
    directed = all(map(names_a_subject, roles["subject"] + roles["subject_start"]))
    if way == "tags":
        texts, mentions, tags, faults = strip_tags(texts)
        for row, fault in faults.items():
            rows.flag([row], fault)
        mentions, order = _describe_tags(rows, roles, texts, mentions)
        tags = tags[order]
        directed &= bool(roles["subject"] and roles["object"])
    elif way == "names":
        mentions = _from_columns(rows, roles, texts)
    else:
        mentions, directed = _from_lists(rows, roles, texts), False
    about = _about(rows, roles, has_many_mentions=way == "list")
    labels = _labels(rows, roles) if labelled else None
    sentences = sentences_of(
        Lines(rows.lines, texts, rows.problems), mentions, directed=directed, **about
    )
    return sentences if labels is None else with_labels(sentences, labels, tags)


def _labels(rows: Rows, roles: Roles) -> list[list[str] | None]:
    labels = []
    for row, cell in enumerate(rows.values(roles["label"])):
        if isinstance(cell, str) and (code := _FLOAT_CODE.fullmatch(cell)):
            cell = code[1]
        listed = as_list(cell)
        if listed is None and cell is not None and str(cell).strip() not in ("", "nan"):
            listed = [cell]
        if listed and any(_UNPRINTABLE.search(str(label).strip()) for label in listed):
            rows.flag([row], "the label holds a control character or is not valid UTF-8")
        labels.append(None if listed is None else [as_text(label) for label in listed])
    return labels


def _alternate(count: int) -> ndarray:
    """Return indices that weave two columns, set end to end, into subject, object, and so on."""
    return np.arange(2 * count).reshape(2, count).T.ravel()


def _both_sides(rows: Rows, roles: Roles, suffix: str) -> pa.Array:
    columns = [rows.texts(roles[side + suffix]) for side in _SIDES]
    return strings.blank_to_null(pa.concat_arrays(columns).take(_alternate(len(rows.lines))))


def _from_offsets(
    rows: Rows,
    texts: pa.Array,
    owners: ndarray,
    points: tuple[ndarray, ndarray],
    names: pa.Array,
    role: Callable[[Any], str],
) -> tuple[ndarray, ndarray]:
    """Turn character offsets into byte spans, checked against names, which can give the ends."""
    first, last = points
    lengths = pc.utf8_length(names).fill_null(0).to_numpy()
    last = np.where((last == MISSING) & (lengths > 0), first + lengths, last)
    starts, ends = (spans.byte_positions(texts, owners, side) for side in (first, last))
    outside = (starts < 0) | (ends < starts)
    for at in np.flatnonzero(outside):
        problem = f"the offsets {first[at]} to {last[at]} of {role(at)} are outside the sentence"
        if min(first[at], last[at]) < 0:
            problem = f"{role(at)} needs a start and an end that are whole numbers, from 0 up"
        rows.flag([owners[at]], problem)
    starts[outside] = ends[outside] = 0
    found = strings.slices(texts, owners, starts, ends)
    for at in np.flatnonzero(pc.not_equal(found, names).fill_null(False)):
        name, text = names[at].as_py(), found[at].as_py()
        if not same_name(name, text):
            rows.flag([owners[at]], spans.disagreement(role(at), name, text))
    unnamed = np.flatnonzero((lengths == 0) & (ends > starts))
    for at in unnamed[spans.cut_words(texts, owners[unnamed], starts[unnamed], ends[unnamed])]:
        rows.flag([owners[at]], spans.cut_word(role(at), found[at].as_py()))
    return starts, ends


def _from_columns(rows: Rows, roles: Roles, texts: pa.Array) -> Mentions:
    names = _both_sides(rows, roles, "")
    first, last = (
        np.stack([rows.offsets(roles[side + end]) for side in _SIDES], axis=1).ravel()
        for end in ("_start", "_end")
    )
    starts, ends = np.zeros((2, len(names)), np.int32)
    lengths = pc.utf8_length(names).fill_null(0).to_numpy()
    first = np.where((first == MISSING) & (last >= lengths) & (lengths > 0), last - lengths, first)
    given = np.flatnonzero((first != MISSING) | (last == NOT_A_NUMBER))
    if len(given) < len(names):
        starts, ends = spans.locate(texts, names.fill_null(""))
    if len(given):
        starts[given], ends[given] = _from_offsets(
            rows,
            texts,
            given // 2,
            (first[given], last[given]),
            names.take(given),
            lambda at: _SIDES[given[at] % 2],
        )
    for at in np.flatnonzero(starts < 0):
        side, name = _SIDES[at % 2], names[at].as_py()
        advice = f"Check the {side} column, or give {side}_start and {side}_end"
        problem = f'{side} "{name}" is not in the sentence. {advice}'
        rows.flag([at // 2], problem if name else f"the {side} is empty")
        starts[at] = ends[at] = 0
    offsets = np.arange(0, len(names) + 1, 2)
    return Mentions(offsets, starts, ends, *(_both_sides(rows, roles, s) for s in ("_type", "_id")))


def _describe_tags(
    rows: Rows, roles: Roles, texts: pa.Array, tagged: Mentions
) -> tuple[Mentions, ndarray]:
    """Apply the subject and object columns beside a tagged sentence to its first two tags.

    Also return the mentions' new order, in which a subject comes first.
    """
    order = np.arange(len(tagged.starts))
    if not len(tagged.starts) or not any(roles[role] for role in _BESIDE_TAGS):
        return tagged, order
    names = (
        _both_sides(rows, roles, "").to_pylist() if roles["object"] else [None] * (2 * len(texts))
    )
    found = strings.slices(texts, tagged.rows, tagged.starts, tagged.ends).to_pylist()
    cells = np.full(len(found), -1)
    for row in np.flatnonzero(tagged.counts):
        at, wanted = tagged.offsets[row], names[2 * row : 2 * row + 2]
        fitting = [
            both
            for both in ([at, at + 1], [at + 1, at])
            if all(not n or same_name(n, found[i]) for n, i in zip(wanted, both, strict=True))
        ]
        if not fitting or (any(wanted) and tagged.counts[row] > 2):
            rows.flag([row], "the subject and object are not the two tagged mentions")
        else:
            order[at : at + 2], cells[at : at + 2] = fitting[0], [2 * row, 2 * row + 1]
    details = []
    for own, suffix in ((tagged.types, "_type"), (tagged.ids, "_id")):
        beside = _both_sides(rows, roles, suffix).take(pa.array(cells, mask=cells < 0))
        details.append(beside if own is None else pc.coalesce(beside, own.take(order)))
    return Mentions(tagged.offsets, tagged.starts[order], tagged.ends[order], *details), order


def _as_entity(item: Any) -> dict[str, Any]:
    if isinstance(item, list | tuple):
        return dict(zip(("start", "end", "type"), item, strict=False))
    return item if isinstance(item, dict) else {}


def _flattened(rows: Rows, names: list[str]) -> tuple[ndarray, Any]:
    """Return how many entities each row lists, and all of them as columns."""
    column = rows.columns[names[0]] if len(names) == 1 else None
    if isinstance(column, pa.ListArray | pa.LargeListArray):
        values = column.flatten()
        if isinstance(values, pa.StructArray):
            columns = dict(zip(values.type.names, values.flatten(), strict=True))
            return column.value_lengths().fill_null(0).to_numpy(), columns
    lists = []
    for row, cell in enumerate(rows.values(names)):
        listed = as_list(cell) if cell else []
        if listed is None:
            rows.flag([row], "the entities are not a JSON list")
        lists.append(listed or [])
    entities = [e if type(e) is dict else _as_entity(e) for listed in lists for e in listed]
    return np.array([len(listed) for listed in lists], np.int32), Records(entities)


def _from_lists(rows: Rows, roles: Roles, texts: pa.Array) -> Mentions:
    counts, columns = _flattened(rows, roles["entities"])
    offsets, owners = strings.offsets_of(counts), np.repeat(np.arange(len(counts)), counts)
    entities = Rows(owners, columns)
    fields = defaultdict(list, roles_of(columns, ENTITY))
    # Transformers' taggers put the type under `entity`, so it is a name only as a last resort.
    named = sorted(fields["name"], key=lambda name: name.lower() == "entity")
    names, types = (
        strings.blank_to_null(entities.texts(found)) for found in (named, fields["type"])
    )
    bare = entities.texts([name for name in fields["id"] if name.lower() == "id"])
    bare = pc.if_else(pc.match_substring_regex(bare, _NUMBERING), None, bare)
    linked = given_ids(entities.texts([name for name in fields["id"] if name.lower() != "id"]))
    points = entities.offsets(fields["start"]), entities.offsets(fields["end"])
    for at, problem in entities.problems.items():
        rows.flag([owners[at]], problem)
    starts, ends = _from_offsets(rows, texts, owners, points, names, lambda _: "an entity")
    return Mentions(offsets, starts, ends, types, pc.coalesce(linked, bare))
