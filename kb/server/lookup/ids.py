"""A build's ids and labels are matched with the terms of its queries here."""

import pyarrow as pa

from kb.build.manifest import Manifest
from kb.rdf.spellings import whole_iri
from kb.rdf.terms import entity_terms, local_names, relation_terms


def entity_term(manifest: Manifest, entity: str) -> str:
    """Return an entity's SPARQL term, as this build's format writes it."""
    if manifest.format_version == 1:  # every id was below ent:
        return "ent:" + local_names(pa.array([entity]))[0].as_py()
    return entity_terms(pa.array([entity]))[0].as_py()


def relations_by_iri(manifest: Manifest) -> dict[str, str]:
    """Return the label of each relation's IRI."""
    labels = list(manifest.relations)
    terms = relation_terms(pa.array(labels, pa.string()), manifest.properties).to_pylist()
    return {whole_iri(t, manifest.base_iri): name for t, name in zip(terms, labels, strict=True)}
