"""A plain rdflib graph follows SERVICE, FROM and LOAD. The one here refuses them."""

from collections.abc import Iterable
from typing import Any

import rdflib
from rdflib.plugins.sparql import parser
from rdflib.plugins.sparql.parserutils import CompValue

from kb.query.guard import REFUSALS
from relext_core.errors import RelextError

_REACHING = {
    "ServiceGraphPattern": "service",
    "DatasetClause": "from",
    "UsingClause": "from",
    "Load": "load",
}


def _check(node: Any) -> None:
    if isinstance(node, CompValue) and node.name in _REACHING:
        raise RelextError(REFUSALS[_REACHING[node.name]])
    if isinstance(node, Iterable) and not isinstance(node, str):
        for child in node.values() if isinstance(node, dict) else node:
            _check(child)


class LocalGraph(rdflib.Graph):
    """This is an rdflib graph whose queries and updates stay inside it."""

    def query(self, query_object: Any, *args: Any, **options: Any) -> Any:
        _check(getattr(query_object, "algebra", None) or parser.parseQuery(query_object))
        return super().query(query_object, *args, **options)

    def update(self, update_object: Any, *args: Any, **options: Any) -> None:
        _check(getattr(update_object, "algebra", None) or parser.parseUpdate(update_object))
        super().update(update_object, *args, **options)
