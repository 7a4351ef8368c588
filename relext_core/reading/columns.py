"""This module tells which of a table's columns holds what."""

import re
from collections.abc import Iterable
from functools import lru_cache

from relext_core.errors import ColumnsError

Vocabulary = dict[str, str]  # a column name, simplified, to its role


def vocabulary(**roles: str) -> Vocabulary:
    """Map column names to roles, given each role's other names with spaces between them."""
    return {simplified(n): role for role, names in roles.items() for n in [role, *names.split()]}


@lru_cache(maxsize=1024)
def simplified(name: str) -> str:
    """Return a column's name in lower case, with only its letters and digits."""
    return re.sub(r"[\W_]", "", name.casefold())


_DETAILS = {
    "name": "text word mention entity span surface",
    "start": "offset begin start_offset start_char char_start start_pos start_idx start_index",
    "end": "stop end_offset end_char char_end end_pos end_idx end_index",
    "type": "label ner tag entity_type entity_group category",
    "id": "kb_id entity_id qid wikidata_id wikidata iri uri",
}
ENTITY = vocabulary(**_DETAILS)

_UNDIRECTED = ("e1", "entity1", "mention1")
_SIDES = {
    "subject": ("subject", "subj", "head", "h", *_UNDIRECTED),
    "object": ("object", "obj", "tail", "t", "e2", "entity2", "mention2"),
}
TABLE = vocabulary(
    text="sentence sent content body paragraph passage tagged tagged_text tagged_sentence "
    "sentence_text",
    label="relation rel labels relation_type relation_label predicate class",
    entities="ents mentions spans",
    document="doc doc_id document_id article_id",
) | {
    prefix + suffix: side if detail == "name" else f"{side}_{detail}"
    for side, prefixes in _SIDES.items()
    for prefix in prefixes
    for suffix, detail in [("", "name"), *ENTITY.items()]
    if len(prefix + suffix) > 1
}
METADATA = vocabulary(
    title="headline",
    url="link uri source_url",
    date="published published_at publish_date publication_date date_published timestamp",
)


def names_a_subject(column: str) -> bool:
    """Return False for a column like `e1`, which leaves the direction open."""
    return not simplified(column).startswith(_UNDIRECTED)


def _role(name: str) -> str:
    if role := TABLE.get(simplified(name)):
        return role
    roles = ", ".join(dict.fromkeys(TABLE.values()))
    raise ColumnsError(f'--columns names the unknown role "{name.strip()}". Roles: {roles}.')


def positional_names(columns: str) -> tuple[str, ...] | None:
    """Return the names that `--columns` gives a file with no header. An empty one or `_` skips."""
    if not columns or "=" in columns:
        return None
    names = tuple(name.strip() for name in columns.split(","))
    for name in filter(simplified, names):
        _role(name)
    return names


@lru_cache
def chosen_columns(columns: str) -> dict[str, str]:
    """Return the column that `--columns` names for each role."""
    if "=" not in columns:
        return {}
    parts = [part.partition("=") for part in columns.split(",") if part.strip()]
    if not all(name.strip() for _, _, name in parts):
        raise ColumnsError("Write --columns as role=column,role=column, such as text=Satz.")
    return {_role(role): name.strip() for role, _, name in parts}


def roles_of(names: Iterable[str], known: Vocabulary, columns: str = "") -> dict[str, list[str]]:
    """Return the columns that could fill each role, one with the role's own name first."""
    chosen = chosen_columns(columns)
    by_choice = {simplified(name) or name: role for role, name in chosen.items()}
    roles: dict[str, list[str]] = {}
    for name in names:
        usual = known.get(simplified(name))
        if role := by_choice.get(simplified(name) or name, None if usual in chosen else usual):
            roles.setdefault(role, []).append(name)
    return {
        role: sorted(found, key=lambda name: name.lower() != role) for role, found in roles.items()
    }


def require_clear_roles(source: str, names: list[str], columns: str, labelled: bool) -> None:
    """Raise ColumnsError if a needed column is missing, or two could fill one role."""
    roles = roles_of(names, TABLE, columns)
    listed = f"Its columns are: {', '.join(names)}."
    for role, name in chosen_columns(columns).items():
        if role not in roles and (labelled or role != "label"):
            raise ColumnsError(f'{source} has no column "{name}", which --columns names. {listed}')
    sides = [{side, f"{side}_start"} & roles.keys() for side in _SIDES]
    missing = [side for side, found in zip(_SIDES, sides, strict=True) if any(sides) and not found]
    # A lone `subject` column is an e-mail's or an article's.
    if missing == ["object"] and [simplified(n) for n in roles.get("subject", ())] == ["subject"]:
        missing = []
    for role in missing if "text" in roles else ["text"]:
        raise ColumnsError(f"{source} has no {role} column. {listed} Pass --columns {role}=NAME.")
    for role, found in roles.items():
        if len(found) > 1 and (labelled or role != "label"):
            raise ColumnsError(
                f"{source}: the columns {' and '.join(found)} could each be the {role}. "
                f"Pass --columns {role}={found[0]} to choose."
            )
