"""The messages that the query page and the command give for a malformed query."""

import pytest

from kb.query.guard import check_query
from relext_core import RelextError


@pytest.mark.parametrize(
    ("query", "cause", "place"),
    [
        ('SELECT * {\n ?s ?p "far from home }', 'the quote " is never closed', "line 2, column 8"),
        ("SELECT * { ?s ?p '''a\n' }", "the quote ' is never closed", "line 1, column 18"),
        ("SELECT ?s ?p { ?s ?p ?o } GROUP BY ?s LIMIT 1", "?p is selected, but is not in GROUP BY", "column 11"),
        ("SELECT ?s (COUNT(?o) AS ?n) { ?s ?p ?o }", "?s is selected", "column 8"),
        ("SELECT * { { SELECT ?p { ?s ?p ?o } GROUP BY ?s } }", "?p is selected", "column 21"),
        ("SELECT * { ?s ?p ?o } GROUP BY ?s", "SELECT * cannot be grouped", "column 8"),
        ("SELECT ?s COUNT(?o) { ?s ?p ?o } GROUP BY ?s", "(COUNT(?o) AS ?n)", "column 11"),
        ("SELECT * { ?s wdtt:P1 'a:b' }", "Did you mean wdt:? These are declared: dbo, dcterms, doc,", "column 15"),
        ("SELECT * { ?s http://example.org/a ?o }", "needs angle brackets", "column 15"),
        ("SELECT * { ?s ?p ?o FILTER(?o > 1 } # it's", "this ( is never closed", "column 27"),
        ("SELECT * { ?s ?p ent:a.b:c } }", "this } closes nothing", "column 30"),
        ('SELECT * { ?s ?p """from\n"x" """ } LIMIT x', "at or before", "line 2"),
        ("INSERT DATA { }", "only read", ""),
    ],
)  # fmt: skip
def test_a_fault_has_its_cause_and_its_place(query, cause, place):
    with pytest.raises(RelextError) as raised:
        check_query(query, "http://example.org/kb/")
    assert cause in str(raised.value)
    assert place in str(raised.value)
