"""A judgement is a person's verdict on a fact or on two entities. A table holds them."""

import re
from collections import defaultdict
from typing import NamedTuple

from relext_core import storage
from relext_core.errors import RelextError
from relext_core.reading.columns import roles_of, vocabulary
from relext_core.reading.head import read_head
from relext_core.reading.labels import relation_key
from relext_core.reading.lookup_tables import read_lookup_table
from relext_core.reading.source import Source
from relext_core.text.spelling import plain_text

RIGHT, WRONG, WITHDRAWN = "right", "wrong", "withdrawn"
SAME_AS, DIFFERENT_FROM = "same as", "different from"
RANDOM = "random"  # the `sample` of a fact that was drawn by chance from those that a build kept
MOST_JUDGEMENTS = 1_000_000

COLUMNS = vocabulary(
    subject="head subj subject_name",
    relation="label predicate rel property",
    object="tail obj object_name",
    verdict="judgement judgment correct",
    subject_id="head_id",
    object_id="tail_id",
    document="doc doc_id document_id",
    sentence="",
    sample="",
)
_VERDICTS = (
    dict.fromkeys([RIGHT, "correct", "true", "yes", "y", "1"], RIGHT)
    | dict.fromkeys([WRONG, "incorrect", "false", "no", "n", "0"], WRONG)
    | {WITHDRAWN: WITHDRAWN}
)
_OF_ENTITIES = {relation_key(one): one for one in (SAME_AS, DIFFERENT_FROM)}
# An apostrophe keeps a spreadsheet from running a cell as a formula.
_GUARD = re.compile(r"""(?:^|(?<=[;\t\r\n]))'(?=[\s"]*[=+\-@＝＋－＠])""")


class Judgement(NamedTuple):
    """This is a row of the table. `subject` and `object` are names or ids."""

    subject: str
    relation: str
    object: str
    verdict: str
    subject_id: str = ""
    object_id: str = ""
    document: str = ""  # an id or a file, to which "different from" is limited
    sentence: str = ""  # that was judged, with the subject tagged as e1 and the object as e2
    sample: str = ""

    @property
    def is_of_entities(self) -> bool:
        """Return whether this judges two entities, and not a fact."""
        return self.relation in (SAME_AS, DIFFERENT_FROM)

    @property
    def merges(self) -> bool:
        """Return whether this says that two entities are one."""
        return self.is_of_entities and (self.relation == SAME_AS) == (self.verdict == RIGHT)

    @property
    def key(self) -> tuple[str, ...]:
        """Return what is equal for two verdicts of which the later replaces the earlier."""
        subject, target = (plain_text(name).casefold() for name in (self.subject, self.object))
        sides = self.subject_id or subject, self.object_id or target
        if self.is_of_entities:
            return *sorted(sides), "", self.document
        return *sides, relation_key(self.relation)


def _has_verdict_column(path: str) -> bool:
    cells = re.split(r"[,;|\t\n]", "\n".join(read_head(Source(path=path))[1].lines[:50]))
    return roles_of(cells, COLUMNS).keys() >= set(Judgement._fields[:4])


def read_judgements(path: str, *, withdrawals: bool = False) -> list[Judgement]:
    """Return the verdicts that stand, in order: of each fact the last, unless that is withdrawn.

    With `withdrawals`, those that name no earlier row stay, since a build may know their ids.
    """
    table = read_lookup_table(path, COLUMNS, Judgement._fields, 3, bare=4, may_be_empty=True)
    name, standing = storage.shown(path), dict[tuple[str, ...], Judgement]()
    by_names = defaultdict[tuple[str, ...], list[tuple[str, ...]]](list)
    if len(table) > MOST_JUDGEMENTS:
        raise RelextError(f"{name} has more verdicts than the limit of {MOST_JUDGEMENTS:,}.")
    if len(table) and table["verdict"].null_count == len(table) and not _has_verdict_column(path):
        raise RelextError(f"{name} needs the columns subject, relation, object and verdict.")
    for cells in zip(*table.to_pydict().values(), strict=True):
        one = Judgement(*(_GUARD.sub("", cell or "") for cell in cells))
        if not one.verdict:  # not judged yet, in a list of facts
            continue
        if not (verdict := _VERDICTS.get(one.verdict.lower())):
            raise RelextError(
                f'{name}, "{one.subject}, {one.relation}, {one.object}": the verdict must be '
                f'right or wrong, not "{one.verdict}".'
            )
        relation = _OF_ENTITIES.get(relation_key(one.relation.removeprefix("owl:")), one.relation)
        one = one._replace(relation=relation, verdict=verdict)
        # A row that is written by hand has no ids, and speaks of the earlier ones with its names.
        named = one._replace(subject_id="", object_id="").key
        known = len(standing)
        for key in by_names.pop(named, ()) if named == one.key else ():
            standing.pop(key, None)
        if named != one.key:
            by_names[named].append(one.key)
        earlier = standing.pop(one.key, one)
        if verdict != WITHDRAWN or (withdrawals and len(standing) == known):
            standing[one.key] = one._replace(
                sentence=one.sentence or earlier.sentence, sample=one.sample or earlier.sample
            )
    return list(standing.values())
