"""What a person pastes or writes for an entity is turned back into its id here."""

import re

import pyarrow as pa

from kb.rdf.prefixes import prefixes
from kb.rdf.terms import id_of
from relext_core.mentions.keys import name_keys
from relext_core.mentions.literals import value_id
from relext_core.mentions.territories import territories

_ITEM = re.compile(r"(?i)(?:wd:|https?://(?:www\.)?wikidata\.org/(?:entity|wiki)/)?q([1-9]\d*)")
_TYPED_LITERAL = re.compile(r'"([^"]*)"\^\^\S+')


def whole_iri(term: str, base_iri: str) -> str:
    """Return the IRI of a term with a usual prefix or angle brackets. Any other text stays."""
    if term.startswith("<") and term.endswith(">"):
        return term[1:-1]
    prefix, colon, rest = term.partition(":")
    known = prefixes(base_iri)
    return known[prefix] + rest if colon and prefix in known else term


def spellings_of(text: str, base_iri: str) -> list[str]:
    """Return the ids that a text may spell: as itself, a SPARQL term, an IRI or a value."""
    text = text.strip()
    ids = [text, id_of(whole_iri(text, base_iri), base_iri)]
    if item := _ITEM.fullmatch(text):
        ids.append(f"Q{item[1]}")
    value = (
        found[1] if (found := _TYPED_LITERAL.fullmatch(text)) else " ".join(text.lower().split())
    )
    ids += [f"date:{value}", value_id(f"DATE:{value}"), value_id(f"NUM:{value}")]
    return list(dict.fromkeys(ids))


def countries_of(name: str) -> list[str]:
    """Return the id of the country with this name, abbreviation or adjective, if there is one."""
    table, keys = territories(), name_keys(pa.array([name, name.upper()]))
    rows = dict.fromkeys([*table.nations(keys), *table.adjectives(keys)])
    return [table.ids[row].as_py() for row in rows if row >= 0]
