import random
import re

from scripts.wikidata.properties import PROPERTIES
from scripts.wikidata.wordings import SLOTS, about_another, kind_of, templates


def test_every_wording_has_known_slots_and_properties():
    for text, facts in templates():
        slots = set(re.findall(r"\{(\w+)}", text))
        assert set(map(kind_of, slots)) <= SLOTS.keys(), text
        assert all(relation in PROPERTIES and {s, o} <= slots for s, relation, o in facts), text


def test_a_wording_about_someone_else_loses_the_facts_of_its_name():
    facts = {("PER", "P19", "CITY"), ("CITY", "P17", "COUNTRY")}
    text, left = about_another(("{PER} was born in {CITY}, {COUNTRY}.", facts), random.Random(0))
    assert ("{PER} was born" in text, left) == (False, {("CITY", "P17", "COUNTRY")})
