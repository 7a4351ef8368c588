import html
import uuid

import pyarrow.parquet as pq
import pytest
from hypothesis import given
from hypothesis import strategies as st

from kb.export import ordering
from kb.query import reader

IDS = "list<element: string>"
SHARED = [("id", "string"), ("human_readable_id", "int64")]
# As GraphRAG 3.3 writes them.
COLUMNS = {
    "entities": [*SHARED, ("title", "string"), ("type", "string"), ("description", "string"), ("text_unit_ids", IDS), ("frequency", "int64"), ("degree", "int64")],
    "relationships": [*SHARED, ("source", "string"), ("target", "string"), ("description", "string"), ("weight", "double"), ("combined_degree", "int64"), ("text_unit_ids", IDS)],
    "text_units": [*SHARED, ("text", "string"), ("n_tokens", "int64"), ("document_id", "string"), ("entity_ids", IDS), ("relationship_ids", IDS), ("covariate_ids", IDS)],
}  # fmt: skip


def exported(base, folder, **filters):
    """Return the three tables' rows, once their columns and all references are checked."""
    base.export("graphrag", folder, **filters)
    tables = []
    for name, columns in COLUMNS.items():
        table = pq.read_table(folder / f"{name}.parquet")
        assert [(one.name, str(one.type)) for one in table.schema] == columns
        assert not any(column.null_count for column in table.columns)
        assert table["human_readable_id"].to_pylist() == list(range(len(table)))
        assert len({uuid.UUID(one) for one in table["id"].to_pylist()}) == len(table)
        tables.append(table.to_pylist())
    entities, relationships, units = tables
    titled = {one["title"]: one for one in entities}
    assert len(titled) == len(entities)
    assert all(title and title == html.unescape(title).upper().strip() for title in titled)
    assert set(titled) == {one[end] for one in relationships for end in ("source", "target")}
    pairs = {tuple(sorted([one["source"], one["target"]])) for one in relationships}
    for title, one in titled.items():
        assert one["degree"] == sum(pair.count(title) for pair in pairs)
        assert one["frequency"] == len(one["text_unit_ids"]) > 0
    for one in relationships:
        ends = titled[one["source"]], titled[one["target"]]
        assert one["combined_degree"] == sum(end["degree"] for end in ends)
        assert all(set(one["text_unit_ids"]) <= set(end["text_unit_ids"]) for end in ends)
    for rows, column in ((entities, "entity_ids"), (relationships, "relationship_ids")):
        forward = {(one["id"], unit) for one in rows for unit in one["text_unit_ids"]}
        assert forward == {(one, unit["id"]) for unit in units for one in unit[column]}
    return tables


@pytest.mark.parametrize("bits", [2, ordering.RANGE_BITS])
def test_the_tables_hold_every_fact(base, tmp_path, monkeypatch, bits):
    monkeypatch.setattr(ordering, "RANGE_BITS", bits)
    _, relationships, units = exported(base, tmp_path / "out")
    facts, texts = base.facts().to_pylist(), {one["id"]: one["text"] for one in units}
    assert len(relationships) == len({(one["subject_id"], one["object_id"]) for one in facts})
    weights = [one["weight"] for one in relationships]
    assert sum(weights) == pytest.approx(sum(one["confidence"] for one in facts))
    for one in relationships:
        assert any(texts[unit] in one["description"] for unit in one["text_unit_ids"])


@pytest.mark.parametrize("rows", [1, 100])
def test_text_units_are_the_counted_sentences(handmade, tmp_path, monkeypatch, rows):
    monkeypatch.setattr(reader, "_BATCH_ROWS", rows)
    facts = [("a", "spouse", "b"), ("a", "knows", "b"), ("c", "knows", "d", {"confidence": 0.6})]
    evidence = [
        ("b", "spouse", "a", {"sentence": "Turned."}),
        ("b", "wife", "a", {"sentence": "Merged."}),
        ("a", "wife", "b", {"sentence": "Merged."}),
        ("b", "knows", "a", {"sentence": "Another fact."}),
        ("a", "spouse", "b", {"sentence": "Negated.", "counted": False}),
    ]
    base = handmade(facts, evidence=evidence, symmetric=["spouse"], merged={"wife": "spouse"})
    _, (relationship,), units = exported(base, tmp_path, min_confidence=0.7)
    assert sorted(u["text"] for u in units) == ["Merged.", "Sentence 0.", "Sentence 1.", "Turned."]
    assert relationship["description"] == 'a — spouse — b. a — knows — b. The text says: "Sentence 0."'  # fmt: skip
    assert relationship["weight"] == 1.8


def test_a_namesake_adds_its_id_to_the_title(handmade, tmp_path):
    named = {"subject": "London"}
    facts = [("name:london ontario", "in", "Canada", named), ("name:london", "in", "UK", named)]
    facts += [("name:london", "had_mayor", "Ken", named | {"past": True})]
    known = [{"id": "name:london", "types": ["LOC"], "other_names": ["Londres"]}]
    entities = {one["title"]: one for one in exported(handmade(facts, known), tmp_path)[0]}
    assert "Canada" in entities["LONDON (LONDON ONTARIO)"]["description"]
    assert entities["LONDON"]["description"] == "London (LOC), also called Londres. London — in — UK. London — had mayor — Ken (formerly)."  # fmt: skip


@given(st.lists(st.lists(st.sampled_from(["a", "A", " ", "\x1c", "ß", "SS", "ǅ", "&", "amp;", "&#97;", " (x)", " (0)"]), max_size=3).map("".join), min_size=1, max_size=6))  # fmt: skip
def test_any_names_get_titles_of_their_own(handmade, tmp_path, names):
    ids = ["x", "X", " x", "x ", "name:x", "name:X"]
    facts = [(id, "r", "hub", {"subject": name}) for id, name in zip(ids, names, strict=False)]
    assert len(exported(handmade(facts), tmp_path)[0]) == len(names) + 1
