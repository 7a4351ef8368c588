"""The relations, the types and the data set itself are described in RDFS and VoID."""

from collections.abc import Mapping

import pyarrow as pa
from rdflib import DCTERMS, OWL, RDF, RDFS, VOID, XSD, Graph, Literal, Namespace, URIRef

from kb.rdf.prefixes import prefixes
from kb.rdf.terms import term_names
from kb.rdf.turtle import gzipped
from relext_core.models.relations import Relations

_TERMS = {
    "confidence": (XSD.decimal, "How likely the fact is to be right, from 0 to 1."),
    "support": (XSD.integer, "How many distinct sentences state the fact."),
    "sentence": (XSD.string, "The sentence that states the fact most surely."),
    "source": (XSD.string, "The file of that sentence."),
    "line": (XSD.integer, "The line of that sentence."),
    "verdict": (XSD.string, "What a person said of the fact: right or wrong."),
    "page": (XSD.integer, "The page on which that sentence starts."),
    "start": (XSD.integer, "How many characters of its document's text come before that sentence."),
    "end": (XSD.integer, "How many characters of that text come before the sentence's end."),
    "document": (XSD.string, "The document of that sentence."),
}


def write_description(
    path: str,
    base: str,
    relations: Relations,
    facts: Mapping[str, int],
    types: Mapping[str, int],
    entities: int,
) -> None:
    """Write the schema and sizes. `facts` counts by relation, and `types` counts entities."""
    properties, symmetric = relations.properties, relations.symmetric
    graph, spaces = Graph(), {name: Namespace(iri) for name, iri in prefixes(base).items()}
    dataset = URIRef(base + "dataset")
    graph.add((dataset, RDF.type, VOID.Dataset))
    graph.add((dataset, DCTERMS.title, Literal("Facts extracted from text by relext")))
    graph.add((dataset, VOID.uriSpace, Literal(str(spaces["ent"]))))
    graph.add((dataset, VOID.entities, Literal(entities)))
    for prefix, counts, kind, partition, link, size in (
        ("rel", facts, RDF.Property, VOID.propertyPartition, VOID.property, VOID.triples),
        ("type", types, RDFS.Class, VOID.classPartition, VOID["class"], VOID.entities),
    ):
        names = term_names(pa.array(list(counts), pa.string())).to_pylist()
        for name, (label, count) in zip(names, counts.items(), strict=True):
            term = URIRef((prefix == "rel" and properties.get(label)) or spaces[prefix] + name)
            part = URIRef(f"{dataset}/{prefix}/{name}")
            if prefix == "rel" and label in symmetric:
                graph.add((term, RDF.type, OWL.SymmetricProperty))
            graph.add((term, RDF.type, kind))
            graph.add((term, RDFS.label, Literal(label)))
            graph.add((dataset, partition, part))
            graph.add((part, link, term))
            graph.add((part, size, Literal(count)))
    for name, (datatype, comment) in _TERMS.items():
        term = spaces["kb"][name]
        graph.add((term, RDF.type, RDF.Property))
        graph.add((term, RDFS.domain, RDF.Statement))
        graph.add((term, RDFS.range, datatype))
        graph.add((term, RDFS.comment, Literal(comment)))
    with gzipped(path) as write:  # N-Triples are Turtle too, and can be sorted
        write(b"".join(sorted(graph.serialize(format="nt", encoding="utf-8").splitlines(True))))
