"""Model-written templates state a fact, or come close and do not. Names are filled in here.

A line of `wordings/` is `TEXT => FACTS`, with `{SLOTS}` and `[one|or another]` choices in its text.
"""

import calendar
import re
from collections import defaultdict
from pathlib import Path

import relext_core.mentions
from relext_core.reading.annotated import Annotated, AnnotatedMention
from scripts.wikidata.properties import PROPERTIES, rows_of
from scripts.wikidata.sources import split

# A slot's type, then the properties whose objects fill it, or after ~ whose subjects do.
SLOTS = {
    "PER": "PER ~P27 ~P569",
    "CITY": "LOC P19 P20 P159 P740 P36",
    "REGION": "LOC ~P150",
    "COUNTRY": "LOC",
    "DEMONYM": "LOC",
    "RIVER": "LOC P403 ~P403",
    "PLACE": "LOC P276 ~P127",
    "COMPANY": "ORG P176 P178 P749 P355 P123 P272 P127",
    "SCHOOL": "ORG P69",
    "TEAM": "ORG P54",
    "PARTY": "ORG P102",
    "ORG": "ORG P463 P108 ~P1001 ~P159",
    "FORCE": "ORG P241",
    "BAND": "ORG P175",
    "LABEL": "ORG P264",
    "LEAGUE": "ORG P118",
    "FILM": "MISC ~P57",
    "BOOK": "MISC ~P50",
    "ALBUM": "MISC ~P175",
    "GAME": "MISC ~P178",
    "EVENT": "MISC P1344",
    "WAR": "MISC P607",
    "AWARD": "MISC P166",
    "DATE": "TIME",
    "YEAR": "TIME",
    "NUM": "NUM",
}
TRADES = [
    "Inc.",
    "Ltd",
    "Corp.",
    "Group",
    "Holdings",
    "Systems",
    "Technologies",
    "Energy",
    "Foods",
    "Motors",
    "Bank",
    "Capital",
    "Media",
    "Labs",
    "Pharmaceuticals",
    "Logistics",
    "Airlines",
    "Industries",
    "Software",
    "Robotics",
    "Partners",
    "Steel",
    "plc",
    "AG",
    "Mining",
]
WITH_THE = (
    "United States|U.S.|US|USA|United Kingdom|UK|U.K.|Netherlands|Philippines|Soviet Union|UAE"
)
WHEREABOUTS = {"P19", "P20", "P551", "P159"}  # whose town may as well be a country
PLACES = "CITY", "REGION", "PLACE", "RIVER"

# These turn a wording about someone into one about somebody else, who has no name.
OTHERS = {
    "PER": "[wife|husband|mother|father|son|daughter|coach|teacher|agent|editor|lawyer|assistant"
    "|friend|rival|student|successor|predecessor|neighbour|partner|doctor|cousin|grandfather|boss]",
    "COMPANY": "[owner|main rival|supplier|auditor|largest customer|competitor|landlord|insurer"
    "|distributor|lender|contractor|former partner]",
}
ASIDES = (
    "[The|A|One|A former] OTHER of SLOT REST.",
    "SLOT's OTHER REST.",
    "SLOT, whose OTHER REST, [declined to comment|is little known|never recovered|did well].",
    "SLOT [is well known|made no statement|was in the news|had a hard year]. PRONOUN OTHER REST.",
)
_OPENING = re.compile(r"\{(PER|COMPANY)} ((?:was|is|has|died|\w+ed|\[\w)[^.]*)\.")


def kind_of(slot):
    return slot.rstrip("0123456789")


def templates():
    """Return each template's text and its facts, with those that follow from them."""
    found = []
    for file in sorted(Path(__file__).with_name("wordings").glob("*.txt")):
        for line in file.read_text(encoding="utf-8").splitlines():
            if line and line[0] != "#":
                text, listed = line.split(" => ")
                facts = {tuple(one.split()) for one in listed.split(";") if one.strip() != "none"}
                facts |= {
                    (s, "P131", o) for s, p, o in facts if p == "P17" and kind_of(s) in PLACES
                }
                facts |= {(o, q, s) for s, p, o in facts if (q := PROPERTIES[p]["turned"])}
                found.append((text, facts))
    return found


def about_another(template, random):
    """Return a template with its opening name's part given to someone else, or None."""
    found = _OPENING.fullmatch(template[0])
    if not (found and template[1]) or f"{{{found[1]}}}" in found[2] or "{PER2}" in found[2]:
        return None
    parts = {
        "SLOT": f"{{{found[1]}}}",
        "OTHER": OTHERS[found[1]],
        "PRONOUN": "[His|Her]" if found[1] == "PER" else "Its",
        "REST": found[2],
    }
    text = re.sub("|".join(parts), lambda word: parts[word[0]], random.choice(ASIDES))
    return text, {fact for fact in template[1] if found[1] not in fact}


class Filler:
    """A filler takes its names from annotated texts, by the facts that they have there."""

    def __init__(self, texts, random):
        self.random, self.templates, roles = random, templates(), defaultdict(set)
        for text in texts:
            names = {
                one.entity: (
                    one.type,
                    text.sentences[one.sentence].encode()[one.start : one.end].decode(),
                )
                for one in reversed(text.mentions)
            }
            for subject, relation, target in text.facts:
                for role, entity in ((f"~{relation}", subject), (relation, target)):
                    if entity in names and names[entity][1][0].isalnum():
                        roles[names[entity][0], role].add(names[entity][1])
        territories = rows_of(Path(relext_core.mentions.__file__).with_name("territories.tsv"))
        countries = [row for row in territories if row["adjectives"]]
        names = {
            slot: {name for role in line.split()[1:] for name in roles[line.split()[0], role]}
            for slot, line in SLOTS.items()
        }
        names["COUNTRY"] = {row["name"] for row in countries}
        names["DEMONYM"] = {one for row in countries for one in row["adjectives"].split("|")}
        nations = names["COUNTRY"] | names["DEMONYM"] | roles["LOC", "P17"] | roles["LOC", "P27"]
        for slot in PLACES:
            names[slot] -= nations
        names["CITY"] -= {row["name"] for row in territories if row["country"]}
        names["PER"] = {name for name in names["PER"] if 1 <= name.count(" ") <= 2}
        self.names = {slot: sorted(some) for slot, some in names.items()}

    def _name(self, kind):
        random, year = self.random, self.random.randint(1820, 2028)
        choice, day, month = (
            random.choice,
            random.randint(1, 28),
            random.choice(calendar.month_name[1:]),
        )
        if kind == "DATE":
            return choice([f"{day} {month} {year}", f"{month} {day}, {year}", f"{month} {year}"])
        if kind in ("YEAR", "NUM"):
            return str(year if kind == "YEAR" else random.randint(2, 90))
        if kind == "COUNTRY" and random.random() < 0.2:
            return "the " + choice(WITH_THE.split("|"))
        first, last = (choice(self.names["PER"]).split()[at] for at in (0, -1))
        if kind == "COMPANY" and random.random() < 0.6:
            word = choice(
                [last, last[:3] + first[-3:].lower(), last[:4] + choice(["ex", "ia", "on"])]
            )
            return (
                f"{word} {choice(TRADES)}"
                if random.random() < 0.75
                else choice([word, word, f"{last}'s"])
            )
        return (
            f"{first} {last}"
            if kind == "PER" and random.random() < 0.7
            else choice(self.names[kind])
        )

    def filled(self, template):
        """Return a template as an annotated text, and the slot of each of its entities."""
        text = re.sub(r"\[([^]]*)]", lambda m: self.random.choice(m[1].split("|")), template[0])
        parts, names, spans, whole = re.split(r"\{(\w+)}", " ".join(text.split())), {}, [], b""
        is_whereabouts = {one[1] for one in template[1] if "CITY" in one} <= WHEREABOUTS
        is_whereabouts &= not re.search("{(REGION|COUNTRY)", text)
        for before, slot in zip(parts[::2], parts[1::2], strict=False):
            is_again, kind = slot in names, kind_of(slot)
            if slot == "CITY" and is_whereabouts and self.random.random() < 0.15:
                kind = "COUNTRY"
            while slot not in names:
                if (name := self._name(kind)) not in names.values():
                    names[slot] = name
            name = names[slot].split()[-1] if is_again and kind_of(slot) == "PER" else names[slot]
            if name.startswith("the "):
                article = "The " if before.endswith(". ") or not (whole or before) else "the "
                before, name = before + article * (before[-4:].lower() != "the "), name[4:]
            whole += before.encode()
            spans.append((len(whole), len(whole := whole + name.encode()), slot))
        sentences, starts = split(
            whole.decode() + parts[-1][whole.endswith(b".") and parts[-1] == "." :]
        )
        slots, mentions = list(names), []
        for start, end, slot in spans:
            row = sum(at <= start for at in starts) - 1
            if end - starts[row] > len(sentences[row].encode()):  # a stop in the name cut it
                return self.filled(template)
            kind = SLOTS[kind_of(slot)].split()[0]
            mentions.append(
                AnnotatedMention(
                    row, start - starts[row], end - starts[row], kind, slots.index(slot)
                )
            )
        facts = {
            (slots.index(s), p, slots.index(o)) for s, p, o in template[1] if {s, o} <= set(slots)
        }
        return Annotated(sentences, mentions, facts), slots

    def texts(self, times):
        """Return every template filled so many times, and half as often about someone else."""
        others = (about_another(one, self.random) for one in self.templates * (times // 2))
        return [self.filled(one)[0] for one in self.templates * times + list(filter(None, others))]


def _joined(texts, random):
    whole, places = Annotated([], [], set()), []
    for number, text in enumerate(texts):
        rows, base = len(whole.sentences), 100 * number
        whole.sentences += text.sentences
        own = [
            one._replace(sentence=one.sentence + rows, entity=one.entity + base)
            for one in text.mentions
        ]
        whole.mentions += own
        whole.facts |= {(s + base, relation, o + base) for s, relation, o in text.facts}
        whole.anaphors |= {
            (row + rows, at): e + base * (e >= 0) for (row, at), e in text.anaphors.items()
        }
        whole.guessed |= {(row + rows, at) for row, at in text.guessed}
        whole.claims |= {
            tuple((row + rows, at) for row, at in c): one for c, one in text.claims.items()
        }
        far = [(earlier, one[:2]) for earlier in places for one in own]
        whole.claims |= {couple: {} for couple in random.sample(far, min(2, len(far)))}
        places += [one[:2] for one in own]
    return whole


def partly_joined(texts, random):
    """Join some texts into lists of unrelated lines, between which nothing holds or is stated."""
    left, joined = random.sample(texts, len(texts)), []
    while left:
        size = random.choice([1, 1, 1, 1, 2, 3, 5])
        joined.append(_joined([left.pop() for _ in range(min(size, len(left)))], random))
    return joined
