"""Read facts that are known already, from CSV or RDF."""

import re
from collections import defaultdict
from collections.abc import Iterator
from functools import cache
from typing import NamedTuple
from urllib.parse import unquote

from relext_core.errors import RelextError
from relext_core.reading.columns import TABLE, vocabulary
from relext_core.reading.head import read_head
from relext_core.reading.lookup_tables import read_lookup_table
from relext_core.reading.source import BOM, Source

_COLUMNS = TABLE | vocabulary(subject="s source", label="p property type", object="o target")
_ORDER = ("subject", "label", "object", "subject_id", "object_id")
_NAMING = re.compile(r"(rdf-schema#label|skos/core#(pref|alt)Label|(schema\.org|foaf/0\.1)/name)$")
_STRUCTURAL = re.compile(
    r"http://(www\.w3\.org/(1999/02/22-rdf|2000/01/rdf-schema|2002/07/owl)|rdfs\.org/)"
)
_TURTLE = re.compile(
    r"\s*(#.*\n\s*)*(@prefix|@base|prefix\s+\S*:|base\s+<|<\w+:|_:\w)", re.IGNORECASE
)


class Known(NamedTuple):
    """This is an entity of a known fact, with the names and ids that may match a mention."""

    names: tuple[str, ...]
    ids: tuple[str, ...]
    id_is_certain: bool  # so a mention with another id is another entity, whatever its name


class KnownFact(NamedTuple):
    """A known fact labels each pair that mentions its subject and its object."""

    subject: Known
    relation: str
    object: Known

    def __str__(self) -> str:
        subject, target = ("|".join(one.names) for one in (self.subject, self.object))
        return f'subject "{subject}", relation "{self.relation}", object "{target}"'


def read_seed_facts(path: str) -> list[KnownFact]:
    """Read the facts of a table or an RDF file, which is told by its contents."""
    source, head = read_head(Source(path=path))
    is_xml = head.text.lstrip().startswith(("<?xml", "<rdf:"))
    facts = list(
        _from_rdf(source, is_xml) if is_xml or _TURTLE.match(head.text) else _from_table(path)
    )
    if not facts:
        raise RelextError(f"{source.name} holds no facts.")
    return facts


def _from_table(path: str) -> Iterator[KnownFact]:
    def known(name: str, identifier: str | None) -> Known:
        return Known((name,), (identifier or name,), identifier is not None)

    for row in read_lookup_table(path, _COLUMNS, _ORDER, required=3).to_pylist():
        subject, object_ = (known(row[side], row[f"{side}_id"]) for side in ("subject", "object"))
        yield KnownFact(subject, row["label"], object_)


def _local_name(iri: str) -> str:
    return unquote(re.split("[/#]", iri.rstrip("/#"))[-1])


def _from_rdf(source: Source, is_xml: bool) -> Iterator[KnownFact]:
    """Yield an RDF file's facts. Entities are named by their labels, or else their IRI's end."""
    import pyoxigraph as ox

    with source.opened() as file:
        data = file.read().removeprefix(BOM)
    try:
        syntax = ox.RdfFormat.RDF_XML if is_xml else ox.RdfFormat.TRIG
        triples = [quad.triple for quad in ox.parse(data, syntax, base_iri="file:///")]
    except SyntaxError as error:
        raise RelextError(
            f"{source.name} is not valid Turtle, N-Triples or RDF/XML: {error}"
        ) from None
    labels = defaultdict(list)
    for subject, predicate, value in triples:
        if _NAMING.search(predicate.value) and isinstance(value, ox.Literal):
            labels[subject].append(value.value)

    @cache
    def known(term: ox.NamedNode | ox.BlankNode | ox.Literal) -> Known:
        if not isinstance(term, ox.NamedNode):
            return Known(
                tuple([term.value] if isinstance(term, ox.Literal) else labels[term]), (), False
            )
        local = _local_name(term.value)
        return Known(
            tuple(labels.get(term) or [local.replace("_", " ")]), (term.value, local), False
        )

    for subject, predicate, value in triples:
        described = _NAMING.search(predicate.value) or _STRUCTURAL.match(predicate.value)
        if not described and not isinstance(value, ox.Triple):
            yield KnownFact(known(subject), _local_name(predicate.value), known(value))
