"""The rows of GraphRAG's three tables are made here, with the columns of GraphRAG 3."""

from collections.abc import Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy import ndarray

from kb.export.evidence import CITED, Evidence, surest_sentences
from kb.export.graph import Graph, distinct, joined
from kb.export.graphrag.links import Lists, packed, unpacked, uuids
from kb.export.graphrag.titles import distinct_titles
from kb.export.ordering import by_number
from kb.shuffle.grouping import combined
from relext_core import schemas
from relext_core.schemas import batch_of
from relext_core.text import strings

_TEXT, _WHOLE, _IDS = pa.string(), pa.int64(), pa.list_(pa.string())


def _schema(**columns: pa.DataType) -> pa.Schema:
    return pa.schema({"id": _TEXT, "human_readable_id": _WHOLE, **columns})


ENTITIES = _schema(
    title=_TEXT, type=_TEXT, description=_TEXT, text_unit_ids=_IDS, frequency=_WHOLE, degree=_WHOLE
)
RELATIONSHIPS = _schema(
    source=_TEXT,
    target=_TEXT,
    description=_TEXT,
    weight=pa.float64(),
    combined_degree=_WHOLE,
    text_unit_ids=_IDS,
)
TEXT_UNITS = _schema(
    text=_TEXT,
    n_tokens=_WHOLE,
    document_id=_TEXT,
    entity_ids=_IDS,
    relationship_ids=_IDS,
    covariate_ids=_IDS,
)
_NAMES = pa.schema({"id": _TEXT, "name": _TEXT})
_MOST_FACTS, _MOST_NAMES = 8, 5  # in an entity's description
_BYTES_IN_A_TOKEN = 4  # an estimate, as the user's model decides


def _unless_empty(before: str, texts: pa.Array, after: str) -> pa.Array:
    return pc.if_else(pc.equal(texts, ""), "", strings.join(before, texts, after)).fill_null("")


class Tables:
    """This holds the graph's numbers and names, and streams the rest.

    GraphRAG keeps one relationship for a source and a target, so parallel facts share one.
    """

    def __init__(self, graph: Graph) -> None:
        self._graph, self._evidence = graph, Evidence(graph)
        self._read_facts()
        pairs, self._relationship = np.unique(packed(*self._ends), return_inverse=True)
        self._sources, self._targets = ends = unpacked(pairs)
        self._relationship_keys = combined(*(graph.node_keys[end] for end in ends))
        neighbours = unpacked(distinct(packed(np.minimum(*ends), np.maximum(*ends))))
        self._degrees = np.bincount(np.concatenate(neighbours), minlength=len(graph.node_keys))
        self._read_names()
        self._read_links()

    def _read_facts(self) -> None:
        graph, labels = self._graph, pa.array(list(self._graph.manifest.relations), _TEXT)
        self._labels = pc.replace_substring(labels, "_", " ")
        subjects, objects, relations, confidences, pasts = [], [], [], [], []
        for batch in graph.facts("subject_id", "object_id", "past"):
            subjects.append(graph.node_numbers(batch["subject_id"]))
            objects.append(graph.node_numbers(batch["object_id"]))
            relations.append(pc.index_in(batch["relation"], labels).to_numpy())
            confidences.append(batch["confidence"].to_numpy())
            pasts.append(np.asarray(batch["past"].fill_null(False)))
        self._ends = joined(subjects, np.int32), joined(objects, np.int32)
        self._relations, self._pasts = joined(relations, np.int32), joined(pasts, bool)
        self._confidences = joined(confidences, float)
        self._ranked = np.argsort(-self._confidences, kind="stable").astype(np.int32)

    def _read_names(self) -> None:
        nodes = schemas.concat(_NAMES, [one.select(_NAMES.names) for one in self._graph.nodes()])
        nodes = nodes.take(np.argsort(strings.hashes(nodes["id"])))
        self._names = nodes["name"]
        self._titles = distinct_titles(self._names, nodes["id"], self._degrees)

    def _read_links(self) -> None:
        """Note each counted sentence's text unit and relationship. Its copies share one unit."""
        keys, relationships = [], []
        for facts, batch in self._evidence.counted("sentence_hash"):
            keys.append(batch["sentence_hash"].to_numpy())
            relationships.append(self._relationship[facts])
        self._unit_keys, self._firsts, units = np.unique(
            joined(keys), return_index=True, return_inverse=True
        )
        self._links = unpacked(distinct(packed(units, joined(relationships, np.int32))))

    def _mentions(self) -> tuple[ndarray, ndarray]:
        """Return pairs of a text unit and an entity that it names."""
        units, relationships = self._links
        ends = self._sources[relationships], self._targets[relationships]
        return np.tile(units, 2), np.concatenate(ends)

    def _statements(self, offsets: ndarray, ranks: ndarray) -> pa.Array:
        """Return a text for each list of facts, which are given by their rank in confidence."""
        facts = self._ranked[ranks]
        subjects, objects = (self._names.take(end[facts]) for end in self._ends)
        labels = self._labels.take(self._relations[facts])
        ends = pc.if_else(self._pasts[facts], " (formerly).", ".")
        texts = strings.join(subjects, " — ", labels, " — ", objects, ends)
        return pc.binary_join(pa.ListArray.from_arrays(offsets, texts), " ")

    def entities(self) -> Iterator[pa.RecordBatch]:
        """Stream ENTITIES. A description has the names, the type and the surest facts."""
        keys, count = self._graph.node_keys, len(self._ranked)
        units = Lists(packed(*self._mentions()[::-1]), len(keys))
        ends = np.concatenate([end[self._ranked] for end in self._ends])
        facts, done = Lists(packed(ends, np.tile(np.arange(count), 2)), len(keys)), 0
        for nodes in self._graph.nodes():
            rows = self._graph.node_numbers(nodes["id"])
            others = pc.binary_join(pc.list_slice(nodes["other_names"], 0, _MOST_NAMES), ", ")
            description = strings.join(
                nodes["name"],
                _unless_empty(" (", nodes["type"], ")"),
                _unless_empty(", also called ", others, ""),
                ". ",
                self._statements(*facts.of(rows, _MOST_FACTS)),
            )
            unit_ids = units.ids(rows, self._unit_keys)
            yield batch_of(
                ENTITIES,
                id=uuids(keys[rows]),
                human_readable_id=np.arange(done, done + len(rows)),
                title=self._titles.take(rows),
                type=nodes["type"].fill_null(""),
                description=description,
                text_unit_ids=unit_ids,
                frequency=unit_ids.value_lengths().cast(_WHOLE),
                degree=self._degrees[rows],
            )
            done += len(rows)

    def relationships(self) -> Iterator[pa.RecordBatch]:
        """Stream RELATIONSHIPS. A description has the facts, and the surest one's sentence."""
        count, ranks = len(self._sources), np.arange(len(self._ranked))
        units = Lists(packed(*self._links[::-1]), count)
        facts = Lists(packed(self._relationship[self._ranked], ranks), count)
        weights = np.bincount(self._relationship, self._confidences, count).round(4)
        quoted = np.full(len(ranks), -1)
        quoted[self._ranked[facts.items[facts.starts[:-1]]]] = np.arange(count)
        for rows, (cited,) in by_number(count, (CITED, self._evidence.cited(quoted))):
            sources, targets = self._sources[rows], self._targets[rows]
            quotes = _unless_empty(' The text says: "', surest_sentences(cited, rows), '"')
            yield batch_of(
                RELATIONSHIPS,
                id=uuids(self._relationship_keys[rows]),
                human_readable_id=rows,
                source=self._titles.take(sources),
                target=self._titles.take(targets),
                description=strings.join(self._statements(*facts.of(rows)), quotes),
                weight=weights[rows],
                combined_degree=self._degrees[sources] + self._degrees[targets],
                text_unit_ids=units.ids(rows, self._unit_keys),
            )

    def text_units(self) -> Iterator[pa.RecordBatch]:
        """Stream TEXT_UNITS. A document's id is its file and its first line there."""
        relationships = Lists(packed(*self._links), len(self._unit_keys))
        entities = Lists(packed(*self._mentions()), len(self._unit_keys))
        columns, seen, done = ("sentence_hash", "sentence", "source", "line", "document_line"), 0, 0
        for _, batch in self._evidence.counted(*columns):
            rows = np.searchsorted(self._unit_keys, batch["sentence_hash"].to_numpy())
            is_first = self._firsts[rows] == np.arange(seen, seen + len(rows))
            seen += len(rows)
            if not is_first.any():
                continue
            batch, rows = batch.filter(is_first), rows[is_first]
            lines = pc.coalesce(batch["document_line"], batch["line"]).cast(_TEXT)
            sizes = pc.binary_length(batch["sentence"]).to_numpy().astype(np.int64)
            yield batch_of(
                TEXT_UNITS,
                id=uuids(self._unit_keys[rows]),
                human_readable_id=np.arange(done, done + len(rows)),
                text=batch["sentence"],
                n_tokens=-(-sizes // _BYTES_IN_A_TOKEN),
                document_id=strings.join(batch["source"], ":", lines),
                entity_ids=entities.ids(rows, self._graph.node_keys),
                relationship_ids=relationships.ids(rows, self._relationship_keys),
                covariate_ids=pa.repeat(pa.scalar([], _IDS), len(rows)),
            )
            done += len(rows)
