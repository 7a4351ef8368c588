"""Facts and entities are written as gzipped Turtle, a batch at a time."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from isal import isal_zlib

from kb.rdf.prefixes import prefixes
from kb.rdf.terms import are_iris, entity_terms, object_terms, relation_terms, term_names
from relext_core import storage
from relext_core.models.relations import Relations
from relext_core.text import strings
from relext_core.text.strings import confidence_text

_ROWS = 4096
_BYTES = 16 << 20
_PLACES = {"page": "page", "start": "sentence_start", "end": "sentence_end"}


def hashed(keys: pa.Array) -> pa.Array:
    """Return 96 bits of each key's hash, so that a fact or a document keeps its IRI."""
    halves = np.stack([strings.hashes(keys, seed) for seed in (1, 2)], axis=1).astype("<u8")
    digits = halves.view(np.uint8)[:, :12].tobytes().hex().encode()
    offsets = np.arange(len(keys) + 1, dtype=np.int32) * 24
    return strings.build(np.frombuffer(digits, np.uint8), offsets)


@contextmanager
def gzipped(path: str) -> Iterator[Callable[[bytes | memoryview], object]]:
    """Yield a function that writes bytes to a gzip file."""
    # Unlike a gzip file object, this sums and packs in one pass. 31 asks for gzip's framing.
    packer = isal_zlib.compressobj(level=1, wbits=31, memLevel=9)
    with storage.writing(path) as file:
        yield lambda data: file.write(packer.compress(data))
        file.write(packer.flush())


@contextmanager
def turtle_file(path: str, base: str) -> Iterator[Callable[[pa.Array], object]]:
    """Yield a function that writes lines to a gzipped Turtle file, after its prefixes."""
    with gzipped(path) as write:
        write(
            "".join(f"@prefix {name}: <{iri}> .\n" for name, iri in prefixes(base).items()).encode()
        )
        yield lambda rows: write(strings.contents(rows))


def _in_slices(batch: pa.RecordBatch) -> Iterator[pa.RecordBatch]:
    size = max(1, min(_ROWS, _BYTES * len(batch) // max(batch.nbytes, 1)))
    return (batch[start : start + size] for start in range(0, len(batch), size))


def _optional(predicate: str, values: pa.Array) -> pa.Array | str:
    if values.null_count == len(values):
        return ""
    parts = (
        ('"', strings.escaped(values), '"')
        if values.type == pa.string()
        else (values.cast("string"),)
    )
    return pc.if_else(values.is_valid(), strings.join(f";{predicate} ", *parts), "")


def _citations(facts: pa.RecordBatch, write: Callable[[pa.Array], object]) -> list[pa.Array | str]:
    """Describe the facts' documents, and return what each statement says of its place in one."""
    marks = facts.select(["document_line", "title", "url"])
    if all(column.null_count == len(facts) for column in marks.columns):
        return []
    # A tagged row has no document but for its title and URL, which many rows may share.
    parts = facts["source"], marks[0].cast("string"), marks[1], marks[2]
    keys = pc.binary_join_element_wise(*parts, "\n", null_handling="replace")
    is_cited = pc.coalesce(*parts[1:]).is_valid()
    terms = strings.join("doc:", hashed(keys))
    firsts = np.flatnonzero(is_cited)
    firsts = firsts[np.unique(strings.hashes(keys)[firsts], return_index=True)[1]]
    cited = facts.take(firsts)
    urls = cited["url"].fill_null("")
    addresses = strings.join(";dcterms:source <", urls, ">")
    write(
        strings.join(
            *(terms.take(firsts), " a prov:Entity"),
            _optional("dcterms:title", cited["title"]),
            pc.if_else(are_iris(urls), addresses, _optional("dcterms:source", cited["url"])),
            _optional("dcterms:date", cited["date"]),
            _optional("dcterms:identifier", cited["document"]),
            " .\n",
        )
    )
    return [
        pc.if_else(is_cited, strings.join(";prov:wasDerivedFrom ", terms), ""),
        *(_optional(f"kb:{term}", facts[name]) for term, name in _PLACES.items()),
    ]


def write_facts(
    facts: pa.RecordBatch, graph_path: str, statements_path: str, *, base: str, relations: Relations
) -> None:
    """Write triples and statements. `facts` also needs its best `sentence`, dictionary-encoded."""
    symmetric, properties = pa.array(relations.symmetric, pa.string()), relations.properties
    with turtle_file(graph_path, base) as graph, turtle_file(statements_path, base) as statements:
        for some in _in_slices(facts):
            subjects, objects = entity_terms(some["subject_id"]), object_terms(some["object_id"])
            predicates = relation_terms(some["relation"], properties)
            triples = strings.join(subjects, " ", predicates, " ", objects, " .\n")
            graph(triples)
            if len(symmetric):  # the store infers nothing, so both directions are written
                turned = pc.and_not(
                    pc.is_in(some["relation"], symmetric), pc.starts_with(objects, '"')
                )
                graph(strings.join(objects, " ", predicates, " ", subjects, " .\n").filter(turned))
            rows = strings.join(
                *("fact:", hashed(triples), " a rdf:Statement;rdf:subject ", subjects),
                *(";rdf:predicate ", predicates, ";rdf:object ", objects),
                *(";kb:confidence ", confidence_text(some["confidence"])),
                *(";kb:support ", some["support"].cast("string")),
                *(';kb:sentence "', strings.escaped(some["sentence"].dictionary_decode())),
                *('";kb:source "', strings.escaped(some["source"])),
                *('";kb:line ', some["line"].cast("string")),
                _optional("kb:document", some["document"]),
                _optional("dcterms:date", some["date"]),
                pc.if_else(some["past"], ";kb:past true", "") if some["past"].true_count else "",
                _optional("kb:verdict", some["verdict"]),
                *_citations(some, statements),
                " .\n",
            )
            statements(rows)


def write_entities(entities: pa.RecordBatch, path: str, *, base: str) -> None:
    """Write each entity's label, other names and types."""
    with turtle_file(path, base) as write:
        for some in _in_slices(entities):
            names = entity_terms(some["id"])
            write(strings.join(names, ' rdfs:label "', strings.escaped(some["name"]), '" .\n'))
            for column, start, render, end in (
                ("other_names", ' skos:altLabel "', strings.escaped, '" .\n'),
                ("types", " a type:", term_names, " .\n"),
            ):
                owners = names.take(some[column].value_parent_indices())
                write(strings.join(owners, start, render(some[column].flatten()), end))
