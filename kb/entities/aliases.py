"""Apply --aliases, which merges entities in evidence that is already classified."""

import threading
from collections import defaultdict
from collections.abc import Callable
from functools import cached_property, lru_cache
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy import ndarray

from kb.entities.literals import are_literals
from relext_core import schemas, storage
from relext_core.errors import RelextError
from relext_core.mentions.identity import (
    TYPE_BITS,
    TYPE_PREFIX,
    UNTYPED,
    entity_ids,
    entity_keys,
)
from relext_core.mentions.keys import name_keys
from relext_core.mentions.naming import DERIVED, derived
from relext_core.mentions.shared_names import Candidate, supported
from relext_core.reading.columns import vocabulary
from relext_core.reading.ids import given_ids
from relext_core.reading.lookup_tables import read_lookup_table
from relext_core.text import strings
from relext_core.text.entity_types import standard_type
from relext_core.text.spelling import normal_names

MOST_ALIASES = 5_000_000
_COLUMNS = vocabulary(
    alias="aliases synonym variant other_name alt_label mention from",
    name="canonical canonical_name entity preferred preferred_name label target to",
    type="entity_type category",
    id="entity_id kb_id qid wikidata_id iri uri",
    description="context about notes note comment",
)
_ANY = "*"  # in place of a type

Name = tuple[str, str]  # a type or _ANY, and a normal name
Context = Callable[[int], str]  # gives the text of a row's document
Normal = Callable[[pa.Array], pa.Array]
Shared = dict[Name, list[tuple[Candidate, Name | str]]]  # an alias's rows, and their targets


class AliasTable:
    """This maps aliases to entities. A typed alias wins, and a mention with an id is left alone."""

    def __init__(self, targets: dict[Name, Name | str], shared: Shared) -> None:
        """Index each alias's target, which is a name or an id."""
        self._shared = shared
        keys = entity_keys(pa.array([":".join(name) for name in targets], pa.string()))
        keys[[kind == _ANY for kind, _ in targets]] &= ~TYPE_BITS
        order, found = np.argsort(keys), list(targets.values())
        self._keys = keys[order]
        self._is_id = np.array([isinstance(one, str) for one in found], bool)[order]
        texts = [one if isinstance(one, str) else one[1] for one in found]
        self._texts = pa.array(texts, pa.string()).take(order)
        named = entity_keys(strings.join(f"{_ANY}:", self._texts)) & ~TYPE_BITS
        self._new_keys = np.where(self._is_id, entity_keys(self._texts), named)

    def _find(self, keys: ndarray) -> tuple[ndarray, ndarray]:
        """Return which keys are aliases, and those aliases' rows."""
        rows = np.full(len(keys), -1)
        for wanted in (keys & ~TYPE_BITS, keys) if len(self._keys) else ():
            at = np.searchsorted(self._keys, wanted).clip(max=len(self._keys) - 1)
            rows = np.where(self._keys[at] == wanted, at, rows)
        mask = (rows >= 0) & (keys & TYPE_BITS > 0)
        return mask, rows[mask]

    def keys(self, keys: ndarray) -> ndarray:
        """Return entity keys with each alias's replaced by its target's."""
        mask, rows = self._find(keys)
        keys = keys.copy()
        keys[mask] = self._new_keys[rows] | np.where(self._is_id[rows], 0, keys[mask] & TYPE_BITS)
        return keys

    def ids(self, ids: pa.Array) -> pa.Array:
        """Return entity ids with each alias's replaced by its target's."""
        mask, rows = self._find(entity_keys(ids))
        types, texts = (
            pc.replace_substring_regex(ids.filter(mask), TYPE_PREFIX + "(?s).*", r"\1"),
            self._texts.take(rows),
        )
        return pc.replace_with_mask(
            ids, mask, pc.if_else(self._is_id[rows], texts, strings.join(types, texts))
        )

    def _by_context(self, ids: pa.Array, context: Context) -> pa.Array:
        """Return ids with each shared alias's replaced by the target that its row supports."""
        if not self._shared:
            return ids
        names = pc.replace_substring_regex(ids, TYPE_PREFIX, "")
        mask = np.asarray(pc.is_in(names, pa.array([name for _, name in self._shared])))
        chosen = []
        for row in np.flatnonzero(mask := mask & (entity_keys(ids) & TYPE_BITS > 0)).tolist():
            own, name = ids[row].as_py(), names[row].as_py()
            prefix = own.removesuffix(name)
            rows = self._shared.get((prefix[:-1], name)) or self._shared.get((_ANY, name), [])
            at = supported(name, [one for one, _ in rows], context(row)) if rows else None
            target = own if at is None else rows[at][1]
            chosen.append(target if isinstance(target, str) else prefix + target[1])
        return pc.replace_with_mask(ids, mask, pa.array(chosen, pa.string()))

    def merged(self, ids: pa.Array, context: Context) -> pa.Array:
        """Return ids with every alias's replaced, shared or not."""
        return self.ids(self._by_context(ids, context))


class Aliases:
    """A file's aliases match names as they are written, and derived ids by their keys."""

    def __init__(self, path: str) -> None:
        self._path, self.written = path, _table(path, normal_names)

    @cached_property
    def _keyed(self) -> AliasTable:
        return _table(self._path, name_keys)

    def ids(self, ids: pa.Array, names: pa.Array, types: pa.Array, context: Context) -> pa.Array:
        """Return merged ids. Only the entities of untagged text have `names`."""
        if names.null_count == len(names):
            return self.written.merged(ids, context)
        # A derived id has lost its type and spelling, so the entity's name is looked up.
        is_named, names = names.is_valid(), names.fill_null("")
        no_documents = np.zeros(len(ids), np.uint64)
        is_usual = pc.equal(derived(names, types, no_documents).ids, ids)
        is_derived = pc.and_(pc.or_(pc.starts_with(ids, DERIVED), is_usual), is_named)
        written = entity_ids(names, types, pc.if_else(is_derived, None, ids))
        keyed = strings.join(types.fill_null(UNTYPED), ":", name_keys(names))
        by_key = pc.if_else(is_derived, self._keyed.merged(keyed, context), keyed)
        is_keyed = pc.not_equal(by_key, keyed)
        found = pc.if_else(is_keyed, by_key, self.written.merged(written, context))
        bare = pc.replace_substring_regex(found, TYPE_PREFIX, "")
        is_name = pc.and_(is_derived, entity_keys(found) & TYPE_BITS > 0)
        merged = pc.if_else(is_name, derived(bare, types, no_documents, bare).ids, found)
        return pc.if_else(pc.or_(is_keyed, pc.not_equal(found, written)), merged, ids)

    def applied(self, evidence: pa.RecordBatch, context: Context) -> pa.RecordBatch:
        """Return evidence with merged ids."""
        columns = {
            f"{side}_id": self.ids(
                evidence[f"{side}_id"], evidence[f"{side}_name"], evidence[f"{side}_type"], context
            )
            for side in ("subject", "object")
        }
        return schemas.replace(evidence, **columns)


def _links(path: str, normal: Normal) -> tuple[dict[Name, Name | str], Shared]:
    table = read_lookup_table(
        path, _COLUMNS, ("alias", "name", "type", "id", "description"), required=2
    )
    listed = pc.split_pattern(table["alias"], "|")
    table = schemas.replace(
        table.take(listed.value_parent_indices()), alias=pc.utf8_trim_whitespace(listed.flatten())
    )
    if len(table) > MOST_ALIASES:
        raise RelextError(
            f"{storage.shown(path)} has more aliases than the limit of {MOST_ALIASES:,}."
        )
    types, ids = strings.map_distinct(table["type"], standard_type), given_ids(table["id"])
    named = entity_ids(table["name"], types, ids)
    ids = pc.if_else(pc.or_(ids.is_valid(), are_literals(named)), named, None)
    columns = types.fill_null(_ANY), normal(table["alias"]), normal(table["name"]), ids
    rows = list(zip(*(one.to_pylist() for one in (*columns, table["description"])), strict=True))
    links: dict[Name, Name | str] = {}
    is_shared = set()
    for kind, alias, name, given, _ in rows:
        for start, end in ((kind, alias), (kind, name)), ((kind, name), given):
            if end and start != end and links.setdefault(start, end) != end:
                is_shared.add(start)
    if not is_shared:
        return links, {}
    names, descriptions = defaultdict[Any, set[Name]](set), defaultdict[Any, str](str)
    for kind, alias, name, given, description in rows:
        target = given or (kind, name)
        names[target] |= {(kind, alias), (kind, name)}
        descriptions[target] += f" {description or ''}"
        if given and (kind, name) in is_shared:  # its other aliases cannot go by way of that name
            links[kind, alias] = given
    shared: Shared = defaultdict(list)
    for target, own in names.items():
        for start in own & is_shared:
            shared[start].append(
                (Candidate.of([one for _, one in own], descriptions[target]), target)
            )
    return {start: end for start, end in links.items() if start not in is_shared}, dict(shared)


def _table(path: str, normal: Normal) -> AliasTable:
    links, shared = _links(path, normal)
    leading_to = defaultdict(list)
    for (kind, alias), end in links.items():
        if kind == _ANY and not isinstance(end, str):
            leading_to[end[1]].append(alias)
    typed = [start for start in links if start[0] != _ANY]
    for kind, name in typed:  # a chain may pass from any type to one
        for alias in leading_to.get(name, ()):
            if (kind, alias) not in links:
                links[kind, alias] = kind, name
                typed.append((kind, alias))
    for start in list(links):
        chain, at = {start: None}, links[start]
        while not isinstance(at, str) and (step := links.get(at) or links.get((_ANY, at[1]))):
            if at in chain:
                raise RelextError(
                    f'{storage.shown(path)}: the aliases of "{at[1]}" lead back to it. '
                    "Remove one of them."
                )
            chain[at], at = None, step if isinstance(step, str) else (start[0], step[1])
        links.update(dict.fromkeys(chain, at))
    return AliasTable(links, shared)


@lru_cache(maxsize=1)
def _read(path: str, version: str) -> Aliases:
    return Aliases(path)


_reading = threading.Lock()


def read_aliases(path: str, version: str) -> Aliases:
    """Read a table of aliases and follow its chains. The last `version` read is cached."""
    with _reading:
        return _read(path, version)
