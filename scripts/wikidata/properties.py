"""These are the model's entity types and Wikidata properties."""

import csv
from pathlib import Path

TYPES = "LOC", "MISC", "NUM", "ORG", "PER", "TIME"


def rows_of(path):
    """Return the rows of a table with tabs."""
    with open(path, encoding="utf-8", newline="") as lines:
        return list(csv.DictReader(lines, delimiter="\t", quoting=csv.QUOTE_NONE))


# Each has a `name`, a `pattern` that states it, and the property that it implies when `turned`.
PROPERTIES = {row["property"]: row for row in rows_of(Path(__file__).with_name("properties.tsv"))}
RELATIONS = list(PROPERTIES)
