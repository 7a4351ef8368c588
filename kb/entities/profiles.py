"""A name's profile is what the corpus says of it that has one value, such as a date of birth."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy import ndarray

from kb.schemas import PROFILES
from relext_core.mentions.keys import name_keys
from relext_core.mentions.naming import DERIVED, are_of
from relext_core.mentions.territories import territories
from relext_core.models.relations import Relations
from relext_core.schemas import batch_of
from relext_core.text import strings
from relext_core.text.namespaces import USUAL

TERRITORY, ACRONYM = " territory", " acronym"  # attributes beside the relations' own labels
_COUNTRY, *_LOCATING = (USUAL["wdt"] + name for name in ("P17", "P131", "P1376"))
_PLACE_TYPES = "LOC", "GPE", "FAC"
SURE = 0.7  # a fact with less confidence tells no namesakes apart
_PAST = 0.5  # of its confidence that a former value keeps in a vote
# These lie in several countries or regions at once.
_WIDE = (
    r"\b(?:river|sea|ocean|gulf|strait|lake|mountains|range|alps|desert|peninsula|islands|basin"
    r"|highway|route|interstate|railway|line|trail|empire|europe|asia|africa|america|danube|rhine"
    r"|nile|andes|himalayas?|sahara|caribbean|mediterranean|pacific|atlantic|arctic)\b"
)
_SETTLEMENT = " (?:city|town|township|village|county|district|municipality)$"
_FORMER = "Soviet Union", "Yugoslavia", "Czechoslovakia", "East Germany", "Serbia and Montenegro"


def document_keys(evidence: pa.RecordBatch) -> ndarray:
    """Return a hash of each row's document."""
    lines = evidence["document_line"].fill_null(0).to_numpy().astype(np.uint64)
    return strings.hashes(evidence["source"], lines)


def row_keys(evidence: pa.RecordBatch) -> ndarray:
    """Return a hash of what each row says, and where."""
    keys = evidence["sentence_hash"].to_numpy() + document_keys(evidence)
    for name in ("subject_id", "relation", "object_id"):
        keys = strings.hashes(evidence[name], keys)
    return keys


def profiled_labels(relations: Relations, *, in_documents: bool) -> list[str]:
    """Return the relations whose evidence goes into profiles."""
    locating = (_COUNTRY, *_LOCATING) if in_documents else ()
    return [one.label for one in relations.each if one.single or one.property in locating]


def profiles_of(evidence: pa.RecordBatch, relations: Relations, shard: int) -> pa.RecordBatch:
    """Return the PROFILES of evidence for the `profiled_labels`."""
    table, rules = territories(), relations.each
    numbers = pc.index_in(evidence["relation"], pa.array(list(relations))).to_numpy()
    is_single, is_country, is_locating = np.array(
        [(one.single, one.property == _COUNTRY, one.property in _LOCATING) for one in rules]
    ).T[:, numbers]
    subjects, values = evidence["subject_id"], evidence["object_id"]
    keys = name_keys(pc.coalesce(evidence["object_name"], evidence["object"]))
    rows = np.where(pc.starts_with(values, "Q"), -1, table.regions(keys))
    rows = np.where(rows < 0, np.maximum(table.nations(keys), table.adjectives(keys)), rows)
    is_date, is_place = (
        np.asarray(pc.starts_with(values, "date:")),
        are_of(evidence["subject_type"], _PLACE_TYPES),
    )
    is_located = (rows >= 0) & (is_country | (is_locating & is_place))
    is_current = ~np.asarray(pc.is_in(table.names, pa.array(_FORMER)))[rows]
    is_wide = is_place & np.asarray(pc.match_substring_regex(subjects, _WIDE)) & ~is_date
    is_wide &= ~np.asarray(pc.match_substring_regex(subjects, _SETTLEMENT))
    own = name_keys(pc.coalesce(evidence["subject_name"], evidence["subject"]))
    is_derived = pc.and_(pc.starts_with(subjects, DERIVED), evidence["subject_name"].is_valid())
    can_split = (
        np.asarray(is_derived)
        & (table.regions(own) < 0)
        & (evidence["confidence"].to_numpy() >= SURE)
    )
    is_past = np.asarray(evidence["past"].fill_null(False))
    labels = pa.array([one.fact_label for one in rules]).take(numbers)
    profiles = batch_of(
        PROFILES,
        id=subjects,
        attribute=pc.if_else(is_located, TERRITORY, labels),
        value=values,
        territory=pa.array(rows, pa.int16(), mask=~is_located),
        name=evidence["subject_name"],
        single=pc.if_else(is_single, labels, None),
        can_split=can_split & ((is_located & is_current) | (is_date & is_single)),
        is_place=is_place,
        is_in_full=pc.equal(name_keys(evidence["subject"]), own),
        weight=evidence["confidence"].to_numpy() * np.where(is_past, _PAST, 1),
        shard=np.full(len(evidence), shard, np.uint64),
        document=document_keys(evidence),
        line=evidence["line"],
        sentence_hash=evidence["sentence_hash"],
        row=row_keys(evidence),
    )
    return profiles.filter((is_single | is_located) & ~is_wide)


def acronym_profiles(acronyms: pa.Table, shard: int) -> pa.RecordBatch:
    """Return the PROFILES of a shard's ACRONYMS, weighed by their numbers of documents."""
    uses = acronyms.group_by(["acronym", "id"]).aggregate([("name", "min"), ([], "count_all")])
    acronym, value, name, count = (
        uses[one].combine_chunks() for one in ("acronym", "id", "name_min", "count_all")
    )
    return batch_of(
        PROFILES,
        id=acronym,
        attribute=pa.repeat(ACRONYM, len(uses)),
        value=value,
        name=name,
        weight=count.cast(pa.float64()),
        shard=np.full(len(uses), shard, np.uint64),
    )
